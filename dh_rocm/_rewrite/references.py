"""Finds everything in a linked file that points at a bundle, so that it can follow the bundle's move."""

from collections.abc import Iterator, Mapping
from struct import Struct
from typing import NamedTuple

from .._errors import FormatError
from .._formats import elf
from .bundles import Moved
from .image import RELATIVE_RELOCATION, WORD, Image, Section
from .pieces import StaysWhole

SYMBOL = Struct("<6xHQQ")  # the section, the value and the size
VALUE_IN_SYMBOL = 8
_RELOCATION = Struct("<QIIq")  # the place, the type, the symbol and the addend
_ADDEND_IN_RELOCATION = 16
_WRAPPER_SIZE, _POINTER_IN_WRAPPER = 24, 8
_SHT_PROGBITS, _SHT_RELR = 1, 19
_OTHER_RELOCATIONS = (9, 0x40000014, 0x60000001, 0x60000002, 0x6FFFFF00)  # REL, CREL, and Android's three


class _Relocation(NamedTuple):
    offset: int  # of its row
    place: int
    symbol: int | None  # its symbol's value, if that is in the section
    addend: int

    @property
    def target(self) -> int:
        return (self.symbol or 0) + self.addend


class References:
    def __init__(self, image: Image) -> None:
        self._image = image
        self._index = image.index_of(b".hip_fatbin")
        self.section = image.sections[self._index]
        self._symbols: dict[int, tuple[int, int]] = {}  # by the offset of their row: the value and the size
        for table in image.sections:
            if table.type in (elf.SHT_SYMTAB, elf.SHT_DYNSYM):
                rows = image.rows(table, SYMBOL)
                self._symbols |= {
                    offset: (value, size) for offset, (index, value, size) in rows if index == self._index
                }
        self._relocations = [each for table in image.sections for each in self._read_relocations(table)]
        wrappers = image.sections[image.index_of(b".hipFatBinSegment")]
        self._wrappers = range(wrappers.address + _POINTER_IN_WRAPPER, wrappers.address + wrappers.size, _WRAPPER_SIZE)
        # Words that hold an address themselves: the only reference in a non-PIE program, or with packed relocations.
        places = {*self._wrappers, *self._packed_places(), *(each.place for each in self._relocations)}
        words = {place: image.word_at(place) for place in places}
        self._words = {place: word for place, word in words.items() if self.section.holds(word)}

    def registered(self) -> list[int]:
        """The offset in the section of the bundle that each translation unit registers."""
        targets = self._words | {each.place: each.target for each in self._relocations}
        if not all(place in targets for place in self._wrappers):
            raise StaysWhole("it registers a bundle that is not in its .hip_fatbin section")
        return [targets[place] - self.section.address for place in self._wrappers]

    def patches(self, moves: Mapping[int, Moved], new_size: int) -> dict[int, bytes]:
        """By offset in the old file."""
        base = self.section.address
        if moves.keys() - set(self.registered()):
            raise StaysWhole("one of its bundles is not registered, so something else may refer to it")
        self._refuse_bare_pointers([base + old for old, new in moves.items() if new.start != old])

        def moved(address: int) -> int:
            if address - base not in moves:
                raise StaysWhole(f"something refers to address {address:#x}, which is inside a bundle")
            return base + moves[address - base].start

        patches = {self._image.offset_of(place): WORD.pack(moved(word)) for place, word in self._words.items()}
        for each in self._relocations:
            addend = moved(each.target) - (0 if each.symbol is None else moved(each.symbol))
            patches[each.offset + _ADDEND_IN_RELOCATION] = addend.to_bytes(WORD.size, "little", signed=True)
        for offset, (value, size) in self._symbols.items():
            if value == base + self.section.size:
                patches[offset + VALUE_IN_SYMBOL] = WORD.pack(base + new_size)
            else:
                new_value = WORD.pack(moved(value))
                patches[offset + VALUE_IN_SYMBOL] = new_value + WORD.pack(min(size, moves[value - base].size))
        return patches

    def _read_relocations(self, table: Section) -> Iterator[_Relocation]:
        if table.type in _OTHER_RELOCATIONS or (table.type == elf.SHT_RELA and not table.is_loaded):
            raise StaysWhole("it has a kind of relocation table that cannot be followed")
        if table.type != elf.SHT_RELA:
            return
        if table.link >= len(self._image.sections):
            raise FormatError("a relocation table has no symbol table")
        symbols_offset = self._image.sections[table.link].offset
        relative = RELATIVE_RELOCATION[self._image.header.machine]
        start, end = self.section.address, self.section.address + self.section.size
        for offset, (place, kind, symbol, addend) in self._image.rows(table, _RELOCATION):
            if start <= place < end:
                raise StaysWhole("a relocation changes its device code")
            if kind == relative and start <= addend < end:
                yield _Relocation(offset, place, None, addend)
            elif symbol and (known := self._symbols.get(symbols_offset + symbol * SYMBOL.size)):
                yield _Relocation(offset, place, known[0], addend)

    def _packed_places(self) -> Iterator[int]:
        """An even word of a RELR table is a place, and an odd one a bitmap of the next 63."""
        for table in self._image.sections:
            if table.type != _SHT_RELR:
                continue
            place = 0
            for _, (word,) in self._image.rows(table, WORD):
                if word % 2 == 0:
                    yield word
                    place = word + WORD.size
                else:
                    yield from (place + bit * WORD.size for bit in range(63) if word >> bit + 1 & 1)
                    place += 63 * WORD.size

    def _refuse_bare_pointers(self, addresses: list[int]) -> None:
        """A non-PIE program has no relocation to tell a pointer from a number."""
        if self._image.header.type != elf.ET_EXEC:
            return
        suspects = set(addresses)
        for section in self._image.sections:
            is_data = section.has_bytes and section.is_loaded and section.type == _SHT_PROGBITS
            if not is_data or section.is_code or section == self.section:
                continue
            for offset, (word,) in self._image.rows(section, WORD):
                if word in suspects and section.address + offset - section.offset not in self._wrappers:
                    raise StaysWhole(f"its data may hold a pointer to the bundle at {word:#x}")
