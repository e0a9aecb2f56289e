"""The kernels of a code object, and whether a runtime could load it."""

import os
from collections.abc import Sequence

from .._errors import FormatError
from . import elf
from .model import CodeObject, Contents

_DESCRIPTOR = b".kd"  # each kernel has a symbol with this ending, from code object version 3 on
_COMPILERS_OWN = (b"amdgcn.device.init.kd", b"amdgcn.device.fini.kd")
_MOST_EXAMPLES = 3
NOT_LINKED = "was never linked"
UNDEFINED = "uses a device symbol that it does not define"

Names = frozenset[bytes] | None
_last_read: tuple[bytes, frozenset[bytes]] = b"", frozenset()


def kernel_names(file: elf.Elf, version: int, contents: Contents) -> Names:
    if version < 3 or file.type != elf.ET_DYN:
        return None
    symbols = file.first(elf.SHT_DYNSYM)
    if symbols is None:
        return frozenset()
    strings = file.strings_of(symbols)
    contents.examine(len(strings))
    return _kernels_in(strings)


def _kernels_in(strings: bytes) -> frozenset[bytes]:
    """A unit's code objects mostly have the same strings. To compare them is far faster than lru_cache's hashing."""
    global _last_read
    known, names = _last_read
    if strings != known:
        descriptors = [name for name in strings.split(b"\0") if name.endswith(_DESCRIPTOR)]
        names = frozenset(descriptors).difference(_COMPILERS_OWN)
        _last_read = strings, names
    return names


def flaw_of(file: elf.Elf, version: int, names: Names) -> str:
    """Raises FormatError if a part of it is missing."""
    if not file.sections:
        raise FormatError("a code object has no section table")
    ends = [each.offset + each.size for each in file.sections if each.type != elf.SHT_NOBITS]
    if max(ends, default=0) > file.window.size:
        raise FormatError("a code object is cut short: one of its sections is missing")
    if not version:
        return "is not for the HSA ABI"
    if file.type != elf.ET_DYN:
        return NOT_LINKED
    loads = [segment for segment in file.segments() if segment.type == elf.PT_LOAD]
    if any(segment.offset + segment.size > file.window.size for segment in loads):
        raise FormatError("a code object is cut short: one of its segments is missing")
    if not loads and any(section.address for section in file.sections):
        return "has no segment to load"
    if names and loads and file.first(elf.SHT_NOTE) is None:
        return "has no metadata note, without which HIP finds no kernel"
    for section in file.sections:
        if names and section.name == b".text" and not any(file.data(section).peek(0, 256)):
            return "has zeros where its instructions belong"
    # Nothing links one code object to another at run time, so even a weak symbol fails the whole unit.
    if undefined := file.relocated_imports():
        return f"{UNDEFINED}: {', '.join(map(os.fsdecode, undefined[:_MOST_EXAMPLES]))}"
    return ""


def compared(code: Sequence[tuple[CodeObject, Names]]) -> tuple[CodeObject, ...]:
    """One unit's code objects, each with the kernels that it lacks. The names themselves are too many to keep."""
    known = {names for _, names in code if names is not None}
    if len(known) < 2:
        return tuple(each for each, _ in code)
    everything = frozenset().union(*known)
    result = []
    for each, names in code:
        lacked = [] if names is None else sorted(everything - names)
        examples = tuple(os.fsdecode(name.removesuffix(_DESCRIPTOR)) for name in lacked[:_MOST_EXAMPLES])
        result.append(each._replace(lacked_count=len(lacked), lacked_examples=examples))
    return tuple(result)
