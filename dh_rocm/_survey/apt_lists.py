"""The packages that apt knows, and which of them use ROCm."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from .._errors import InputError
from .._gpu import tables
from .._inventory.package import FIELD
from .._layout import relations
from .._layout.drop_in import stands_in_for
from .._layout.family import Family, parent_among, parent_of
from .._system import programs

_RUNTIME = r"lib(amdhip64|hiprtc|hsa-runtime64)-?\d+"
_LIBRARY = rf"lib({'|'.join(tables.KERNEL_LIBRARIES.lower().replace('_', '-').split())})-?\d[\d.]*(t64)?"
_NEEDS = ("Depends", "Pre-Depends")
_BUILT_FROM = ("Built-Using", "Static-Built-Using")
# These are sought in every stanza, so each starts with fixed text, which is found fast.
_NAME = re.compile(r"Package:(?<![^\n]Package:) *(\S+)")
_DEPENDS = re.compile(r"Depends:.*(?:\n[ \t].*)*")
_PROVIDES = re.compile(r"\nProvides:(.*(?:\n[ \t].*)*)")
_DECLARATION = re.compile(rf"\n(?i:{FIELD}):[ \t]*\S")


class Stanza(NamedTuple):
    """A package's entry. It stays text, since few of a suite's stanzas are ever asked for a field."""

    text: str

    def get(self, *fields: str) -> str:
        """Returns the values of these fields, joined by commas."""
        pattern = rf"^(?:{'|'.join(fields)}):(.*(?:\n[ \t].*)*)"
        return ",".join(re.findall(pattern, self.text, re.MULTILINE | re.IGNORECASE)).strip()

    def as_dict(self, *fields: str) -> dict[str, str]:
        return {field: self.get(field) for field in fields}

    @property
    def name(self) -> str:
        return self.get("Package")

    @property
    def source(self) -> str:
        return relations.package_of(self.get("Source")) or self.name

    @property
    def clauses(self) -> list[str]:
        """Those of its dependencies."""
        return relations.clauses(self.get(*_NEEDS))

    @property
    def sure_needs(self) -> set[str]:
        """Those to which there is no alternative."""
        return {relations.package_of(each) for each in self.clauses if "|" not in each}


class AptLists:
    """The version of each package that apt would install, for its own architecture."""

    def __init__(self) -> None:
        own = programs.output(["apt-config", "dump", "--format=%v", "APT::Architecture"])
        is_foreign = re.compile(rf"\nArchitecture: *(?!({re.escape(own)}|all)\n)\S").search
        self.packages = {
            name: stanza for name, stanza in _stanzas("apt-cache", "dumpavail") if not is_foreign(stanza.text)
        }
        self._providers: dict[str, list[str]] = {}  # of the virtual packages that ROCm's provide
        if not self.packages:
            raise InputError("apt has no lists of packages. Run 'apt update' first.")

    def rocm_families(self) -> dict[str, list[Stanza]]:
        """Returns the packages that use ROCm. Those that are generated for one GPU come with their parent."""
        declaring = {name for name, stanza in self.packages.items() if _DECLARATION.search(stanza.text)}
        libraries = declaring.union(filter(re.compile(_LIBRARY).fullmatch, self.packages))
        self._note_providers(libraries)
        usable = libraries.union(name for name, providers in self._providers.items() if libraries.issuperset(providers))
        users = {name for name in self._that_mention(usable) if self._uses(self.packages[name], usable)}
        found = {name: self.packages[name] for name in sorted(libraries | users) if not name.endswith("-dbgsym")}
        parents = set(filter(None, map(parent_of, found)))
        for family in map(Family, parents):
            found |= {
                name: self.packages[name]
                for name in (family.name, family.common, family.for_all)
                if name in self.packages
            }
        self._note_providers(found)
        families = defaultdict(list)
        for name, stanza in found.items():
            thin = stands_in_for(stanza.as_dict("package", "provides", "conflicts"))
            if not (thin and thin[0] in found):
                families[parent_among(name, parents) or name].append(stanza)
        return families

    def _note_providers(self, names: Iterable[str]) -> None:
        provided = set().union(*(relations.packages_in(self.packages[name].get("Provides")) for name in names))
        virtual = provided - self.packages.keys() - self._providers.keys()
        if not virtual:
            return
        mentions = re.compile("|".join(map(re.escape, virtual))).search
        for name, stanza in self.packages.items():
            if (field := _PROVIDES.search(stanza.text)) and mentions(field[1]):
                for each in virtual & relations.packages_in(field[1]):
                    self._providers.setdefault(each, []).append(name)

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

    def _candidates(self, clause: str) -> list[str]:
        """Returns the packages of which any one satisfies a clause."""
        return [each for name in sorted(relations.packages_in(clause)) for each in self._providers.get(name, [name])]

    def needed_of(self, name: str, wanted: Collection[str], known: dict[str, set[str]]) -> set[str]:
        """Returns those of `wanted` that a package cannot be installed without, or without one of.

        `known` keeps the answers, for one value of `wanted`.
        """
        if name not in self.packages:
            return set()
        if name not in known:
            known[name] = set()  # in a circle of dependencies, this is the answer so far
            for clause in self.packages[name].clauses:
                each_way = [
                    {each} if each in wanted else self.needed_of(each, wanted, known)
                    for each in self._candidates(clause)
                ]
                if all(each_way):
                    known[name] = known[name].union(*each_way)
        return known[name]

    def sources_before(self, sources: Collection[str]) -> dict[str, set[str]]:
        """Returns those of the sources that each one is built on. Without deb-src lines, its binaries alone tell."""
        mentions = re.compile(rf"\nSource: *({'|'.join(map(re.escape, sources))})(?!\S)").search
        binaries = [stanza for name, stanza in self.packages.items() if name in sources or mentions(stanza.text)]
        before = {}
        for source in sources:
            own = [stanza for stanza in binaries if stanza.source == source]
            clauses = [clause for stanza in own for clause in stanza.clauses]
            if source in self._sources:
                clauses += relations.clauses(self._sources[source].get(*relations.BUILD_DEPENDS))
            earlier = {stanza.source for stanza in self._closure(clauses)}
            earlier.update(*(relations.packages_in(stanza.get(*_BUILT_FROM)) for stanza in own))
            before[source] = earlier.intersection(sources) - {source}
        return before

    def _closure(self, clauses: list[str]) -> Iterator[Stanza]:
        """Yields all that may be installed for these clauses, directly or not."""
        seen, waiting = set(), list(clauses)
        while waiting:
            for name in self._candidates(waiting.pop()):
                if name not in seen and name in self.packages:
                    seen.add(name)
                    waiting += self.packages[name].clauses
                    yield self.packages[name]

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
