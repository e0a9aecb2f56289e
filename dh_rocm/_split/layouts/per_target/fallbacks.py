"""Compares P's files with its fallbacks'. Those that are the same in every build stay shared, in P-common."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from ...._control import package_files
from ...._errors import Error
from ...._gpu.file_names import naming
from ...._layout.paths import link_target
from ...._system import files
from ...._system.files import Attributes
from ...listing import Entry, Folder, Listing
from ...site import Site
from ..base import Layout
from .sorting import OF_SYSTEMD_OR_UDEV, refuse_systemds_files, sort_out

# Commands, their man pages, and libraries on the linker's path.
_ASKED_FOR_BY_NAME = re.compile(
    r"(usr/)?(s?bin|games)/[^/]+|usr/share/man/.+|(usr/)?lib/([^/]+-linux-[^/]+/)?lib[^/]+\.so(\.[^/]+)?"
)


def sort_out_with_fallbacks(site: Site, parent: Layout, found: Listing) -> dict[str, Listing]:
    """Returns the listings of P and of each of its fallbacks, by package."""
    family = parent.family
    targets = {parent.name: family.processors} | {name: (flavour,) for flavour, name in family.fallbacks.items()}
    trees = {name: site.source.trees[name] for name in targets}
    listings = {}
    for name, tree in trees.items():
        rivals = _Rivals(other for other in trees.values() if other != tree)
        staying = []
        if name != parent.name:
            found = _read_tree(tree, targets[name])
            staying = [path for path in found.shared if _configures_the_machine(path) and not rivals.have(path)]
        listings[name] = sort_out(name, tree, found, targets[name], site.stays(name, staying), rivals.have)
    if family.fallbacks:
        _require_same_kinds(listings)
        shared = _shared_by_all(*listings.values())
        for name, listing in listings.items():
            _make_per_target(listing, listing.shared.keys() - shared, targets[name])
            refuse_systemds_files(name, listing)
    return listings


def merged(listings: Iterable[Listing]) -> Listing:
    """Returns one listing for P and its fallbacks, as if each flavour were one more target."""
    whole = Listing({}, {}, {})
    for listing in listings:
        whole.shared.update(listing.shared)
        whole.folders.update(listing.folders)
        for path, copies in listing.per_target.items():
            whole.per_target.setdefault(path, {}).update(copies)
    return whole


def always_wanted(fallback: str, listing: Listing) -> set[str]:
    """Returns a fallback's paths that should work beside a GPU's build, unless another build has them too."""
    registered = {choice.path for choice in package_files.registered_alternatives(fallback)}
    return {
        path
        for path in listing.per_target
        if _ASKED_FOR_BY_NAME.fullmatch(path) or fallback in path or path in registered
    }


class _Rivals:
    """The trees of the packages that are installed beside one, at the same paths."""

    def __init__(self, trees: Iterable[str]) -> None:
        self._trees = list(trees)

    def have(self, path: str) -> bool:
        return any(os.path.lexists(f"{tree}/{path}") for tree in self._trees)


def _read_tree(tree: str, flavour: Sequence[str]) -> Listing:
    listing = Listing({}, {}, {})
    for path, entry in files.walk(tree):
        if entry.is_dir(follow_symlinks=False):
            listing.folders[path] = Folder(Attributes.of(entry.path), list(flavour))
        else:
            listing.shared[path] = Entry.of(entry.path)
    return listing


def _configures_the_machine(path: str) -> bool:
    """Returns whether a file is better left a real one: a conffile, a unit or a udev rule."""
    return path.startswith("etc/") or bool(OF_SYSTEMD_OR_UDEV.match(path))


def _require_same_kinds(listings: Mapping[str, Listing]) -> None:
    for name, listing in listings.items():
        for other, theirs in listings.items():
            if clashing := listing.folders.keys() & {*theirs.shared, *theirs.per_target}:
                raise Error(
                    f"/{min(clashing)} is a folder in {name}, and not in {other}. One ordinary path cannot lead to "
                    "both: install the same kind in each."
                )


def _shared_by_all(parent: Listing, *fallbacks: Listing) -> set[str]:
    """Returns the paths that go to P-common."""
    shared = {path for path, entry in parent.shared.items() if _may_stay_shared(path, entry, fallbacks)}
    whole = merged([parent, *fallbacks])
    links = {path: link_target(path, entry.link) for path, entry in parent.shared.items() if entry.link is not None}
    # A link goes with its file, which some build may lack.
    while True:
        per_target = {*whole.shared, *whole.per_target} - shared
        following = {path for path, target in links.items() if path in shared and target in per_target}
        if not following:
            return shared
        shared -= following


def _may_stay_shared(path: str, entry: Entry, fallbacks: Sequence[Listing]) -> bool:
    # In P-common, a program or a library would depend on one build's libraries, and be taken for P's.
    if entry.linking():
        return False
    twins = [fallback.shared[path] for fallback in fallbacks if path in fallback.shared]
    may_be_lacking = _configures_the_machine(path) or naming(path)  # such as gfx9.hsaco, which must always be there
    if len(twins) < len(fallbacks) and not may_be_lacking:
        return False
    return all(files.are_identical(entry.file, twin.file) for twin in twins)


def _make_per_target(listing: Listing, paths: Iterable[str], targets: Sequence[str]) -> None:
    for path in sorted(paths):
        entry = listing.shared.pop(path)
        inode = os.lstat(entry.file).st_ino
        # Two targets' copies must not be hard links of each other: dh_strip works on each package by itself.
        listing.per_target[path] = {
            target: entry._replace(inode=f"{inode} {target}", is_spare=target == targets[0]) for target in targets
        }
