"""Asks the installed HIP runtime about a subject's code, and notes what it was not asked about."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ..._errors import Error
from ..._formats.kernels import NOT_LINKED
from ..._formats.model import CodeObject, Unit
from ..._gpu.targets import SPIRV, Target, in_mode, members_of, served_modes
from ..._inventory.unpack import plain_files
from ..._runtime.loader import Load, Machine, Outcome, load_all
from ..._runtime.releases import Refusal
from ..._runtime.stand_in import StandIn, Unavailable
from ..._system import files
from ..findings import INFO, WARNING, Finding, finding
from ..subject import Item, Subject
from .duties import Question
from .loadable import Answers, Trial, Trials, is_for_hip

_Skipped = dict[str, list[tuple[Item, Target]]]  # by the reason


class _Task(NamedTuple):
    item: Item
    unit: Unit
    trial: Trial

    @property
    def code(self) -> list[CodeObject]:
        return [self.unit.code[position] for position in self.trial.choices]


class Loading:
    """Lasts for one run of the check. close() removes its temporary files."""

    def __init__(self, *, was_asked_for: bool) -> None:
        self.runtimes: set[str] = set()  # the names of those that gave an answer
        self._severity = WARNING if was_asked_for else INFO
        # It is compiled on another core, while the files are read.
        self._compiler = ThreadPoolExecutor(1)
        self._stand_in = self._compiler.submit(StandIn)
        self._mixes_bundles_up: dict[str, bool] = {}  # by the runtime's file
        # By package, and also by the name of its subject.
        self._loaded: dict[str, set[Target]] = defaultdict(set)
        self._not_loaded: dict[str, set[Target]] = defaultdict(set)

    def close(self) -> None:
        self._compiler.shutdown()
        if not self._stand_in.exception():
            self._stand_in.result().close()

    def loaded_for(self, package: str) -> set[Target]:
        """Returns the targets for which the runtime has loaded all of a package's code."""
        return self._loaded[package] - self._not_loaded[package]

    def ask(self, question: Question) -> tuple[Answers, list[Finding]]:
        """Returns the runtime's answers, and a finding for each reason for which some are lacking."""
        subject = question.subject
        tasks, skipped = _plan(question)
        by_trial: dict[tuple[int, Target], Refusal | None] = {}
        started = set()
        outcomes = list(self._outcomes(subject, tasks))
        for task, outcome in outcomes:
            if isinstance(outcome, Unavailable):
                skipped[str(outcome)].append((task.item, task.trial.target))
                continue
            by_trial[id(task.unit), task.trial.gpu] = outcome
            started.add(task.trial.target.processor)
            self.runtimes.add(task.item.runtime.name)
            for name in (subject.name, task.item.package):
                (self._not_loaded if outcome else self._loaded)[name].add(task.trial.target)
        findings = [self._not_asked(subject, reason, cases) for reason, cases in skipped.items() if cases]
        findings += self._unsafe_compression([task for task, outcome in outcomes if outcome is None])
        return Answers(by_trial, frozenset(started)), findings

    def _outcomes(self, subject: Subject, tasks: dict[Machine, list[_Task]]) -> Iterator[tuple[_Task, Outcome]]:
        if not tasks:
            return
        try:
            stand_in = self._stand_in.result()
            with tempfile.TemporaryDirectory(prefix="dh-rocm-") as folder:
                copies = _files_of(subject, [task.item for own in tasks.values() for task in own], folder)
                work = {}
                for machine, own in tasks.items():
                    work[machine] = [_load_of(task, copies) for task in own]
                outcomes = load_all(stand_in, work, cache="run")
                for machine, own in tasks.items():
                    for task, load, outcome in zip(own, work[machine], outcomes[machine], strict=True):
                        if load.is_compressed and outcome is None:
                            self._try_after_a_decoy(machine, task, load)
        except (Error, OSError) as problem:
            failure = problem if isinstance(problem, Unavailable) else _lack_of_room(problem)
            outcomes = {machine: [failure] * len(own) for machine, own in tasks.items()}
        for machine, own in tasks.items():
            yield from zip(own, outcomes[machine], strict=True)

    def _try_after_a_decoy(self, machine: Machine, task: _Task, load: Load) -> None:
        """Loads a bundle again, with another in comgr's cache.

        An empty cache hides comgr's fault from a lone compressed bundle, and from two with the same kernel names.
        """
        if machine.library in self._mixes_bundles_up or not load.kernels:
            return
        from ..._rewrite.bundles import decoy_for

        stand_in = self._stand_in.result()
        data = decoy_for([code.target for code in task.unit.code], task.unit.compression)
        files.replace_atomically(f"{stand_in.folder}/decoy", data)
        decoy = load._replace(file=f"{stand_in.folder}/decoy", offset=0, size=len(data))
        _, outcome = load_all(stand_in, {machine: [decoy, load]})[machine]
        self._mixes_bundles_up[machine.library] = isinstance(outcome, Refusal) and outcome.is_caused_by_cache

    def _unsafe_compression(self, loaded: list[_Task]) -> Iterator[Finding]:
        at_risk = defaultdict(set)
        for item, unit, trial in loaded:
            if unit.compression and self._mixes_bundles_up.get(item.runtime.library):
                at_risk[item.package, item.path, item.runtime.name].add(trial.target)
        for (package, path, runtime), targets in at_risk.items():
            cause = f"With {runtime}, a compressed bundle gets the code of another that is in the user's comgr cache."
            yield finding("unsafe-compression", package, path, cause, targets)

    def _not_asked(self, subject: Subject, reason: str, cases: list[tuple[Item, Target]]) -> Finding:
        for item, target in cases:
            for name in (subject.name, item.package):
                self._not_loaded[name].add(target)
        first, *others = dict.fromkeys((item.package, item.path) for item, _ in cases)
        which = f"This file and {len(others)} more were" if others else "This file was"
        cause = f"{which} only read, since {reason.rstrip('.')}."
        found = finding("not-loaded", *first, cause, (target for _, target in cases))
        return found._replace(own_severity=self._severity)


def _plan(question: Question) -> tuple[dict[Machine, list[_Task]], _Skipped]:
    """Returns what to load on each stand-in GPU, and what cannot be loaded."""
    trials = Trials(question)
    tasks = defaultdict(list)
    skipped: _Skipped = defaultdict(list)
    for item in question.subject.code:
        for unit in item.contents.units:
            if reason := _why_not(item, unit):
                skipped[reason] += [(item, target) for target in _users(unit, question)]
                continue
            for trial in trials.of(item, unit):
                task = _Task(item, unit, trial)
                if gpu := _gpu_for(task):
                    tasks[Machine(item.runtime.library, gpu)].append(task)
                else:
                    skipped["no GPU that the runtime knows would use that code"].append((item, trial.target))
    return tasks, skipped


def _why_not(item: Item, unit: Unit) -> str:
    """Returns nothing if the unit can be given to the installed runtime."""
    if item.contents.error or any(code.label for code in unit.code):
        return "it is damaged or mislabelled"
    if unit.is_relocatable or any(code.flaw == NOT_LINKED for code in unit.code):
        return "its device code is not linked yet"
    if not is_for_hip(unit):
        return "its device code is in a form that HIP does not load by itself"
    if unit.extent is None:
        return "its bundles are in bitcode or in other files"
    return "" if item.runtime.library else item.runtime.why_not_installed


def _users(unit: Unit, question: Question) -> list[Target]:
    """Returns the expected targets that the unit has code for."""
    return [target for target in question.expected if served_modes(unit.targets, frozenset([target]))]


def _gpu_for(task: _Task) -> Target | None:
    """Returns the stand-in GPU to load on.

    A generic target is tried on the first of its GPUs that would load that code.
    """
    gpu, runtime = task.trial.gpu, task.item.runtime
    if gpu.processor == SPIRV:
        return None
    if not gpu.is_generic:
        return gpu
    for member in members_of(gpu.processor):
        candidate = in_mode(member, gpu.sramecc or "+", gpu.xnack)
        is_known = not candidate.is_generic and not runtime.lacks(member)
        if is_known and runtime.choices(task.unit, candidate) == task.code:
            return candidate
    return None


def _files_of(subject: Subject, items: list[Item], folder: str) -> dict[tuple[str, str], str]:
    """Returns a file that the runtime can map for each item, by package and path. Copies go into `folder`."""
    wanted = {(item.package, item.path) for item in items}
    found = {}
    for number, package in enumerate(subject.packages):
        if paths := sorted(path for name, path in wanted if name == package.name and path in package.files):
            os.mkdir(f"{folder}/{number}")
            for path, file in plain_files(package, paths, f"{folder}/{number}").items():
                found[package.name, path] = file
    return found


def _load_of(task: _Task, copies: dict[tuple[str, str], str]) -> Load:
    """Returns the request for the runtime.

    Where releases differ in the code that they take, only the kernels that each choice has are looked up.
    """
    assert task.unit.extent
    return Load(
        file=copies[task.item.package, task.item.path],
        offset=task.unit.extent.offset,
        size=task.unit.extent.size,
        kernels=frozenset.intersection(*(code.kernels or frozenset() for code in task.code)),
        code_size=sum(code.size for code in task.unit.code),
        is_compressed=bool(task.unit.compression),
    )


def _lack_of_room(problem: Exception) -> Unavailable:
    cause = problem.strerror if isinstance(problem, OSError) else problem
    return Unavailable(f"a temporary copy could not be made: {cause}. Set TMPDIR to a folder with room for it")
