"""One file of an input, whether it is on disk or in a package."""

import os
from typing import NamedTuple

from .._errors import FormatError
from .._formats.any_file import HEAD_SIZE, form_of, is_wrapped, read_contents, read_wrapped
from .._formats.compressed_bundle import MAGIC as COMPRESSED
from .._formats.model import Contents, Effort
from .._formats.window import Window

INDEX_PREFIX = "TensileLibrary_lazy"
_DOCUMENTS = ("usr/share/doc/", "usr/share/man/", "usr/share/info/")
_PLACEHOLDERS = (b"version https://git-lfs", b"/annex/objects/")


class File(NamedTuple):
    path: str
    size: int
    contents: Contents | None = None  # None if it has no form that can hold device code
    link: str | None = None
    looks_like: str = ""  # what it is instead, in case it should have been a kernel
    indexed: tuple[str, ...] | None = None  # the names in a Tensile index


def needs_reading(path: str, head: bytes, effort: Effort) -> bool:
    """Whether more than its first bytes matter."""
    return bool(form_of(head)) or _may_wrap_a_kernel(path, head) or (effort.kernels and _is_index(path))


def is_slow_to_read(head: bytes, effort: Effort) -> bool:
    return effort.whole_payloads and head.startswith(COMPRESSED)


def from_head(path: str, size: int, head: bytes) -> File:
    looks_like = "in no format that holds device code"
    if not head:
        looks_like = "empty"
    elif not any(head):
        looks_like = "zeros"
    elif head.startswith(_PLACEHOLDERS):
        looks_like = "a placeholder for data that Git LFS or git-annex never fetched"
    elif head.replace(b"\n", b"").decode("latin-1").isprintable():
        looks_like = "text"
    return File(path, size, looks_like=looks_like)


def from_window(path: str, window: Window, effort: Effort) -> File:
    try:
        head = window.peek(0, HEAD_SIZE)
        if effort.kernels and _is_index(path):
            return _index(path, window)
        if form_of(head):
            return File(path, window.size, read_contents(window, effort))
        if _may_wrap_a_kernel(path, head) and (contents := read_wrapped(window, effort)):
            return File(path, window.size, contents)
    except FormatError as failure:
        return unreadable(path, str(failure))
    except OSError as failure:
        return unreadable(path, f"it cannot be read: {failure.strerror}")
    return from_head(path, window.size, head)


def unreadable(path: str, cause: str) -> File:
    contents = Contents(Effort())
    contents.error = cause
    return File(path, 0, contents)


def _index(path: str, window: Window) -> File:
    from .._formats.tensile import read_index

    try:
        return File(path, window.size, indexed=read_index(window))
    except FormatError as failure:
        return File(path, window.size, looks_like=str(failure), indexed=())


def _may_wrap_a_kernel(path: str, head: bytes) -> bool:
    return is_wrapped(head) and not path.startswith(_DOCUMENTS)


def _is_index(path: str) -> bool:
    return path.endswith(".dat") and os.path.basename(path).startswith(INDEX_PREFIX)
