"""Reads a thin file back, and holds it against the original. It uses nothing of the plan but the list of patches."""

from collections.abc import Mapping
from itertools import pairwise, zip_longest

from .._errors import FormatError
from .._formats.elf import PF_W, PF_X, PT_GNU_RELRO
from .._formats.window import Window
from .bundles import Wanted, read_run
from .header_room import may_move
from .image import Image, Section
from .references import References


def verify_run(old: Window, new: Window, wanted: Wanted) -> dict[int, int]:
    """Returns each bundle's new offset, by its old one."""
    moves = {}
    for before, after in zip_longest(read_run(old), read_run(new)):
        _require(before is not None and after is not None, "the number of bundles")
        kept = before.kept_entries(wanted)
        _require(before.compression == after.compression, "the compression of a bundle")
        _require([entry[0] for entry in kept] == [entry[0] for entry in after.entries], "the entries of a bundle")
        for entry, found in zip(kept, after.entries, strict=True):
            _require(before.payload(entry).equals(after.payload(found)), "a code object")
        moves[before.start] = after.start
    return moves


def verify_linked(old: Image, new: Image, wanted: Wanted, patches: Mapping[int, bytes]) -> None:
    """`patches` are the pointers that were changed, by offset in the new file."""
    before, after = References(old), References(new)
    moves = verify_run(old.data(before.section), _as_loaded(new, after.section), wanted)
    _require([moves.get(start) for start in before.registered()] == after.registered(), "a registration")
    _require(old.names == new.names, "the list of sections")
    for load in new.loads:
        _require((load.address - load.offset) % max(load.alignment, 1) == 0, "the alignment of a segment")
    for lower, higher in pairwise(new.loads):
        _require(lower.address + lower.memory_size <= higher.address, "the order of the segments")
    for index, (one, other) in enumerate(zip(old.sections, new.sections, strict=True)):
        name = f"section {old.names[index].decode(errors='replace')}"
        _require(one.address == other.address or may_move(old, index), f"the address of {name}")
        if one.has_bytes and one.is_loaded:
            _require(new.offset_of(other.address, other.size) == other.offset, f"the place of {name}")
            had, has = _rights(old, one), _rights(new, other)
            may_lose = 0 if one.is_code else PF_X
            _require(has in (had, had & ~may_lose), f"the protection of {name}")
        if one.has_bytes and one != before.section:
            inside = sorted(offset for offset in patches if other.offset <= offset < other.file_end)
            holes = [(offset - other.offset, len(patches[offset])) for offset in inside]
            _require(_equal_but_for(old.data(one), new.data(other), holes), name)


def _as_loaded(image: Image, section: Section) -> Window:
    return image.window.part(image.offset_of(section.address, section.size), section.size, "a section")


def _rights(image: Image, section: Section) -> int:
    """Once the loader has finished."""
    rights = image.load_of(section.address, section.size).flags & (PF_W | PF_X)
    for segment in image.segments:
        end = segment.address + segment.memory_size
        if (
            segment.type == PT_GNU_RELRO
            and segment.address <= section.address
            and section.address + section.size <= end
        ):
            rights &= ~PF_W
    return rights


def _equal_but_for(one: Window, other: Window, holes: list[tuple[int, int]]) -> bool:
    start = 0
    for offset, size in [*holes, (one.size, 0)]:
        length = max(offset - start, 0)
        if not one.part(start, length, "a section").equals(other.part(start, length, "a section")):
            return False
        start = min(offset + size, one.size)
    return one.size == other.size


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise FormatError(f"{what} would not be as it was")
