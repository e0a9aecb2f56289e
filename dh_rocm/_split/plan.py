"""The plan of a split, and the part of it that is stored for the steps after dh_rocm_split."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from .._errors import Error
from .._layout.alternatives import Choice
from .._layout.family import Family
from .._system import files, state

_STORED = f"{state.PACKAGING}/plan.json"
_UNDER_WAY = f"{state.PACKAGING}/split-under-way"
JOINED = f"{state.PACKAGING}/joined.json"


class ThinCopy(NamedTuple):
    """Fills a package with P's files, less the other GPUs' code. It waits until P is stripped and has its scripts."""

    targets: list[str]
    overrides: str  # the text of P's .rocm-overrides
    thinned: list[str]  # as P's files are at the split
    dropped: list[str]


class PackagePlan(NamedTuple):
    """What one package gets besides its files."""

    name: str
    rocm_depends: str
    relations: dict[str, list[str]]  # the clauses to add, by field
    fields: dict[str, str]  # "" removes one
    linked_paths: list[str]  # the ordinary paths that lead into its prefixes
    alternatives: list[Choice]
    snippets: dict[str, str]  # by maintainer script
    run_paths: dict[str, str]  # by file
    program_copies: dict[str, str]  # the shared program that replaces each of these links, once it is stripped
    overrides: list[str]  # lintian tags
    thin_copy: ThinCopy | None = None

    def describe(self) -> Iterator[str]:
        yield f"set ${{rocm:Depends}} to '{self.rocm_depends}'"
        for field, clauses in self.relations.items():
            yield f"add {field}: {', '.join(clauses)}"
        for field, value in self.fields.items():
            yield f"set {field} to {value}" if value else f"remove {field}"
        for choice in self.alternatives:
            yield f"register {choice.path} with priority {choice.priority}"
            yield from (f"provide {slave.link} -> {slave.path}" for slave in choice.slaves)
        if self.thin_copy:
            yield f"copy its parent's files, for {' '.join(self.thin_copy.targets)}"
            yield from (f"thin {path}" for path in self.thin_copy.thinned)
            yield from (f"leave out {path}" for path in self.thin_copy.dropped)
        for script in self.snippets:
            yield f"add a snippet to {script}"
        for link, program in self.program_copies.items():
            yield f"replace {link} with a copy of {program}"
        for file, run_path in self.run_paths.items():
            yield f"give {file} the run path {run_path}"
        for tag in self.overrides:
            yield f"override lintian's {tag}"


class FamilyPlan(NamedTuple):
    family: Family
    has_prefixes: bool
    packages: list[PackagePlan]  # P first
    unbuilt: list[str]  # generated packages that this build has nothing for
    listed_processors: list[str]  # the source's, which name the parts of the packages that P replaces


class StoredPlan:
    """The plans that have been applied in this build."""

    def __init__(self, *, may_be_joined: bool = False) -> None:
        if os.path.exists(_UNDER_WAY) or (os.path.exists(JOINED) and not may_be_joined):
            raise Error("dh_rocm_split did not finish. Run 'debian/rules binary' again.")
        plans = state.load(_STORED, list[FamilyPlan]) or []
        self.families = {plan.family.name: plan for plan in plans}

    @property
    def packages(self) -> dict[str, PackagePlan]:
        return {package.name: package for plan in self.families.values() for package in plan.packages}

    @property
    def unbuilt(self) -> list[str]:
        return [package for plan in self.families.values() for package in plan.unbuilt]

    @property
    def with_prefixes(self) -> list[Family]:
        return [plan.family for plan in self.families.values() if plan.has_prefixes]

    def begin(self) -> None:
        """Until `save`, every step refuses the trees, which may be half split."""
        files.write(_UNDER_WAY, "")

    def save(self) -> None:
        state.save(_STORED, list(self.families.values()))
        files.remove(_UNDER_WAY)
