"""The archive's packages against GPUs, and what to rebuild for one."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from .._errors import Error, InputError, suggestion
from .._formats.model import Effort
from .._gpu.target_list import TargetListError, parse_target_list
from .._gpu.targets import SPIRV, Target, in_order, is_covered, members_of
from .._inventory.package import FIELD
from .._system import programs
from .apt_lists import AptLists, Stanza
from .gpus import Modes, modes_of
from .leftovers import FIELDS, leftovers

if TYPE_CHECKING:
    from .service import Service


class Answer(StrEnum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"
    DEPENDENCY_LACKS = "dependency"  # the package has the GPU, and one that it needs does not


@dataclass
class Entry:
    """A package, with those that are generated from it."""

    name: str
    stanzas: list[Stanza]
    declared: tuple[Target, ...] = ()
    served: Modes | None = None  # None if that is not known
    is_measured: bool = False
    is_leftover: bool = False  # its source no longer builds it, so a rebuild would not help
    note: str = ""

    @property
    def source(self) -> str:
        return self.stanzas[0].source

    def lacks(self, gpu: Target) -> bool:
        members = [gpu._replace(processor=member) for member in members_of(gpu.processor)]
        return self.served is not None and not all(is_covered(member, self.served) for member in members)


class Archive:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._lists = AptLists()
        self.entries = [_entry(name, stanzas, warn) for name, stanzas in self._lists.rocm_families().items()]
        self.entries.sort(key=lambda entry: (entry.source, entry.name))
        described = [entry.stanzas[0].as_dict(*FIELDS) for entry in self.entries]
        gone = {name for name, _ in leftovers(described)}
        for entry in self.entries:
            entry.is_leftover = entry.stanzas[0].name in gone
        self._needed: dict[frozenset[str], dict[str, set[str]]] = {}

    def named(self, names: Sequence[str]) -> list[Entry]:
        """Returns the entries of these source or binary packages, or with no names, all."""

        def names_of(entry: Entry) -> set[str]:
            return {entry.name, entry.source, *(stanza.name for stanza in entry.stanzas)}

        known = set().union(*map(names_of, self.entries))
        if unknown := [name for name in names if name not in known]:
            nearest = suggestion(unknown[0], sorted({entry.source for entry in self.entries})) if known else ""
            raise InputError(f"no package of that name in apt's lists uses ROCm: {unknown[0]}. {nearest}".strip())
        return [entry for entry in self.entries if not names or not names_of(entry).isdisjoint(names)]

    def declared_gpus(self) -> list[Target]:
        """Returns each GPU that some package names, and each generic target of which none is named."""
        named = {target.processor for entry in self.entries for target in entry.declared} - {SPIRV}
        shown = [name for name in named if name in members_of(name) or named.isdisjoint(members_of(name))]
        return in_order(map(Target, shown))

    def answer(self, entry: Entry, gpu: Target) -> Answer:
        if entry.served is None:
            return Answer.UNKNOWN
        if entry.lacks(gpu):
            return Answer.NO
        return Answer.DEPENDENCY_LACKS if self.held_back_by(entry, [gpu]) else Answer.YES

    def held_back_by(self, entry: Entry, gpus: Sequence[Target]) -> list[str]:
        """Returns the packages that this one needs, and that lack a GPU which it may have."""
        found: set[str] = set()
        for gpu in gpus:
            if entry.lacks(gpu):
                continue
            lacking = {other.name for other in self.entries if other.lacks(gpu)}
            known = self._needed.setdefault(frozenset(lacking), {})
            found.update(*(self._lists.needed_of(stanza.name, lacking, known) for stanza in entry.stanzas))
        return sorted(found)

    def rebuilds(self, entries: list[Entry], gpus: Sequence[Target], warn: Callable[[str], None]) -> list[str]:
        """Returns the sources that are known to lack one of the GPUs, each after those that it is built on."""
        short = {entry.source for entry in entries if not entry.is_leftover and any(map(entry.lacks, gpus))}
        return list(_in_build_order(self._lists.sources_before(short), warn)) if short else []

    def measure(self, entry: Entry) -> None:
        """Judges an entry by its files. After an Error, nothing is known of it."""
        declared, entry.served, entry.note = entry.served, None, "it could not be read"
        found = _download_and_judge(entry)
        entry.is_measured, entry.note = True, ""
        if any(service.has_code for service in found):
            entry.served = frozenset().union(*(service.served for service in found))
            return
        others = {other.name for other in self.entries if other is not entry}
        if any(service.subject.is_host_only() for service in found):
            entry.served, entry.note = declared, "host-only"
        elif len(entry.stanzas) == 1 and any(stanza.sure_needs & others for stanza in entry.stanzas):
            entry.served, entry.note = declared, "code in other packages"
        else:
            entry.served, entry.note = frozenset() if declared else None, "no device code"


def _entry(name: str, stanzas: list[Stanza], warn: Callable[[str], None]) -> Entry:
    text = " ".join(stanza.get(FIELD) for stanza in stanzas)
    if not text.strip():
        return Entry(name, stanzas)
    try:
        declared = parse_target_list(text).targets
    except TargetListError as failure:
        warn(f"{name}: {FIELD}: {failure}")
        return Entry(name, stanzas, note="its field is not understood")
    return Entry(name, stanzas, declared, served=modes_of(declared))


def _in_build_order(before: dict[str, set[str]], warn: Callable[[str], None]) -> Iterator[str]:
    from graphlib import CycleError, TopologicalSorter

    while True:
        sorter = TopologicalSorter(before)
        try:
            sorter.prepare()
            break
        except CycleError as failure:
            circle = failure.args[1][:-1]  # each is built on the one before it
            first = min(circle)
            warn(
                f"{' '.join(sorted(circle))} are built on each other. {first} comes first, and may need a second build"
            )
            before[first].remove(circle[circle.index(first) - 1])
    while ready := sorted(sorter.get_ready()):
        yield from ready
        sorter.done(*ready)


def _download_and_judge(entry: Entry) -> "list[Service]":
    from .._inventory.inputs import read_inputs
    from .service import named_targets, services

    with tempfile.TemporaryDirectory(prefix="dh-rocm-") as folder:
        with chdir(folder):
            programs.output(
                ["apt-get", "-qq", "download", *(f"{each.name}={each.get('Version')}" for each in entry.stanzas)]
            )
        paths = [os.path.realpath(entry.path) for entry in os.scandir(folder)]  # apt links to a local archive's files
        inputs = read_inputs(paths, Effort(whole_payloads=True, kernels=True))
        if not inputs:
            raise Error("apt-get downloaded nothing. Run 'apt update' first.")
        whole = inputs[0]._replace(
            path=entry.name,
            is_upload=True,  # a part that is not here is not in the archive
            packages=[package for item in inputs for package in item.packages],
            problems=[problem for item in inputs for problem in item.problems],
        )
        return services(whole, modes_of(named_targets(whole)))
