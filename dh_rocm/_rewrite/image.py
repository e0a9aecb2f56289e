"""A linked 64-bit ELF file's two tables, with every field, since they are to be written again."""

from collections.abc import Iterator
from struct import Struct
from typing import NamedTuple

from .._errors import FormatError
from .._formats import elf
from .._formats.window import Window
from .pieces import StaysWhole

_SHF_ALLOC, _SHF_EXECINSTR = 2, 4
HEADER = Struct("<16sHHIQQQIHHHHHH")
SEGMENT = Struct("<IIQQQQQQ")
SECTION = Struct("<IIQQQQIIQQ")
WORD = Struct("<Q")
RELATIVE_RELOCATION = {62: 8, 183: 1027, 21: 22}  # by machine: amd64, arm64 and ppc64el


class Header(NamedTuple):
    identity: bytes
    type: int
    machine: int
    version: int
    entry: int
    segments_offset: int
    sections_offset: int
    flags: int
    size: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    names_index: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    memory_size: int
    alignment: int

    @property
    def file_end(self) -> int:
        return self.offset + self.file_size

    def starting_at(self, address: int) -> "Segment":
        """With the same end."""
        step = address - self.address
        return self._replace(
            offset=self.offset + step,
            address=address,
            physical_address=max(self.physical_address + step, 0),
            file_size=self.file_size - step,
            memory_size=self.memory_size - step,
        )

    def sized(self, size: int) -> "Segment":
        return self._replace(file_size=size, memory_size=size)


class Section(NamedTuple):
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int

    @property
    def has_bytes(self) -> bool:
        return self.type not in (0, elf.SHT_NOBITS) and self.size > 0

    @property
    def is_loaded(self) -> bool:
        return bool(self.flags & _SHF_ALLOC)

    @property
    def is_code(self) -> bool:
        return bool(self.flags & _SHF_EXECINSTR)

    @property
    def file_end(self) -> int:
        return self.offset + self.size

    def holds(self, address: int) -> bool:
        return self.address <= address < self.address + self.size


class Image:
    def __init__(self, window: Window) -> None:
        self.window = window
        self.names = [section.name for section in elf.Elf(window).sections]
        if window.peek(4, 2) != b"\x02\x01":
            raise StaysWhole("it is not a 64-bit little-endian file")
        self.header = header = Header(*window.unpack(HEADER, 0, "the ELF header"))
        if header.machine not in RELATIVE_RELOCATION or header.type not in (elf.ET_EXEC, elf.ET_DYN):
            raise StaysWhole("it is not a program or a shared library for amd64, arm64 or ppc64el")
        if header.segment_size != SEGMENT.size or header.segment_count > 0xFF00 or not header.section_count:
            raise StaysWhole("its ELF tables have an unusual form")
        self.segments = [Segment(*row) for row in self._table(SEGMENT, header.segments_offset, header.segment_count)]
        self.sections = [Section(*row) for row in self._table(SECTION, header.sections_offset, header.section_count)]
        self.loads = [segment for segment in self.segments if segment.type == elf.PT_LOAD]
        for segment in self.loads:
            window.part(segment.offset, segment.file_size, "a segment")
        for section in self.sections:
            if section.has_bytes:
                self.data(section)

    def index_of(self, name: bytes) -> int:
        found = [index for index, own in enumerate(self.names) if own == name and self.sections[index].has_bytes]
        if len(found) != 1:
            raise StaysWhole(f"it has {len(found)} sections named {name.decode()}, and not one")
        return found[0]

    def data(self, section: Section) -> Window:
        return self.window.part(section.offset, section.size, "a section")

    def load_of(self, address: int, size: int) -> Segment:
        for segment in self.loads:
            if segment.address <= address and address + size <= segment.address + segment.file_size:
                return segment
        raise FormatError(f"no segment holds the {size} bytes at address {address:#x}")

    def offset_of(self, address: int, size: int = WORD.size) -> int:
        segment = self.load_of(address, size)
        return segment.offset + address - segment.address

    def word_at(self, address: int) -> int:
        return int(self.window.unpack(WORD, self.offset_of(address), "a pointer")[0])

    def rows(self, section: Section, layout: Struct) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Each with its offset in the file."""
        offset = section.offset
        whole_rows = self.data(section).part(0, section.size - section.size % layout.size, "an ELF table")
        for chunk in whole_rows.chunks(layout.size << 14):
            yield from zip(range(offset, offset + len(chunk), layout.size), layout.iter_unpack(chunk), strict=True)
            offset += len(chunk)

    def _table(self, layout: Struct, offset: int, count: int) -> Iterator[tuple[int, ...]]:
        return layout.iter_unpack(self.window.read(offset, count * layout.size, "an ELF table"))
