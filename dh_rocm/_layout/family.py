"""The names and paths that belong to a split or per-target package P."""

import re

from .._gpu.targets import PROCESSOR_PATTERN

_MEMBER = re.compile(rf"(.+)-({PROCESSOR_PATTERN}|gfx-all)")


def common(package: str) -> str:
    return f"{package}-common"


def for_processor(package: str, processor: str) -> str:
    return f"{package}-{processor}"


def for_all(package: str) -> str:
    return f"{package}-gfx-all"


def any_part(package: str) -> str:
    """A virtual package, by which a later version of P names parts whose targets it no longer has."""
    return f"{package}-gfx-part"


def parse_member(name: str) -> tuple[str, str] | None:
    """P and the processor, which is "gfx-all" for that metapackage."""
    match = _MEMBER.fullmatch(name)
    return (match[1], match[2]) if match else None


def processor_of(name: str) -> str | None:
    member = parse_member(name)
    return member[1] if member and member[1] != "gfx-all" else None


def prefix(multiarch: str, processor: str) -> str:
    return f"usr/lib/{multiarch}/rocm-targets/{processor}"


def in_prefix(path: str, prefix: str) -> str:
    return prefix if path == "usr" else f"{prefix}/{path.removeprefix('usr/')}"


def ordinary_path(path: str) -> str:
    """Where a file of a prefix appears through the alternatives."""
    return re.sub(r"^usr/lib/[^/]+/rocm-targets/[^/]+/", "usr/", path)
