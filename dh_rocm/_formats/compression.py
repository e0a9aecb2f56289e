"""Ordinary compressed streams: a package's tar archives, and kernels that are shipped as .gz, .xz or .zst."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any, cast

from .._errors import FormatError
from . import limits
from .window import Window, WindowFile

_XZ, _LZMA, _ZSTD, _GZIP, _BZIP2 = b"\xfd7zXZ\0", b"\x5d\0\0", b"\x28\xb5\x2f\xfd", b"\x1f\x8b", b"BZh"
_SKIPPED_BY_ZSTD = b"\x50\x2a\x4d\x18"  # pzstd starts with such a frame
KERNEL_WRAPPINGS = (_GZIP, _XZ, _ZSTD, _SKIPPED_BY_ZSTD)


def decompressed(window: Window, *, is_peeking: bool = False, zstd_window: int = 1 << 31) -> Iterator[bytes]:
    """Bytes that are not compressed come as they are."""
    head = window.peek(0, 6)
    if head.startswith((_XZ, _LZMA)):
        from . import xz

        yield from xz.decompress(window, in_parallel=not is_peeking)
    elif head.startswith((_ZSTD, _SKIPPED_BY_ZSTD, _GZIP, _BZIP2)):
        piece_size = 4096 if is_peeking else limits.MIB
        yield from _through_library(head, cast(IO[bytes], WindowFile(window)), piece_size, zstd_window)
    else:
        yield from window.chunks()


def head_inside(window: Window) -> bytes | None:
    """Returns the first bytes that a compressed file holds, or None if it cannot be decompressed."""
    try:
        return next(filter(None, decompressed(window, is_peeking=True)), b"")
    except FormatError:
        return None


def compressing_like(window: Window, file: IO[bytes]) -> AbstractContextManager[Any]:
    """Returns a writer into `file` that compresses in the same way as `window` is, if it is."""
    import bz2
    import gzip
    import lzma

    import zstandard

    head = window.peek(0, 6)
    if head.startswith((_XZ, _LZMA)):
        return lzma.LZMAFile(file, "w", format=lzma.FORMAT_XZ if head == _XZ else lzma.FORMAT_ALONE)
    if head.startswith((_ZSTD, _SKIPPED_BY_ZSTD)):
        return zstandard.ZstdCompressor(write_checksum=True).stream_writer(file, closefd=False)
    if head.startswith(_GZIP):
        return gzip.GzipFile("", "w", 6, file, mtime=0)
    return bz2.BZ2File(file, "w") if head.startswith(_BZIP2) else nullcontext(file)


def require_whole_frames(window: Window) -> None:
    """zstandard's reader takes a cut for the end of the stream. Other formats pass, since their readers do not."""
    offset = 0
    while (head := window.peek(offset, 18)).startswith((_ZSTD, _SKIPPED_BY_ZSTD)):
        import zstandard

        if head.startswith(_SKIPPED_BY_ZSTD):
            offset += 8 + int.from_bytes(head[4:8], "little")
            continue
        try:
            offset += zstandard.frame_header_size(head)
        except zstandard.ZstdError as failure:
            raise FormatError(f"the compressed data is corrupt: {failure}") from None
        is_last = False
        while not is_last:
            block = int.from_bytes(window.read(offset, 3, "the compressed data"), "little")
            is_last, is_one_byte_repeated = bool(block & 1), block >> 1 & 3 == 1
            offset += 3 + (1 if is_one_byte_repeated else block >> 3)
        offset += 4 if head[4] & 4 else 0  # the checksum
    window.part(0, offset, "the compressed data")


def inflated(window: Window, size: int) -> bytes:
    """One zstd or zlib stream of a known size, which padding may follow."""
    import zlib

    import zstandard

    try:
        if window.peek(0, len(_ZSTD)) == _ZSTD:
            data = zstandard.ZstdDecompressor().stream_reader(cast(IO[bytes], WindowFile(window))).read(max(size, 1))
        else:
            data = zlib.decompressobj().decompress(window.read(0, window.size, "compressed data"), max(size, 1))
    except (zlib.error, zstandard.ZstdError) as failure:
        raise FormatError(f"the compressed data is corrupt: {failure}") from None
    if len(data) != size:
        raise FormatError("the compressed data holds less than its header says")
    return data


def _through_library(head: bytes, file: IO[bytes], piece_size: int, zstd_window: int) -> Iterator[bytes]:
    import zlib

    reader: Any
    failures: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error)
    if head.startswith(_GZIP):
        import gzip

        reader = gzip.GzipFile(fileobj=file)
    elif head.startswith(_BZIP2):
        import bz2

        reader = bz2.BZ2File(file)
    else:
        import zstandard

        reader = zstandard.ZstdDecompressor(max_window_size=zstd_window).stream_reader(file, read_across_frames=True)
        failures = (zstandard.ZstdError,)
    try:
        while piece := reader.read(piece_size):
            yield piece
    except failures as failure:
        raise FormatError(f"the compressed data is corrupt: {failure}") from None
