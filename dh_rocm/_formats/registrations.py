"""The kernels that a host file registers with the runtime, as far as the file shows them.

Each source file registers its kernels by name at start-up, so those names are among the host's constant strings. The
strings do not say which of them are kernels. One that no code object has counts only with a second sign: a symbol for
its launch stub or, where those were stripped, another instance of the same template among the kernels.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator

from . import limits
from .elf import SHT_DYNSYM, SHT_NOBITS, SHT_SYMTAB, Elf
from .window import Window

_STUB = b"__device_stub__"  # clang puts it before the kernel's own identifier
_MANGLED = re.compile(rb"_Z[!-~\x80-\xff]+")
_IDENTIFIER_LENGTH = re.compile(rb"L?(\d{1,4})")  # L marks a static function
_MOST_SEARCHES = 256


def registered_kernels(file: Elf, in_device_code: frozenset[bytes]) -> frozenset[bytes]:
    """Returns the names, or none if the file does not show any."""
    stubs = sorted(_stub_symbols(file))
    # A linker may store "k" as the end of "block", so each extern "C" name takes a search of its own.
    plain = [name for name in in_device_code if not name.startswith(b"_Z")]
    plain += [stub.removeprefix(_STUB) for stub in stubs if stub.startswith(_STUB)]
    plain = sorted(set(plain))
    registered = set(plain[_MOST_SEARCHES:])
    mangled: set[bytes] = set()
    for strings in _constant_strings(file):
        mangled.update(_MANGLED.findall(strings))
        registered.update(name for name in plain[:_MOST_SEARCHES] if name + b"\0" in strings)
    registered |= mangled & in_device_code
    if others := mangled - in_device_code:
        kernels = sorted(in_device_code)
        registered.update(name for name in others if _is_a_kernel(name, kernels, stubs))
    return frozenset(registered)


def _is_a_kernel(mangled: bytes, kernels: list[bytes], stubs: list[bytes]) -> bool:
    """`kernels` and `stubs` are sorted. For ns::sum<64>, the name starts with _ZN2ns3sumI."""
    start = end = 3 if mangled.startswith(b"_ZN") else 2
    identifier = b""
    while (length := _IDENTIFIER_LENGTH.match(mangled, end)) and (not identifier or mangled.startswith(b"_ZN")):
        start, end = length.start(1), length.end() + int(length[1])
        identifier = mangled[length.end() : end]
    if not identifier:
        return False
    stub = b"%s%d%s%s" % (mangled[:start], len(_STUB + identifier), _STUB, identifier)
    if _starts_one_of(stub, stubs):  # the file shows such stubs, so this instance must have its own
        return _starts_one_of(stub + mangled[end:], stubs)
    is_template = mangled[end : end + 1] == b"I"
    return is_template and _starts_one_of(mangled[: end + 1], kernels)


def _starts_one_of(start: bytes, names: list[bytes]) -> bool:
    index = bisect_left(names, start)
    return index < len(names) and names[index].startswith(start)


def _stub_symbols(file: Elf) -> Iterator[bytes]:
    """A stripped file has only those that it exports."""
    table = file.first(SHT_SYMTAB) or file.first(SHT_DYNSYM)
    if table and table.link < len(file.sections):
        for strings in _whole_strings(file.data(file.sections[table.link])):
            if _STUB in strings:
                yield from (name for name in strings.split(b"\0") if _STUB in name)


def _constant_strings(file: Elf) -> Iterator[bytes]:
    """An object file keeps its strings in sections such as .rodata.str1.1, and a linked one in .rodata."""
    examined = 0
    for section in file.sections:
        name = section.name.replace(b".lrodata", b".rodata")
        if section.type != SHT_NOBITS and (name == b".rodata" or name.startswith(b".rodata.str")):
            examined += section.size
            limits.enforce_size(examined, file.window.size, "the size of its constants")
            yield from _whole_strings(file.data(section))


def _whole_strings(window: Window) -> Iterator[bytes]:
    """Yields the bytes in pieces that do not cut a string."""
    unfinished = b""
    for chunk in window.chunks():
        finished, end, unfinished = (unfinished + chunk).rpartition(b"\0")
        unfinished = unfinished[-limits.MIB :]
        yield finished + end
