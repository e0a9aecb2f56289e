"""The rules of coverage: which files must serve which targets. docs/checking.md says the same in words."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ..._formats.any_file import KPACK, LOOSE_FORMS
from ..._formats.model import CodeObject, Unit
from ..._gpu.file_names import naming, series_of
from ..._gpu.targets import Target, is_covered, served_by_any, served_modes, serves, spelled
from ..._layout.family import processor_of
from ..._layout.paths import prefix_processor
from ..._runtime.releases import ANY_RUNTIME, Runtime
from ..findings import GPUS
from ..subject import Item, Subject

Targets = frozenset[Target]
FIRST_FIT = "HIP 6.4 takes the first entry that fits, and the generic target's comes before the GPU's own."


class Duty(NamedTuple):
    """A file, or a pool of files, with the targets that it alone must serve."""

    package: str
    path: str | None
    expected: Targets
    served: Targets  # the modes of those targets in which it has kernels to run
    units: Sequence[Unit] = ()
    cause: str = ""
    runtime: Runtime = ANY_RUNTIME

    def missing(self) -> list[Target]:
        return [target for target in self.expected if not is_covered(target, self.served)]


class Question:
    """What the rules are asked about."""

    def __init__(self, subject: Subject, expected: Iterable[Target], elsewhere: Iterable[str] = ()) -> None:
        """`elsewhere` names the processors whose own files are in packages that were not given."""
        self.subject = subject
        self.expected = frozenset(expected)
        self.expected_here = frozenset(target for target in self.expected if target.processor not in elsewhere)
        self._by_name: dict[frozenset[str], Targets] = {}

    @cached_property
    def pools(self) -> dict[str, list[Item]]:
        return _pools(self.subject)

    def named_by(self, processors: frozenset[str]) -> Targets:
        """Returns the expected targets that a file with such a name is for."""
        if processors not in self._by_name:
            self._by_name[processors] = frozenset(served_by_any(processors, self.expected))
        return self._by_name[processors]

    def named_in(self, item: Item) -> Targets:
        return self.named_by(item.naming.processors if item.naming else frozenset())


def duties(question: Question) -> list[Duty]:
    own = [
        *each_unit_serves_every_target(question),
        *a_file_serves_the_target_in_its_path(question),
        *a_link_serves_the_target_in_its_path(question),
        *a_twin_has_kernels_too(question),
        *kpack_archives_serve_each_unit(question),
    ]
    # These say nothing more about a file that is at fault already.
    together = (a_part_serves_its_own_gpu, a_pool_serves_every_target, a_pool_has_kernels_for_each_target)
    return own + [duty for rule in together for duty in rule(question, own)]


def each_unit_serves_every_target(question: Question) -> Iterator[Duty]:
    """Yields a duty for each file that names no target.

    The runtime picks a code object from each unit, so a file that names no target must have them all in each.
    """
    for item in question.subject.code:
        if not item.naming and not item.contents.error and item.contents.form != KPACK:
            yield _of_file(item, question.expected)


def a_file_serves_the_target_in_its_path(question: Question) -> Iterator[Duty]:
    for items in question.pools.values():
        for item in items:
            own = question.named_in(item)
            if _shares_its_duty(item):
                # It need not have every mode, but each of its units must have those that the others have.
                anywhere = served_modes(item.targets, own)
                if served_by(item.contents.units, own, item.runtime) == anywhere:
                    continue
                own = frozenset(target for target in own if is_covered(target, anywhere))
            if not item.contents.error:
                yield _of_file(item, own)


def a_pool_serves_every_target(question: Question, others: list[Duty]) -> Iterator[Duty]:
    """Yields a duty for each pool of files that name targets.

    A target that one of them answers for by itself is left out.
    """
    subject = question.subject
    answered_for: dict[tuple[str, str | None], set[Target]] = defaultdict(set)
    for duty in others:
        answered_for[duty.package, duty.path] |= duty.expected
    for pool, items in question.pools.items():
        answered = set().union(*(answered_for[item.package, item.path] for item in items))
        if len(items) == 1 and subject.packages[0].is_loose and not answered:
            yield _of_file(items[0], question.expected_here)
            continue
        units = [unit for item in items for unit in item.contents.units]
        held = " ".join(spelled(target for item in items for target in item.targets))
        duty = Duty(
            package=subject.name,
            path=items[0].path if len(items) == 1 else pool or os.path.dirname(items[0].path) or ".",
            expected=question.expected_here - answered,
            served=served_together(items, question.expected),
            units=units,
        )
        missing = " ".join(spelled(duty.missing()))
        yield duty._replace(cause=f"No file in this folder has code for {missing}. It has files for {held}.")


def a_pool_has_kernels_for_each_target(question: Question, others: list[Duty]) -> Iterator[Duty]:
    """Yields each pool's duty to have kernels.

    A file with only device variables is sound, but not as all that one target has.
    """
    reported = {(duty.package, duty.path) for duty in others if duty.missing()}
    for items in question.pools.values():
        with_kernels = [item for item in items if item.kernel_count != 0 or (item.package, item.path) in reported]
        if any(item.kernel_count for item in items):
            have = frozenset().union(*map(question.named_in, with_kernels))
            for item in items:
                if lack := question.named_in(item) - have:
                    cause = f"No file for {GPUS} in this folder has a kernel, although those for other targets have."
                    yield Duty(item.package, item.path, lack, served=frozenset(), cause=cause)


def a_link_serves_the_target_in_its_path(question: Question) -> Iterator[Duty]:
    subject = question.subject
    for package in subject.packages:
        for path, file in package.files.items():
            named = naming(path) if file.link is not None else None
            end = subject.files.get(subject.end_of_link(path)) if named else None
            if named and end and end.contents and end.contents.units and end.contents.form in LOOSE_FORMS:
                held = {target.processor for target in end.contents.targets}
                own = question.named_by(named.processors)
                if own and len(named.processors) == 1 and not own & question.named_by(frozenset(held)):
                    cause = f"This link is named for {GPUS}, and leads to code for {' '.join(sorted(held))}."
                    yield Duty(package.name, path, own, served=frozenset(), cause=cause)


def a_twin_has_kernels_too(question: Question) -> Iterator[Duty]:
    """Yields the duty of a file whose twins have kernels.

    One target's build of a file may have left out HIP, or every kernel.
    """
    for twins in series(question.subject.items).values():
        has_code = any(twin.contents.units for twin in twins)
        has_kernels = any(twin.kernel_count for twin in twins)
        for twin in twins:
            contents = twin.contents
            if has_code and not (contents.units or contents.error or contents.kpack_name):
                lack = "device code"
            elif has_kernels and twin.kernel_count == 0:
                lack = "kernel"
            else:
                continue
            cause = f"This file for {GPUS} has no {lack}, although the same file has for other targets."
            yield Duty(twin.package, twin.path, question.named_in(twin), served=frozenset(), cause=cause)


def a_part_serves_its_own_gpu(question: Question, others: list[Duty]) -> Iterator[Duty]:
    """Yields the duties of a part's or a prefix's files.

    A part can be installed alone, and a prefix used alone, whatever their files are called.
    """
    reported = {(duty.package, duty.path) for duty in others if duty.missing()}
    groups: dict[tuple[str, str, str], list[Item]] = defaultdict(list)
    for item in question.subject.code:
        if processor := prefix_processor(item.path):
            groups[item.package, processor, series_of(item.path)].append(item)
        elif question.subject.packages[0].fields and (processor := processor_of(item.package)):
            groups[item.package, processor, ""].append(item)
    for (package, processor, is_in_prefix), items in groups.items():
        if any((item.package, item.path) in reported for item in items):
            continue
        own = frozenset(target for target in question.expected if target.processor == processor)
        held = " ".join(spelled(target for item in items for target in item.targets))
        cause = f"This {'file' if is_in_prefix else 'package'} is for {processor}, and its code is for {held}."
        yield Duty(package, items[0].path if is_in_prefix else None, own, served_together(items, own), cause=cause)


def kpack_archives_serve_each_unit(question: Question) -> Iterator[Duty]:
    """Yields the duties of kpack's host files, and of the archives whose host file is not at hand.

    Archives share a host file's targets out among them.
    """
    subject = question.subject
    hosts = [item for item in subject.items if item.contents.kpack_name is not None]
    for host in hosts:
        yield from _of_kpack_host(question, host)
    host_names = {host.contents.kpack_name for host in hosts}
    held: dict[str, list[CodeObject]] = defaultdict(list)
    first: dict[str, Item] = {}
    archives = [item for item in subject.code if item.contents.form == KPACK]
    for item in archives:
        for unit in item.contents.units:
            if unit.kpack_host not in host_names:
                held[unit.name] += unit.code
                first.setdefault(unit.name, item)
    for name, code in held.items():
        yield _of_kpack_unit(first[name], Unit(tuple(code), name), question.expected_here)


def _of_kpack_host(question: Question, host: Item) -> Iterator[Duty]:
    search, name = question.subject.stores, host.contents.kpack_name
    own = served_by_prefix(host.path, question.expected_here)
    expected = frozenset(target for target in own if not search.kpack_elsewhere(host, target))
    archives = {item.path: item for item in question.subject.code}
    held: dict[str, list[CodeObject]] = defaultdict(list)
    first: dict[str, Item] = {}
    for archive in search.kpack_archives(host):
        for unit in archive.units:
            held[unit.name] += unit.code
            first.setdefault(unit.name, archives.get(archive.path, host))
    for unit_name, code in held.items():
        yield _of_kpack_unit(first[unit_name], Unit(tuple(code), unit_name), expected)
    absent = [str(number) for number in host.contents.kpack_units if held.keys().isdisjoint([name, f"{name}#{number}"])]
    if absent or not held:
        which = f"its units {' '.join(absent[:10])}" if held else "it"
        cause = f"This file's device code is in a kpack archive, but no archive that it opens holds {which}."
        cause += f" It opens only {' and '.join(host.contents.kpack_paths)}."
        yield Duty(host.package, host.path, expected, served=frozenset(), cause=cause)


def _of_kpack_unit(blamed: Item, unit: Unit, expected: Targets) -> Duty:
    return Duty(blamed.package, blamed.path, expected, served_by([unit], expected), [unit])


def served_by_prefix(path: str, expected: Targets) -> Targets:
    """Returns the targets that would use a file: all, unless it is in one target's prefix."""
    processor = prefix_processor(path)
    return frozenset(served_by_any([processor], expected)) if processor else expected


def _pools(subject: Subject) -> dict[str, list[Item]]:
    """Returns the pools, by folder.

    Folders side by side, such as cdna1 and cdna2, are one if they hold twins for different targets.
    """
    by_folder: dict[str, list[Item]] = defaultdict(list)
    for item in subject.code:
        if item.naming and item.contents.form != KPACK:
            by_folder[item.naming.pool].append(item)
    side_by_side: dict[str, list[str]] = defaultdict(list)
    for folder in by_folder:
        side_by_side[os.path.dirname(folder)].append(folder)
    for parent, folders in side_by_side.items():
        if len(folders) > 1 and parent not in by_folder and _are_twins([by_folder[folder] for folder in folders]):
            by_folder[parent] = [item for folder in folders for item in by_folder.pop(folder)]
    return by_folder


def series(items: Iterable[Item]) -> dict[str, list[Item]]:
    """Returns each file with its twins for the other targets."""
    twins: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        if item.naming and item.contents.form != KPACK:
            twins[series_of(item.path)].append(item)
    return twins


def served_by(units: Iterable[Unit], expected: Targets, runtime: Runtime = ANY_RUNTIME) -> Targets:
    """Returns the modes in which every unit has kernels to run."""
    served = {_served_by_unit(unit, expected, runtime) for unit in units}
    return frozenset.intersection(*served)


def served_together(items: Iterable[Item], expected: Targets) -> Targets:
    return frozenset().union(*(served_by(item.contents.units, expected, item.runtime) for item in items))


def _served_by_unit(unit: Unit, expected: Targets, runtime: Runtime) -> Targets:
    served = served_modes(unit.targets, expected)
    if not any(code.is_hollow for code in unit.code):
        return served
    # The runtime chooses between a GPU's own code and a generic target's by their labels, even if one has no kernel.
    return frozenset(mode for mode in served if is_any_usable(runtime.choices(unit, mode)))


def is_any_usable(choices: list[CodeObject]) -> bool:
    """Returns whether some of the code that a runtime may take has any of its unit's kernels, or needs none."""
    return not all(code.is_hollow for code in choices)


def is_taken_before_own_code(code: CodeObject, unit: Unit, gpus: Iterable[Target]) -> bool:
    """Returns whether the runtime has chosen a generic target's code, although one of the GPUs has its own."""
    with_own_code = {each.target.processor for each in unit.code if not each.target.is_generic}
    return code.target.is_generic and any(
        gpu.processor in with_own_code and serves(code.target.processor, gpu.processor) for gpu in gpus
    )


def _of_file(item: Item, expected: Targets) -> Duty:
    units = item.contents.units
    served = served_by(units, expected, item.runtime)
    return Duty(item.package, item.path, expected, served, units, runtime=item.runtime)


def _shares_its_duty(item: Item) -> bool:
    """Returns whether other files may serve some of this one's modes.

    Files for one processor may share its modes out among them, but only by saying so in their names.
    """
    naming = item.naming
    return bool(
        naming and (naming.in_file_name or naming.has_features or len(naming.processors) > 1 or item.is_parts_kernel)
    )


def _are_twins(folders: list[list[Item]]) -> bool:
    processors = list(map(_named_processors, folders))
    names = list(map(_series_of_names, folders))
    return sum(map(len, processors)) == len(set().union(*processors)) and bool(set.intersection(*names))


def _named_processors(items: list[Item]) -> set[str]:
    return {processor for item in items if item.naming for processor in item.naming.processors}


def _series_of_names(items: list[Item]) -> set[str]:
    return {series_of(os.path.basename(item.path)) for item in items}
