"""AMD's kpack archives, and the section by which a host file refers to them."""

from struct import Struct
from typing import Any

import msgpack

from .._errors import FormatError
from .._gpu.targets import parse_id
from . import limits
from .model import CodeObject, Contents, Unit
from .window import Window

_HEADER = Struct("<4xIQ")


def read_reference(window: Window, contents: Contents) -> None:
    reference = _unpack(window, "the reference to a kpack archive")
    name, paths = reference.get("kernel_name"), reference.get("kpack_search_paths")
    if not isinstance(name, str) or not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        raise FormatError("the reference to a kpack archive lacks its name or its search paths")
    contents.kpack_name, contents.kpack_paths = name, paths
    contents.breaks_strip = contents.breaks_dwz = True  # strip rewrites its program headers


def read_archive(window: Window, contents: Contents) -> None:
    version, index_offset = window.unpack(_HEADER, 0, "the kpack header")
    if version != 1:
        raise FormatError(f"kpack version {version} is not known")
    index = _unpack(window.rest(index_offset), "the kpack table of contents")
    units = [_unit(name, entries) for name, entries in _mapping(index.get("toc")).items()]
    stored = _size(index.get("zstd_size", index_offset))
    window.part(_size(index.get("zstd_offset", 0)), stored, "the kpack archive's code")
    share = stored / max(sum(code.size for unit in units for code in unit.code), 1)
    for unit in units:
        contents.add_unit(unit._replace(stored_share=min(share, 1.0)))


def _unit(name: object, entries: object) -> Unit:
    code = []
    for target_id, entry in _mapping(entries).items():
        target = parse_id(target_id) if isinstance(target_id, str) else None
        if target is None:
            raise FormatError(f"the kpack archive has {target_id!a} where a target ID belongs")
        code.append(CodeObject(target, _size(_mapping(entry).get("original_size", 0))))
    return Unit(tuple(code), str(name))


def _unpack(window: Window, what: str) -> dict[Any, Any]:
    limits.enforce_size(window.size, limits.METADATA_SIZE, f"the size of {what}")
    unpacker = msgpack.Unpacker(max_buffer_size=max(window.size, 1))
    try:
        unpacker.feed(window.read(0, window.size, what))
        return _mapping(unpacker.unpack())
    except (ValueError, TypeError, msgpack.UnpackException):
        raise FormatError(f"{what} is corrupt") from None


def _mapping(value: object) -> dict[Any, Any]:
    if not isinstance(value, dict):
        raise FormatError("the kpack metadata lacks a table")
    return value


def _size(value: object) -> int:
    if not isinstance(value, int) or value < 0:
        raise FormatError("the kpack metadata has a size that is not a number of bytes")
    return value
