"""Gives each package's control file what the plan says, around dh_gencontrol."""

import os
from collections.abc import Mapping
from functools import cache

from .._control import binary_control, package_files
from .._layout import dependencies, drop_in, relations
from .._layout.family import Family, parent_of
from .._split.plan import FamilyPlan, PackagePlan, StoredPlan
from .._system import programs

_LIBRARIES = "shlibs:Depends"
_COMMAND_FOLDERS = ("bin", "sbin", "usr/bin", "usr/sbin", "usr/games")
# Generated stanzas always name these, and debhelper leaves them undefined where it has nothing to put there.
_ALWAYS_NAMED = ("misc:Depends", _LIBRARIES)


def prepare_substvars(stored: StoredPlan) -> None:
    """As late as this, since helpers and hooks fill P's substvars until dh_gencontrol runs."""
    for plan in stored.families.values():
        if plan.family.is_metapackage:
            _give_libraries_to_parts(plan.family, stored.with_prefixes)
        for package in plan.packages:
            own = package_files.substvars(package.name)
            values = {name: "" for name in _ALWAYS_NAMED if plan.family.parts and name not in own}
            if package.name != plan.family.name and not package.thin_copy:
                values |= _inherited(plan, package.name, own, stored)
            if commands := [
                os.path.basename(path) for path in package.linked_paths if os.path.dirname(path) in _COMMAND_FOLDERS
            ]:
                values["misc:Commands"] = relations.merged(own.get("misc:Commands", ""), commands)
            package_files.set_substvars(package.name, values)


def _give_libraries_to_parts(family: Family, siblings: list[Family]) -> None:
    """A shared file that needs a split library needs each part's own target of it, and not just any."""
    found = relations.clauses(package_files.substvars(family.common).get(_LIBRARIES, ""))
    kept, moved = dependencies.libraries_of_common(family, found, siblings)
    if moved:
        for part in family.parts:
            needed = dependencies.library_depends(family, part, moved, siblings)
            own = package_files.substvars(part).get(_LIBRARIES, "")
            package_files.set_substvars(part, {_LIBRARIES: relations.merged(own, needed)})
        package_files.set_substvars(family.common, {_LIBRARIES: ", ".join(kept)})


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


def extend_relations(stored: StoredPlan, trees: Mapping[str, str]) -> None:
    """Adds what follows from the built relations, in which dpkg has resolved the substvars and the restrictions."""
    split_elsewhere = cache(_installed_parts)
    for plan in stored.families.values():
        family = plan.family
        holders = {family.shared_holder, *family.parts} & trees.keys() if plan.listed_processors else set()
        for name in holders:
            fields = binary_control.fields_in(trees[name])
            added = dependencies.taken_over(family.name, fields, plan.listed_processors, stored.families)
            first = {}
            if name in family.parts:
                others = relations.packages_in(fields.get("Depends", "")) - stored.packages.keys()
                (processor,) = family.processors_in(name)
                first["Depends"] = sorted({Family(other).part(processor) for other in others} & split_elsewhere())
            binary_control.amend(trees[name], {}, added, first)


def give_thin_packages_relations(stored: StoredPlan, trees: Mapping[str, str]) -> None:
    siblings = [plan.family for plan in stored.families.values()]
    for family in siblings:
        of_parent = binary_control.fields_in(trees[family.name]) if family.thinned else {}
        for processor in family.thinned:
            name = family.part(processor)
            if of_parent and name in trees:
                binary_control.amend(trees[name], {}, drop_in.inherited_relations(name, processor, of_parent, siblings))


def _installed_parts() -> set[str]:
    """The parts of other sources that this build has seen. Their P alone would be content with any target's."""
    listing = programs.output(["dpkg-query", "-W", "-f=${Package} ${Provides}\n", "*-gfx*"], may_fail=True)
    rows = [line.partition(" ") for line in listing.splitlines()]
    return {name for name, _, provided in rows if Family(parent_of(name) or name).any_part in provided}


def align_versions(stored: StoredPlan, trees: Mapping[str, str]) -> None:
    """A part needs a sibling's part from the same build, whose version need not be its own."""
    generated = [package.name for plan in stored.families.values() for package in plan.packages[1:]]
    versions = {name: version for name in generated if (version := binary_control.version_in(trees[name]))}
    if len(set(versions.values())) > 1:
        for name in versions:
            binary_control.pin_to(trees[name], versions)
