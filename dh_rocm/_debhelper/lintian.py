"""Overrides for the lintian tags that are wrong about what dh-rocm generates."""

import re
from collections.abc import Iterable, Mapping, Sequence

from .._formats.any_file import CODE_OBJECT
from .._inventory.package import FIELD, Package
from .._system import files

_CODE_OBJECT_TAGS = (
    "binary-from-other-architecture",
    "shared-library-lacks-prerequisites",
    "unstripped-binary-or-object",
)


def override(package: str, tree: str, parent: str, tags: Iterable[str]) -> None:
    _write(package, tree, parent, {tag: [""] for tag in tags})


def override_for_device_code(package: Package, multiarch: str, *, has_field: bool) -> None:
    tags: dict[str, Sequence[str]] = {"unknown-field": [FIELD]} if has_field else {}
    if paths := package.binaries_where(lambda contents: contents.form == CODE_OBJECT):
        # With Multi-Arch: same, this file must be the same on every architecture.
        patterns = (re.sub(r"[^\w/.+-]+", "*", path.replace(multiarch, "*"), flags=re.ASCII) for path in paths)
        contexts = [f"[{pattern}*]" if pattern.endswith("/") else f"[{pattern}]" for pattern in patterns]
        tags |= dict.fromkeys(_CODE_OBJECT_TAGS, contexts)
    _write(package.name, package.origin, package.name, tags)


def _write(package: str, tree: str, parent: str, tags: Mapping[str, Sequence[str]]) -> None:
    path = f"{tree}/usr/share/lintian/overrides/{package}"
    existing = files.read(path)
    # lintian complains of a duplicate, and the maintainer may have been there first.
    new = {tag: contexts for tag, contexts in tags.items() if not _is_overridden(existing, tag, contexts[0])}
    if new:
        from .._system.templates import render

        text = render("lintian-overrides.j2", package=package, parent=parent, tags=new)
        files.write(path, "\n".join(filter(None, (existing.rstrip("\n"), text))))


def _is_overridden(text: str, tag: str, context: str) -> bool:
    return bool(re.search(rf"^([^#\n]*: *)?{tag}( +\*| +{re.escape(context)})? *$", text, re.MULTILINE))
