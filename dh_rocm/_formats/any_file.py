"""Tells a file's form by its first bytes, and reads it."""

from .._errors import FormatError
from . import ar, bundle, code_object, compressed_bundle, elf, limits
from .compression import KERNEL_WRAPPINGS, decompressed, require_whole_frames
from .fat_binary import read_bundles
from .host_elf import read_host_elf
from .model import Contents, Effort
from .window import Window

HEAD_SIZE = 32
HOST_ELF = "ELF file"
ARCHIVE = "static archive"
THIN_ARCHIVE = "thin archive"
CODE_OBJECT = "code object"
BUNDLE = "bundle"
OFFLOAD_BINARY = "offload binary"
BITCODE = "bitcode"
KPACK = "kpack archive"
DEB = "deb"
LOOSE_FORMS = (CODE_OBJECT, BUNDLE, OFFLOAD_BINARY, BITCODE, KPACK)

_FORM_BY_MAGIC = {
    elf.MAGIC: HOST_ELF,
    ar.MAGIC + b"debian-binary": DEB,
    ar.MAGIC: ARCHIVE,
    ar.THIN_MAGIC: THIN_ARCHIVE,
    bundle.MAGIC: BUNDLE,
    b"\x10\xff\x10\xad": OFFLOAD_BINARY,
    code_object.BITCODE_MAGIC: BITCODE,
}
_FORM_BY_WORD = {compressed_bundle.MAGIC: BUNDLE, b"KPAK": KPACK}


def form_of(head: bytes) -> str:
    """Empty for a file that cannot hold device code."""
    if code_object.is_code_object(head):
        return CODE_OBJECT
    for magic, form in _FORM_BY_MAGIC.items():
        if head.startswith(magic):
            return form
    if len(head) >= 8 and bundle.MAGIC.startswith(head):
        return BUNDLE
    # Text can start with four capital letters too, but goes on without control characters.
    is_text = len(head) > 4 and all(byte >= 32 or byte in b"\t\n\r" for byte in head)
    return "" if is_text else _FORM_BY_WORD.get(head[:4], "")


def why_it_stays_whole(contents: Contents) -> str:
    """Empty for a form from which one GPU's code can be taken out."""
    if contents.is_wrapped:
        return "it is compressed as a whole"
    if contents.has_offload_images:
        return "OpenMP's offload images cannot be taken apart"
    if contents.form in (ARCHIVE, THIN_ARCHIVE):
        return "it is a static library, and a later link for a removed GPU would succeed with no kernels"
    if contents.form == HOST_ELF and not contents.is_linked:
        return "it is an object file that is not linked yet"
    return "" if contents.form in (HOST_ELF, BUNDLE) else f"a {contents.form} cannot be taken apart"


def is_wrapped(head: bytes) -> bool:
    """Whether it is in gzip, xz or zstd."""
    return head.startswith(KERNEL_WRAPPINGS)


def read_wrapped(window: Window, form: str, effort: Effort) -> Contents:
    """Reads a loose kernel that is compressed as a whole."""
    from .spool import Spool

    with Spool() as spool:
        try:
            require_whole_frames(window)
            inner = spool.whole(decompressed(window), limits.DECOMPRESSED_BUNDLE)
            contents = read_contents(inner, effort)
            share = window.size / inner.size
            contents.units = [unit._replace(stored_share=unit.stored_share * share) for unit in contents.units]
        except FormatError as failure:
            contents = Contents(effort)
            contents.form, contents.error = form, str(failure)
    contents.is_wrapped = True
    return contents


def read_contents(window: Window, effort: Effort) -> Contents:
    """Never raises for what is in the file: the cause goes to `error`."""
    contents = Contents(effort, window.size)
    try:
        contents.form = form_of(window.peek(0, HEAD_SIZE))
        _read(contents.form, window, contents, 0)
    except FormatError as failure:
        contents.error = contents.error or str(failure)
    except OSError as failure:
        contents.error = f"it cannot be read: {failure.strerror}"
    if effort.kernels and not effort.keeps_names:
        contents.forget_names()
    return contents


def _read(form: str, window: Window, contents: Contents, depth: int) -> None:
    if form == HOST_ELF:
        read_host_elf(window, contents)
    elif form == CODE_OBJECT:
        code_object.read_bare(window, contents)
    elif form == BUNDLE:
        contents.breaks_strip = True
        read_bundles(window, contents)
    elif form in (ARCHIVE, THIN_ARCHIVE):
        _read_archive(window, contents, depth + 1)
    elif form == OFFLOAD_BINARY:
        from .offload_binary import read_offload_binaries

        read_offload_binaries(window, contents)
    elif form == BITCODE:
        from .bitcode import read_bitcode

        read_bitcode(window, contents)
    elif form == KPACK:
        from .kpack import read_archive

        read_archive(window, contents)


def _read_archive(window: Window, contents: Contents, depth: int) -> None:
    limits.enforce(depth, limits.NESTING, "the nesting of archives")
    for name, body in ar.members(window):
        if body is None:
            contents.thin_members.append(name)
            continue
        contents.member = name
        try:
            _read(form_of(body.peek(0, HEAD_SIZE)), body, contents, depth)
        except FormatError as failure:
            raise FormatError(f"member {name}: {failure}") from None
        finally:
            contents.member = ""
    contents.fatbin_size = 0  # only what a link takes from an archive counts toward its limit
