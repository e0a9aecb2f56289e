"""Tensile's folders, in which an index for each target says which files that target needs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator

from ..._formats.any_file import LOOSE_FORMS
from ..._gpu.file_names import naming
from ..._gpu.kernel_stores import TENSILE_PREFIX
from ..._gpu.targets import PROCESSOR_PATTERN, Target, is_covered, members_of
from ..._inventory.file import INDEX_PREFIX, WITHOUT_DATA, File
from ..._layout.drop_in import stands_in_for
from ..._layout.family import processor_of
from ..findings import GPUS, Finding, finding
from ..subject import Subject
from .duties import Question, served_by

_INDEX = re.compile(rf"{INDEX_PREFIX}.*|{TENSILE_PREFIX}(_{PROCESSOR_PATTERN}(-xnack[+-])?)?\.(dat|yaml)(\.\w+)?")
_CODE = re.compile(r"(?P<stem>.*?)([-_:](xnack|sramecc)[+-])*\.(co|hsaco)(\.(gz|xz|zst))?")
_DATA = re.compile(r"(?P<stem>.*?)\.(dat|yaml)(\.\w+)?")
_MOST_NAMED = 3

ProcessorsByPool = defaultdict[str, set[str]]


def tensile_findings(question: Question) -> Iterator[Finding]:
    if question.subject.tensile_files:
        with_code = _processors_with_code(question.subject)
        yield from each_target_with_code_has_an_index(question, with_code)
        yield from an_index_of_shipped_files_can_be_read(question.subject)
        indexed = list(an_index_names_files_that_are_there(question))
        yield from indexed
        reported = {target for item in indexed for target in item.targets}
        yield from data_has_code_beside_it(question, with_code, reported)
        yield from shared_data_has_code_beside_it(question)


def each_target_with_code_has_an_index(question: Question, with_code: ProcessorsByPool) -> Iterator[Finding]:
    """Reports the GPUs that have code, and no index under their own name. A generic target's is never opened."""
    subject = question.subject
    indexed: dict[str, set[str]] = defaultdict(set)
    with_one_for_all = set()
    for path in subject.tensile_files:
        if not _INDEX.fullmatch(os.path.basename(path)):
            continue
        if named := naming(path):
            indexed[named.pool] |= named.processors
        elif not os.path.basename(path).startswith(INDEX_PREFIX):
            with_one_for_all.add(os.path.dirname(path))
    for pool in (with_code.keys() & indexed.keys()) - with_one_for_all:
        own = {processor for processor in with_code[pool] if not Target(processor).is_generic}
        users = own | {target.processor for target in question.named_by(frozenset(with_code[pool]))}
        if lacking := [Target(user) for user in users if indexed[pool].isdisjoint(members_of(user))]:
            cause = f"This folder has code for {GPUS}, and indexes for {' '.join(sorted(indexed[pool]))} only."
            yield finding("missing-tensile-index", subject.name, pool or ".", cause, lacking)


def an_index_of_shipped_files_can_be_read(subject: Subject) -> Iterator[Finding]:
    """Reports each corrupt index.

    With none of Tensile's other files about, a file of that name has nothing to index, and may be in any form.
    """
    if not all(os.path.basename(path).startswith(INDEX_PREFIX) for path in subject.tensile_files):
        for package in subject.packages:
            for file in package.files.values():
                if file.indexed is not None and file.looks_like:
                    cause = f"This index is unreadable: {file.looks_like}."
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
                    cause = f"This index names files that are not shipped: {len(absent)}, such as {examples}."
                    yield finding("missing-tensile-file", package.name, index.path, cause, own)


def data_has_code_beside_it(question: Question, with_code: ProcessorsByPool, reported: set[str]) -> Iterator[Finding]:
    subject = question.subject
    with_data: dict[str, set[str]] = defaultdict(set)
    for path in _data_in_folders(subject):
        if named := naming(path):
            with_data[named.pool] |= named.processors
    for pool, processors in with_data.items():
        lacking = question.named_by(frozenset(processors)) - question.named_by(frozenset(with_code[pool]))
        if not question.expected:
            lacking = frozenset(map(Target, processors - with_code[pool]))
        if unreported := [target for target in lacking if str(target) not in reported]:
            cause = f"This folder has Tensile's data for {GPUS}, and no code."
            yield finding("missing-tensile-file", subject.name, pool or ".", cause, unreported)


def shared_data_has_code_beside_it(question: Question) -> Iterator[Finding]:
    """Reports a folder that has only the data which all targets share, beside a library that no table knows."""
    subject = question.subject
    if not (subject.code and question.expected_here) or any(item.contents.store for item in subject.items):
        return
    data = _data_in_folders(subject)
    if not any(map(naming, data)):
        for folder in set(map(os.path.dirname, data)):
            lacking = [target for target in question.expected_here if not subject.stores.absent_holder(target)]
            if lacking and not subject.stores.has_kernels_in(folder):
                cause = "This folder has Tensile's data, and no code for any GPU."
                yield finding("missing-tensile-file", subject.name, folder or ".", cause, lacking)


def _data_in_folders(subject: Subject) -> list[str]:
    named_by_itself = {os.path.basename(package.origin) for package in subject.packages if package.is_loose}
    return [path for path in subject.tensile_files if _DATA.fullmatch(path) and path not in named_by_itself]


class _Shelf:
    """The data and the code, by their paths without a suffix."""

    def __init__(self, subject: Subject) -> None:
        filled = [path for path, file in subject.files.items() if file.looks_like not in WITHOUT_DATA]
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
