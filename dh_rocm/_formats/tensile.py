"""Tensile's lazy indexes, which name the files that rocBLAS and hipBLASLt load on demand."""

import zlib

import msgpack

from .._errors import FormatError
from . import limits
from .window import Window


def read_index(window: Window, *, is_deflated: bool) -> tuple[str, ...]:
    """The names, which have no suffix."""
    limits.enforce(window.size, limits.METADATA_SIZE, "the size of a Tensile index")
    data = window.read(0, window.size, "the index")
    if is_deflated:
        data = _inflated(data)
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


def _inflated(data: bytes) -> bytes:
    """Empty if the stream is corrupt or cut short."""
    stream = zlib.decompressobj()
    try:
        index = stream.decompress(data, limits.METADATA_SIZE + 1)
    except zlib.error:
        return b""
    limits.enforce(len(index), limits.METADATA_SIZE, "the size of a Tensile index")
    return index if stream.eof else b""
