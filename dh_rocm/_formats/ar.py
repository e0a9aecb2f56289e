"""ar archives: static libraries, thin ones, and the outer layer of a .deb."""

import os
from collections.abc import Iterator

from .._errors import FormatError
from . import limits
from .window import Window

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"
_HEADER_SIZE = 60
_INDEXES = (b"/", b"/SYM64/", b"/<ECSYMBOLS>/")


def members(window: Window) -> Iterator[tuple[str, Window | None]]:
    """A thin archive's members have no bytes: each name is a path from the archive's folder."""
    is_thin = window.peek(0, len(THIN_MAGIC)) == THIN_MAGIC
    long_names = Window.of_bytes(b"")
    offset, count = len(MAGIC), 0
    while offset < window.size:
        count += 1
        limits.enforce(count, limits.FILES_PER_CONTAINER, "the number of members in the archive")
        header = window.read(offset, _HEADER_SIZE, "the header of an archive member")
        name, size_text = header[:16].rstrip(), header[48:58].strip()
        if header[58:] != b"`\n" or not size_text.isdigit():
            raise FormatError(f"the archive has a corrupt member header at offset {offset}")
        offset += _HEADER_SIZE
        if is_thin and name != b"//" and name not in _INDEXES:
            yield _gnu_name(name, long_names), None
            continue
        body = window.part(offset, int(size_text), "an archive member")
        offset += body.size + body.size % 2
        if name == b"//":
            long_names = body
        elif name.startswith(b"#1/") and name[3:].isdigit():  # BSD puts the name first in the body
            length = int(name[3:])
            limits.enforce(length, limits.NAME_LENGTH, "the length of a member's name")
            yield os.fsdecode(body.read(0, length, "a member's name").rstrip(b"\0")), body.rest(length)
        elif name not in _INDEXES:
            yield _gnu_name(name, long_names), body


def _gnu_name(name: bytes, long_names: Window) -> str:
    reference = name[1:].rstrip(b" /")
    if name.startswith(b"/") and reference.isdigit():
        name = long_names.peek(int(reference), limits.NAME_LENGTH).partition(b"\n")[0].partition(b"\0")[0]
        if not name:
            raise FormatError("an archive member's name is missing from the table of names")
    return os.fsdecode(name.removesuffix(b"/"))
