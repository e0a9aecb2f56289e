"""One pass over a compressed tar archive, with nothing unpacked to its own path."""

import os
import tarfile
from collections.abc import Iterator
from typing import IO, Any, cast

from .._errors import FormatError
from . import limits
from .archives import unpacked_limit
from .compression import decompressed, require_whole_frames
from .window import Window

GNU_FOLDER = b"D"  # of an incremental archive. Its data lists what the folder held
GNU_EXTRAS = (GNU_FOLDER, b"V")  # V is the archive's label
_MAGIC_OFFSET = 257
_PREFIX = slice(345, 500)


class TarStream:
    def __init__(self, window: Window, *, is_package: bool = True) -> None:
        """A package's archive may be all that dpkg accepts. Any other is held to tighter limits."""
        self._window = window
        self._pieces = decompressed(window) if is_package else decompressed(window, zstd_window=limits.ZSTD_WINDOW)
        self._limit = limits.DECOMPRESSED_PACKAGE if is_package else unpacked_limit(window.size)
        self._piece = memoryview(b"")
        self._position = 0
        self._last_read = b""

    def members(self) -> Iterator[tarfile.TarInfo]:
        """While a member is current, `take` gives its bytes."""
        try:
            archive = tarfile.TarFile(fileobj=cast(IO[bytes], self))
            count = name_bytes = 0
            while (member := archive.next()) is not None:
                count += 1
                self._mend_name(member)
                if member.type not in (*tarfile.SUPPORTED_TYPES, *GNU_EXTRAS):
                    raise FormatError(f"{member.name} is of a kind that is not read, such as a part of another volume")
                limits.enforce(count, limits.FILES_PER_CONTAINER, "the number of files in the archive")
                limits.enforce(len(member.name), limits.NAME_LENGTH, "the length of a file's name")
                name_bytes += len(member.name) + len(member.linkname)
                limits.enforce_size(name_bytes, limits.NAMES_PER_ARCHIVE, "the length of all the names in the archive")
                limits.enforce_size(self._position + member.size, self._limit, "the unpacked size of the archive")
                if member.issparse() or member.size < 0:
                    raise FormatError(f"{member.name} is sparse or has a negative size, and is not read")
                yield member
                cast(Any, archive).members.clear()
        except (tarfile.TarError, ValueError, IndexError, RecursionError) as failure:
            raise FormatError(f"the tar archive is corrupt: {failure}") from None
        # tarfile takes a corrupt header for the end of the archive.
        if self._last_read != bytes(tarfile.BLOCKSIZE):
            raise FormatError("the tar archive is cut short or has a corrupt header")
        while self._refill():
            if bytes(self._piece).strip(b"\0"):
                raise FormatError("the tar archive has data after its end")
            self.seek(self._position + len(self._piece))
        require_whole_frames(self._window)

    def _mend_name(self, member: tarfile.TarInfo) -> None:
        """GNU tar may keep a time where other formats have the start of a name, and tarfile takes it for that."""
        header = self._last_read
        if header.startswith(tarfile.GNU_MAGIC, _MAGIC_OFFSET) and (time := header[_PREFIX].partition(b"\0")[0]):
            member.name = member.name.removeprefix(f"{os.fsdecode(time)}/")

    def take(self, size: int) -> Iterator[memoryview]:
        while size:
            if not self._refill():
                raise FormatError("the tar archive is cut short")
            piece, self._piece = self._piece[:size], self._piece[size:]
            size -= len(piece)
            self._position += len(piece)
            limits.enforce_size(self._position, self._limit, "the unpacked size of the archive")
            yield piece

    def read(self, size: int) -> bytes:
        if size < 0:
            raise FormatError("the tar archive gives its metadata a negative size")
        limits.enforce_size(size, limits.METADATA_SIZE, "the size of the tar archive's metadata")
        self._last_read = b"".join(self.take(size))
        return self._last_read

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise FormatError("the tar archive has overlapping members")
        for _ in self.take(position - self._position):
            pass

    def _refill(self) -> bool:
        while not self._piece:
            piece = next(self._pieces, None)
            if piece is None:
                return False
            self._piece = memoryview(piece)
        return True
