"""One file of an input, whether it is on disk or in a package."""

import os
import re
from typing import NamedTuple

from .._errors import FormatError
from .._formats import limits
from .._formats.any_file import HEAD_SIZE, HOST_ELF, LOOSE_FORMS, form_of, is_wrapped, read_contents, read_wrapped
from .._formats.archives import SNIFFED_SIZE, TAR, archive_kind, archive_kind_by_name, ends_as_a_zip_file
from .._formats.compressed_bundle import MAGIC as COMPRESSED
from .._formats.compression import head_inside
from .._formats.host_elf import read_store_use
from .._formats.model import Contents, Effort
from .._formats.window import Window
from .._gpu.kernel_stores import TENSILE_PREFIX, is_store_data, store_of_library

INDEX_PREFIX = f"{TENSILE_PREFIX}_lazy"
PLACEHOLDER = "a placeholder for data that Git LFS or git-annex never fetched"
WITHOUT_DATA = ("empty", "zeros", PLACEHOLDER)
CORRUPT = "corrupt or cut short"
DOCUMENTS = ("usr/share/doc/", "usr/share/man/", "usr/share/info/")
DAMAGED = "damaged compressed file"
# A module of Linux, or a kernel, of which the check itself says if it holds no code.
_NO_ARCHIVE = re.compile(r"\.(ko|hsaco|hipfb|kpack|co|fatbin)\.(gz|xz|zst)$")
_EAGER_INDEX = re.compile(rf"(^|/){TENSILE_PREFIX}(_gfx[^_/]+)?\.dat(\.zlib)?$")
_PLACEHOLDERS = (b"version https://git-lfs", b"/annex/objects/")


class File(NamedTuple):
    path: str
    size: int
    contents: Contents | None = None  # None if it has no form that can hold device code
    link: str | None = None
    looks_like: str = ""  # what it is instead, in case it should have been a kernel
    indexed: tuple[str, ...] | None = None  # the names in a Tensile index
    archive: str = ""  # its kind, if it is an archive whose members were not read
    metadata: bytes = b""  # the headers of a wheel's METADATA


def needs_reading(path: str, head: bytes, effort: Effort) -> bool:
    """Whether more than its first bytes matter."""
    return bool(form_of(head[:HEAD_SIZE])) or _may_wrap_a_kernel(path, head) or (effort.kernels and _is_parsed(path))


def is_slow_to_read(head: bytes, effort: Effort) -> bool:
    return effort.whole_payloads and head.startswith(COMPRESSED)


def from_head(path: str, size: int, start: bytes) -> File:
    """Returns a file of which its first SNIFFED_SIZE bytes tell all that matters."""
    head = start[:HEAD_SIZE]
    looks_like = "in no format that holds device code"
    if not head:
        looks_like = "empty"
    elif not any(head):
        looks_like = "zeros"
    elif head.startswith(_PLACEHOLDERS):
        looks_like = PLACEHOLDER
    elif head.replace(b"\n", b"").decode("latin-1").isprintable():
        looks_like = "text"
    # A damaged archive, or one in bzip2, is known only by its name.
    by_name = "" if looks_like in ("empty", "text") else archive_kind_by_name(path)
    return File(path, size, looks_like=looks_like, archive=_if_it_matters(path, archive_kind(start) or by_name))


def _if_it_matters(path: str, kind: str) -> str:
    """Documents hold no code that is used, and a store's archives are judged as its data."""
    return "" if not kind or path.startswith(DOCUMENTS) or is_store_data(path) else kind


def kind_inside(path: str, head: bytes | None) -> str:
    """Returns the kind of a compressed file that may hold device code, or nothing for a loose kernel."""
    if _NO_ARCHIVE.search(os.path.basename(path)):
        return ""
    if head is None:
        return DAMAGED
    if is_wrapped(head):
        return "file that is compressed twice"
    kind = archive_kind(head) or form_of(head[:HEAD_SIZE])
    if kind in ("", *LOOSE_FORMS):
        return ""
    return kind if kind == TAR else f"compressed {kind}"


def from_window(path: str, window: Window, effort: Effort) -> File:
    try:
        head = window.peek(0, SNIFFED_SIZE)
        if effort.kernels and _is_index(path):
            return _index(path, window)
        if effort.kernels and _EAGER_INDEX.search(path):
            return _eager_index(path, window, head)
        if effort.kernels and _is_wheels_metadata(path):
            return from_head(path, window.size, head)._replace(
                metadata=window.peek(0, limits.MIB).partition(b"\n\n")[0]
            )
        if form_of(head[:HEAD_SIZE]):
            has_zip = form_of(head) == HOST_ELF and ends_as_a_zip_file(window)
            kind = _if_it_matters(path, "program with a zip file" if has_zip else archive_kind(head))
            return File(path, window.size, _contents(path, window, effort), archive=kind)
        if _may_wrap_a_kernel(path, head):
            inside = head_inside(window)
            if inside and (form := form_of(inside[:HEAD_SIZE])) in LOOSE_FORMS:
                return File(path, window.size, read_wrapped(window, form, effort))
            if kind := _if_it_matters(path, kind_inside(path, inside)):
                return from_head(path, window.size, head)._replace(archive=kind)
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
    if effort.while_open and contents.units and not contents.error:
        effort.while_open(window, contents)
    return contents


def _index(path: str, window: Window) -> File:
    from .._formats.tensile import read_index

    try:
        return File(path, window.size, indexed=read_index(window, is_deflated=path.endswith(".zlib")))
    except FormatError as failure:
        return File(path, window.size, looks_like=str(failure), indexed=())


def _eager_index(path: str, window: Window, head: bytes) -> File:
    from .._formats.tensile import is_whole_index

    file = from_head(path, window.size, head)
    is_known = file.looks_like in WITHOUT_DATA or is_whole_index(window, is_deflated=path.endswith(".zlib"))
    return file if is_known else file._replace(looks_like=CORRUPT)


def _may_wrap_a_kernel(path: str, head: bytes) -> bool:
    return is_wrapped(head) and not path.startswith(DOCUMENTS)


def _is_index(path: str) -> bool:
    return path.endswith((".dat", ".dat.zlib")) and os.path.basename(path).startswith(INDEX_PREFIX)


def _is_wheels_metadata(path: str) -> bool:
    return path.endswith(".dist-info/METADATA") and path.count("/") == 1


def _is_parsed(path: str) -> bool:
    return _is_index(path) or bool(_EAGER_INDEX.search(path)) or _is_wheels_metadata(path)
