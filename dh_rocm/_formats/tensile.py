"""Tensile's lazy indexes, which name the files that rocBLAS and hipBLASLt load on demand."""

import msgpack

from .._errors import FormatError
from . import limits
from .window import Window


def read_index(window: Window) -> tuple[str, ...]:
    """The names, which have no suffix."""
    limits.enforce(window.size, limits.METADATA_SIZE, "the size of a Tensile index")
    names: list[str] = []

    def note(pairs: list[tuple[object, object]]) -> bool:
        """Nothing of a map is kept but that it was one."""
        if ("type", "Placeholder") in pairs:
            names.extend(value for key, value in pairs if key == "value" and isinstance(value, str))
        return True

    try:
        is_map = msgpack.unpackb(window.read(0, window.size, "the index"), object_pairs_hook=note, strict_map_key=False)
    except (ValueError, TypeError, msgpack.UnpackException):
        is_map = False
    if is_map is not True:
        raise FormatError("the Tensile index is empty or corrupt")
    return tuple(dict.fromkeys(names))
