"""Device code in the sections of a host's object file, library or program."""

import re
from struct import Struct

from .._errors import FormatError
from .._gpu.kernel_stores import Store, StoreUse
from .._gpu.tables import HIP_RUNTIME, HIP_SYMBOL_PATTERN, ROCM_SYMBOL_PATTERN
from . import bundle, limits
from .elf import DT_SONAME, ET_REL, SHT_DYNSYM, SHT_NOBITS, SHT_SYMTAB, Elf, Section
from .fat_binary import read_bundles
from .kernels import compare_with_host
from .model import Contents
from .window import Window

_SHT_LLVM_OFFLOADING = 0x6FFF4C0B
_WRAPPER = Struct("<8xQ8x")  # what a translation unit registers: the address of its bundle
_KPACK_WRAPPER = Struct("<4s12xQ")  # or else its number
_STORE_FOLDER = re.compile(rb"(?<![\w./+-])/((?:\.\./){0,3}(?:[\w.+-]{1,40}/){1,2}library)\0")
_MOST_STORE_FOLDERS = 16


def read_host_elf(window: Window, contents: Contents) -> None:
    file = Elf(window)
    if not file.sections:
        if window.contains(b"__hipRegisterFatBinary\0"):
            contents.lacks_section_table = True
            raise FormatError("it registers HIP kernels, but has no ELF section table to find them by")
        return
    # A separate debug file keeps the headers of sections whose bytes are elsewhere.
    present = [section for section in file.sections if section.type != SHT_NOBITS]
    by_name = {section.name: section for section in present}
    units_before = len(contents.units)
    contents.breaks_dwz |= b".debug_addr" in by_name or b".debug_str_offsets" in by_name
    if b".nv_fatbin" in by_name or b"__nv_relfatbin" in by_name:
        contents.foreign.add("nvptx64-nvidia-cuda")
    contents.needed_libraries += file.needed_libraries()
    contents.soname = "".join(file.dynamic_strings(DT_SONAME)[:1])
    contents.run_path = file.run_path()
    contents.is_linked = file.type != ET_REL
    contents.is_program = b".interp" in by_name and file.is_program()

    wrappers = by_name.get(b".hipFatBinSegment")
    for section in present:
        if section.name == b".hip_fatbin":
            contents.fatbin_size += section.size
            starts = read_bundles(file.data(section), contents)
            contents.examine(section.size + (wrappers.size if wrappers else 0))
            if wrappers and file.type != ET_REL:
                _verify_wrappers(file.data(wrappers), section, starts)
        elif section.type == _SHT_LLVM_OFFLOADING or section.name.startswith(b".llvm.offloading"):
            from .offload_binary import read_offload_binaries

            contents.fatbin_size += section.size
            read_offload_binaries(file.data(section), contents)
            contents.examine(section.size)
    _read_relocatable_device_code(file, present, contents)
    if wrappers and not contents.has_offload_images:  # OpenMP registers its kernels in another way
        compare_with_host(file, contents, units_before)

    if b".rocm_kpack_ref" in by_name:
        from .kpack import read_reference

        read_reference(file.data(by_name[b".rocm_kpack_ref"]), contents)
        contents.kpack_units = _kpack_units(file.data(wrappers)) if wrappers else []
    elif wrappers and file.type != ET_REL:
        contents.has_unlinked_stubs |= b".hip_fatbin" not in by_name or _imports(file, SHT_DYNSYM, rb"__hip_fatbin")
    if contents.is_linked and len(contents.units) > units_before and contents.effort.kernels:
        contents.has_executable_stack = file.has_executable_stack()
    if len(contents.units) == units_before and not contents.calls_rocm:
        contents.calls_rocm = _calls_rocm(file, contents.needed_libraries)


def read_store_use(window: Window, store: Store) -> StoreUse | None:
    """Returns where a library looks for its store, as its strings tell. None for a build that has no store."""
    file = Elf(window)
    section = next((each for each in file.sections if each.name == b".rodata" and each.type != SHT_NOBITS), None)
    if section is None or not any(map(file.data(section).contains, store.signs)):
        return None
    named = []
    for offset in range(0, section.size if store.names_more_folders else 0, limits.MIB):
        strings = file.data(section).peek(offset, limits.MIB + limits.NAME_LENGTH)
        named += [folder.decode() for folder in _STORE_FOLDER.findall(strings)]
    # Debian's folder, which has the version in it, comes before upstream's.
    own = sorted(set(named) - set(store.folders), key=lambda folder: (folder.startswith(".."), folder))
    return StoreUse(store, (*own[:_MOST_STORE_FOLDERS], *store.folders))


def _calls_rocm(file: Elf, libraries: list[str]) -> bool:
    if file.type == ET_REL:
        return _imports(file, SHT_SYMTAB, ROCM_SYMBOL_PATTERN)
    return any(name.startswith(HIP_RUNTIME) for name in libraries) and _imports(file, SHT_DYNSYM, HIP_SYMBOL_PATTERN)


def _read_relocatable_device_code(file: Elf, sections: list[Section], contents: Contents) -> None:
    entries = [
        (section.name.removeprefix(bundle.MAGIC), section.offset, section.size)
        for section in sections
        if section.name.startswith(bundle.MAGIC)
    ]
    limits.enforce(len(entries), limits.ENTRIES_PER_BUNDLE, "the number of device code sections")
    bundle.add_entries(file.window, entries, contents)


def _kpack_units(wrappers: Window) -> list[int]:
    table = wrappers.read(0, wrappers.size - wrappers.size % _KPACK_WRAPPER.size, "section .hipFatBinSegment")
    return [number for magic, number in _KPACK_WRAPPER.iter_unpack(table) if magic == b"HIPK"]


def _verify_wrappers(wrappers: Window, fatbin: Section, starts: set[int]) -> None:
    """A bundle that was overwritten with zeros looks like padding, but is still registered."""
    table = wrappers.read(0, wrappers.size - wrappers.size % _WRAPPER.size, "section .hipFatBinSegment")
    for (address,) in _WRAPPER.iter_unpack(table):
        offset = address - fatbin.address
        if address and 0 <= offset < fatbin.size and offset not in starts:
            raise FormatError(f"a bundle is registered at offset {offset} of .hip_fatbin, but none is there")


def _imports(file: Elf, table_type: int, pattern: bytes) -> bool:
    table = file.first(table_type)
    if table is None:
        return False
    strings = file.strings_of(table)
    matcher = re.compile(pattern)
    return bool(matcher.search(strings)) and any(map(matcher.match, file.undefined_symbols(table, strings)))
