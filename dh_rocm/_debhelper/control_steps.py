"""The wrappers of dh_prep, dh_gencontrol and dh_builddeb."""

import os

from .._check import measured
from .._control import binary_control
from .._layout.family import parent_among
from .._split.plan import StoredPlan
from .._system import files, state
from .call import Call, skipping


def prep(call: Call) -> int:
    if not call.no_act:
        files.remove(state.PACKAGING)
    call.become()


def builddeb(call: Call) -> int:
    call.become(skipping(StoredPlan().unbuilt))


def gencontrol(call: Call) -> int:
    """Fields are set afterwards: as options they would need a run for each package, and would reach its -dbgsym."""
    stored = StoredPlan()
    packages = stored.packages
    if any(package.run_paths for package in packages.values()):  # dh_shlibdeps was overridden with nothing
        from .elf_steps import add_run_paths

        add_run_paths(call, stored)
    if status := call.run_briefly(skipping(stored.unbuilt)):
        return status
    if call.no_act:
        return 0

    def is_former_member(package: str) -> bool:
        """Without a clean in between, debian/files still lists the packages of an earlier layout."""
        return package in stored.unbuilt or (package not in call.trees and bool(parent_among(package, call.trees)))

    binary_control.unlist(is_former_member)
    measured_fields = measured.load()
    for name in call.acted:
        path = f"{call.trees[name]}/DEBIAN/control"
        fields, superseded = measured_fields.get(name, {}), {}
        if name in packages:
            fields, superseded = packages[name].fields | fields, packages[name].superseded
        if (fields or superseded) and os.path.exists(path):
            binary_control.amend(path, fields, superseded)
    return 0
