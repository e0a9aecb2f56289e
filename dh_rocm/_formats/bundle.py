"""Clang offload bundles, and the IDs of their entries."""

import re
from collections.abc import Iterable
from functools import lru_cache
from struct import Struct

from .._errors import FormatError
from .._gpu.targets import SPIRV, Target, parse_id
from . import limits
from .code_object import HEADER_SIZE, read_payload
from .kernels import compared
from .model import CodeObject, Contents, Extent, Unit
from .window import Window

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_HEADER = Struct("<24sQ")
_ENTRY = Struct("<QQQ")
_LONGEST_ID = 200

Entry = tuple[bytes, int, int]  # ID, offset, size


def read_bundle(window: Window, contents: Contents, readable: int | None = None, packed: Unit | None = None) -> int:
    """Returns the bundle's length. Past `readable`, bytes were not decompressed and entries go by their IDs.

    `packed` is a unit without code, which says how the bundle is stored if it is compressed.
    """
    entries, end = read_table(window, window.size if readable is None else readable)
    for _, offset, size in entries:
        end = max(end, offset + size)
    unit = packed or Unit((), is_bundle=True, extent=Extent(window.start, end))
    add_entries(window, entries, contents, readable, unit)
    window.part(0, end, "the bundle")
    return end


def add_entries(
    window: Window, entries: Iterable[Entry], contents: Contents, readable: int | None = None, unit: Unit | None = None
) -> None:
    code: list[CodeObject] = []
    is_for_amd = False
    reads_sections = contents.effort.reads_sections
    try:
        for entry_id, offset, size in entries:
            target = parse_entry_id(entry_id)
            if isinstance(target, str):
                contents.foreign.add(target)
            elif target is not None:
                is_for_amd = True
                payload = window.part(offset, size, "an entry of the bundle")
                needed = size if reads_sections else HEADER_SIZE
                if size and readable is not None and offset + needed > readable:
                    code.append(CodeObject(target, size, _peek_version(payload, readable - offset)))
                elif size:
                    code.append(read_payload(payload, target, contents))
    finally:
        if code or is_for_amd:
            empty = unit or Unit((), is_relocatable=True)
            contents.add_unit(empty._replace(code=compared(code)))


def _peek_version(payload: Window, readable: int) -> int:
    head = payload.peek(0, 9) if readable >= 9 else b""
    return head[8] + 2 if len(head) == 9 and head.startswith(b"\x7fELF") else 0


def read_table(window: Window, readable: int) -> tuple[list[Entry], int]:
    magic, count = window.unpack(_HEADER, 0, "the bundle's header")
    if magic != MAGIC:
        raise FormatError("a bundle does not start with a bundle's magic")
    if count == 0:
        raise FormatError("a bundle has no entries")
    limits.enforce(count, limits.ENTRIES_PER_BUNDLE, "the number of entries in a bundle")
    table = window.peek(0, min(_HEADER.size + count * (_ENTRY.size + _LONGEST_ID), readable))
    entries: list[Entry] = []
    position = _HEADER.size
    for _ in range(count):
        if position + _ENTRY.size > len(table):
            raise FormatError("the bundle's table of entries is cut short")
        offset, size, id_length = _ENTRY.unpack_from(table, position)
        position += _ENTRY.size + id_length
        if id_length > _LONGEST_ID or position > len(table):
            raise FormatError("an entry's ID in the bundle is cut short or too long")
        entries.append((table[position - id_length : position], offset, size))
    return entries, position


@lru_cache(maxsize=2048)
def parse_entry_id(entry_id: bytes) -> Target | str | None:
    """The AMD target, or the name of another vendor's, or None for the host's entry."""
    text = entry_id.decode("latin-1")
    if not re.fullmatch(r"[a-z][a-z0-9]*-[!-~]+", text):
        raise FormatError(f"{text!a} is not the ID of a bundle's entry")
    kind, triple = text.split("-", 1)
    if kind == "host":
        return None
    # The triple has three fields or four, and a generic target has dashes of its own.
    match = re.search(rf"-(gfx\d.*|{SPIRV})$", triple)
    return offload_target(triple[: match.start()], match[1]) if match else offload_target(triple, "")


def offload_target(triple: str, target_id: str) -> Target | str:
    if triple.startswith("spirv64-amd"):
        return Target(SPIRV)
    if not triple.startswith(("amdgcn", "amdgpu")) and not target_id.startswith("gfx"):
        return "-".join(filter(None, (triple.rstrip("-"), target_id)))
    target = parse_id(target_id)
    if target is None:
        raise FormatError(f"the entry for {triple!a} has {target_id!a} where a target ID belongs")
    return target
