"""A stanza that the maintainer wrote, P, and the packages that are generated from it."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from .._gpu.targets import PROCESSOR_PATTERN
from . import relations

_NAMED_FOR_GPUS = re.compile(rf"(?P<parent>.+)-(?:(?P<processor>{PROCESSOR_PATTERN})|gfx-all)")
_COMMON = "-common"


class Family(NamedTuple):
    """The names of P's packages. They need only `name`, so Family("libfoo1").common is "libfoo1-common"."""

    name: str
    processors: tuple[str, ...] = ()  # that P is built for
    packaged: tuple[str, ...] = ()  # the processors that get a package of their own, if the layout has such packages
    fields: Mapping[str, str] = {}  # of P's stanza, by lower-case name
    fallback_for: str = ""  # the P that a fallback stands in for. The one "processor" is then its flavour
    fallbacks: Mapping[str, str] = {}  # the packages that stand in for P, by flavour, in the order of debian/control

    @property
    def group(self) -> str:
        """The package whose alternatives group leads to this family's files."""
        return self.fallback_for or self.name

    @property
    def common(self) -> str:
        return self.name + _COMMON

    @property
    def for_all(self) -> str:
        return f"{self.name}-gfx-all"

    @property
    def any_part(self) -> str:
        """A virtual package, by which a later version of P names parts whose targets it no longer has."""
        return f"{self.name}-gfx-part"

    def part(self, processor: str) -> str:
        return f"{self.name}-{processor}"

    @property
    def is_arch_all(self) -> bool:
        return self.fields.get("architecture") == "all"

    def clauses(self, field: str) -> list[str]:
        return relations.clauses(self.fields.get(field.lower(), ""))

    @property
    def provided(self) -> set[str]:
        return relations.packages_in(self.fields.get("provides", ""))


def processor_of(package: str) -> str | None:
    """Returns the processor in a part's name."""
    match = _NAMED_FOR_GPUS.fullmatch(package)
    return match["processor"] if match else None


def parent_of(package: str) -> str | None:
    """Returns P, for a part or P-gfx-all. The name P-common does not prove that a package is generated."""
    match = _NAMED_FOR_GPUS.fullmatch(package)
    return match["parent"] if match else None


def parent_among(package: str, parents: Collection[str]) -> str | None:
    """Returns which of `parents` has this package in its family."""
    candidates = (parent_of(package) or package, package.removesuffix(_COMMON))
    return next((name for name in candidates if name in parents), None)
