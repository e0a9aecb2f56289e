"""The shared libraries of a split stanza, as dh_makeshlibs and dh_shlibdeps must see them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .._layout.family import Family
from .._layout.paths import ordinary_path, prefix_of, prefix_processor
from .._split.plan import PackagePlan
from .._system import files

_NAMES_ANOTHER_PACKAGE = {
    "shlibs": "distant-prerequisite-in-shlibs",
    "symbols": "symbols-declares-dependency-on-other-package",
}


class Library(NamedTuple):
    package: str
    file: str


def holders(family: Family) -> list[str]:
    """The packages that ship the stanza's files."""
    return list(dict.fromkeys([*map(family.holder, family.processors), family.shared_holder]))


def library_views(family: Family, trees: Mapping[str, str]) -> list[dict[str, Library]]:
    """For each target that has any: the library behind each ordinary path."""
    views: dict[str, dict[str, Library]] = {processor: {} for processor in family.processors}
    for package in holders(family):
        for path, entry in files.walk(trees[package]):
            if ".so" in entry.name and entry.is_file(follow_symlinks=False):
                owner = prefix_processor(path)
                for processor, view in views.items():
                    if owner == processor or owner not in views:
                        view[ordinary_path(path)] = Library(package, entry.path)
    return [view for view in views.values() if view]


def library_folders(families: Sequence[Family], trees: Mapping[str, str], multiarch: str) -> list[str]:
    """Where dpkg-shlibdeps must look. It cannot follow a link from a prefix into another package, or an alternative."""
    folders = [f"{prefix_of(multiarch, processor)}/lib/{multiarch}" for processor in families[0].processors]
    for family in families:
        for view in library_views(family, trees):
            folders += [os.path.relpath(os.path.dirname(file), trees[package]) for package, file in view.values()]
    return list(dict.fromkeys(folders))


def library_overrides(
    family: Family, package: PackagePlan, control_files: Iterable[str], *, has_trigger: bool
) -> list[str]:
    """The lintian tags that are wrong about a package whose shlibs and symbols name P."""
    tags = []
    if package.name != family.name:
        tags += [_NAMES_ANOTHER_PACKAGE[name] for name in control_files]
    if has_trigger and package.alternatives:
        tags.append("package-has-unnecessary-activation-of-ldconfig-trigger")
    return tags
