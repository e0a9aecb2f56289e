"""Bounds on what an input can make the readers do. docs/formats.md lists them."""

from .._errors import FormatError, size_text

MIB = 1 << 20

DECOMPRESSED_BUNDLE = 4096 * MIB
DECOMPRESSED_PER_FILE = 32 * 1024 * MIB
DECOMPRESSED_PACKAGE = 64 * 1024 * MIB
EXPANSION = 500
UNPACKED_AT_ANY_RATIO = 1024 * MIB
NAMES_PER_ARCHIVE = 64 * MIB
ZSTD_WINDOW = 128 * MIB
TABLE_SIZE = 256 * MIB
METADATA_SIZE = 16 * MIB
NAME_LENGTH = 4096
ENTRIES_PER_BUNDLE = 1024
UNITS_PER_FILE = 100_000
CODE_OBJECTS_PER_FILE = 500_000
SECTIONS_PER_FILE = 1_000_000
FILES_PER_CONTAINER = 500_000
NESTING = 8
REREADS = 16


def enforce(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise FormatError(f"{what} is {amount}, past the limit of {limit}")


def enforce_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise FormatError(f"{what} is {size_text(size)}, past the limit of {size_text(limit)}")
