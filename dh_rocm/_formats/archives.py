"""Tells the kinds of archive apart, also those that are not read, so that none passes for a file without code."""

from . import limits
from .window import Window

SNIFFED_SIZE = 512  # a tar archive's magic is at byte 257
ZIP = "zip file"
TAR = "tarball"
DEB = "Debian package"
_ZIP_END_SIZE = 22

# The offset of each kind's magic, and the magic.
_KINDS = (
    (ZIP, 0, (b"PK\3\4", b"PK\5\6")),
    (TAR, 257, (b"ustar\0", b"ustar  \0")),
    (DEB, 0, (b"!<arch>\ndebian-binary",)),
    ("RPM package", 0, (b"\xed\xab\xee\xdb",)),
    ("7-Zip archive", 0, (b"7z\xbc\xaf\x27\x1c",)),
    ("RAR archive", 0, (b"Rar!\x1a\x07",)),
    ("cpio archive", 0, (b"0707010", b"0707020", b"0707070")),
    ("cabinet", 0, (b"MSCF\0\0\0\0",)),
    ("SquashFS image", 0, (b"hsqs",)),
    ("Apptainer image", 32, (b"SIF_MAGIC",)),
    ("AppImage", 8, (b"AI\1", b"AI\2")),
    ("file in lz4", 0, (b"\x04\x22\x4d\x18",)),
    ("file in lzip", 0, (b"LZIP\1",)),
    ("file in compress's format", 0, (b"\x1f\x9d\x90",)),
)
_SUFFIXES = {
    ZIP: (".whl", ".zip"),
    TAR: (".tar", ".tgz", ".txz", ".tbz", ".tbz2", ".tzst", ".tar.gz", ".tar.xz", ".tar.bz2", ".tar.zst", ".tar.lzma"),
    "disk image": (".iso", ".qcow2", ".sif", ".sqsh"),
    "self-extracting installer": (".run",),
    "RPM package": (".rpm",),
    "conda package": (".conda",),
    "file in Brotli": (".tar.br",),
}


def archive_kind(head: bytes) -> str:
    """Returns what a file's first bytes say that it is. Empty if that is no archive."""
    if head.startswith(b"#!") and b"\nPK\3\4" in head:  # as Python's zipapp writes
        return ZIP
    return next((kind for kind, offset, magics in _KINDS if head.startswith(magics, offset)), "")


def ends_as_a_zip_file(window: Window) -> bool:
    """A zip file is read from its end, so it may follow a program or a script."""
    return window.peek(window.size - _ZIP_END_SIZE, 4) == b"PK\5\6"


def archive_kind_by_name(path: str) -> str:
    """Returns what a damaged archive was, or one that has no magic near its start."""
    return next((kind for kind, suffixes in _SUFFIXES.items() if path.lower().endswith(suffixes)), "")


def unpacked_limit(size: int) -> int:
    """Returns the most that an archive of this size may unpack to."""
    return min(max(size * limits.EXPANSION, limits.UNPACKED_AT_ANY_RATIO), limits.DECOMPRESSED_PACKAGE)
