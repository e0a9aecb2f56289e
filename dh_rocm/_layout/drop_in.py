"""A thin package: a copy of P for fewer GPUs, which stands in for P."""

import re
from collections.abc import Iterable, Mapping

from .._gpu.targets import PROCESSOR_PATTERN
from . import relations
from .dependencies import Relations

_GPUS_IN_NAME = re.compile(rf"(?P<parent>.+?)(?P<gpus>(?:-{PROCESSOR_PATTERN})+)")
_PUBLIC_LIBRARY = re.compile(r"(usr/)?lib/([^/]+-linux-[^/]+/)?lib[^/]+\.so\.[^/]+")
_OWNER_OPTIONS = (
    r"(?:py3|pypy3)(?:compile|clean)\b[^\n;|&]*? (?:-p|--package)"
    r"|dpkg(?:-query)? (?:-L|--listfiles)"
    r"|dpkg-divert\b(?:[^\n;|&]|\\\n)*?\s--package"
)


def own_relations(parent: str, version: str = relations.OWN_VERSION) -> Relations:
    return {"Provides": [f"{parent} (= {version})"], "Conflicts": [parent], "Replaces": [parent]}


def stands_in_for(fields: Mapping[str, str]) -> tuple[str, list[str]] | None:
    """Returns P and the processors in the package's name, if these fields, by lower-case name, are a thin package's."""
    match = _GPUS_IN_NAME.fullmatch(fields.get("package", ""))
    if match and all(
        match["parent"] in relations.packages_in(fields.get(name, "")) for name in ("provides", "conflicts")
    ):
        return match["parent"], re.findall(PROCESSOR_PATTERN, match["gpus"])
    return None


def readdressed_script(text: str, parent: str, package: str) -> str:
    """Changes P's name where a command takes it for the package that owns the files."""
    command = rf"(?<![\w-])(?:{_OWNER_OPTIONS})[ =]+[\"']?"
    return re.sub(rf"({command}){re.escape(parent)}(?![\w.+-])", rf"\g<1>{package}", text)


def lintian_tags(parent: str, paths: Iterable[str]) -> list[str]:
    """Returns the tags that lintian wrongly gives a copy of P's files."""
    tags = set()
    for path in paths:
        if path.startswith(f"usr/share/doc/{parent}/changelog"):
            tags.add("duplicate-changelog-files")
        elif _PUBLIC_LIBRARY.fullmatch(path):
            tags.add("package-name-doesnt-match-sonames")
    return sorted(tags)


def readdressed_overrides(text: str, parent: str, package: str) -> str:
    return re.sub(rf"^{re.escape(parent)}(?=[ :])", package, text, flags=re.MULTILINE)
