"""The lintian tags that are wrong about a package with device code."""

import re
from collections.abc import Sequence

from .._control.fields import spelled_by_dpkg
from .._formats.any_file import CODE_OBJECT
from .._inventory.package import Package

CODE_OBJECT_TAGS = (
    "binary-from-other-architecture",
    "shared-library-lacks-prerequisites",
    "unstripped-binary-or-object",
)


def device_code_overrides(package: Package, multiarch: str, own_fields: Sequence[str]) -> dict[str, list[str]]:
    """Returns the contexts of each tag."""
    tags = {"unknown-field": list(map(spelled_by_dpkg, own_fields))} if own_fields else {}
    if paths := package.binaries_where(lambda contents: contents.form == CODE_OBJECT):
        contexts = [_context(path, multiarch) for path in paths]
        tags |= dict.fromkeys(CODE_OBJECT_TAGS, contexts)
    return tags


def _context(path: str, multiarch: str) -> str:
    # With Multi-Arch: same, the overrides must be the same on every architecture.
    pattern = re.sub(r"[^\w/.+-]+", "*", path.replace(multiarch, "*"), flags=re.ASCII)
    return f"[{pattern}*]" if pattern.endswith("/") else f"[{pattern}]"
