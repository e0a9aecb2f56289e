"""Tensile's folders, in which an index for each target says which files that target needs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator

from ..._formats.any_file import LOOSE_FORMS
from ..._gpu.file_names import naming
from ..._gpu.targets import Target, is_covered
from ..._inventory.file import INDEX_PREFIX, File
from ..._layout.drop_in import stands_in_for
from ..._layout.family import processor_of
from ..findings import Finding, finding
from ..subject import Subject
from .duties import Question, served_by

_PREFIX = "TensileLibrary"
_CODE = re.compile(r"(?P<stem>.*?)([-_:](xnack|sramecc)[+-])*\.(co|hsaco)(\.(gz|xz|zst))?")
_DATA = re.compile(r"(?P<stem>.*?)\.(dat|yaml)(\.\w+)?")
_MOST_NAMED = 3

ProcessorsByPool = defaultdict[str, set[str]]


def tensile_findings(question: Question) -> Iterator[Finding]:
    if question.subject.tensile_pools:
        with_code = _processors_with_code(question.subject)
        yield from each_target_with_code_has_an_index(question.subject, with_code)
        yield from an_index_of_shipped_files_can_be_read(question.subject)
        indexed = list(an_index_names_files_that_are_there(question))
        yield from indexed
        reported = {target for item in indexed for target in item.targets}
        yield from data_has_code_beside_it(question, with_code, reported)


def each_target_with_code_has_an_index(subject: Subject, with_code: ProcessorsByPool) -> Iterator[Finding]:
    indexed: dict[str, set[str]] = defaultdict(set)
    for package in subject.packages:
        for path in package.files:
            name = os.path.basename(path)
            if name.startswith(INDEX_PREFIX) and (named := naming(name if package.is_loose else path)):
                indexed[named.pool] |= named.processors
    for pool, processors in with_code.items():
        if pool in indexed and (lacking := processors - indexed[pool]):
            cause = f"There are indexes for {' '.join(sorted(indexed[pool]))} only."
            yield finding("missing-tensile-index", subject.name, pool or ".", cause, map(Target, lacking))


def an_index_of_shipped_files_can_be_read(subject: Subject) -> Iterator[Finding]:
    """Reports each corrupt index.

    With none of Tensile's other files about, a file of that name has nothing to index, and may be in any form.
    """
    names = map(os.path.basename, subject.files)
    if any(name.startswith(_PREFIX) and not name.startswith(INDEX_PREFIX) for name in names):
        for package in subject.packages:
            for file in package.files.values():
                if file.indexed is not None and file.looks_like:
                    cause = f"{file.looks_like[0].upper()}{file.looks_like[1:]}."
                    yield finding("unreadable-device-code", package.name, file.path, cause)


def an_index_names_files_that_are_there(question: Question) -> Iterator[Finding]:
    subject = question.subject
    shelf = _Shelf(subject)
    for package in subject.packages:
        # What all targets share is in P, which may not be at hand.
        is_lone_part = bool(len(subject.packages) == 1 and package.fields and processor_of(package.name))
        is_lone_part = is_lone_part and not stands_in_for(package.fields)
        for index in package.files.values():
            named = naming(index.path) if index.indexed and not package.is_loose else None
            if named and (own := question.named_by(named.processors)):
                absent = list(shelf.absent(index, own, named.processors, needs_shared_data=not is_lone_part))
                if absent:
                    examples = ", ".join(absent[:_MOST_NAMED])
                    cause = f"It names files that are not shipped: {len(absent)}, such as {examples}."
                    yield finding("missing-tensile-file", package.name, index.path, cause, own)


def data_has_code_beside_it(question: Question, with_code: ProcessorsByPool, reported: set[str]) -> Iterator[Finding]:
    subject = question.subject
    with_data: dict[str, set[str]] = defaultdict(set)
    for path in subject.files:
        is_data = os.path.basename(path).startswith(_PREFIX) and _DATA.fullmatch(path)
        if is_data and (named := naming(path)) and not subject.packages[0].is_loose:
            with_data[named.pool] |= named.processors
    for pool, processors in with_data.items():
        lacking = question.named_by(frozenset(processors)) - question.named_by(frozenset(with_code[pool]))
        if not question.expected:
            lacking = frozenset(map(Target, processors - with_code[pool]))
        if unreported := [target for target in lacking if str(target) not in reported]:
            cause = "Tensile's data for them is here, and no code."
            yield finding("missing-tensile-file", subject.name, pool or ".", cause, unreported)


class _Shelf:
    """The data and the code, by their paths without a suffix."""

    def __init__(self, subject: Subject) -> None:
        filled = [path for path, file in subject.files.items() if file.looks_like not in ("empty", "zeros")]
        self._data = {match["stem"] for match in map(_DATA.fullmatch, filled) if match}
        self._code: dict[str, list[File | None]] = defaultdict(list)
        for match in filter(None, map(_CODE.fullmatch, subject.files)):
            self._code[match["stem"]].append(subject.files.get(subject.end_of_link(match[0])))

    def absent(
        self, index: File, targets: frozenset[Target], processors: frozenset[str], *, needs_shared_data: bool
    ) -> Iterator[str]:
        """Yields the files that an index names, and that are not there.

        A name without a target is a fallback: its data is for all, and its code has each target's name added.
        """
        folder = os.path.dirname(index.path)
        for name in index.indexed or ():
            stems = [os.path.join(folder, name), os.path.join(os.path.dirname(folder), name)]
            if self._data.isdisjoint(stems) and (needs_shared_data or naming(name)):
                yield f"{name}.dat"
            stems += [f"{stem}_{processor}" for stem in stems for processor in processors]
            if not self._is_served([file for stem in stems for file in self._code.get(stem, ())], targets):
                yield f"the code for {name}"

    def _is_served(self, files: list[File | None], targets: frozenset[Target]) -> bool:
        served: set[Target] = set()
        for file in files:
            if file is None or file.contents is None or not file.contents.units:
                return True  # it is there, and another rule says what is wrong with it
            served |= served_by(file.contents.units, targets)
        return all(is_covered(target, frozenset(served)) for target in targets)


def _processors_with_code(subject: Subject) -> ProcessorsByPool:
    with_code: ProcessorsByPool = defaultdict(set)
    for item in subject.code:
        if item.naming and item.contents.form in LOOSE_FORMS:
            held = {target.processor for target in item.targets}
            with_code[item.naming.pool] |= item.naming.processors & held
    return with_code
