"""Gives each package's control file what the plan says, around dh_gencontrol."""

import os
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from .._control import binary_control, package_files
from .._gpu.targets import serving_targets
from .._layout import dependencies, relations
from .._layout.family import Family, parent_of
from .._split.model import PackagePlan
from .._split.stored import StoredPlan
from .._system import programs

if TYPE_CHECKING:
    from .._split.layouts import Layout

_LIBRARIES = "shlibs:Depends"
_COMMAND_FOLDERS = ("bin", "sbin", "usr/bin", "usr/sbin", "usr/games")
# Generated stanzas always name these, and debhelper leaves them undefined where it has nothing to put there.
_ALWAYS_NAMED = ("misc:Depends", _LIBRARIES)


def prepare_substvars(stored: StoredPlan) -> None:
    """Fills each member's variables. That waits until now, since helpers and hooks add to P's until dh_gencontrol."""
    for plan in stored.families.values():
        layout = plan.layout
        if layout.shared_holder != layout.name:
            _give_libraries_to_parts(layout, stored.with_prefixes)
        has_members = layout.has_parts or layout.shared_holder != layout.name
        for package in plan.packages:
            own = package_files.substvars(package.name)
            is_generated = package.name != layout.name
            values = {name: "" for name in _ALWAYS_NAMED if (has_members or is_generated) and name not in own}
            if is_generated:
                values |= _inherited(layout, package.name, own, stored.layouts)
            commands = [path for path in package.linked_paths if os.path.dirname(path) in _COMMAND_FOLDERS]
            if commands:
                names = map(os.path.basename, commands)
                values["misc:Commands"] = relations.merged(own.get("misc:Commands", ""), names)
            package_files.set_substvars(package.name, values)


def _give_libraries_to_parts(layout: "Layout", siblings: list["Layout"]) -> None:
    """Moves P-common's need for a split library to the parts, each of which needs its own target of it."""
    from .._split.layouts.parts import library_depends

    found = relations.clauses(package_files.substvars(layout.shared_holder).get(_LIBRARIES, ""))
    in_parts = {sibling.name for sibling in siblings if sibling.has_parts and sibling.name != layout.name}
    kept = relations.without(in_parts, found)
    if moved := [clause for clause in found if clause not in kept]:
        for part in map(layout.holder, layout.family.processors):
            needed = library_depends(layout, part, moved, siblings)
            own = package_files.substvars(part).get(_LIBRARIES, "")
            package_files.set_substvars(part, {_LIBRARIES: relations.merged(own, needed)})
        package_files.set_substvars(layout.shared_holder, {_LIBRARIES: ", ".join(kept)})


def _inherited(layout: "Layout", package: str, own: dict[str, str], siblings: list["Layout"]) -> dict[str, str]:
    values = layout.inherited_substvars(package, package_files.substvars(layout.name), siblings)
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
        if not plan.listed_processors:
            continue
        layout = plan.layout
        for name in trees.keys() & layout.holders:
            fields = binary_control.fields_in(trees[name])
            added = dependencies.taken_over(layout.name, fields, plan.listed_processors, stored.families)
            first = {}
            if layout.has_parts and name != layout.shared_holder:
                (processor,) = layout.processors_in(name)
                others = relations.packages_in(fields.get("Depends", "")) - stored.packages.keys()
                first["Depends"] = _serving_parts(others, processor, split_elsewhere())
            binary_control.amend(trees[name], {}, added, first)


def inherit_relations(stored: StoredPlan, trees: Mapping[str, str]) -> None:
    """Gives generated packages what their layout takes from P's finished control file."""
    for parent, plan in stored.families.items():
        of_parent = binary_control.fields_in(trees[parent]) if plan.packages[1:] else {}
        if not of_parent:
            continue
        for package in plan.packages[1:]:
            if inherited := plan.layout.inherited_relations(package.name, of_parent, stored.layouts):
                binary_control.amend(trees[package.name], {}, inherited)


def _serving_parts(packages: Iterable[str], processor: str, installed: Collection[str]) -> list[str]:
    """Returns each package's installed part for a processor, or else for its generic target."""
    parts = []
    for package in sorted(packages):
        candidates = map(Family(package).part, serving_targets(processor))
        parts += [part for part in candidates if part in installed][:1]
    return parts


def _installed_parts() -> set[str]:
    """Returns the parts of other sources that this build has seen. Their P alone would be content with any target's."""
    listing = programs.output(["dpkg-query", "-W", "-f=${Package} ${Provides}\n", "*-gfx*"], may_fail=True)
    rows = [line.partition(" ") for line in listing.splitlines()]
    return {name for name, _, provided in rows if Family(parent_of(name) or name).any_part in provided}


def align_versions(stored: StoredPlan, trees: Mapping[str, str]) -> None:
    """Makes a part depend on a sibling's part from the same build, whose version need not be its own."""
    generated = [package.name for plan in stored.families.values() for package in plan.packages[1:]]
    fallbacks = [name for name, plan in stored.families.items() if plan.family.fallback_for]
    versions = {
        name: version for name in (*generated, *fallbacks) if (version := binary_control.version_in(trees[name]))
    }
    if len(set(versions.values())) > 1:
        for name in versions:
            binary_control.pin_to(trees[name], versions)
