"""The files through which debhelper's commands tell each other about a package."""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .._system import files

GENERATED = "debian/.debhelper/generated"
OUR_HELPER = "dh_rocm_split"
SCRIPTS = ("preinst", "postinst", "prerm", "postrm")

# python-debian drops the lines with dpkg's operators != and $=.
_SUBSTVAR = re.compile(r"(?P<name>\w[-:\w]*)(?P<operator>[?!$]?=)(?P<value>.*?)\s*")
_SNIPPET = re.compile(
    r"^# Automatically added by (?P<helper>\w+).*\n(?P<text>(?s:.*?))^# End automatically added section\n", re.MULTILINE
)


def substvars(package: str) -> dict[str, str]:
    matches = map(_SUBSTVAR.fullmatch, files.read(f"debian/{package}.substvars").split("\n"))
    return {match["name"]: match["value"] for match in matches if match}


def set_substvars(package: str, values: Mapping[str, str]) -> None:
    """Sets these variables in the package's substvars file.

    Every other line stays. Ours are optional, so that dpkg does not warn where a stanza has no use for one.
    """
    path = f"debian/{package}.substvars"
    lines, operators = [], {}
    for line in filter(None, files.read(path).split("\n")):
        match = _SUBSTVAR.fullmatch(line)
        if not match or match["name"] not in values:
            lines.append(line)
        elif match["operator"] != "=":
            operators[match["name"]] = match["operator"]
    lines += [f"{name}{operators.get(name, '?=')}{value}" for name, value in values.items()]
    if values:
        files.write(path, "\n".join(lines) + "\n")


def snippets(package: str, script: str) -> list[tuple[str, str]]:
    """Returns the snippets for a maintainer script, each with the helper that added it."""
    paths = (f"debian/{package}.{script}.debhelper", f"{GENERATED}/{package}/{script}.service")
    return [(match["helper"], match["text"]) for match in _SNIPPET.finditer("".join(map(files.read, paths)))]


class Alternative(NamedTuple):
    """A stanza of an .alternatives file. Its paths are relative to the root."""

    link: str
    name: str
    path: str  # it must be there when postinst runs
    priority: str
    slaves: list[tuple[str, str, str]]  # the link, the name and the path of each


def registered_alternatives(package: str) -> list[Alternative]:
    text = "".join(text for helper, text in snippets(package, "postinst") if helper == "dh_installalternatives")
    text = text.replace("\\\n", " ")
    alternatives = []
    for link, name, path, priority, rest in re.findall(r"--install /*(\S+) (\S+) /*(\S+) (\S+)(.*)", text):
        alternatives.append(Alternative(link, name, path, priority, re.findall(r"--slave /*(\S+) (\S+) /*(\S+)", rest)))
    return alternatives


def set_our_snippets(package: str, texts: Mapping[str, str]) -> None:
    """Ours come first on installation and last on removal: other snippets may use the ordinary paths."""
    for script in SCRIPTS:
        path = f"debian/{package}.{script}.debhelper"
        before = files.read(path)
        others = _SNIPPET.sub(lambda match: "" if match["helper"] == OUR_HELPER else match[0], before)
        ours = texts.get(script, "")
        after = ours + others if script.endswith("inst") else others + ours
        if after != before:
            files.write(path, after)


def dbgsym_tree(package: str) -> str:
    return f"debian/.debhelper/{package}/dbgsym-root"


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
    """Returns the files and folders that debhelper's commands took for these packages."""
    logs = [log for package in packages for log in install_logs(package)]
    return [os.path.normpath(line) for log in logs for line in files.read(log).split("\n") if line.strip()]
