"""Random access to a stream, in bounded memory."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import BinaryIO

from .._errors import InputError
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

    def fill(self, pieces: Iterable[bytes | memoryview], expected_size: int) -> Window:
        if expected_size <= _IN_MEMORY:
            return Window.of_bytes(b"".join(pieces))
        import tempfile

        size = 0
        for piece in pieces:
            try:
                self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed by __exit__
                rest = memoryview(piece)
                while rest:
                    written = os.pwrite(self._file.fileno(), rest, size)
                    rest, size = rest[written:], size + written
            except OSError as failure:
                raise InputError(
                    f"cannot write a temporary file: {failure.strerror}. "
                    f"Set TMPDIR to a folder with {expected_size} bytes free."
                ) from None
        return Window.of_file(self._file.fileno(), size) if self._file else Window.of_bytes(b"")
