"""A file that is yet to be written: ranges of other files, with a few bytes changed."""

import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from .._formats.window import Window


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

    def write_to(self, descriptor: int) -> None:
        os.posix_fallocate(descriptor, 0, max(self.size, 1))  # faster, and a full disk shows at once
        offset = 0
        for chunk in self.chunks():
            write_at(descriptor, chunk, offset)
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


def rounded_up(number: int, alignment: int) -> int:
    return number + -number % max(alignment, 1)
