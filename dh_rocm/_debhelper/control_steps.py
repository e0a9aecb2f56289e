"""The wrappers of dh_prep, dh_gencontrol and dh_builddeb."""

import os

from .._layout import family, relations
from .._system import files, state
from .call import Call, skipping


def prep(call: Call) -> int:
    if not call.no_act:
        files.remove(state.PACKAGING)
    call.become()


def builddeb(call: Call) -> int:
    call.become(skipping(state.Record().unbuilt))


def gencontrol(call: Call) -> int:
    """Fields are set afterwards: as options they would need a run for each package, and would reach its -dbgsym."""
    record = state.Record()
    record.require_whole()
    if record.run_paths:  # dh_shlibdeps was overridden with nothing
        from .elf_steps import add_run_paths

        add_run_paths(call, record)
    if status := call.run_briefly(skipping(record.unbuilt)):
        return status
    if call.no_act:
        return 0
    _forget_former_parts(call, record)
    for package in call.acted:
        path = f"{call.trees[package]}/DEBIAN/control"
        if (package in record.fields or package in record.relations) and os.path.exists(path):
            _amend(path, record.fields.get(package, {}), record.relations.get(package, {}))
    return 0


def _forget_former_parts(call: Call, record: state.Record) -> None:
    """Without a clean in between, debian/files still lists the parts of an earlier layout."""

    def is_former(line: str) -> bool:
        package = line.partition("_")[0].removesuffix("-dbgsym")
        member = family.parse_member(package)
        parent = member[0] if member else package.removesuffix("-common")
        return package in record.unbuilt or (package not in call.trees and parent in call.trees)

    lines = files.read("debian/files").splitlines(keepends=True)
    if any(map(is_former, lines)):
        files.write("debian/files", "".join(line for line in lines if not is_former(line)))


def _amend(path: str, fields: dict[str, str], superseded: dict[str, list[str]]) -> None:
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
