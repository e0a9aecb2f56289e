"""One file of an input, whether it is on disk or in a package."""

import os
from typing import NamedTuple

from .._errors import FormatError
from .._formats import limits
from .._formats.any_file import HEAD_SIZE, form_of, is_wrapped, read_contents, read_wrapped
from .._formats.compressed_bundle import MAGIC as COMPRESSED
from .._formats.host_elf import read_store_use
from .._formats.model import Contents, Effort
from .._formats.window import Window
from .._gpu.kernel_stores import TENSILE_PREFIX, store_of_library

INDEX_PREFIX = f"{TENSILE_PREFIX}_lazy"
PLACEHOLDER = "a placeholder for data that Git LFS or git-annex never fetched"
WITHOUT_DATA = ("empty", "zeros", PLACEHOLDER)
DOCUMENTS = ("usr/share/doc/", "usr/share/man/", "usr/share/info/")
_PLACEHOLDERS = (b"version https://git-lfs", b"/annex/objects/")


class File(NamedTuple):
    path: str
    size: int
    contents: Contents | None = None  # None if it has no form that can hold device code
    link: str | None = None
    looks_like: str = ""  # what it is instead, in case it should have been a kernel
    indexed: tuple[str, ...] | None = None  # the names in a Tensile index
    metadata: bytes = b""  # the headers of a wheel's METADATA


def needs_reading(path: str, head: bytes, effort: Effort) -> bool:
    """Whether more than its first bytes matter."""
    return bool(form_of(head)) or _may_wrap_a_kernel(path, head) or (effort.kernels and _is_parsed(path))


def is_slow_to_read(head: bytes, effort: Effort) -> bool:
    return effort.whole_payloads and head.startswith(COMPRESSED)


def from_head(path: str, size: int, head: bytes) -> File:
    looks_like = "in no format that holds device code"
    if not head:
        looks_like = "empty"
    elif not any(head):
        looks_like = "zeros"
    elif head.startswith(_PLACEHOLDERS):
        looks_like = PLACEHOLDER
    elif head.replace(b"\n", b"").decode("latin-1").isprintable():
        looks_like = "text"
    return File(path, size, looks_like=looks_like)


def from_window(path: str, window: Window, effort: Effort) -> File:
    try:
        head = window.peek(0, HEAD_SIZE)
        if effort.kernels and _is_index(path):
            return _index(path, window)
        if effort.kernels and _is_wheels_metadata(path):
            return from_head(path, window.size, head)._replace(
                metadata=window.peek(0, limits.MIB).partition(b"\n\n")[0]
            )
        if form_of(head):
            return File(path, window.size, _contents(path, window, effort))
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


def _contents(path: str, window: Window, effort: Effort) -> Contents:
    contents = read_contents(window, effort)
    is_sound_library = effort.kernels and contents.is_linked and not contents.error
    if is_sound_library and (store := store_of_library([contents.soname, os.path.basename(path)])):
        contents.store = read_store_use(window, store)
    return contents


def _index(path: str, window: Window) -> File:
    from .._formats.tensile import read_index

    try:
        return File(path, window.size, indexed=read_index(window, is_deflated=path.endswith(".zlib")))
    except FormatError as failure:
        return File(path, window.size, looks_like=str(failure), indexed=())


def _may_wrap_a_kernel(path: str, head: bytes) -> bool:
    return is_wrapped(head) and not path.startswith(DOCUMENTS)


def _is_index(path: str) -> bool:
    return path.endswith((".dat", ".dat.zlib")) and os.path.basename(path).startswith(INDEX_PREFIX)


def _is_wheels_metadata(path: str) -> bool:
    return path.endswith(".dist-info/METADATA") and path.count("/") == 1


def _is_parsed(path: str) -> bool:
    return _is_index(path) or _is_wheels_metadata(path)
