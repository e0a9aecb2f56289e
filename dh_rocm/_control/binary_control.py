"""Amends what dpkg-gencontrol wrote: a package's DEBIAN/control, and debian/files."""

from collections.abc import Callable, Mapping

from debian.deb822 import Deb822

from .._layout import relations
from .._system import files
from .fields import spelled_by_dpkg

_FILE_LIST = "debian/files"


def version_in(tree: str) -> str | None:
    """None until dpkg-gencontrol has run for the tree."""
    return _read(tree).get("Version")


def fields_in(tree: str) -> dict[str, str]:
    return dict(_read(tree))


def amend(
    tree: str, fields: Mapping[str, str], added: Mapping[str, list[str]], first: Mapping[str, list[str]] | None = None
) -> None:
    """Sets `fields`, where "" removes one, and adds clauses to relations. apt settles those that come `first` first."""
    control = _read(tree)
    if not control:
        return
    for name, clauses in added.items():
        if clauses:
            own = [clause.replace(relations.OWN_VERSION, control["Version"]) for clause in clauses]
            control[name] = relations.merged(control.get(name, ""), own)
    for name, clauses in (first or {}).items():
        if clauses:
            control[name] = relations.merged(", ".join(clauses), relations.clauses(control.get(name, "")))
    for name, value in fields.items():
        control.pop(name, None)
        if value:
            control[spelled_by_dpkg(name)] = value
    _write(tree, control)


def pin_to(tree: str, versions: Mapping[str, str]) -> None:
    """Where the package depends on one of these at its own version, makes that the other's version."""
    control = _read(tree)
    pinned = {f"{name} (= {control['Version']})": f"{name} (= {version})" for name, version in versions.items()}
    if "Depends" in control:
        control["Depends"] = ", ".join(pinned.get(clause, clause) for clause in relations.clauses(control["Depends"]))
        _write(tree, control)


def unlist(is_unwanted: Callable[[str], bool]) -> None:
    """Takes packages, and their -dbgsym, out of the upload."""
    lines = files.read(_FILE_LIST).splitlines(keepends=True)
    kept = [line for line in lines if not is_unwanted(line.partition("_")[0].removesuffix("-dbgsym"))]
    if kept != lines:
        files.write(_FILE_LIST, "".join(kept))


def _read(tree: str) -> Deb822:
    return Deb822(files.read(f"{tree}/DEBIAN/control").split("\n"))


def _write(tree: str, control: Deb822) -> None:
    files.write(f"{tree}/DEBIAN/control", control.dump())
