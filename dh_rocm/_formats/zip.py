"""Zip files and wheels. Each member is streamed, and nothing is unpacked to its own path."""

import io
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import IO, cast

from .._errors import FormatError
from . import limits
from .archives import unpacked_limit
from .window import Window, WindowFile

_ENTRY_MAGIC = b"PK\1\2"
_LOCAL_HEADER_SIZE = 30
_IS_ENCRYPTED, _IS_UTF8 = 0x1, 0x800
_UNIX = 3
_EXTRA_HEADER = struct.Struct("<HH")
_ZIP64 = 1
_PIECE_SIZE = 1 << 18


class Zip:
    def __init__(self, window: Window) -> None:
        """Refuses at once what its table shows to be past a limit."""
        file = _File(window)
        with _failures("its table of members"):
            self._archive = zipfile.ZipFile(cast(IO[bytes], file))
        file.is_at_the_table = False
        self.comment = self._archive.comment
        self.members = self._archive.infolist()
        # A script that runs the rest, in a file from zipapp.
        self.preamble = window.part(
            0, min((each.header_offset for each in self.members), default=0), "its first member"
        )
        limits.enforce_size(
            sum(each.file_size for each in self.members), unpacked_limit(window.size), "its unpacked size"
        )
        for member in self.members:
            limits.enforce(len(member.filename), limits.NAME_LENGTH, "the length of a member's name")
            if member.flag_bits & _IS_ENCRYPTED:
                raise FormatError(f"{member.filename} is encrypted")
            # zipfile puts no bound on what one step of bzip2 or LZMA gives, and wheels use neither.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise FormatError(f"{member.filename} is compressed in another way than deflate")
        for member, following in pairwise(sorted(self.members, key=lambda each: each.header_offset)):
            if member.header_offset + _LOCAL_HEADER_SIZE + member.compress_size > following.header_offset:
                raise FormatError(f"{member.filename} and {following.filename} overlap")

    def pieces(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        """Yields a member's bytes. The last piece comes only if the checksum is right. Threads may share this."""
        size = 0
        with _failures(member.filename), self._archive.open(member) as file:
            while piece := file.read(_PIECE_SIZE):
                size += len(piece)
                yield piece
        if size != member.file_size:
            raise FormatError(f"{member.filename} is cut short")


def name_of(member: zipfile.ZipInfo) -> str:
    """Debian's zip writes UTF-8 without saying so, and zipfile then reads a code page of DOS."""
    if member.create_system == _UNIX and not member.flag_bits & _IS_UTF8:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def has_unicode_name(member: zipfile.ZipInfo) -> bool:
    """Returns whether zipfile can write the member's name again with the same meaning."""
    return member.filename.isascii() or bool(member.flag_bits & _IS_UTF8) or name_of(member) != member.filename


def extra_fields(member: zipfile.ZipInfo) -> bytes:
    """Returns its owner, its exact times and the like, less the sizes and the offset of ZIP64."""
    kept, rest = b"", member.extra
    while len(rest) >= _EXTRA_HEADER.size:
        kind, size = _EXTRA_HEADER.unpack_from(rest)
        field, rest = rest[: _EXTRA_HEADER.size + size], rest[_EXTRA_HEADER.size + size :]
        if kind != _ZIP64:
            kept += field
    return kept


def is_link(member: zipfile.ZipInfo) -> bool:
    return member.create_system == _UNIX and stat.S_ISLNK(member.external_attr >> 16)


@contextmanager
def _failures(what: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, NotImplementedError) as failure:
        raise FormatError(f"{what} is corrupt or cut short ({failure})") from None


class _File(WindowFile):
    """It can seek, as zipfile needs, and holds what zipfile reads to the limits."""

    is_at_the_table = True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._offset

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        offset += (0, self._offset, self._window.size)[whence]
        if offset < 0:  # as a real file says it. zipfile tries such places in a short file
            raise OSError() if self.is_at_the_table else ValueError("it starts before the file does")
        self._offset = offset
        return offset

    def read(self, size: int = -1) -> bytes:
        rest = max(self._window.size - self._offset, 0)
        size = rest if size < 0 else min(size, rest)
        limits.enforce_size(size, limits.NAMES_PER_ARCHIVE, "the size of its table of members")
        data = super().read(size)
        # zipfile reads the table in one piece, and then makes an object of each entry, whatever count is stated.
        if self.is_at_the_table:
            limits.enforce(data.count(_ENTRY_MAGIC), limits.FILES_PER_CONTAINER, "the number of its members")
        return data
