"""What a package tells rocm-select/helper.pl about its links. docs/installed.md has the format."""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import quote

from ...._layout import relations
from ...._layout.alternatives import Choice
from ...._layout.family import Family
from ...listing import Listing

_FORMAT = "1"


class Declarations(NamedTuple):
    """The texts for one family."""

    family: Family
    architecture: str
    holders: Mapping[str, str]  # the package that has each target of the group: the GPUs, and then the fallbacks
    choices: Mapping[str, Choice]  # this family's, by target
    links: list[str]  # the ordinary paths that any target of the group has a link at
    related: Mapping[str, list[str]]  # the stanzas that must agree on a target, each with those that it follows
    listing: Listing  # of the whole group
    more_folders: set[str]  # those of other packages, which this family's prefixes show too

    @property
    def replaced(self) -> list[str]:
        """The packages from which P may take a path."""
        named = relations.packages_in(self.family.fields.get("replaces", ""))
        return sorted(named - self.family.provided - {self.family.name, self.family.group})

    def of_target(self, processor: str) -> str:
        """Returns the file that is installed with a target's prefix."""
        fallbacks = self.family.fallbacks
        fields = {
            "Architecture": self.architecture,
            "Targets": " ".join(target for target in self.holders if target not in fallbacks),
            "Fallbacks": " ".join(fallbacks),
            "Packages": " ".join(f"{target}={package}" for target, package in self.holders.items() if fallbacks),
            "Related": " ".join(self.related),
            "Follows": " ".join(self.related[self.family.group]),
            "Replaces": " ".join(self.replaced),
            "Links": "".join(f"\n {_words(slave)}" for slave in self.choices[processor].slaves),
        }
        return _stanza(fields)

    def for_preinst(self, *, holds_shared_files: bool) -> str:
        """Returns what the helper must know before the package's files are there. Each field takes one line."""
        may_take_shared_files = holds_shared_files and self.replaced
        fields = {
            "Links": _words(self.links),
            "Folders": _words(f"/{folder}" for folder in sorted(self.more_folders.union(self.listing.folders))),
            "Replaces": " ".join(self.replaced),
            "Shared-Files": _words(f"/{path}" for path in sorted(self.listing.shared) if may_take_shared_files),
        }
        return _stanza(fields)


def _words(paths: Iterable[str]) -> str:
    return " ".join(quote(os.fsencode(path), safe="/+") for path in paths)


def _stanza(fields: Mapping[str, str]) -> str:
    lines = [f"{name}: {value}\n" for name, value in {"Format": _FORMAT, **fields}.items() if value]
    return "".join(lines).replace(": \n", ":\n")
