"""The kernels of a code object, and whether a runtime could load it."""

import os
from collections.abc import Sequence

from .._errors import FormatError
from .._gpu.targets import SPIRV
from . import elf
from .model import CodeObject, Contents, Unit
from .registrations import registered_kernels

_DESCRIPTOR = b".kd"  # each kernel has a symbol with this ending, from code object version 3 on
_COMPILERS_OWN = (b"amdgcn.device.init", b"amdgcn.device.fini")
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
        descriptors = [name[: -len(_DESCRIPTOR)] for name in strings.split(b"\0") if name.endswith(_DESCRIPTOR)]
        names = frozenset(descriptors).difference(_COMPILERS_OWN)
        _last_read = strings, names
    return names


def short_name(kernel: str) -> str:
    """Returns a kernel's name for a message. A template's may be thousands of characters long."""
    return kernel if len(kernel) <= 60 else f"{kernel[:57]}..."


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


def compared(code: Sequence[CodeObject]) -> tuple[CodeObject, ...]:
    """Returns one unit's code objects, each with the kernels that only the others have."""
    return _held_against(code, _names_in(code))


def compare_with_host(file: elf.Elf, contents: Contents, first_unit: int) -> None:
    """Holds the file's units against the kernels that it registers, which says more than they say of each other."""
    units = contents.units[first_unit:]
    machine_code = [code for unit in units for code in unit.code if code.target.processor != SPIRV]
    if not machine_code or any(code.kernels is None for code in machine_code):
        return
    in_device_code = _names_in(machine_code)
    registered = registered_kernels(file, in_device_code)
    if not registered:
        return
    contents.shows_registrations = True
    # Nothing says whose these are. A unit without kernels may rightly have none, so it is the last to be blamed.
    nowhere = registered - in_device_code
    blamed = max(units, key=_has_kernels)
    for index, unit in enumerate(units, first_unit):
        needed = _names_in(unit.code) & registered
        if unit is blamed:
            needed |= nowhere
        contents.units[index] = unit._replace(code=_held_against(unit.code, needed))


def _has_kernels(unit: Unit) -> bool:
    return any(code.kernels for code in unit.code)


def _names_in(code: Sequence[CodeObject]) -> frozenset[bytes]:
    return frozenset().union(*{each.kernels for each in code if each.kernels})


def _held_against(code: Sequence[CodeObject], needed: frozenset[bytes]) -> tuple[CodeObject, ...]:
    distinct = {each.kernels for each in code if each.kernels is not None}  # mostly one
    lacked_by = {names: sorted(needed - names) for names in distinct}
    result = []
    for each in code:
        lacked = [] if each.kernels is None else lacked_by[each.kernels]
        if lacked or each.lacked_count:
            examples = tuple(map(os.fsdecode, lacked[:_MOST_EXAMPLES]))
            each = each._replace(lacked_count=len(lacked), lacked_examples=examples)
        result.append(each)
    return tuple(result)
