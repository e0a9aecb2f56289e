"""Makes room for one more program header, where the table is.

The notes and .interp that follow the table slide up, since a core dump holds only the first page and must keep the
build ID. The loader's next tables make way for them. Moving the table itself would be simpler, but GNU strip then
breaks the file and exits 0.
"""

from struct import Struct
from typing import NamedTuple

from .._formats import elf
from .image import SEGMENT, WORD, Image
from .pieces import rounded_up
from .references import SYMBOL, VALUE_IN_SYMBOL

_DYNAMIC = Struct("<qQ")
# By section type, the entry of the dynamic section through which alone the loader finds that table.
_TAG_OF_TABLE = {
    3: 5,  # strings
    5: 4,  # hash
    elf.SHT_DYNSYM: 6,
    0x6FFFFFF6: 0x6FFFFEF5,  # GNU hash
    0x6FFFFFFD: 0x6FFFFFFC,  # versions defined
    0x6FFFFFFE: 0x6FFFFFFE,  # versions needed
    0x6FFFFFFF: 0x6FFFFFF0,  # versions of symbols
}


class Room(NamedTuple):
    sliding: list[int]  # sections, by index
    step: int
    evicted: list[int]


def may_move(image: Image, index: int) -> bool:
    return _slides(image, index) or image.sections[index].type in _TAG_OF_TABLE


def find_room(image: Image) -> Room | None:
    table_end = image.header.segments_offset + len(image.segments) * SEGMENT.size
    needed_end = table_end + SEGMENT.size
    later = [
        index for index, section in enumerate(image.sections) if section.has_bytes and section.file_end > table_end
    ]
    later.sort(key=lambda index: image.sections[index].offset)
    alignment = max((image.sections[index].alignment for index in later if may_move(image, index)), default=1)
    room = Room([], rounded_up(SEGMENT.size, alignment), [])
    for index in later:
        section = image.sections[index]
        if section.offset >= needed_end:
            break
        if not section.is_loaded or not may_move(image, index):
            return None
        if _slides(image, index):  # and so must all that comes before it
            room.sliding.extend([*room.evicted, index])
            room.evicted.clear()
            needed_end = section.file_end + room.step
        else:
            room.evicted.append(index)
    is_mapped = any(load.offset <= image.header.segments_offset and needed_end <= load.file_end for load in image.loads)
    return room if is_mapped else None


def pointer_patches(image: Image, steps: dict[int, int]) -> dict[int, bytes]:
    """For sections whose addresses change by `steps`. By offset in the old file."""
    patches = {}
    moved = {
        (_TAG_OF_TABLE.get(image.sections[index].type), image.sections[index].address): step
        for index, step in steps.items()
    }
    for table in image.sections:
        if table.type == elf.SHT_DYNAMIC:
            for offset, (tag, value) in image.rows(table, _DYNAMIC):
                if (tag, value) in moved:
                    patches[offset + WORD.size] = WORD.pack(value + moved[tag, value])
        elif table.type in (elf.SHT_SYMTAB, elf.SHT_DYNSYM) and steps:
            for offset, (index, value, _) in image.rows(table, SYMBOL):
                if index in steps and image.sections[index].holds(value):
                    patches[offset + VALUE_IN_SYMBOL] = WORD.pack(value + steps[index])
    return patches


def _slides(image: Image, index: int) -> bool:
    section = image.sections[index]
    if section.type == elf.SHT_NOTE or image.names[index] == b".interp":
        return True
    return section.type in _TAG_OF_TABLE and _would_tempt_patchelf(image, section.size)


def _would_tempt_patchelf(image: Image, gap: int) -> bool:
    """Returns whether the dynamic section of a non-PIE program fits in the gap that an evicted table leaves.

    patchelf would move it there, although that page is read-only. The program then crashes as it starts.
    """
    is_fixed = image.header.type == elf.ET_EXEC
    return is_fixed and any(each.type == elf.SHT_DYNAMIC and each.size <= gap for each in image.sections)
