"""What the split needs to know of a program or a shared library."""

import os
from typing import NamedTuple

from ...._errors import FormatError
from ...._formats import elf
from ...._formats.any_file import HEAD_SIZE, HOST_ELF, form_of
from ...._inventory.folder import opened
from ...listing import Entry


class LinkedFile(NamedTuple):
    soname: str
    needed: list[str]
    run_path: list[str]
    is_program: bool
    build_id: bytes
    build_id_offset: int


def read_linked(entry: Entry) -> LinkedFile | None:
    """None for any other kind of file. A damaged one is for the check to report."""
    if entry.link is not None or not os.path.isfile(entry.file):
        return None
    with opened(entry.file) as window:
        if form_of(window.peek(0, HEAD_SIZE)) != HOST_ELF:
            return None
        try:
            file = elf.Elf(window)
            soname = "".join(file.dynamic_strings(elf.DT_SONAME)[:1])
            return LinkedFile(soname, file.needed_libraries(), file.run_path(), file.is_program(), *file.build_id())
        except FormatError:
            return None
