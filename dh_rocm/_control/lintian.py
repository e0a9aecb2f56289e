"""Writes overrides for the lintian tags that are wrong about what dh-rocm generates."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from .._system import files

Overrides = Mapping[str, Sequence[str]]  # the contexts of each tag
ANY_CONTEXT = ("",)
FOLDER = "usr/share/lintian/overrides"


def add_overrides(package: str, tree: str, parent: str, tags: Overrides) -> None:
    path = f"{tree}/{FOLDER}/{package}"
    existing = files.read(path)
    if (text := with_overrides(existing, package, parent, tags)) != existing:
        files.write(path, text)


def with_overrides(existing: str, package: str, parent: str, tags: Overrides) -> str:
    # lintian complains of a duplicate, and the maintainer may have been there first.
    new = {tag: contexts for tag, contexts in tags.items() if not _is_overridden(existing, tag, contexts[0])}
    if not new:
        return existing
    from .._system.templates import render

    text = render("lintian-overrides.j2", package=package, parent=parent, tags=new)
    return "\n".join(filter(None, (existing.rstrip("\n"), text)))


def _is_overridden(text: str, tag: str, context: str) -> bool:
    patterns = re.findall(rf"^(?:[^#\n]*: *)?{tag}(?: +(.*?))? *$", text, re.MULTILINE)
    return any(not pattern or fnmatchcase(context, pattern.replace("[", "[[]")) for pattern in patterns)
