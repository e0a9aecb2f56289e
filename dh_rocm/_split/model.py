"""What a layout decides for one package: its generated stanza, and what it gets besides its files."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .._layout.alternatives import Choice


class GeneratedStanza(NamedTuple):
    """Users store these, so a change of a field or a word makes their debian/control stale."""

    package: str
    suffix: str  # of P's synopsis
    purpose: str  # a sentence, which follows P's description
    processors: Sequence[str]
    relations: Mapping[str, list[str]]


class ThinCopy(NamedTuple):
    """The order to fill a package with P's files, less other GPUs' code, once P is stripped and has its scripts."""

    targets: list[str]
    overrides: str  # the text of P's .rocm-overrides
    thinned: list[str]  # as P's files are at the split
    dropped: list[str]


class PackagePlan(NamedTuple):
    """What one package gets besides its files."""

    name: str
    rocm_depends: str = ""
    relations: Mapping[str, list[str]] = {}  # the clauses to add, by field
    fields: Mapping[str, str] = {}  # "" removes one
    linked_paths: Sequence[str] = ()  # the ordinary paths that lead into its prefixes
    alternatives: Sequence[Choice] = ()
    snippets: Mapping[str, str] = {}  # by maintainer script
    run_paths: Mapping[str, str] = {}  # by file
    program_copies: Mapping[str, str] = {}  # the shared program that replaces each of these links, once it is stripped
    overrides: Sequence[str] = ()  # lintian tags
    thin_copy: ThinCopy | None = None

    def describe(self) -> Iterator[str]:
        yield f"set ${{rocm:Depends}} to '{self.rocm_depends}'"
        for field, clauses in self.relations.items():
            yield f"add {field}: {', '.join(clauses)}"
        for field, value in self.fields.items():
            yield f"set {field} to {value}" if value else f"remove {field}"
        for choice in self.alternatives:
            yield f"register {choice.path}"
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
