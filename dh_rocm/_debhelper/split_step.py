"""dh_rocm_split: runs the split on debhelper's package trees, and tells the later steps about it."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from .._build.plan import Plan
from .._control.config import Binary
from .._control.fields import LAYOUT
from .._control.selection import source_targets
from .._control.update import require_current
from .._errors import Error
from .._layout import family, relations
from .._system import files, state
from . import lintian, package_files
from .call import Call

if TYPE_CHECKING:
    from .._split.per_target import Outcome


def split_packages(call: Call) -> None:
    plan = call.plan()
    if plan.targets:
        require_current(plan.config)
    plan.require_unchanged()
    record = state.Record()
    record.require_whole()
    binaries = [b for b in plan.config.binaries if b.name in call.acted and b.name not in record.is_split]
    step = _Split(call, plan, record)
    hip = [binary for binary in binaries if plan.targets and not binary.flavour]
    if plan.config.per_target and hip:
        step.split_per_target(hip)
    else:
        step.split_loose_files([binary for binary in hip if binary.is_split])
    if not call.no_act:
        for binary in binaries:
            step.relate(binary)
            record.is_split[binary.name] = True
        record.save()


class _Split:
    def __init__(self, call: Call, plan: Plan, record: state.Record) -> None:
        self._call = call
        self._plan = plan
        self._record = record

    def _begin(self, binaries: list[Binary]) -> None:
        self._record.is_split |= {binary.name: False for binary in binaries}
        self._record.save()

    def split_loose_files(self, binaries: list[Binary]) -> None:
        if not binaries:
            return
        from .._formats.model import Effort
        from .._inventory.folder import read_folder
        from .._split.loose import assign

        call = self._call
        if not call.no_act:
            self._begin(binaries)
        for binary in binaries:
            root = call.trees[binary.name]
            listing = read_folder(root, Effort()).files.values() if os.path.isdir(root) else ()
            included = [file for file in listing if not any(text in f"{root}/{file.path}" for text in call.excluded)]
            owners = assign(included, self._plan.processors)
            if not owners:
                call.warn(f"{binary.name} has no loose per-GPU files to split. Use {LAYOUT}: fat, or build per target.")
            call.say(f"{binary.name}: {len(owners)} of {len(listing)} files are for one GPU")
            for path, processor in owners.items():
                package = family.for_processor(binary.name, processor)
                call.detail(f"{path} -> {package}")
                if not call.no_act:
                    files.move(path, root, call.trees[package])
            for folder in sorted(set(map(os.path.dirname, owners)), reverse=True) if not call.no_act else ():
                files.prune(root, folder)

    def split_per_target(self, binaries: list[Binary]) -> None:
        from .._split.installs import load_installs
        from .._split.per_target import Layout, Splitter, sort_files
        from .._split.stand_ins import StandIns, variants_in_build_folders

        call, processors = self._call, self._plan.processors
        taken = package_files.installed_from(binary.name for binary in binaries)
        stand_ins = StandIns(load_installs(processors), variants_in_build_folders(taken, processors))
        packages = {}
        for binary in binaries:
            listing = sort_files(binary.name, call.trees[binary.name], stand_ins, call.excluded)
            if binary.is_arch_all and listing.per_target:
                raise Error(
                    f"{binary.name} is Architecture: all, but {min(listing.per_target)} differs between targets. "
                    "Ship that file in an architecture-dependent package."
                )
            if not binary.is_arch_all:
                packages[binary.name] = listing
                call.say(f"{binary.name}: {len(listing.shared)} shared files, {len(listing.per_target)} per target")
                for path in listing.per_target:
                    call.detail(f"{path} -> {' '.join(listing.per_target[path])}")
        if call.no_act:
            return
        self._begin(binaries)
        splitter = Splitter(packages, processors, call.multiarch)
        for binary in (binary for binary in binaries if binary.name in packages):
            name = binary.name
            holders = {gfx: family.for_processor(name, gfx) if binary.is_split else name for gfx in processors}
            shared = family.common(name) if binary.is_split else name
            roots = {gfx: call.trees[holder] for gfx, holder in holders.items()}
            outcome = splitter.split(Layout(name, call.trees[name], call.trees[shared], roots))
            if outcome.has_prefixes:
                self._record.holders[name], self._record.shared_holder[name] = holders, shared
            if binary.is_split and not outcome.has_shared:
                self._record.unbuilt.append(shared)
            self._register_alternatives(binary, holders, outcome)
        self._record.run_paths |= splitter.run_paths
        for warning in dict.fromkeys(splitter.warnings):
            call.warn(warning)

    def _register_alternatives(self, binary: Binary, holders: dict[str, str], outcome: Outcome) -> None:
        from .._layout.alternatives import Group

        call, group = self._call, Group(binary.name, self._call.multiarch)
        for package in dict.fromkeys([binary.name, *holders.values()]) if outcome.choices else ():
            choices = [choice for gfx, choice in outcome.choices.items() if holders[gfx] == package]
            for script, text in group.scripts(choices, prunes=package == binary.name).items():
                if not call.fact("noscripts"):
                    package_files.add_script_snippet(package, script, text)
            links = sorted({slave.link[1:] for choice in choices for slave in choice.slaves})
            if choices:
                self._record.links[package] = [[link, group.name] for link in links]
            unqualified = [link for link in links if call.multiarch not in link]
            if unqualified and binary.stanza.get("Multi-Arch") == "same":
                call.say(f"{package} is not Multi-Arch: same, since each architecture's would claim /{unqualified[0]}")
                self._record.fields.setdefault(package, {})["Multi-Arch"] = ""

    def relate(self, binary: Binary) -> None:
        """Sets ${rocm:Depends} from the packages that are really built."""
        name, config, record = binary.name, self._plan.config, self._record
        members = [member for member in config.members(binary) if member in self._call.trees]
        parts = [family.for_processor(name, gfx) for gfx in self._plan.processors] if binary.is_split else []
        built = {*parts, family.for_all(name), family.common(name)} if parts else set()
        record.unbuilt += [member for member in members if member not in built]
        depends = {name: " | ".join(map(relations.same_version, [family.for_all(name), *parts] if parts else []))}
        if parts:
            has_common = family.common(name) in members and family.common(name) not in record.unbuilt
            depends |= dict.fromkeys(parts, relations.same_version(family.common(name)) if has_common else "")
            depends[family.for_all(name)] = ", ".join(map(relations.same_version, parts))
        # Helpers that ran before the split filled P's substvars, from files that are now in its parts.
        inherited = package_files.substvars(name) if parts and config.per_target else {}
        for package in [name, *(members if parts else ())]:
            values = {"shlibs:Depends": ""} | inherited if parts else {}
            package_files.set_substvars(package, values | {"rocm:Depends": depends.get(package, "")})
        if parts and config.per_target:
            lintian.override(name, self._call.trees[name], name, ["empty-binary-package"])
        if self._plan.targets and not binary.flavour and (config.per_target or binary.stanza.has(LAYOUT)):
            self._supersede_older_parts(binary)

    def _supersede_older_parts(self, binary: Binary) -> None:
        """An earlier version may have had another layout, or more targets."""
        name, config = binary.name, self._plan.config
        own = {other.name for other in config.binaries}
        older = [family.for_processor(name, gfx) for gfx in source_targets(config).processors]
        older = [part for part in [*older, family.common(name)] if part not in own and not binary.is_arch_all]
        if binary.is_split and config.per_target:
            older = []  # P holds no file that a part could have held
        superseded = {"Breaks": [*older, family.any_part(name)], "Replaces": older}
        self._record.relations[name] = {field: packages for field, packages in superseded.items() if packages}
