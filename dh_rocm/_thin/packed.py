"""What the thin copies of all kinds of archive share. Nothing is unpacked to its own path."""

import copy
import os
import tarfile
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from .._errors import Error
from .._formats.window import Window
from .._inventory.package import Package, Progress
from . import disk
from .drafts import drafted
from .report import Report
from .selection import Selection

Chunks = Iterable[bytes | memoryview]


class Repacker(ABC):
    def __init__(self, package: Package, selection: Selection, progress: Progress | None) -> None:
        self._package = package
        if package.repeated:
            raise self._refusal(f"it holds {package.repeated[0]} twice")
        self._progress = progress or (lambda _: None)
        self._file = os.path.realpath(package.origin)
        self._stamp = disk.stamp(self._file)
        # A file's bytes come with its first name, so that name stays for the sake of any other.
        dropped = set(selection.dropped)
        self._dropped = dropped - {first for path, first in package.hard_links.items() if path not in dropped}
        sizes = {path: 0 if path in package.hard_links else file.size for path, file in package.files.items()}
        self.report = Report(selection)
        self.report.add_untouched(sizes, self._dropped)

    @property
    def file_name(self) -> str:
        return os.path.basename(self._package.origin)

    @abstractmethod
    def write(self, output: str | None) -> None:
        """Writes the thin copy. With no output, it only fills the report."""

    def replace(self) -> None:
        if not (self._dropped or self.report.selection.thinned):
            return
        with drafted(self._file) as draft:
            self.write(draft)
            disk.make_replacement(self._file, draft)
            disk.require_unchanged(self._file, self._stamp)

    def _refusal(self, cause: str) -> Error:
        return Error(f"{self._package.origin} was not thinned: {cause}. Unpack it, and thin the folder.")

    @contextmanager
    def _thin_or_whole(self, path: str, window: Window) -> Iterator[Window]:
        """Gives a member's verified thin copy, or else the member."""
        with tempfile.TemporaryFile() as file:
            is_thin = self.report.write_thin(path, window, file.fileno())
            yield Window.of_file(file.fileno(), os.fstat(file.fileno()).st_size) if is_thin else window


def changed(member: tarfile.TarInfo, **values: Any) -> tarfile.TarInfo:
    other = copy.copy(member)
    for name, value in values.items():
        setattr(other, name, value)
    # tarfile would take these before the member's own fields.
    other.pax_headers = {key: value for key, value in member.pax_headers.items() if key != "size"}
    return other


def summed(chunks: Chunks, checksum: Any) -> Chunks:
    for chunk in chunks:
        checksum.update(chunk)
        yield chunk


def add_to_tar(archive: tarfile.TarFile, member: tarfile.TarInfo, chunks: Chunks) -> None:
    archive.addfile(member, cast(IO[bytes], _Reader(chunks)) if member.isreg() else None)


class _Reader:
    def __init__(self, chunks: Chunks) -> None:
        self._chunks = iter(chunks)
        self._buffer = bytearray()

    def read(self, size: int) -> bytes:
        while len(self._buffer) < size and (chunk := next(self._chunks, None)) is not None:
            self._buffer += chunk
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data
