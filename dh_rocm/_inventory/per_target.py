"""The installed per-target packages that some relations lead to, such as a source's Build-Depends."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from .._gpu.file_names import naming
from .._layout import relations
from .._layout.alternatives import Group
from .._layout.family import Family, parent_of, processor_of
from .._layout.paths import is_fallback, ordinary_path, prefix_of, prefix_processor, prefixes_folder
from .._system import files, programs, root
from .installed import Database, InstalledPackage, paths_of, selected_target


class PerTargetPackage(NamedTuple):
    """P, with its parts and its fallbacks."""

    name: str
    installed: dict[str, str]  # the package that holds each installed target
    built: dict[str, str]  # the same for every target, in the maintainer's order. Empty if nothing here tells
    selected: str  # the target to which the ordinary paths lead
    needs_a_gpu_build: bool  # False if the relations name only its fallbacks
    build_inputs: dict[str, set[str]]  # by target: its prefix's libraries and headers, as in "lib/ma/libfoo.a"
    own_files: list[str]  # the static libraries and headers among those that differ between targets
    static_libraries: list[str]  # those of them that have no shared library beside them
    source: str  # as Built-Using names it


def per_target_packages(named: Collection[str], multiarch: str) -> list[PerTargetPackage]:
    """Returns those that the named packages are or need, directly or not."""
    packages = {package.name: package for package in Database().packages}
    needed = _with_dependencies(named, packages.values())
    holders: dict[str, dict[str, InstalledPackage]] = defaultdict(dict)
    for target, name in _prefix_holders(multiarch):
        if package := packages.get(name):
            holders[package.fallback_for or parent_of(name) or name][target] = package
    found = []
    for name, own in sorted(holders.items()):
        needed_targets = [target for target, holder in own.items() if holder.name in needed]
        if needed_targets:
            # With "libfoo-dev | libfoo-cpu-dev", the GPUs' builds are wanted even if only the fallback is installed.
            is_named = any(name in (each, parent_of(each)) for each in named)
            needs_a_gpu_build = is_named or not all(map(is_fallback, needed_targets))
            found.append(_describe(Group(name, multiarch), own, packages.get(name), needs_a_gpu_build))
    return found


def _with_dependencies(named: Iterable[str], packages: Collection[InstalledPackage]) -> set[str]:
    providers = defaultdict(list)
    for package in packages:
        for name in (package.name, *relations.packages_in(package.provides)):
            providers[name].append(package)
    needed: set[str] = set()
    pending = list(named)
    while pending:
        for package in providers.pop(pending.pop(), []):
            needed.add(package.name)
            pending += relations.packages_in(package.depends)
    return needed


def _prefix_holders(multiarch: str) -> list[tuple[str, str]]:
    """Returns each target with each package that has files in its prefix."""
    targets = sorted(os.listdir(root.outside(prefixes_folder(multiarch))))
    prefixes = [f"/{prefix_of(multiarch, target)}" for target in targets]
    listing = programs.output(["dpkg-query", "-S", *prefixes], may_fail=True)
    pairs = []
    for line in listing.splitlines():
        owners, _, prefix = line.rpartition(": ")
        pairs += [(os.path.basename(prefix), owner.partition(":")[0]) for owner in owners.split(", ")]
    return pairs


def _describe(
    group: Group, holders: dict[str, InstalledPackage], parent: InstalledPackage | None, needs_a_gpu_build: bool
) -> PerTargetPackage:
    installed = {target: holder.name for target, holder in holders.items()}
    target = min(holders, key=is_fallback)
    build_inputs = _build_inputs(holders)
    prefix = prefix_of(group.multiarch, target)
    own_files = sorted(path for path in build_inputs[target] if _differs_between_targets(path, prefix))
    archives = [path for path in own_files if path.endswith(".a")]
    return PerTargetPackage(
        name=group.package,
        installed=installed,
        built=_declared_holders(group, installed) or _holders_by_relations(parent, installed),
        selected=selected_target(f"/{group.link}") or "",
        needs_a_gpu_build=needs_a_gpu_build,
        build_inputs=build_inputs,
        own_files=own_files,
        static_libraries=[path for path in archives if not _has_shared_twin(path, group, target)],
        source=holders[target].source,
    )


def _declared_holders(group: Group, installed: dict[str, str]) -> dict[str, str]:
    from debian.deb822 import Deb822

    declared = Deb822(files.read(root.outside(f"/{group.declaration(min(installed))}")).split("\n"))
    if "Packages" in declared:
        return dict(word.split("=") for word in declared["Packages"].split())
    family = Family(group.package)
    return {target: installed.get(target, family.part(target)) for target in declared.get("Targets", "").split()}


def _holders_by_relations(parent: InstalledPackage | None, installed: dict[str, str]) -> dict[str, str]:
    """Packages from dh-rocm 0.2, and those that only share files, declare nothing. P names its parts, or is fat."""
    if parent is None:
        return {}
    parts = [name for name in sorted(relations.packages_in(parent.depends)) if parent_of(name) == parent.name]
    return {processor: part for part in parts if (processor := processor_of(part))} | installed


def _build_inputs(holders: dict[str, InstalledPackage]) -> dict[str, set[str]]:
    names = {f"{holder.name}:{holder.architecture}" for holder in holders.values()}
    inputs: dict[str, set[str]] = {target: set() for target in holders}
    for listed in paths_of(names):
        target, path = prefix_processor(listed), ordinary_path(listed).removeprefix("usr/")
        is_input = path.startswith("include/") or path.endswith((".a", ".so", ".mod"))
        if target in inputs and is_input and not files.is_folder(root.outside(f"/{listed}")):
            inputs[target].add(path)
    return inputs


def _differs_between_targets(path: str, prefix: str) -> bool:
    """A shared file is linked or copied into the prefix, and is a real file at its ordinary path."""
    own, ordinary = root.outside(f"/{prefix}/{path}"), root.outside(f"/usr/{path}")
    is_shared = os.path.isfile(ordinary) and not os.path.islink(ordinary)
    is_chosen_by_name = bool(naming(path))
    return not (is_shared or is_chosen_by_name or os.path.islink(own) or path.endswith(".so"))


def _has_shared_twin(archive: str, group: Group, target: str) -> bool:
    shared = f"{archive.removesuffix('.a')}.so"
    places = (f"/{prefix_of(group.multiarch, target)}/{shared}", f"/usr/{shared}")
    return any(os.path.lexists(root.outside(place)) for place in places)
