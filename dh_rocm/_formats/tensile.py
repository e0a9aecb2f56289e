"""Tensile's indexes. A lazy one names the files that rocBLAS and hipBLASLt load on demand."""

import zlib

import msgpack

from .._errors import FormatError
from . import limits
from .window import Window, WindowFile


def read_index(window: Window, *, is_deflated: bool) -> tuple[str, ...]:
    """The names, which have no suffix."""
    limits.enforce_size(window.size, limits.METADATA_SIZE, "the size of a Tensile index")
    data = window.read(0, window.size, "the index")
    if is_deflated:
        data = _inflated(data, limits.METADATA_SIZE)
    names: list[str] = []

    def note(pairs: list[tuple[object, object]]) -> bool:
        """Nothing of a map is kept but that it was one."""
        if ("type", "Placeholder") in pairs:
            names.extend(value for key, value in pairs if key == "value" and isinstance(value, str))
        return True

    try:
        is_map = msgpack.unpackb(data, object_pairs_hook=note, strict_map_key=False)
    except (ValueError, TypeError, msgpack.UnpackException):
        is_map = False
    if is_map is not True:
        raise FormatError("the Tensile index is empty or corrupt")
    return tuple(dict.fromkeys(names))


def is_whole_index(window: Window, *, is_deflated: bool) -> bool:
    """Returns whether an index that is not lazy is one whole map. It can be hundreds of megabytes, so it is skimmed."""
    if is_deflated:
        window = Window.of_bytes(_inflated(window.read(0, window.size, "the index"), limits.TABLE_SIZE))
    unpacker = msgpack.Unpacker(WindowFile(window), max_buffer_size=limits.METADATA_SIZE, read_size=1 << 16)
    try:
        for _ in range(2 * unpacker.read_map_header()):
            unpacker.skip()
    except (ValueError, msgpack.UnpackException):
        return False
    return bool(unpacker.tell() == window.size)


def _inflated(data: bytes, limit: int) -> bytes:
    """Empty if the stream is corrupt or cut short."""
    stream = zlib.decompressobj()
    try:
        index = stream.decompress(data, limit + 1)
    except zlib.error:
        return b""
    limits.enforce_size(len(index), limit, "the size of a Tensile index")
    return index if stream.eof else b""
