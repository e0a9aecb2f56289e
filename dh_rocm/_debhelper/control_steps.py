"""The wrappers of dh_prep, dh_gencontrol and dh_builddeb."""

from .._control import binary_control
from .._layout.family import parent_among
from .._split.stored import FamilyPlan, StoredPlan
from .._system import files, state
from . import measured
from .call import Call, skipping
from .controls import (
    align_versions,
    extend_relations,
    finish_control,
    inherit_relations,
    prepare_substvars,
)
from .members import followers, relink_files


def prep(call: Call) -> int:
    if not call.no_act:
        files.remove(state.PACKAGING)
    call.become()


def builddeb(call: Call) -> int:
    stored = StoredPlan()
    if not call.no_act:
        align_versions(stored, call.trees)
    for name, plan in stored.families.items():
        if any(package.thin_copy for package in plan.packages):
            from .._split.layouts.thin_copies import changed_since_copied

            for path in changed_since_copied(name, call.trees[name]):
                call.warn(f"{path} changed in {name} after its thin copies were made. Use execute_before_dh_rocm_thin.")
    call.become(skipping(stored.unbuilt))


def gencontrol(call: Call) -> int:
    """Runs dh_gencontrol, and then amends what it wrote.

    Fields are set afterwards: as options they would need a run for each package, and would reach its -dbgsym.
    """
    stored = StoredPlan()
    if call.no_act:
        call.become(skipping(stored.unbuilt))
    relink_files(call, stored)  # dh_shlibdeps may have been overridden with nothing, or a join may have followed
    prepare_substvars(stored)
    # Options for P alone, such as -DProvides, must not reach the packages that follow it.
    following = [member for plan in stored.families.values() for member in followers(call, plan)]
    written = [package for package in call.acted if package not in (*following, *stored.unbuilt)]
    if written and (status := call.run(call.skipping_all_but(written))):
        return status
    for plan in stored.families.values():
        behind = _members_behind(call, plan, written)
        if behind and (status := _follow_parent(call, plan, behind)):
            return status
        written += behind

    def is_former_member(package: str) -> bool:
        """Returns True for a package of an earlier layout, which debian/files lists until a clean."""
        return package in stored.unbuilt or (package not in call.trees and bool(parent_among(package, call.trees)))

    binary_control.unlist(is_former_member)
    measured_fields, packages = measured.load(), stored.packages
    for name in dict.fromkeys(written):
        finish_control(name, call.trees[name], packages.get(name), measured_fields.get(name, {}))
    extend_relations(stored, {name: call.trees[name] for name in written})
    inherit_relations(stored, call.trees)
    return 0


def _members_behind(call: Call, plan: FamilyPlan, written: list[str]) -> list[str]:
    """Returns the generated packages that still need a control file, or one with P's version."""
    parent, *members = (package.name for package in plan.packages)
    if parent in written and followers(call, plan):
        return members
    version = binary_control.version_in(call.trees[parent]) if members else None
    if version is None:
        return []
    return [member for member in members if binary_control.version_in(call.trees[member]) not in (None, version)]


def _follow_parent(call: Call, plan: FamilyPlan, members: list[str]) -> int:
    """Runs dh_gencontrol for members, with P's version and the call's variables: their stanzas come from P's."""
    variables = [word for word in call.passed_on if word.startswith("-V")]
    version = binary_control.version_in(call.trees[plan.family.name])
    for_members = call.changed([f"-p{member}" for member in members], members)
    return for_members.run(passed_on=[*variables, f"-v{version}"])
