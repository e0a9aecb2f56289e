"""Decompresses the blocks of an xz stream side by side, as dpkg-deb does."""

import lzma
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from struct import Struct

from .._errors import FormatError
from . import limits
from .window import Window

_HEADER_SIZE = 12
_FOOTER = Struct("<4xI2x2s")
_LARGEST_BLOCK = 32 * limits.MIB
_MOST_WORKERS = 4
_PIECE_SIZE = 96 * 1024  # small enough for malloc to reuse, which saves a page fault for every 4 KiB
_DICTIONARY_MEMORY = 200 * limits.MIB


def decompress(window: Window, *, in_parallel: bool = True) -> Iterator[bytes]:
    blocks = _blocks(window) if in_parallel else []
    workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
    try:
        if len(blocks) > 1 and workers > 1 and max(size for _, size in blocks) <= _LARGEST_BLOCK:
            yield from _in_parallel(window.read(0, _HEADER_SIZE, "the xz header"), blocks, workers)
        else:
            yield from _in_sequence(window)
    except lzma.LZMAError as failure:
        raise FormatError(f"the xz data is corrupt or needs too much memory: {failure}") from None


def _in_sequence(window: Window) -> Iterator[bytes]:
    offset = 0
    while offset < window.size:
        decompressor = lzma.LZMADecompressor(memlimit=_DICTIONARY_MEMORY)
        while not decompressor.eof:
            chunk = window.peek(offset, 1 << 16) if decompressor.needs_input else b""
            if decompressor.needs_input and not chunk:
                raise FormatError("the xz data is cut short")
            offset += len(chunk)
            yield decompressor.decompress(chunk, _PIECE_SIZE)
        offset = window.skip_padding(offset - len(decompressor.unused_data))


def _in_parallel(header: bytes, blocks: list[tuple[Window, int]], workers: int) -> Iterator[bytes]:
    """With fewer workers, as many blocks still wait, so that one slow block leaves no core idle."""
    pending: deque[Future[deque[bytes]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for index in range(len(blocks) + _MOST_WORKERS):
                if index < len(blocks):
                    pending.append(pool.submit(_decompress_block, header, *blocks[index]))
                if index >= _MOST_WORKERS and pending:
                    pieces = pending.popleft().result()
                    while pieces:
                        yield pieces.popleft()
        finally:
            pool.shutdown(cancel_futures=True)


def _decompress_block(header: bytes, block: Window, size: int) -> deque[bytes]:
    """A block behind the stream's header is the start of a valid stream, checksum included."""
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=_DICTIONARY_MEMORY)
    decompressor.decompress(header)
    pieces: deque[bytes] = deque()
    for chunk in block.chunks(1 << 18):
        while chunk or not (decompressor.needs_input or decompressor.eof):
            if decompressor.eof or size < 0:
                raise FormatError("an xz block holds more than the index says")
            pieces.append(decompressor.decompress(chunk, _PIECE_SIZE))
            size -= len(pieces[-1])
            chunk = b""
    if size:
        raise FormatError("an xz block does not have the size that the index says")
    return pieces


def _blocks(window: Window) -> list[tuple[Window, int]]:
    """Each block with its decompressed size; none unless the index accounts for the whole file."""
    try:
        index_words, magic = window.unpack(_FOOTER, window.size - _FOOTER.size, "the xz footer")
        index_size = (index_words + 1) * 4
        if magic != b"YZ" or index_size > limits.MIB:
            return []
        index_offset = window.size - _FOOTER.size - index_size
        numbers = _numbers(window.read(index_offset + 1, index_size - 1, "the xz index"))
        blocks, offset = [], _HEADER_SIZE
        for _ in range(next(numbers)):
            stored = (next(numbers) + 3) & ~3
            blocks.append((window.part(offset, stored, "an xz block"), next(numbers)))
            offset += stored
    except (FormatError, StopIteration):
        return []
    return blocks if offset == index_offset else []


def _numbers(data: bytes) -> Iterator[int]:
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift += 7
        if shift > 63:
            return
        if byte < 0x80:
            yield value
            value = shift = 0
