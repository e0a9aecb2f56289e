"""Whether each target has all the kernels that the others have."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..._formats.any_file import LOOSE_FORMS
from ..._formats.kernels import short_name
from ..._formats.model import CodeObject, Unit
from ..._gpu.file_names import naming, series_of
from ..._gpu.kernel_stores import TENSILE_PREFIX
from ..._gpu.targets import Target, gpu_modes, is_covered, serves
from ..._inventory.file import File
from ..._inventory.package import Package
from ..._layout.family import processor_of
from ..._runtime.releases import Runtime
from ..findings import GPUS, Finding, finding
from ..subject import Item, Subject
from .duties import (
    FIRST_FIT,
    Question,
    Targets,
    is_any_usable,
    is_taken_before_own_code,
    series,
    served_by,
    served_together,
)

_ALWAYS_A_KERNEL = re.compile(r"\.(hsaco|hipfb|kpack)(\.(gz|xz|zst))?$")
_WHERE_PACKAGES_INSTALL = ("usr/", "opt/", "etc/", "var/", "lib/")
_OFTEN_A_KERNEL = re.compile(r"\.(co|fatbin)(\.(gz|xz|zst))?$")


class _Lack(NamedTuple):
    code: CodeObject
    hides_own_code: bool


def completeness_findings(question: Question) -> Iterator[Finding]:
    yield from each_target_has_a_units_kernels(question)
    broken = list(a_kernel_file_holds_code(question.subject))
    yield from broken
    yield from each_target_has_the_others_files(question, {series_of(item.path or "") for item in broken})


def each_target_has_a_units_kernels(question: Question) -> Iterator[Finding]:
    for item in question.subject.code:
        lacks: dict[Target, list[_Lack]] = defaultdict(list)
        for unit in item.contents.units:
            if any(code.lacked_count for code in unit.code):
                for target, lack in _lacks_in(unit, item.runtime, question.expected).items():
                    lacks[target].append(lack)
        by_cause = defaultdict(list)
        for target, own in lacks.items():
            fault = f"Other targets have kernels that this file lacks for {GPUS}"
            if item.contents.shows_registrations:
                fault = f"The host code registers kernels that have no code for {GPUS}"
            examples = ", ".join(map(short_name, own[0].code.lacked_examples))
            cause = f"{fault}: {sum(lack.code.lacked_count for lack in own)}, such as {examples}."
            by_cause[f"{cause} {FIRST_FIT}" if own[0].hides_own_code else cause].append(target)
        for cause, targets in by_cause.items():
            yield finding("missing-kernels", item.package, item.path, cause, targets)


def _lacks_in(unit: Unit, runtime: Runtime, expected: Targets) -> dict[Target, _Lack]:
    """Returns the incomplete code that is loaded, by its target, or by the GPU whose own code it hides."""
    lacks = {}
    for target in expected:
        for mode in gpu_modes(target):
            choices = runtime.choices(unit, mode)
            if not is_any_usable(choices):
                continue  # that is a missing target
            # Where releases differ, the GPU's own code is the one that is meant for it.
            code = min(choices, key=lambda code: code.target.is_generic)
            if code.lacked_count:
                hides_own_code = is_taken_before_own_code(code, unit, [target])
                lacks[target if hides_own_code else code.target] = _Lack(code, hides_own_code)
    return lacks


def each_target_has_the_others_files(question: Question, reported: set[str]) -> Iterator[Finding]:
    subject = question.subject
    without_code = series(item for item in subject.items if not item.contents.units)  # a rule of their own has those
    for pool, items in question.pools.items():
        all_twins = series(items)
        # Where no two targets share a name, as with hashes, names say nothing of what is missing.
        if not any(len(_processors(twins)) > 1 for twins in all_twins.values()):
            continue
        in_pool = served_together(items, question.expected)
        for name, twins in all_twins.items():
            # An index decides, but for Tensile's helper kernels, which are loaded by a fixed name.
            is_tensiles = pool in subject.tensile_pools and not os.path.basename(name).startswith("kernels.so")
            if is_tensiles or name in reported or name in without_code:
                continue
            served = served_together(twins, question.expected) | _served_by_links(question, name)
            lacking = [
                each for each in question.expected_here if is_covered(each, in_pool) and not is_covered(each, served)
            ]
            if lacking:
                cause = f"Other targets have a file like this one, and there is none for {GPUS}."
                yield finding("missing-kernels", subject.name, twins[0].path, cause, lacking)


def a_kernel_file_holds_code(subject: Subject) -> Iterator[Finding]:
    """Reports each file that is named like a kernel and has no code.

    A failed compiler leaves an empty file or a message, and that must not pass for a file without device code.
    """
    kernels = [item for item in subject.code if item.contents.form in LOOSE_FORMS]
    with_kernels = {series_of(item.path) for item in kernels if item.naming}
    folders = {os.path.dirname(item.path) for item in kernels}

    def should_be_a_kernel(path: str) -> bool:
        if _OFTEN_A_KERNEL.search(path):
            return bool(naming(path)) or os.path.dirname(path) in folders
        return bool(_ALWAYS_A_KERNEL.search(path) or (naming(path) and series_of(path) in with_kernels))

    for package in subject.packages:
        for file in package.files.values():
            is_link_to_data = file.link is not None and os.path.basename(file.path).startswith(TENSILE_PREFIX)
            if file.contents is not None or not (should_be_a_kernel(file.path) or is_link_to_data):
                continue
            if fault := _fault(subject, package, file, needs_code=should_be_a_kernel(file.path)):
                named = naming(file.path)
                cause = f"This file is needed to load kernels, and is {fault}."
                targets = map(Target, named.processors if named else ())
                yield finding("unreadable-device-code", package.name, file.path, cause, targets)


def _fault(subject: Subject, package: Package, file: File, *, needs_code: bool) -> str:
    if file.link is None:
        return file.looks_like
    end = subject.end_of_link(file.path)
    if end not in subject.files:
        return "a link that leads nowhere" if _dangles(subject, package, file.path, end) else ""
    target = subject.files[end]
    if target.link is not None:
        return "a link in a loop"
    return f"a link to a file that is {target.looks_like}" if needs_code and not target.contents else ""


def _dangles(subject: Subject, package: Package, path: str, end: str) -> bool:
    """Returns whether a link leads nowhere. `end` is not in the input, but may be in a package that is not at hand."""
    if not package.fields:
        is_for_a_dependency = end.startswith("usr/") and not subject.has_folder_of(end) and ".git/annex" not in end
        return not (os.path.exists(f"{package.origin}/{path}") or is_for_a_dependency)
    if not end.startswith(_WHERE_PACKAGES_INSTALL) or ".git/annex" in end:
        return True
    is_lone_part = len(subject.packages) == 1 and processor_of(package.name)
    return subject.has_folder_of(end) and not is_lone_part


def _served_by_links(question: Question, name: str) -> frozenset[Target]:
    subject = question.subject
    served: set[Target] = set()
    for path in subject.named_links.get(name, ()):
        end = subject.files.get(subject.end_of_link(path))
        named = naming(path)
        own = question.named_by(named.processors if named else frozenset())
        held = end.contents.targets if end and end.contents else frozenset()
        if not any(serves(code.processor, target.processor) for code in held for target in own):
            served.update(*map(gpu_modes, own))  # it cannot be told, or another rule reports it
        elif end and end.contents:
            served |= served_by(end.contents.units, own)
    return frozenset(served)


def _processors(twins: list[Item]) -> set[frozenset[str]]:
    return {twin.naming.processors for twin in twins if twin.naming}
