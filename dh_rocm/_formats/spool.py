"""Random access to a stream, in bounded memory."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import BinaryIO

from .._errors import InputError, size_text
from . import limits
from .window import Window

_IN_MEMORY = 4 * limits.MIB


class Spool:
    """Holds one stream at a time. The temporary file has no name, and is reused."""

    def __init__(self) -> None:
        self._file: BinaryIO | None = None

    def __enter__(self) -> Spool:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            self._file.close()

    def window(self, pieces: Iterable[bytes | memoryview], size: int) -> Window:
        """A large stream is taken only as far as it is read, which for a code object is often its header."""
        if size <= _IN_MEMORY:
            return Window.of_bytes(b"".join(pieces))
        remaining, stored = iter(pieces), 0

        def fetch(length: int, offset: int) -> bytes:
            nonlocal stored
            while stored < offset + length and (piece := next(remaining, None)) is not None:
                self._write(memoryview(piece), stored, size)
                stored += len(piece)
            length = min(length, stored - offset)
            return os.pread(self._file.fileno(), length, offset) if self._file and length > 0 else b""

        return Window(fetch, size)

    def whole(self, pieces: Iterable[bytes], limit: int) -> Window:
        """For a stream whose size is not known beforehand."""
        size = 0
        for piece in pieces:
            limits.enforce_size(size + len(piece), limit, "the decompressed size of the file")
            self._write(memoryview(piece), size, size + len(piece))
            size += len(piece)
        return Window.of_file(self._file.fileno(), size) if self._file else Window.of_bytes(b"")

    def _write(self, data: memoryview, offset: int, size: int) -> None:
        try:
            if self._file is None:
                import tempfile

                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed by __exit__
            while data:
                written = os.pwrite(self._file.fileno(), data, offset)
                data, offset = data[written:], offset + written
        except OSError as failure:
            raise InputError(
                f"cannot write a temporary file: {failure.strerror}. "
                f"Set TMPDIR to a folder with {size_text(size)} free."
            ) from None
