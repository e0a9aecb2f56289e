"""The wrappers of dh_prep, dh_gencontrol and dh_builddeb."""

from __future__ import annotations

import os

from .. import _files, _relations, _state
from .._errors import Error
from .call import Call, skipping


def prep(call: Call) -> int:
    if not call.no_act:
        _files.remove(_state.PACKAGING)
    call.become()


def builddeb(call: Call) -> int:
    call.become(skipping(_state.Record().unbuilt))


def gencontrol(call: Call) -> int:
    """Fields are set afterwards: as options they would need a run for each package, and would reach its -dbgsym."""
    record = _state.Record()
    if not all(record.is_split.values()):
        raise Error("dh_rocm_split did not finish. Run 'debian/rules binary' again.")
    if status := call.run(skipping(record.unbuilt)):
        return status
    for package in call.acted if not call.no_act else ():
        path = f"{call.trees[package]}/DEBIAN/control"
        if (package in record.fields or package in record.relations) and os.path.exists(path):
            _amend(path, record.fields.get(package, {}), record.relations.get(package, {}))
    return 0


def _amend(path: str, fields: dict[str, str], relations: dict[str, list[str]]) -> None:
    from debian.deb822 import Deb822

    control = Deb822(_files.read(path).split("\n"))
    for name, packages in relations.items():
        added = [f"{package} (<< {control['Version']})" for package in packages]
        control[name] = ", ".join(dict.fromkeys([*_relations.clauses(control.get(name, "")), *added]))
    for name, value in fields.items():
        control.pop(name, None)
        if value:
            control[name] = value
    _files.write(path, control.dump())
