"""AMDGPU code objects, bare or as the payload of a container's entry."""

import re
from functools import lru_cache
from struct import Struct

from .._errors import FormatError
from .._gpu.tables import PROCESSOR_BY_MACH
from .._gpu.targets import SPIRV, Target, has_feature, parse_id
from . import elf, kernels, limits
from .model import CodeObject, Contents, Extent, Unit
from .window import Window

BITCODE_MAGIC = b"BC\xc0\xde"
HEADER_SIZE = 64
_HEADER = Struct("<7xBB9xH20xQI8xH2x")  # OS ABI, ABI version, machine, section table, flags, sections
_IDENTITY = elf.MAGIC + b"\x02\x01"  # 64 bits, little-endian
_EM_AMDGPU = (224).to_bytes(2, "little")
_OSABI_HSA = 64
_NEWEST_VERSION = 6
_SETTINGS = ("", "", "-", "+")


def is_code_object(head: bytes) -> bool:
    return head.startswith(_IDENTITY) and head[18:20] == _EM_AMDGPU


def read_bare(window: Window, contents: Contents) -> None:
    contents.breaks_strip = contents.breaks_dwz = True
    code = _read(window, window.peek(0, HEADER_SIZE), None, contents)
    is_relocatable = bool(contents.member) and code.flaw == kernels.NOT_LINKED
    # OpenMP's images are not given to HIP, and may have been decompressed.
    extent = None if contents.has_offload_images else Extent(window.start, window.size)
    contents.add_unit(Unit((code,), is_relocatable=is_relocatable, extent=extent))


def read_payload(window: Window, label: Target, contents: Contents) -> CodeObject:
    """The code behind an entry that is labelled as an AMD GPU's."""
    head = window.peek(0, HEADER_SIZE)
    if is_code_object(head):
        return _read(window, head, label, contents)
    if head.startswith((BITCODE_MAGIC, b"!<arch>\n")) or label.processor == SPIRV:
        return CodeObject(label, window.size)
    raise FormatError(f"the entry for {label} holds neither an AMDGPU code object nor bitcode")


def _read(window: Window, head: bytes, label: Target | None, contents: Contents) -> CodeObject:
    if len(head) < HEADER_SIZE:
        raise FormatError("the header of a code object is cut short")
    os_abi, abi_version, _, table_offset, flags, sections = _HEADER.unpack(head)
    if table_offset + sections * 64 > window.size:
        raise FormatError("a code object is cut short: its section table is missing")
    version = abi_version + 2 if os_abi == _OSABI_HSA else 0
    if version > _NEWEST_VERSION:
        raise FormatError(f"code object version {version} is newer than this version of dh-rocm")
    stated = _target_in_flags(flags, version)
    if label is None:
        code = CodeObject(stated or _target_in_notes(window, flags), window.size, version)
    elif stated is not None and stated != label and _contradicts(stated, label, version):
        code = CodeObject(stated, window.size, version, label=label)
    else:
        code = CodeObject(label, window.size, version)
    if version in (2, 3) and stated:
        code = code._replace(fixed_features=_fixed_features(stated.processor, flags, version))
    return _looked_into(window, code, contents) if contents.effort.reads_sections else code


def _looked_into(window: Window, code: CodeObject, contents: Contents) -> CodeObject:
    file = elf.Elf(window)
    contents.examine(file.tables_size)
    debug_size = _debug_size(file) if contents.effort.debug_info else 0
    if not contents.effort.kernels:
        return code._replace(debug_size=debug_size)
    names = kernels.kernel_names(file, code.version, contents)
    if relocations := file.first(elf.SHT_RELA):
        contents.examine(min(relocations.size, window.size))
    count, flaw = None if names is None else len(names), kernels.flaw_of(file, code.version, names)
    is_stripped = bool(names) and file.first(elf.SHT_SYMTAB) is None and file.first(elf.SHT_NOTE) is not None
    return code._replace(debug_size=debug_size, kernel_count=count, kernels=names, flaw=flaw, is_stripped=is_stripped)


def _debug_size(file: elf.Elf) -> int:
    return sum(each.size for each in file.sections if each.name.startswith(b".debug_") and each.type != elf.SHT_NOBITS)


def _contradicts(stated: Target, label: Target, version: int) -> bool:
    if stated.processor != label.processor:
        return True
    settings = ((stated.sramecc, label.sramecc), (stated.xnack, label.xnack))
    return version >= 4 and any(own not in ("", labelled) for own, labelled in settings)


@lru_cache(maxsize=512)
def _target_in_flags(flags: int, version: int) -> Target | None:
    processor = PROCESSOR_BY_MACH.get(flags & 0xFF)
    if processor is None:
        return None
    if version >= 4:
        return Target(processor, _SETTINGS[flags >> 10 & 3], _SETTINGS[flags >> 8 & 3])
    return _fixed_features(processor, flags, version) if version == 3 else Target(processor)


def _fixed_features(processor: str, flags: int, version: int) -> Target:
    """Versions 2 and 3 have one bit a feature. The compiler sets it for "any" too, but to the runtime it means "on"."""

    def setting(feature: str, is_on: bool) -> str:
        if not has_feature(processor, feature):
            return ""
        return "+" if is_on else "-"

    # To the runtime, version 2 never has sramecc.
    return Target(
        processor, setting("sramecc", version == 3 and bool(flags & 0x200)), setting("xnack", bool(flags & 0x100))
    )


def _target_in_notes(window: Window, flags: int) -> Target:
    """A processor that is newer than our table still spells its name in the metadata."""
    file = elf.Elf(window)
    for section in [section for section in file.sections if section.type == elf.SHT_NOTE][:8]:
        notes = file.data(section)
        tail = notes.peek(max(notes.size - limits.MIB, 0), limits.MIB)
        match = re.search(rb"amdg(?:cn|pu[0-9a-z.]*)-amd-amdhsa-[a-z]*-(gfx[0-9a-z:+-]+)", tail)
        if match and (target := parse_id(match[1].decode())):
            return target
    raise FormatError(f"the code object is for processor number {flags & 0xFF:#x}, which is not known")
