"""Compressed bundles (CCOB), versions 1 to 3."""

from __future__ import annotations

from collections.abc import Iterator
from struct import Struct
from typing import TYPE_CHECKING, Any

from .._errors import FormatError
from . import limits
from .bundle import read_bundle
from .model import Contents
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


def read_compressed_bundle(window: Window, contents: Contents) -> int:
    """Returns the length of the compressed bundle."""
    bundle = CompressedBundle(window)
    if bundle.length and bundle.raw_size > _HEAD_SIZE and not contents.effort.whole_payloads:
        head = bundle.head()
        contents.decompressed += len(head)
        raw = Window(lambda size, offset: head[offset : offset + size], bundle.raw_size)
        read_bundle(raw, contents, len(head), bundle.version, bundle.length / bundle.raw_size)
    else:
        from .spool import Spool

        with Spool() as spool:
            raw = bundle.inflate(spool)
            contents.decompressed += raw.size
            read_bundle(raw, contents, None, bundle.version, bundle.length / max(raw.size, 1))
    limits.enforce(contents.decompressed, limits.DECOMPRESSED_PER_FILE, "the decompressed size of the file")
    return bundle.length


class CompressedBundle:
    def __init__(self, window: Window) -> None:
        _, self.version, self.method = window.unpack(PREFIX, 0, "the compressed bundle's header")
        if self.version not in SIZES:
            raise FormatError(f"compressed bundle version {self.version} is not known")
        sizes = SIZES[self.version]
        *total, self.raw_size, self._digest = window.unpack(sizes, PREFIX.size, "the compressed bundle's header")
        limits.enforce(self.raw_size, limits.DECOMPRESSED_BUNDLE, "the decompressed size of a bundle")
        if self.method not in (ZLIB, ZSTD):
            raise FormatError(f"compression method {self.method} is not known")
        self._start = PREFIX.size + sizes.size
        # Version 1 does not say where it ends, so its length is known only once it has been inflated.
        self.length: int = total[0] if total else 0
        if total:
            self._data = window.part(self._start, self.length - self._start, "a compressed bundle")
        else:
            self._data = window.rest(self._start)

    def head(self) -> bytes:
        head = b""
        for piece in self._pieces():
            head += piece[:_HEAD_SIZE]
            if len(head) >= _HEAD_SIZE:
                return head[:_HEAD_SIZE]
        raise FormatError("a compressed bundle holds less than its header says")

    def inflate(self, spool: Spool) -> Window:
        """The plain bundle inside, verified."""
        pieces = self.verified_pieces()
        raw = spool.window(pieces, self.raw_size)
        raw.peek(self.raw_size - 1, 1)
        next(pieces, None)  # the stream's end, where it is verified
        return raw

    def verified_pieces(self) -> Iterator[bytes]:
        import hashlib

        checksum, size = hashlib.md5(usedforsecurity=False), 0
        for piece in self._pieces():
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
