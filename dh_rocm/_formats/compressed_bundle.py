"""Compressed bundles (CCOB), versions 1 to 3."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from struct import Struct
from typing import TYPE_CHECKING, Any

from .._errors import FormatError
from . import limits
from .bundle import read_bundle
from .model import Contents, Extent, Unit
from .window import Window

if TYPE_CHECKING:
    from .spool import Spool

MAGIC = b"CCOB"
PREFIX = Struct("<4sHH")
SIZES = {1: Struct("<I8s"), 2: Struct("<II8s"), 3: Struct("<QQ8s")}
ZLIB, ZSTD = 0, 1
# One zstd block, which is the least that zstd hands out. A bundle that fits is verified whole at no cost.
_HEAD_SIZE = 128 * 1024
# zstd's decompressobj cannot be told how much to return, so small feeds are what bounds the memory.
_FEED_SIZE = 512
_LARGEST_IN_MEMORY = 192 * limits.MIB
_memory_left = 2 * _LARGEST_IN_MEMORY  # for all threads together
_memory_freed = threading.Condition()


def read_compressed_bundle(window: Window, contents: Contents) -> int:
    """Returns the length of the compressed bundle."""
    bundle = CompressedBundle(window)
    if bundle.length and bundle.raw_size > _HEAD_SIZE and not contents.effort.whole_payloads:
        head = bundle.head()
        contents.decompressed += len(head)
        raw = Window(lambda size, offset: head[offset : offset + size], bundle.raw_size)
        read_bundle(raw, contents, len(head), bundle.empty_unit())
    else:
        from .spool import Spool

        with Spool() as spool, _memory_for(bundle.raw_size) as has_memory:
            raw = bundle.inflate_in_memory() if has_memory and bundle.is_one_zstd_frame() else bundle.inflate(spool)
            contents.decompressed += raw.size
            read_bundle(raw, contents, None, bundle.empty_unit())
    limits.enforce_size(contents.decompressed, limits.DECOMPRESSED_PER_FILE, "the decompressed size of the file")
    return bundle.length


def length_if_large(window: Window) -> int:
    """0 unless the bundle says where it ends, and is worth a thread."""
    bundle = CompressedBundle(window)
    return bundle.length if bundle.raw_size > _HEAD_SIZE else 0


@contextmanager
def _memory_for(size: int) -> Iterator[bool]:
    """Waits for other threads to leave room. Gives False for a bundle that would never fit."""
    global _memory_left
    if not _HEAD_SIZE < size <= _LARGEST_IN_MEMORY:
        yield False
        return
    with _memory_freed:
        _memory_freed.wait_for(lambda: _memory_left >= size)
        _memory_left -= size
    try:
        yield True
    finally:
        with _memory_freed:
            _memory_left += size
            _memory_freed.notify_all()


class CompressedBundle:
    def __init__(self, window: Window) -> None:
        _, self.version, self.method = window.unpack(PREFIX, 0, "the compressed bundle's header")
        if self.version not in SIZES:
            raise FormatError(f"compressed bundle version {self.version} is not known")
        sizes = SIZES[self.version]
        *total, self.raw_size, self._digest = window.unpack(sizes, PREFIX.size, "the compressed bundle's header")
        limits.enforce_size(self.raw_size, limits.DECOMPRESSED_BUNDLE, "the decompressed size of a bundle")
        if self.method not in (ZLIB, ZSTD):
            raise FormatError(f"compression method {self.method} is not known")
        self._offset = window.start
        self._start = PREFIX.size + sizes.size
        # Version 1 does not say where it ends, so its length is known only once it has been inflated.
        self.length: int = total[0] if total else 0
        if total:
            self._data = window.part(self._start, self.length - self._start, "a compressed bundle")
        else:
            self._data = window.rest(self._start)

    def empty_unit(self) -> Unit:
        share = self.length / max(self.raw_size, 1)
        extent = Extent(self._offset, self.length)
        return Unit((), compression=self.version, stored_share=share, is_bundle=True, extent=extent)

    def head(self) -> bytes:
        head = b""
        for piece in self._pieces():
            head += piece[:_HEAD_SIZE]
            if len(head) >= _HEAD_SIZE:
                return head[:_HEAD_SIZE]
        raise FormatError("a compressed bundle holds less than its header says")

    def inflate(self, spool: Spool) -> Window:
        """The plain bundle inside, verified."""
        pieces = self._verified(self._pieces())
        raw = spool.window(pieces, self.raw_size)
        raw.peek(self.raw_size - 1, 1)
        next(pieces, None)  # the stream's end, where it is verified
        return raw

    def is_one_zstd_frame(self) -> bool:
        """As LLVM writes it: the frame states the size, so it needs no window beside the result."""
        import zstandard

        is_known = self.method == ZSTD and 0 < self.length <= _LARGEST_IN_MEMORY
        try:
            return is_known and zstandard.frame_content_size(self._data.peek(0, 18)) == self.raw_size
        except zstandard.ZstdError:
            return False

    def inflate_in_memory(self) -> Window:
        import zstandard

        try:
            raw = zstandard.ZstdDecompressor().decompress(self._data.read(0, self._data.size, "a compressed bundle"))
        except zstandard.ZstdError as failure:
            raise FormatError(f"a compressed bundle is corrupt: {failure}") from None
        (raw,) = self._verified([raw])
        return Window.of_bytes(raw)

    def _verified(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        import hashlib

        checksum, size = hashlib.md5(usedforsecurity=False), 0
        for piece in pieces:
            size += len(piece)
            if size > self.raw_size:
                raise FormatError("a compressed bundle holds more than its header says")
            checksum.update(piece)
            yield piece
        if size != self.raw_size or checksum.digest()[:8] != self._digest:
            raise FormatError("a compressed bundle does not match its size and checksum")

    def _pieces(self) -> Iterator[bytes]:
        decompressor, failures = _decompressor(self.method)
        consumed = 0
        for chunk in self._data.chunks(32 * _FEED_SIZE):
            for offset in range(0, len(chunk), _FEED_SIZE):
                feed = chunk[offset : offset + _FEED_SIZE]
                try:
                    piece = decompressor.decompress(feed)
                except failures as failure:
                    raise FormatError(f"a compressed bundle is corrupt: {failure}") from None
                consumed += len(feed) - len(decompressor.unused_data)
                if decompressor.eof:
                    self.length = self.length or self._start + consumed
                if piece:
                    yield piece
                if decompressor.eof:
                    return
        raise FormatError("a compressed bundle is cut short")


def _decompressor(method: int) -> tuple[Any, type[Exception]]:
    if method == ZLIB:
        import zlib

        return zlib.decompressobj(), zlib.error
    import zstandard

    return zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj(), zstandard.ZstdError
