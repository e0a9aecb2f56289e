"""Gives each package's control file what the plan says, around dh_gencontrol."""

import os
from collections.abc import Mapping

from .._control import binary_control, package_files
from .._layout import dependencies, relations
from .plan import FamilyPlan, PackagePlan, StoredPlan

_COMMAND_FOLDERS = ("bin", "sbin", "usr/bin", "usr/sbin", "usr/games")
# Generated stanzas always name these, and debhelper leaves them undefined where it has nothing to put there.
_ALWAYS_NAMED = ("misc:Depends", "shlibs:Depends")


def prepare_substvars(stored: StoredPlan) -> None:
    """As late as this, since helpers and hooks fill P's substvars until dh_gencontrol runs."""
    for plan in stored.families.values():
        for package in plan.packages:
            own = package_files.substvars(package.name)
            values = {name: "" for name in _ALWAYS_NAMED if plan.family.parts and name not in own}
            if package.name != plan.family.name:
                values |= _inherited(plan, package.name, own, stored)
            if commands := [
                os.path.basename(path) for path in package.linked_paths if os.path.dirname(path) in _COMMAND_FOLDERS
            ]:
                values["misc:Commands"] = relations.merged(own.get("misc:Commands", ""), commands)
            package_files.set_substvars(package.name, values)


def _inherited(plan: FamilyPlan, package: str, own: dict[str, str], stored: StoredPlan) -> dict[str, str]:
    siblings = [sibling.family for sibling in stored.families.values()]
    of_parent = package_files.substvars(plan.family.name)
    values = dependencies.inherited_substvars(plan.family, package, of_parent, siblings)
    for name in values.keys() & own.keys():
        if dependencies.field_of(name):
            values[name] = relations.merged(own[name], relations.clauses(values[name]))
        else:
            del values[name]
    return values


def finish_control(name: str, tree: str, package: PackagePlan | None, measured: Mapping[str, str]) -> None:
    fields, added = dict(measured), {}
    if package:
        fields |= package.fields
        # From compat 14 on a stanza need not name ${rocm:Depends}, but Debian 12's debhelper does not add it.
        added = {"Depends": relations.clauses(package.rocm_depends), **package.relations}
    if fields or added:
        binary_control.amend(tree, fields, added)
        binary_control.amend(package_files.dbgsym_tree(name), dict.fromkeys(fields, ""), {})


def align_versions(stored: StoredPlan, trees: Mapping[str, str]) -> None:
    """A part needs a sibling's part from the same build, whose version need not be its own."""
    generated = [package.name for plan in stored.families.values() for package in plan.packages[1:]]
    versions = {name: version for name in generated if (version := binary_control.version_in(trees[name]))}
    if len(set(versions.values())) > 1:
        for name in versions:
            binary_control.pin_to(trees[name], versions)
