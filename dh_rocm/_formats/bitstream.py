"""LLVM's bitstream container: blocks of records, packed without regard to bytes."""

from collections.abc import Iterator
from typing import NamedTuple

from .._errors import FormatError
from . import limits
from .window import Window

_END_BLOCK, _ENTER_BLOCK, _DEFINE_ABBREVIATION, _UNABBREVIATED = range(4)
_LITERAL, _FIXED, _VBR, _ARRAY, _CHAR6, _BLOB = range(6)
_BLOCK_INFO, _SET_BLOCK_ID = 0, 1
_CHAR6_ALPHABET = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"
_BUFFER_SIZE = 256

_Abbreviation = list[tuple[int, int]]


class Record(NamedTuple):
    block: int
    code: int
    values: list[int]
    data: Window | None  # a closing array of bytes, which can be huge, left unread

    def text(self) -> str:
        tail = self.data.peek(0, limits.NAME_LENGTH) if self.data else b""
        return (bytes(value & 0xFF for value in self.values) + tail).decode("latin-1")

    def strings(self) -> list[str]:
        """Of a record of metadata strings, whose blob has all their lengths and then all their characters."""
        if self.data is None or len(self.values) < 2:
            raise FormatError("the bitcode's metadata has no strings")
        count, position = self.values[:2]
        limits.enforce(count, 2 * self.data.size, "the number of strings in the bitcode")
        lengths = Bitstream(self.data, position=0)
        strings = []
        for _ in range(count):
            length = lengths.number(6)
            strings.append(self.data.peek(position, min(length, 64)).decode("latin-1"))
            position += length
        return strings


class Bitstream:
    def __init__(self, window: Window, position: int = 32) -> None:
        self._window = window
        self._position = position  # in bits; a file starts with its magic
        self._operands = 0
        self._buffer = self._buffer_start = self._buffer_end = 0
        self._shared_abbreviations: dict[int, list[_Abbreviation]] = {}
        self.wanted_blocks: set[int] = set()

    def records(self) -> Iterator[Record]:
        """The records of `wanted_blocks`, which may change on the way. Other blocks are skipped by length."""
        while self._window.skip_padding(self._position // 8) < self._window.size:
            if self._window.size * 8 - self._position < 64:
                return  # an archiver's padding
            if self._fixed(2) != _ENTER_BLOCK:
                raise FormatError("the bitcode has something other than a block at its top level")
            yield from self._block(1)

    def _block(self, depth: int) -> Iterator[Record]:
        limits.enforce(depth, limits.NESTING, "the nesting of bitcode blocks")
        block, width = self.number(8), self.number(4)
        self._align()
        end = self._fixed(32) * 32 + self._position
        if end > self._window.size * 8 or not 2 <= width <= 32:
            raise FormatError("a block of the bitcode is cut short or corrupt")
        if block in self.wanted_blocks or block == _BLOCK_INFO:
            yield from self._block_body(block, width, end, depth)
        self._position = end

    def _block_body(self, block: int, width: int, end: int, depth: int) -> Iterator[Record]:
        abbreviations = list(self._shared_abbreviations.get(block, ()))
        definitions = abbreviations
        while (kind := self._fixed(width)) != _END_BLOCK:
            if kind == _ENTER_BLOCK:
                yield from self._block(depth + 1)
            elif kind == _DEFINE_ABBREVIATION:
                definitions.append(self._abbreviation())
                limits.enforce(len(definitions), 1024, "the number of abbreviations in a bitcode block")
            else:
                record = self._record(block, kind, abbreviations)
                # Literal operands take no bits, so a few bytes could stand for millions of them.
                self._operands += len(record.values)
                limits.enforce(self._operands, limits.REREADS * self._window.size, "the number of bitcode operands")
                if block != _BLOCK_INFO:
                    yield record
                elif record.code == _SET_BLOCK_ID and record.values:
                    definitions = self._shared_abbreviations.setdefault(record.values[0], [])
            if self._position > end:
                raise FormatError("a record of the bitcode runs past its block")

    def _abbreviation(self) -> _Abbreviation:
        count = self.number(5)
        limits.enforce(count, 256, "the number of operands in a bitcode abbreviation")
        operands = []
        for _ in range(count):
            if self._fixed(1):
                operands.append((_LITERAL, self.number(8)))
                continue
            encoding = self._fixed(3)
            width = self.number(5) if encoding in (_FIXED, _VBR) else 0
            if not _FIXED <= encoding <= _BLOB or width > 64 or (encoding, width) == (_VBR, 1):
                raise FormatError("the bitcode has a corrupt abbreviation")
            operands.append((_LITERAL, 0) if encoding in (_FIXED, _VBR) and not width else (encoding, width))
        return operands

    def _record(self, block: int, kind: int, abbreviations: list[_Abbreviation]) -> Record:
        if kind == _UNABBREVIATED:
            code = self.number(6)
            return Record(block, code, [self.number(6) for _ in range(self._count())], None)
        if kind - 4 >= len(abbreviations):
            raise FormatError("the bitcode uses an abbreviation that it does not define")
        values: list[int] = []
        data = None
        operands = iter(abbreviations[kind - 4])
        for encoding, width in operands:
            if encoding == _BLOB:
                size = self.number(6)
                self._align()
                data = self._bytes(size)
                self._align()
            elif encoding == _ARRAY:
                element = next(operands, (_ARRAY, 0))
                if element == (_FIXED, 8):
                    data = self._bytes(self.number(6))
                elif element[0] in (_FIXED, _VBR, _CHAR6):
                    values += [self._scalar(*element) for _ in range(self._count())]
                else:
                    raise FormatError("the bitcode has an array of no known kind")
            else:
                values.append(self._scalar(encoding, width))
        if not values:
            raise FormatError("the bitcode has a record without a code")
        return Record(block, values[0], values[1:], data)

    def _count(self) -> int:
        count = self.number(6)
        limits.enforce(count, limits.METADATA_SIZE, "the length of a bitcode record")
        return count

    def _scalar(self, encoding: int, width: int) -> int:
        if encoding == _LITERAL:
            return width
        if encoding == _CHAR6:
            return _CHAR6_ALPHABET[self._fixed(6)]
        return self._fixed(width) if encoding == _FIXED else self.number(width)

    def _bytes(self, size: int) -> Window:
        start, shift = divmod(self._position, 8)
        source = self._window.part(start, size + bool(shift), "an array in the bitcode")
        self._position += size * 8

        def fetch(size: int, offset: int) -> bytes:
            number = int.from_bytes(source.peek(offset, size + 1), "little")
            return (number >> shift).to_bytes(size + 1, "little")[:size]

        return Window(fetch, size)

    def _fixed(self, width: int) -> int:
        position = self._position
        if position < self._buffer_start or position + width > self._buffer_end:
            chunk = self._window.peek(position // 8, _BUFFER_SIZE)
            self._buffer, self._buffer_start = int.from_bytes(chunk, "little"), position & ~7
            self._buffer_end = self._buffer_start + len(chunk) * 8
            if position + width > self._buffer_end:
                raise FormatError("the bitcode is cut short")
        self._position += width
        return self._buffer >> (position - self._buffer_start) & ((1 << width) - 1)

    def number(self, width: int) -> int:
        value, more = 0, 1 << (width - 1)
        for shift in range(0, 70, width - 1):
            piece = self._fixed(width)
            value |= (piece & (more - 1)) << shift
            if not piece & more:
                return value
        raise FormatError("the bitcode has a number of more than 64 bits")

    def _align(self) -> None:
        self._position += -self._position % 32
