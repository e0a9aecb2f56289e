"""The packages that apt knows, and which of them use ROCm."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from .._errors import InputError
from .._gpu import tables
from .._inventory.package import FIELD
from .._layout import relations
from .._layout.drop_in import stands_in_for
from .._layout.family import parent_among, parent_of
from .._system import programs

_RUNTIME = r"lib(amdhip64|hiprtc|hsa-runtime64)-?\d+"
_LIBRARY = rf"lib({'|'.join(tables.KERNEL_LIBRARIES.lower().replace('_', '-').split())})-?\d[\d.]*(t64)?"
_NEEDS = ("Depends", "Pre-Depends")
_BUILT_FROM = ("Built-Using", "Static-Built-Using")
_BUILD_NEEDS = ("Build-Depends", "Build-Depends-Arch")
# These are sought in every stanza, so each starts with fixed text, which is found fast.
_NAME = re.compile(r"Package:(?<![^\n]Package:) *(\S+)")
_DEPENDS = re.compile(r"Depends:.*(?:\n[ \t].*)*")
_DECLARATION = re.compile(rf"\n(?i:{FIELD}):[ \t]*\S")


class Stanza(NamedTuple):
    """A package's entry. python-debian would take ten times as long over the 70,000 that unstable has."""

    text: str

    def get(self, *fields: str) -> str:
        """Returns the values of these fields, joined by commas."""
        pattern = rf"^(?:{'|'.join(fields)}):(.*(?:\n[ \t].*)*)"
        return ",".join(re.findall(pattern, self.text, re.MULTILINE | re.IGNORECASE)).strip()

    @property
    def name(self) -> str:
        return self.get("Package")

    @property
    def source(self) -> str:
        return relations.package_of(self.get("Source")) or self.name

    @property
    def needs(self) -> set[str]:
        return relations.packages_in(self.get(*_NEEDS))

    @property
    def sure_needs(self) -> set[str]:
        """Those to which there is no alternative."""
        return {relations.package_of(each) for each in relations.clauses(self.get(*_NEEDS)) if "|" not in each}


class AptLists:
    """The version of each package that apt would install, for its own architecture."""

    def __init__(self) -> None:
        own = programs.output(["apt-config", "dump", "--format=%v", "APT::Architecture"])
        is_foreign = re.compile(rf"\nArchitecture: *(?!({re.escape(own)}|all)\n)\S").search
        self.packages = {
            name: stanza for name, stanza in _stanzas("apt-cache", "dumpavail") if not is_foreign(stanza.text)
        }
        if not self.packages:
            raise InputError("apt has no lists of packages. Run 'apt update' first.")

    def rocm_families(self) -> dict[str, list[Stanza]]:
        """Returns the packages that use ROCm. Those that are generated for one GPU come with their parent."""
        declaring = {name for name, stanza in self.packages.items() if _DECLARATION.search(stanza.text)}
        libraries = declaring.union(filter(re.compile(_LIBRARY).fullmatch, self.packages))
        users = {name for name in self._that_mention(libraries) if self._uses(self.packages[name], libraries)}
        found = {name: self.packages[name] for name in sorted(libraries | users) if not name.endswith("-dbgsym")}
        parents = set(filter(None, map(parent_of, found)))
        families = defaultdict(list)
        for name, stanza in found.items():
            thin = stands_in_for({field: stanza.get(field) for field in ("package", "provides", "conflicts")})
            if not (thin and thin[0] in found):
                families[parent_among(name, parents) or name].append(stanza)
        return families

    def _that_mention(self, libraries: Iterable[str]) -> list[str]:
        """A quick first choice, by one search of each stanza."""
        mentions = re.compile("|".join([_RUNTIME, _LIBRARY, *map(re.escape, libraries)])).search
        return [name for name, stanza in self.packages.items() if any(map(mentions, _DEPENDS.findall(stanza.text)))]

    def _uses(self, stanza: Stanza, libraries: set[str]) -> bool:
        if re.fullmatch(_RUNTIME, stanza.name):
            return False
        used = [name for name in stanza.sure_needs if name in libraries or re.fullmatch(f"{_RUNTIME}|{_LIBRARY}", name)]
        if stanza.name.endswith("-dev"):  # its own library has a row already
            return any(name not in self.packages or self.packages[name].source != stanza.source for name in used)
        return bool(used)

    def needed_by(self, names: Iterable[str], *, only_sure: bool = False) -> set[str]:
        """Returns these packages, and all that they depend on, directly or not."""
        found = set(names)
        waiting = list(found)
        while waiting:
            if stanza := self.packages.get(waiting.pop()):
                fresh = (stanza.sure_needs if only_sure else stanza.needs) - found
                found |= fresh
                waiting += fresh
        return found

    def sources_before(self, source: str, binaries: list[Stanza]) -> set[str]:
        """Returns the sources that this one is built on. Without deb-src lines, its binaries alone tell."""
        direct = {name for stanza in binaries for name in stanza.needs}
        if source in self._sources:
            direct |= relations.packages_in(self._sources[source].get(*_BUILD_NEEDS))
        earlier = {self.packages[name].source for name in self.needed_by(direct) if name in self.packages}
        return earlier.union(*(relations.packages_in(stanza.get(*_BUILT_FROM)) for stanza in binaries)) - {source}

    @cached_property
    def _sources(self) -> dict[str, Stanza]:
        listed = programs.output(["apt-get", "indextargets", "--format", "$(FILENAME)", "Created-By: Sources"])
        paths = list(filter(os.path.exists, listed.splitlines()))
        return dict(_stanzas("/usr/lib/apt/apt-helper", "cat-file", *paths)) if paths else {}


def _stanzas(*command: str) -> Iterator[tuple[str, Stanza]]:
    # The fields that matter are ASCII. One emoji in a description would make all the text four times as large.
    for text in programs.raw_output(command).decode("latin-1").split("\n\n"):
        if name := _NAME.search(text):
            yield name[1], Stanza(text)
