"""The bounded reader: every offset and size is checked here against the bytes that exist."""

from __future__ import annotations

import io
import operator
import os
from collections.abc import Callable, Iterator
from struct import Struct
from typing import Any

from .._errors import FormatError
from . import limits

Fetch = Callable[[int, int], bytes]  # (size, offset), as os.pread takes them


class Window:
    """A range of bytes, read on demand."""

    __slots__ = ("_fetch", "_start", "size")

    def __init__(self, fetch: Fetch, size: int, start: int = 0) -> None:
        self._fetch = fetch
        self._start = start
        self.size = size

    @classmethod
    def of_bytes(cls, data: bytes) -> Window:
        return cls(lambda size, offset: data[offset : offset + size], len(data))

    @classmethod
    def of_file(cls, descriptor: int, size: int) -> Window:
        return cls(lambda size, offset: os.pread(descriptor, size, offset), size)

    @classmethod
    def of_zeros(cls, size: int) -> Window:
        return cls(lambda length, _: bytes(length), size)

    @property
    def start(self) -> int:
        """Its offset in the file or the bytes that it is a part of."""
        return self._start

    def in_memory(self, what: str) -> Window:
        """Returns a copy that has the same start."""
        data, start = self.read(0, self.size, what), self._start
        return Window(lambda size, offset: data[offset - start : offset - start + size], self.size, start)

    def read(self, offset: int, size: int, what: str) -> bytes:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise self._overrun(offset, size, what)
        if size > limits.TABLE_SIZE:
            limits.enforce_size(size, limits.TABLE_SIZE, f"the size of {what}")
        data = self._fetch(size, self._start + offset)
        if len(data) != size:
            raise FormatError(f"{what} is cut short")
        return data

    def peek(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes: fewer at the end."""
        size = min(size, self.size - offset)
        return self._fetch(size, self._start + offset) if size > 0 and offset >= 0 else b""

    def unpack(self, layout: Struct, offset: int, what: str) -> tuple[Any, ...]:
        return layout.unpack(self.read(offset, layout.size, what))

    def part(self, offset: int, size: int, what: str) -> Window:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise self._overrun(offset, size, what)
        return Window(self._fetch, size, self._start + offset)

    def rest(self, offset: int) -> Window:
        return self.part(offset, max(self.size - offset, 0), "the data")

    def chunks(self, size: int = limits.MIB) -> Iterator[bytes]:
        for offset in range(0, self.size, size):
            yield self.read(offset, min(size, self.size - offset), "the data")

    def equals(self, other: Window) -> bool:
        step = 1 << 17  # fits in the processor's cache
        # map() lets go of each pair before it reads the next, so its memory is used again, and not given back.
        return self.size == other.size and all(map(operator.eq, self.chunks(step), other.chunks(step)))

    def contains(self, needle: bytes) -> bool:
        return any(needle in self.peek(offset, limits.MIB + len(needle)) for offset in range(0, self.size, limits.MIB))

    def string(self, offset: int, what: str, longest: int = limits.NAME_LENGTH) -> str:
        text, terminator, _ = self.peek(offset, longest).partition(b"\0")
        if not terminator:
            raise FormatError(f"{what} has no end")
        return os.fsdecode(text)

    def skip_padding(self, offset: int) -> int:
        """The offset of the next byte that is not NUL, or the size."""
        step = 4096
        while chunk := self.peek(offset, step):
            if chunk != bytes(len(chunk)):
                return offset + len(chunk) - len(chunk.lstrip(b"\0"))
            offset += len(chunk)
            step = min(step * 2, 1 << 16)
        return self.size

    def _overrun(self, offset: int, size: int, what: str) -> FormatError:
        return FormatError(f"{what} is cut short: it needs {size} bytes at offset {offset}, of {self.size}")


class WindowFile(io.RawIOBase):
    """A window, for the libraries that read from a file object."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._offset = 0

    def read(self, size: int = -1) -> bytes:
        data = self._window.peek(self._offset, size if size >= 0 else limits.MIB)
        self._offset += len(data)
        return data
