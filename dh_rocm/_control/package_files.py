"""The files through which debhelper's commands tell each other about a package."""

import glob
import os
from collections.abc import Iterable

from .._system import files

GENERATED = "debian/.debhelper/generated"


def substvars(package: str) -> dict[str, str]:
    from debian.substvars import Substvars

    return dict(Substvars.load_from_path(f"debian/{package}.substvars", missing_ok=True))


def set_substvars(package: str, values: dict[str, str]) -> None:
    """Marked optional, so that dpkg does not warn where a stanza has no use for one."""
    from debian.substvars import Substvar, Substvars

    with Substvars.load_from_path(f"debian/{package}.substvars", missing_ok=True) as variables:
        for name, value in values.items():
            variables.as_substvar[name] = Substvar(value, assignment_operator="?=")


def add_script_snippet(package: str, script: str, text: str) -> None:
    """Ours come first on installation and last on removal: other snippets may use the ordinary paths."""
    path = f"debian/{package}.{script}.debhelper"
    existing = files.read(path)
    files.write(path, text + existing if script == "postinst" else existing + text)


def take_triggers(package: str) -> str:
    """Removes the triggers that debhelper's commands have generated so far, and returns them."""
    path = f"{GENERATED}/{package}/triggers"
    text = files.read(path)
    files.remove(path)
    return text


def add_triggers(package: str, text: str) -> None:
    if text:
        files.write(f"{GENERATED}/{package}/triggers", text, append=True)


def install_logs(package: str) -> list[str]:
    return sorted(glob.glob(f"{GENERATED}/{package}/installed-by-*"))


def installed_from(packages: Iterable[str]) -> list[str]:
    """The files and folders that debhelper's commands took for these packages."""
    logs = [log for package in packages for log in install_logs(package)]
    return [os.path.normpath(line) for log in logs for line in files.read(log).split("\n") if line.strip()]
