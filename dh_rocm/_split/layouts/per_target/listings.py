"""Reads the packages' trees after per-target builds, and finds each target's copy of the files that differ."""

import os
from collections.abc import Collection
from typing import NamedTuple

from ...._control import package_files
from ...._errors import Error
from ...._merge.installs import Variant
from ...._merge.source import Source
from ...._merge.stand_ins import EDIT_AFTER_THE_SPLIT, StandIns
from ...._system import files
from ...._system.files import Attributes
from ...applied import load_applied
from ...listing import Entry, Folder, Listing
from ...site import Site
from .fallbacks import sort_out_with_fallbacks


class Listings(NamedTuple):
    whole: dict[str, Listing]  # by stanza, for those that are still to be split
    split: dict[str, Listing]  # as an earlier step has left them
    warnings: list[str]


def sorted_listings(site: Site) -> dict[str, Listing]:
    """Returns the files that the split handles, for each stanza that has a share in some prefix."""
    whole, listings, warnings = read_listings(site.source, site.done)
    site.warnings += warnings
    for layout in site.layouts:
        found = whole.get(layout.name)
        if found and not layout.family.is_arch_all:
            listings |= sort_out_with_fallbacks(site, layout, found)
        elif found and found.per_target:
            raise Error(
                f"{layout.name} is Architecture: all, but {min(found.per_target)} differs between targets. "
                "Ship that file in an architecture-dependent package."
            )
    return listings


def read_listings(source: Source, done: Collection[str]) -> Listings:
    """Returns the listing of each stanza that is built per target. Those that are `done` have a stored one."""
    stanzas = [each for each in source.config.binaries if each.name in source.trees]
    split = {}
    for stanza in stanzas:
        if stanza.name in done and (applied := load_applied(stanza.name)) and applied.listing:
            split[stanza.name] = applied.listing
    pending = [stanza.name for stanza in stanzas if stanza.name not in done and not stanza.flavour]
    if not pending or not source.processors:
        return Listings({}, split, [])
    stand_ins = StandIns(source, package_files.installed_from(pending))
    whole = {name: _read_listing(source.trees[name], stand_ins) for name in pending}
    found_earlier = [os.path.basename(path) for listing in split.values() for path in listing.per_target]
    return Listings(whole, split, list(stand_ins.doubts(found_earlier)))


def _read_listing(root: str, stand_ins: StandIns) -> Listing:
    listing = Listing({}, {}, {})
    for path, entry in files.walk(root):
        if entry.is_dir(follow_symlinks=False):
            listing.folders[path] = Folder(Attributes.of(entry.path), stand_ins.processors_with_folder(root, path))
        elif variant := stand_ins.find(root, path):
            listing.per_target[path] = _copies(variant, entry.path)
        else:
            listing.shared[path] = Entry.of(entry.path)
    return listing


def _copies(variant: Variant, stand_in: str) -> dict[str, Entry]:
    """Returns each target's copy. A hook's chmod or chown reached the stand-in only, and is meant for all."""
    before, now = Attributes.of(variant.original)._asdict(), Attributes.of(stand_in)._asdict()
    changed = {name: value for name, value in now.items() if value != before[name]}
    for name in changed:
        if any(getattr(Attributes.of(file), name) != before[name] for file in variant.copies.values()):
            raise Error(
                f"the {name} of {stand_in} differs between targets, so a hook's change to it cannot be repeated for "
                f"the others. {EDIT_AFTER_THE_SPLIT}"
            )
    copies = {}
    for processor, file in variant.copies.items():
        copy = Entry.of(file)
        copies[processor] = copy._replace(
            attributes=copy.attributes._replace(**changed),
            inode=f"{os.lstat(stand_in).st_ino} {os.lstat(file).st_ino}",
            is_spare=variant.stand_in == stand_in,
        )
    return copies
