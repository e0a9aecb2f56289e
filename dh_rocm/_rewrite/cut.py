"""Cuts the bytes that .hip_fatbin no longer needs out of a linked file, and leaves a hole in its address space.

The segment of .hip_fatbin then ends with that section. What followed it there, the tail, needs another segment.
"""

from .._formats.elf import PF_W, PF_X, PT_GNU_RELRO, PT_LOAD, PT_PHDR
from .._formats.window import Window
from .header_room import Room, find_room, pointer_patches
from .image import HEADER, SECTION, SEGMENT, Image, Segment
from .pieces import Pieces, StaysWhole, rounded_up


def with_new_section(image: Image, index: int, content: Pieces, patches: dict[int, bytes]) -> Pieces:
    """`patches` are by offset in the old file."""
    cut = _Cut(image, index, content)
    is_laid_out = cut.is_possible() and (cut.try_without_new_segment() or cut.try_with_new_segment())
    if not is_laid_out and cut.has_bytes_to_spare():
        raise StaysWhole("it would not shrink, since its segments leave no way to cut the freed bytes out")
    return cut.pieces(patches)


class _Cut:
    """Where less than a page is freed, the layout stays as it is, and those bytes become zeros."""

    def __init__(self, image: Image, index: int, content: Pieces) -> None:
        self._image = image
        self._index = index
        self._content = content
        self._old = image.sections[index]
        self._load = image.load_of(self._old.address, self._old.size)
        if image.offset_of(self._old.address, self._old.size) != self._old.offset:
            raise StaysWhole("its section table and its segments disagree")
        # A smaller unit would load on this kernel, and not on one with larger pages.
        self._unit = max(4096, *(load.alignment for load in image.loads))
        self._segments = list(image.segments)  # with the old file's offsets
        self._removed = 0  # bytes at the old section's end
        self._inserted = 0  # zeros at the old segment's end
        self._moves: dict[int, tuple[int, int]] = {}  # by section: its new offset, and the change of its address

    def is_possible(self) -> bool:
        def overlaps(segment: Segment) -> bool:
            return segment.offset < self._old.file_end and self._old.offset < segment.file_end

        others = [segment for segment in self._segments if segment != self._load]
        return self._load.file_size == self._load.memory_size and not any(map(overlaps, others))

    def has_bytes_to_spare(self) -> bool:
        return bool(self._spare(self._old.offset + self._content.size))

    def try_without_new_segment(self) -> bool:
        """The next segment grows downwards over the tail, if the tail's rights stay as they are."""
        end = self._old.offset + self._content.size
        if self._load.file_end == self._old.file_end:
            return self._end_load_at(end)
        following = [load for load in self._image.loads if load.address > self._load.address]
        if not following or following[0].offset < self._load.file_end:
            return False
        taker, tail_address = following[0], self._old.address + self._old.size
        protected = [each for each in self._segments if each.type == PT_GNU_RELRO and each.address == taker.address]
        gained, lost = taker.flags & ~self._load.flags, self._load.flags & ~taker.flags
        if lost and self._tail_needs(lost):
            return False
        # That segment's addresses are usually a page further from its offsets than the tail's are.
        gap = (taker.address - taker.offset) - (self._load.address - self._load.offset)
        if gained & PF_X or (gained & PF_W and not protected) or not 0 <= gap <= 2 * self._unit:
            return False
        if gap % self._unit or gap >= self._spare(end) or not self._end_load_at(end):
            return False
        self._inserted = gap
        for segment in (taker, *protected):
            grown = segment.starting_at(tail_address)._replace(offset=self._old.file_end)
            self._segments[self._segments.index(segment)] = grown
        return True

    def _tail_needs(self, rights: int) -> bool:
        """Unwinding tables may share a segment with code, and do not need its rights. Code does."""
        tail = [each for each in self._image.sections if self._old.file_end <= each.offset < self._load.file_end]
        return rights != PF_X or any(section.is_code for section in tail)

    def try_with_new_segment(self) -> bool:
        room = find_room(self._image)
        if room is None:
            return False
        moves, end = self._moves_for(room)
        first = self._image.load_of(self._image.sections[room.evicted[0]].address, 0) if room.evicted else self._load
        position = self._segments.index(self._load)
        if self._load.flags & ~first.flags:
            return False
        if not self._end_load_at(end):
            return True  # the tables that would move take up the little that is freed
        self._moves = moves
        self._segments.insert(position + 1, self._load.starting_at(self._old.address + self._old.size))
        sliding = {self._image.sections[index].offset for index in room.sliding}
        for position, segment in enumerate(self._segments):
            if segment.type == PT_PHDR:
                self._segments[position] = segment.sized(len(self._segments) * SEGMENT.size)
            elif segment.type != PT_LOAD and segment.offset in sliding:
                self._segments[position] = segment.starting_at(segment.address + room.step).sized(segment.file_size)
        return True

    def _moves_for(self, room: Room) -> tuple[dict[int, tuple[int, int]], int]:
        """Also returns where the evicted tables end. They follow the bundles."""
        sections = self._image.sections
        moves = {index: (sections[index].offset + room.step, room.step) for index in room.sliding}
        end = self._old.offset + self._content.size
        for index in room.evicted:
            offset = rounded_up(end, sections[index].alignment)
            moves[index] = (offset, self._old.address + offset - self._old.offset - sections[index].address)
            end = offset + sections[index].size
        return moves, end

    def _spare(self, end: int) -> int:
        return max(self._old.file_end - end, 0) // self._unit * self._unit

    def _end_load_at(self, end: int) -> bool:
        self._removed = self._spare(end)
        if self._removed:
            self._segments[self._segments.index(self._load)] = self._load.sized(end - self._load.offset)
        return bool(self._removed)

    def _new_offset(self, offset: int) -> int:
        if offset >= self._load.file_end:
            return offset - self._removed + self._inserted
        return offset - self._removed if offset >= self._old.file_end else offset

    def pieces(self, patches: dict[int, bytes]) -> Pieces:
        window, old, sections = self._image.window, self._old, self._image.sections
        result = Pieces()
        position = 0
        for index, (offset, _) in sorted(self._moves.items(), key=lambda move: move[1]):
            if offset < old.offset:
                result.add(window.part(position, offset - position, "the file"))
                result.add(self._image.data(sections[index]))
                position = result.size
        result.add(window.part(position, old.offset - position, "the file"))
        result.extend(self._content)
        for index, (offset, _) in self._moves.items():
            if offset >= old.offset:
                result.pad_to(offset)
                result.add(self._image.data(sections[index]))
        result.pad_to(old.file_end - self._removed)
        result.add(window.part(old.file_end, self._load.file_end - old.file_end, "the file"))
        result.add(Window.of_zeros(self._inserted))
        result.add(window.rest(self._load.file_end))
        patches |= pointer_patches(self._image, {index: step for index, (_, step) in self._moves.items()})
        result.patches = {self._new_place(offset): data for offset, data in patches.items()} | self._tables()
        return result

    def _new_place(self, offset: int) -> int:
        """Of one byte, which may be in a section that moves."""
        for index, (new_offset, _) in self._moves.items():
            section = self._image.sections[index]
            if section.offset <= offset < section.file_end:
                return new_offset + offset - section.offset
        return self._new_offset(offset)

    def _tables(self) -> dict[int, bytes]:
        sections = []
        for index, section in enumerate(self._image.sections):
            offset, step = self._moves.get(index, (self._new_offset(section.offset), 0))
            size = self._content.size if index == self._index else section.size
            sections.append(section._replace(offset=offset, address=section.address + step, size=size))
        segments = [segment._replace(offset=self._new_offset(segment.offset)) for segment in self._segments]
        header = self._image.header._replace(
            segments_offset=self._new_offset(self._image.header.segments_offset),
            sections_offset=self._new_offset(self._image.header.sections_offset),
            segment_count=len(segments),
        )
        return {
            0: HEADER.pack(*header),
            header.segments_offset: b"".join(SEGMENT.pack(*segment) for segment in segments),
            header.sections_offset: b"".join(SECTION.pack(*section) for section in sections),
        }
