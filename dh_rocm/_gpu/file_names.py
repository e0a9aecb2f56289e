"""Targets that a file or a folder carries in its name."""

import os
import re
from functools import lru_cache
from typing import NamedTuple

from .targets import KNOWN_PROCESSORS, PROCESSOR_PATTERN

# MIOpen appends a count of compute units (gfx90878); AOTriton names whole families (gfx11xx).
_NAME = re.compile(
    rf"(?:(?P<processor>{PROCESSOR_PATTERN})[0-9a-f]{{0,3}}|(?P<family>gfx(?:[6-9]|1\d)(?:xx|\dx|x)?))(?![0-9a-z])"
)
_FEATURE = re.compile(r"[-_:.]?(xnack|sramecc)([-_]?(on|off|plus|minus)\b|[+-])?", re.IGNORECASE)
# Each rule goes through all of a package's paths in turn, so a cache that is smaller than the package never hits.
_REMEMBERED_PATHS = 1 << 17


class Naming(NamedTuple):
    """What a path says about its file's targets."""

    processors: frozenset[str]
    pool: str  # the folder in which the siblings for other targets are found
    in_file_name: bool
    has_features: bool


@lru_cache(maxsize=4096)
def processors_in(name: str) -> frozenset[str]:
    found: set[str] = set()
    for match in _NAME.finditer(name.lower()):
        if match["processor"]:
            found.add(match["processor"])
        else:
            stem = match["family"].rstrip("x")
            length = len("gfx1100") if stem[3] == "1" else len("gfx900")
            found.update(known for known in KNOWN_PROCESSORS if known.startswith(stem) and len(known) == length)
    return frozenset(found)


@lru_cache(maxsize=_REMEMBERED_PATHS)
def naming(path: str) -> Naming | None:
    """The innermost name decides the processors, and the outermost one the pool."""
    if "gfx" not in path.lower():
        return None
    parts = path.split("/")
    named = [index for index, part in enumerate(parts) if processors_in(part)]
    if not named:
        return None
    innermost = parts[named[-1]]
    return Naming(
        processors_in(innermost),
        "/".join(parts[: named[0]]),
        in_file_name=named[-1] == len(parts) - 1,
        has_features=bool(_FEATURE.search("/".join(parts[named[-1] :]))),
    )


@lru_cache(maxsize=_REMEMBERED_PATHS)
def series_of(path: str) -> str:
    """What a file's path has in common with its twins for the other targets."""
    plain = re.sub(r"\.(gz|xz|zst)$", "", path.lower())
    return os.path.normpath(_NAME.sub("gfx*", _FEATURE.sub("", plain)))
