"""A file that is yet to be written: ranges of other files, with a few bytes changed."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import BinaryIO

from .._formats.window import Window

_BLOCK = 4096


class StaysWhole(Exception):
    """The file is sound, but is not understood well enough to be rewritten. The message says why."""


class Pieces:
    def __init__(self) -> None:
        self.size = 0
        self.patches: dict[int, bytes] = {}  # by offset in the result
        self._windows: list[Window] = []

    def add(self, window: Window) -> None:
        self._windows.append(window)
        self.size += window.size

    def extend(self, other: "Pieces") -> None:
        for window in other._windows:
            self.add(window)

    def pad_to(self, offset: int) -> None:
        if offset > self.size:
            self.add(Window.of_zeros(offset - self.size))

    def chunks(self) -> Iterator[bytes]:
        """Without the patches."""
        for window in self._windows:
            yield from window.chunks(1 << 18)

    def as_window(self) -> Window:
        """Returns what `write_to` would write, with nothing written."""
        starts = list(accumulate((window.size for window in self._windows), initial=0))
        patched = sorted(self.patches)
        longest_patch = max(map(len, self.patches.values()), default=0)

        def fetch(size: int, offset: int) -> bytes:
            data, end = bytearray(), min(offset + size, self.size)
            while (position := offset + len(data)) < end:
                index = bisect_right(starts, position) - 1
                length = min(end, starts[index + 1]) - position
                data += self._windows[index].read(position - starts[index], length, "the file")
            for start in patched[bisect_right(patched, offset - longest_patch) : bisect_right(patched, end - 1)]:
                part = self.patches[start][max(offset - start, 0) : end - start]
                place = max(start - offset, 0)
                data[place : place + len(part)] = part
            return bytes(data)

        return Window(fetch, self.size)

    def write_to(self, descriptor: int, *, with_holes: bool = False) -> None:
        if with_holes:
            os.ftruncate(descriptor, self.size)
        else:
            os.posix_fallocate(descriptor, 0, max(self.size, 1))  # faster, and a full disk shows at once
        write = _write_all_but_zeros if with_holes else write_at
        offset = 0
        for chunk in self.chunks():
            write(descriptor, chunk, offset)
            offset += len(chunk)
            del chunk  # the next one then takes its memory, which saves a third of the time
        for offset, data in self.patches.items():
            write_at(descriptor, data, offset)


class Scratch:
    """Holds what has been compressed until it is written. Its file has no name."""

    def __init__(self) -> None:
        self._file: BinaryIO | None = None
        self._size = 0

    def close(self) -> None:
        if self._file:
            self._file.close()

    def store(self, chunks: Iterable[bytes]) -> Window:
        import tempfile

        self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed by close()
        start = self._size
        for chunk in chunks:
            write_at(self._file.fileno(), chunk, self._size)
            self._size += len(chunk)
        return Window.of_file(self._file.fileno(), self._size).rest(start)


def write_at(descriptor: int, data: bytes, offset: int) -> None:
    while data:
        written = os.pwrite(descriptor, data, offset)
        data, offset = data[written:], offset + written


def _write_all_but_zeros(descriptor: int, data: bytes, offset: int) -> None:
    """Leaves out each block of the file for which `data` has only zeros."""
    for start in range(-(offset % _BLOCK), len(data), _BLOCK):
        block = data[max(start, 0) : start + _BLOCK]
        if block != bytes(len(block)):
            write_at(descriptor, block, offset + max(start, 0))


def rounded_up(number: int, alignment: int) -> int:
    return number + -number % max(alignment, 1)
