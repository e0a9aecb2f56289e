"""Keeps gdb and Python from taking one target's file for another's."""

import hashlib
import os
from collections.abc import Iterator

from ...listing import Entry, Listing
from ...operations import SetBuildId, SetTime


def distinct_build_ids(before: Listing, after: Listing, processors: list[str]) -> Iterator[SetBuildId]:
    """Gives equal files in two parts different build IDs.

    A debug file is named for its build ID, and two targets' builds of a file can be equal while a third differs. The
    later package's copy gets an ID of its own, so each -dbgsym is whole. `before` has the files of P and its fallbacks,
    where they are read. `after` has those of one stanza, where they will be.
    """
    taken = {linked.build_id for linked in map(Entry.linking, before.shared.values()) if linked}
    for processor in processors:
        own = set()
        for path, entry in before.own(processor).items():
            linked = entry.linking()
            if linked and linked.build_id:
                own.add(linked.build_id)
                if linked.build_id in taken and processor in after.per_target.get(path, ()):
                    new = hashlib.shake_256(linked.build_id + processor.encode()).digest(len(linked.build_id))
                    yield SetBuildId(after.per_target[path][processor].file, linked.build_id_offset, new)
        taken |= own


def distinct_times(listing: Listing, processors: list[str]) -> Iterator[SetTime]:
    """Gives each target's Python modules another time, since cached bytecode is trusted by size and time alone."""
    if epoch := os.environ.get("SOURCE_DATE_EPOCH"):
        for rank, processor in enumerate(processors):
            for path, entry in listing.own(processor).items():
                if path.endswith(".py") and entry.link is None:
                    yield SetTime(entry.file, int(epoch) - rank)
