"""ELF headers, sections and symbols, of either class and byte order."""

import os
from collections.abc import Iterator
from functools import lru_cache
from struct import Struct, calcsize
from typing import NamedTuple

from .._errors import FormatError
from . import limits
from .window import Window

MAGIC = b"\x7fELF"
ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
SHT_RELA, SHT_NOTE = 4, 7
PT_LOAD, PT_PHDR, _PT_GNU_STACK, PT_GNU_RELRO = 1, 6, 0x6474E551, 0x6474E552
PF_X, PF_W = 1, 2
_EM_X86_64 = 62
SHT_SYMTAB, SHT_DYNAMIC, SHT_NOBITS, SHT_DYNSYM = 2, 6, 8, 11
_DT_NEEDED, DT_SONAME, _DT_RPATH, _DT_RUNPATH = 1, 14, 15, 29
_BUILD_ID_START = 16  # after the note's header and the name "GNU"
_SHN_XINDEX = 0xFFFF
_SHORT_NAME_TABLE = 1024
_LONGEST_HEADER = 64
_SEGMENT = Struct("<IIQ16xQ16x")
_RELOCATIONS_SYMBOL = Struct("<12xI8x")


class _Layouts(NamedTuple):
    header: Struct  # the type, the machine, the offsets of both tables, the segment count, and the section table's form
    section: Struct  # the fields of Section
    symbol: Struct  # the name and the section index
    dynamic: Struct


def _layouts(order: str, word: str, symbol: str) -> _Layouts:
    skipped = f"{calcsize(order + word)}x"
    return _Layouts(
        Struct(f"{order}16xHH4x{skipped}{word * 2}8xHHHH"),
        Struct(f"{order}II{skipped}{word * 3}I4x{skipped * 2}"),
        Struct(order + symbol),
        Struct(order + word * 2),
    )


_LAYOUTS = {
    bytes([elf_class, encoding]): _layouts(order, word, symbol)
    for elf_class, word, symbol in ((1, "I", "I10xH"), (2, "Q", "I2xH16x"))
    for encoding, order in ((1, "<"), (2, ">"))
}


class Section(NamedTuple):
    name: bytes
    type: int
    address: int
    offset: int
    size: int
    link: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    size: int


class Elf:
    def __init__(self, window: Window) -> None:
        self.window = window
        head = Window.of_bytes(window.peek(0, _LONGEST_HEADER))
        self._kind = head.read(0, 16, "the ELF header")[4:6]
        if self._kind not in _LAYOUTS:
            raise FormatError("the ELF header has an unknown class or byte order")
        self._layouts = _LAYOUTS[self._kind]
        header = head.unpack(self._layouts.header, 0, "the ELF header")
        self.type: int = header[0]
        self._machine: int = header[1]
        self._segments_offset: int = header[2]
        self._segment_count: int = header[4]
        self.tables_size = 0
        self.sections = self._read_sections(header[3], *header[5:])

    def _read_sections(self, offset: int, entry_size: int, count: int, names_index: int) -> list[Section]:
        if offset == 0:
            return []
        layout = self._layouts.section
        if entry_size != layout.size:
            raise FormatError(f"the ELF section headers have size {entry_size}, not {layout.size}")
        if count == 0 or names_index == _SHN_XINDEX:
            first = self.window.unpack(layout, offset, "the ELF section table")
            count = count or first[4]
            names_index = first[5] if names_index == _SHN_XINDEX else names_index
        limits.enforce(count, limits.SECTIONS_PER_FILE, "the number of ELF sections")
        rows = list(layout.iter_unpack(self.window.read(offset, count * entry_size, "the ELF section table")))
        if not 0 < names_index < count:
            raise FormatError("the ELF section names are missing")
        names = self.window.read(rows[names_index][3], rows[names_index][4], "the ELF section names")
        if names[:1] != b"\0" or names[-1:] != b"\0" or max(rows)[0] >= len(names) or len(names) < 2:
            raise FormatError("the ELF section names are corrupt")
        self.tables_size = count * entry_size + len(names)
        known = _names_by_offset(names) if len(names) < _SHORT_NAME_TABLE else {}
        # A large library has thousands of code objects, and this is twice as fast as calling Section().
        return [
            tuple.__new__(Section, (known.get(name) or _name_at(names, name), kind, address, start, size, link))
            for name, kind, address, start, size, link in rows
        ]

    def segments(self) -> list[Segment]:
        """Only of a 64-bit file, since ROCm has no others."""
        if self._kind != b"\x02\x01":
            return []
        table = self.window.read(self._segments_offset, self._segment_count * _SEGMENT.size, "the ELF segment table")
        return [tuple.__new__(Segment, row) for row in _SEGMENT.iter_unpack(table)]

    def has_executable_stack(self) -> bool:
        """On amd64, a file that does not say gets one."""
        segments = self.segments()
        flags = [segment.flags for segment in segments if segment.type == _PT_GNU_STACK]
        return bool(flags[0] & PF_X) if flags else bool(segments) and self._machine == _EM_X86_64

    def data(self, section: Section) -> Window:
        return self.window.part(section.offset, section.size, f"section {os.fsdecode(section.name)}")

    def strings_of(self, section: Section) -> bytes:
        if section.link >= len(self.sections):
            raise FormatError("an ELF section refers to a string table that does not exist")
        strings = self.sections[section.link]
        return self.window.read(strings.offset, strings.size, "an ELF string table")

    def first(self, section_type: int) -> Section | None:
        for section in self.sections:
            if section.type == section_type:
                return section
        return None

    def is_program(self) -> bool:
        """Whether it is a dynamically linked one. Some libraries can be run too."""
        return any(section.name == b".interp" for section in self.sections) and not self.dynamic_strings(DT_SONAME)

    def needed_libraries(self) -> list[str]:
        return self.dynamic_strings(_DT_NEEDED)

    def run_path(self) -> list[str]:
        """The folders in which it looks for libraries."""
        values = self.dynamic_strings(_DT_RUNPATH) or self.dynamic_strings(_DT_RPATH)
        return [folder for value in values for folder in value.split(":") if folder]

    def has_inherited_run_path(self) -> bool:
        """Whether it has the old kind, which also serves the libraries that it loads."""
        return bool(self.dynamic_strings(_DT_RPATH)) and not self.dynamic_strings(_DT_RUNPATH)

    def build_id(self) -> tuple[bytes, int]:
        """With its offset in the file. Empty if there is none."""
        for section in self.sections:
            if section.name == b".note.gnu.build-id" and section.type != SHT_NOBITS:
                return self.data(section).peek(_BUILD_ID_START, 64), section.offset + _BUILD_ID_START
        return b"", 0

    def dynamic_strings(self, wanted_tag: int) -> list[str]:
        dynamic = self.first(SHT_DYNAMIC)
        if dynamic is None:
            return []
        if dynamic.link >= len(self.sections):
            raise FormatError("the ELF dynamic section has no string table")
        limits.enforce_size(dynamic.size, limits.MIB, "the size of the ELF dynamic section")
        strings = self.data(self.sections[dynamic.link])
        offsets = [value for tag, value in self._rows(dynamic, self._layouts.dynamic) if tag == wanted_tag]
        if wanted_tag in (_DT_RPATH, _DT_RUNPATH):  # Bazel lists hundreds of folders. The loader takes the last entry.
            return [strings.string(offset, "the run path", limits.MIB) for offset in offsets[-1:]]
        return [strings.string(offset, "a library's name") for offset in offsets]

    def undefined_symbols(self, table: Section, strings: bytes) -> Iterator[bytes]:
        return (_name_at(strings, name) for name, section in self._rows(table, self._layouts.symbol) if section == 0)

    def relocated_imports(self) -> list[bytes]:
        """Returns the undefined dynamic symbols that a relocation uses. Only for a 64-bit file, as a code object is."""
        relocations, table = self.first(SHT_RELA), self.first(SHT_DYNSYM)
        if relocations is None or table is None:
            return []
        used = {index for (index,) in self._rows(relocations, _RELOCATIONS_SYMBOL) if index}
        if not used:
            return []
        strings = self.strings_of(table)
        symbols = enumerate(self._rows(table, self._layouts.symbol))
        return [_name_at(strings, name) for index, (name, section) in symbols if index in used and section == 0]

    def _rows(self, section: Section, layout: Struct) -> Iterator[tuple[int, ...]]:
        whole_rows = section.size - section.size % layout.size
        return layout.iter_unpack(self.window.read(section.offset, whole_rows, "an ELF table"))


@lru_cache(maxsize=8)
def _names_by_offset(strings: bytes) -> dict[int, bytes]:
    return {offset + 1: _name_at(strings, offset + 1) for offset, byte in enumerate(strings) if not byte}


def _name_at(strings: bytes, offset: int) -> bytes:
    """Cut at 256 bytes: C++ names run far longer, and none that matters here does."""
    end = strings.find(b"\0", offset, offset + 256)
    return strings[offset : end if end >= 0 else offset + 256]
