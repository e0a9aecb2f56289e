"""LLVM's OffloadBinary records (.llvm.offloading), from OpenMP and HIP's new driver."""

from collections.abc import Iterable, Iterator
from struct import Struct

from .._errors import FormatError
from . import limits
from .bundle import offload_target
from .code_object import is_code_object, read_bare, read_payload
from .kernels import compared
from .model import CodeObject, Contents, Unit
from .window import Window

MAGIC = b"\x10\xff\x10\xad"
_HEADER = Struct("<4sIQQQ")
_ENTRY = Struct("<HHIQQQQ")
_STRING = {1: Struct("<QQ"), 2: Struct("<QQ8x"), 3: Struct("<QQ8x")}
_INFLATED_SIZE = Struct("<Q")  # ends the header of version 3
_MOST_STRINGS = 64


def read_offload_binaries(window: Window, contents: Contents) -> None:
    """Nothing marks where a translation unit's records end, but a target occurs once in each."""
    contents.has_offload_images = True
    unit: dict[tuple[int, object], CodeObject] = {}

    def add(code: Iterable[CodeObject]) -> None:
        contents.add_unit(Unit(compared(list(code)), is_relocatable=not contents.is_linked))

    try:
        for offload_kind, strings, image in _images(window, contents):
            contents.examine(_ENTRY.size + len(strings) * _STRING[1].size)
            arch = strings.get("arch", "")
            if arch in ("", "generic") and is_code_object(image.peek(0, 20)):
                read_bare(image, contents)
                continue
            target = offload_target(strings.get("triple", ""), arch)
            if isinstance(target, str):
                contents.foreign.add(target)
                continue
            if (offload_kind, target) in unit or any(kind != offload_kind for kind, _ in unit):
                finished, unit = unit, {}
                add(finished.values())
            unit[offload_kind, target] = read_payload(image, target, contents)
            limits.enforce(len(unit), limits.ENTRIES_PER_BUNDLE, "the number of targets in a unit")
    finally:
        if unit:
            add(unit.values())


def _images(window: Window, contents: Contents) -> Iterator[tuple[int, dict[str, str], Window]]:
    offset = window.skip_padding(0)
    if window.size and offset == window.size:
        raise FormatError("the offloading section holds only zeros")
    while offset < window.size:
        magic, version, size, entries_offset, count = window.unpack(_HEADER, offset, "an offload binary's header")
        if magic != MAGIC:
            raise FormatError(f"the device code has something other than an offload binary at offset {offset}")
        if version not in _STRING:
            raise FormatError(f"offload binary version {version} is not known")
        if size < _HEADER.size:
            raise FormatError("an offload binary is smaller than its own header")
        record = window.part(offset, size, "an offload binary")
        if version >= 3:
            record = _inflated(record, contents)
        count = 1 if version == 1 else count  # version 1 keeps the entry's size there
        limits.enforce(count, limits.ENTRIES_PER_BUNDLE, "the number of entries in an offload binary")
        for index in range(count):
            entry = record.unpack(_ENTRY, entries_offset + index * _ENTRY.size, "an offload binary's entry")
            _, offload_kind, _, strings_offset, strings_count, image_offset, image_size = entry
            if image_size == 0 and version > 1:
                continue  # metadata only
            strings = _strings(record, _STRING[version], strings_offset, strings_count)
            if "triple" not in strings:
                raise FormatError("an offload binary names no triple")
            yield offload_kind, strings, record.part(image_offset, image_size, "an offload image")
        offset = window.skip_padding(offset + size)


def _inflated(record: Window, contents: Contents) -> Window:
    """All but the header may be compressed. Offsets count as if it were not."""
    (size,) = record.unpack(_INFLATED_SIZE, _HEADER.size, "an offload binary's header")
    if not size:
        return record
    from .compression import inflated

    limits.enforce_size(size, limits.TABLE_SIZE, "the decompressed size of an offload binary")
    contents.decompressed += size
    limits.enforce_size(contents.decompressed, limits.DECOMPRESSED_PER_FILE, "the decompressed size of the file")
    start = _HEADER.size + _INFLATED_SIZE.size
    return Window.of_bytes(record.peek(0, start) + inflated(record.rest(start), size - start))


def _strings(record: Window, layout: Struct, offset: int, count: int) -> dict[str, str]:
    limits.enforce(count, _MOST_STRINGS, "the number of strings in an offload binary")
    strings = {}
    for key_offset, value_offset in layout.iter_unpack(record.read(offset, count * layout.size, "a string table")):
        key = record.string(key_offset, "an offload binary's key")
        strings[key] = record.string(value_offset, f"an offload binary's {key}") if key in ("triple", "arch") else ""
    return strings
