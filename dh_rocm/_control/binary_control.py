"""Amends what dpkg-gencontrol wrote: a package's DEBIAN/control, and debian/files."""

from collections.abc import Callable, Mapping

from .._layout import relations
from .._system import files

_FILE_LIST = "debian/files"


def amend(path: str, fields: Mapping[str, str], superseded: Mapping[str, list[str]]) -> None:
    """Sets `fields`, where "" removes one, and adds a relation to each older version of a `superseded` package."""
    from debian.deb822 import Deb822

    control = Deb822(files.read(path).split("\n"))
    for name, packages in superseded.items():
        added = [f"{package} (<< {control['Version']})" for package in packages]
        control[name] = ", ".join(dict.fromkeys([*relations.clauses(control.get(name, "")), *added]))
    for name, value in fields.items():
        control.pop(name, None)
        if value:
            control[name] = value
    files.write(path, control.dump())


def unlist(is_unwanted: Callable[[str], bool]) -> None:
    """Takes packages, and their -dbgsym, out of the upload."""
    lines = files.read(_FILE_LIST).splitlines(keepends=True)
    kept = [line for line in lines if not is_unwanted(line.partition("_")[0].removesuffix("-dbgsym"))]
    if kept != lines:
        files.write(_FILE_LIST, "".join(kept))
