"""Compressed bundles (CCOB), versions 1 to 3."""

from __future__ import annotations

from collections.abc import Iterator
from struct import Struct
from typing import Any

from .._errors import FormatError
from . import limits
from .bundle import read_bundle
from .model import Contents
from .window import Window

MAGIC = b"CCOB"
_PREFIX = Struct("<4xHH")
_SIZES = {1: Struct("<I8s"), 2: Struct("<II8s"), 3: Struct("<QQ8s")}
_ZLIB, _ZSTD = 0, 1
# One zstd block, which is the least that zstd hands out. A bundle that fits is verified whole at no cost.
_HEAD_SIZE = 128 * 1024
# zstd cannot be told how much to return, so small feeds are what bounds the memory.
_FEED_SIZE = 512


def read_compressed_bundle(window: Window, contents: Contents) -> int:
    """Returns the length of the compressed bundle."""
    version, method = window.unpack(_PREFIX, 0, "the compressed bundle's header")
    if version not in _SIZES:
        raise FormatError(f"compressed bundle version {version} is not known")
    *total, raw_size, digest = window.unpack(_SIZES[version], _PREFIX.size, "the compressed bundle's header")
    limits.enforce(raw_size, limits.DECOMPRESSED_BUNDLE, "the decompressed size of a bundle")
    start = _PREFIX.size + _SIZES[version].size
    # Version 1 does not say where it ends: only its decompressor can.
    stream = _Stream(
        window.part(start, total[0] - start, "a compressed bundle") if total else window.rest(start), method
    )
    if total and raw_size > _HEAD_SIZE and not contents.effort.whole_payloads:
        head = stream.head()
        contents.decompressed += len(head)
        raw = Window(lambda size, offset: head[offset : offset + size], raw_size)
        read_bundle(raw, contents, len(head), version, total[0] / raw_size)
    else:
        _read_whole(stream, raw_size, digest, version, contents)
    limits.enforce(contents.decompressed, limits.DECOMPRESSED_PER_FILE, "the decompressed size of the file")
    return int(total[0]) if total else start + stream.consumed


def _read_whole(stream: _Stream, raw_size: int, digest: bytes, version: int, contents: Contents) -> None:
    import hashlib

    from .spool import Spool

    checksum = hashlib.md5(usedforsecurity=False)

    def verified_pieces() -> Iterator[bytes]:
        size = 0
        for piece in stream.pieces():
            size += len(piece)
            if size > raw_size:
                raise FormatError("a compressed bundle holds more than its header says")
            checksum.update(piece)
            yield piece
        if size != raw_size or checksum.digest()[:8] != digest:
            raise FormatError("a compressed bundle does not match its size and checksum")

    with Spool() as spool:
        pieces = verified_pieces()
        raw = spool.window(pieces, raw_size)
        raw.peek(raw_size - 1, 1)
        next(pieces, None)  # the stream's end, where it is verified
        contents.decompressed += raw_size
        read_bundle(raw, contents, None, version, stream.consumed / max(raw_size, 1))


class _Stream:
    def __init__(self, window: Window, method: int) -> None:
        self._window = window
        self.consumed = 0
        self._decompressor: Any
        self._failure: type[Exception]
        if method == _ZLIB:
            import zlib

            self._decompressor, self._failure = zlib.decompressobj(), zlib.error
        elif method == _ZSTD:
            import zstandard

            self._decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj()
            self._failure = zstandard.ZstdError
        else:
            raise FormatError(f"compression method {method} is not known")

    def pieces(self) -> Iterator[bytes]:
        for chunk in self._window.chunks(32 * _FEED_SIZE):
            for offset in range(0, len(chunk), _FEED_SIZE):
                feed = chunk[offset : offset + _FEED_SIZE]
                try:
                    piece = self._decompressor.decompress(feed)
                except self._failure as failure:
                    raise FormatError(f"a compressed bundle is corrupt: {failure}") from None
                self.consumed += len(feed) - len(self._decompressor.unused_data)
                if piece:
                    yield piece
                if self._decompressor.eof:
                    return
        raise FormatError("a compressed bundle is cut short")

    def head(self) -> bytes:
        head = b""
        for piece in self.pieces():
            head += piece[:_HEAD_SIZE]
            if len(head) >= _HEAD_SIZE:
                return head[:_HEAD_SIZE]
        raise FormatError("a compressed bundle holds less than its header says")
