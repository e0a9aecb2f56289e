"""Whether the runtime loads a subject's code: by the table of releases, and by the real runtime's answers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..._formats.any_file import HOST_ELF
from ..._formats.kernels import NOT_LINKED, UNDEFINED
from ..._formats.model import CodeObject, Unit
from ..._gpu.file_names import series_of
from ..._gpu.targets import Target, gpu_modes, runs_on, spelled
from ..._runtime.releases import Refusal, Runtime
from ..findings import GPUS, Finding, finding
from ..subject import Item, uses_rocm
from .duties import Question

_TAG = "unloadable-device-code"


class Trial(NamedTuple):
    """One load that an expected target calls for. The tables judge it, and the real runtime may be asked to do it."""

    target: Target
    gpu: Target  # the target with each feature set
    choices: tuple[int, ...]  # the positions in the unit of the code that the runtime may take
    obstacle: str  # why the tables say that it fails
    remedy: str
    is_partial: bool  # the code loads in this mode, and not in all that its label claims


class Answers(NamedTuple):
    """What the real runtime said."""

    # By id() of the unit, and by the trial's GPU. None is for code that it loaded.
    by_trial: Mapping[tuple[int, Target], Refusal | None] = {}
    started: frozenset[str] = frozenset()  # the processors that it knows, whatever the tables say


class Trials:
    """Most units of a package have entries of the same kinds, so each kind is worked out once."""

    def __init__(self, question: Question) -> None:
        self._expected = sorted(question.expected)
        self._known: dict[object, list[Trial]] = {}

    def of(self, item: Item, unit: Unit) -> list[Trial]:
        if not is_for_hip(unit):
            return []
        entries = tuple([(code.target, code.version, code.fixed_features, code.is_stripped) for code in unit.code])
        kind = (item.runtime, unit.compression, unit.is_bundle, entries)
        if kind not in self._known:
            self._known[kind] = [trial for target in self._expected for trial in _trials(item.runtime, unit, target)]
        return self._known[kind]


def is_for_hip(unit: Unit) -> bool:
    """Returns whether HIP is what loads this unit.

    HIP loads bundles and bare code objects. OpenMP has a runtime of its own, and bitcode waits for a link.
    """
    return not unit.is_relocatable and (unit.is_bundle or unit.extent is not None)


def loadable_findings(question: Question, answers: Answers) -> Iterator[Finding]:
    trials = Trials(question)
    for item in question.subject.items:
        yield from _flawed(item, trials, answers)
        yield from _refused(item, trials, answers)
        if item.contents.kpack_name is not None and not any(each.reads_kpack for each in item.runtime.releases):
            cause = f"This file's code is in a kpack archive, which {item.runtime.name} cannot read."
            remedy = "Ship the file as it was before kpack took its code out."
            yield finding(_TAG, item.package, item.path, cause, question.expected)._replace(own_remedy=remedy)
    yield from _unknown_gpus(question, answers)


def _trials(runtime: Runtime, unit: Unit, target: Target) -> Iterator[Trial]:
    """Yields one for each code object that the target uses, such as two for the xnack halves."""
    modes_by_choice = defaultdict(list)
    for mode in sorted(gpu_modes(target), key=lambda mode: (mode.xnack == "+", mode.sramecc == "-")):
        if chosen := runtime.choices(unit, mode):
            modes_by_choice[tuple(map(unit.code.index, chosen))].append(mode)
    for choices, modes in modes_by_choice.items():
        code = unit.code[choices[0]]
        possible = [mode for mode in modes if runs_on(code.fixed_features or code.target, mode)]
        # xnack is off unless the user turns it on, so code for both settings must load with it off.
        needed = [mode for mode in modes if mode.xnack == modes[0].xnack]
        gpu = next((mode for mode in needed if mode in possible), needed[0])
        obstacle, remedy = _obstacle(runtime, unit, gpu)
        if not obstacle and gpu not in possible:
            obstacle, remedy = _fixed_features(code), "Build it with -mcode-object-version=4 or later."
        yield Trial(target, gpu, choices, obstacle, remedy, is_partial=possible != modes)


def _fixed_features(code: CodeObject) -> str:
    return f"Code object version {code.version} cannot leave a feature open, so it loads only on {code.fixed_features}."


def _obstacle(runtime: Runtime, unit: Unit, gpu: Target) -> tuple[str, str]:
    """Returns the cause and the remedy, or two empty strings. A file is owed only the runtime that it would use."""
    obstacles = runtime.obstacles(unit, gpu) if runtime.name else []
    if not obstacles:
        return "", ""
    cause = f"This file would use {runtime.name}, which cannot load {' or '.join(obstacles)}."
    if newer := runtime.first_newer_that_loads(unit, gpu):
        cause += f" That needs {newer} or later."
    version = min(max(release.code_objects) for release in runtime.releases)
    ways = {
        "compressed": "without --offload-compress",
        "stripped": "with its symbol table kept, as llvm-strip --strip-debug keeps it",
        "code object version": f"with -mcode-object-version={version}",
        "generic": "for each GPU by its own name",
    }
    changes = [way for word, way in ways.items() if word in cause]
    return cause, f"Build it {' and '.join(changes)}, or use a runtime that loads it."


def _flawed(item: Item, trials: Trials, answers: Answers) -> Iterator[Finding]:
    """Reports code that no runtime could use, whichever targets are expected."""
    is_for_a_later_link = series_of(item.path).endswith((".o", ".obj")) and item.contents.form != HOST_ELF
    by_flaw = defaultdict(list)
    confirmation = {}
    for unit in item.contents.units:
        for position, code in enumerate(unit.code):
            if not code.flaw or (code.flaw == NOT_LINKED and (unit.is_relocatable or is_for_a_later_link)):
                continue
            by_flaw[code.flaw].append(code.target)
            for trial in trials.of(item, unit):
                if position in trial.choices and (refusal := answers.by_trial.get((id(unit), trial.gpu))):
                    confirmation[code.flaw] = f" {refusal.sentence(item.runtime.name)}"
    for flaw, targets in by_flaw.items():
        remedy = "Compile it for amdgcn-amd-amdhsa, and link it with ld.lld -shared."
        if flaw.startswith(UNDEFINED):
            remedy = "Define it in the same source file, or compile and link the files that share it with -fgpu-rdc."
        cause = f"The code object {flaw}.{confirmation.get(flaw, '')}"
        yield finding(_TAG, item.package, item.path, cause, targets)._replace(own_remedy=remedy)


def _refused(item: Item, trials: Trials, answers: Answers) -> Iterator[Finding]:
    """Reports the loads that fail, with one finding for all the units and targets that fail in the same way."""
    first: dict[object, Finding] = {}
    targets = defaultdict(set)
    for unit in item.contents.units:
        for trial in trials.of(item, unit):
            if trial.obstacle or trial.is_partial or answers.by_trial:
                for kind, found in _outcome(item, unit, trial, answers):
                    first.setdefault(kind, found)
                    targets[kind].add(trial.target)
    for kind, found in first.items():
        yield found._replace(targets=tuple(spelled(targets[kind])))


def _outcome(item: Item, unit: Unit, trial: Trial, answers: Answers) -> Iterator[tuple[object, Finding]]:
    """Yields at most one finding, with what it must share with another to be the same."""
    code = unit.code[trial.choices[0]]
    refusal = answers.by_trial.get((id(unit), trial.gpu))
    # The real runtime overrules the tables, but not where it had no name to look up.
    is_proven = (id(unit), trial.gpu) in answers.by_trial and not refusal and code.kernels is not None
    if refusal and not code.flaw:
        cause = f"{refusal.sentence(item.runtime.name)} {trial.obstacle}".strip()
        found = Finding(_TAG, item.package, item.path, cause=cause, own_remedy=trial.remedy or refusal.remedy)
        yield (trial.obstacle or refusal.summary, refusal.is_caused_by_cache), found
    elif trial.obstacle and not is_proven:
        yield trial.obstacle, Finding(_TAG, item.package, item.path, cause=trial.obstacle, own_remedy=trial.remedy)
    elif trial.is_partial:
        cause = _fixed_features(code)
        yield cause, Finding("half-covered-target", item.package, item.path, cause=cause)


def _unknown_gpus(question: Question, answers: Answers) -> Iterator[Finding]:
    first_user: dict[Runtime, Item] = {}
    for item in question.subject.items:
        is_openmp = item.contents.has_offload_images and item.contents.is_linked
        if item.runtime.name and (uses_rocm(item) or (item.contents.units and not is_openmp)):
            first_user.setdefault(item.runtime, item)
    for runtime, item in first_user.items():
        started = answers.started if runtime.library else frozenset()
        unknown = [each for each in question.expected_here if runtime.lacks(each.processor)]
        if unknown := [target for target in unknown if target.processor not in started]:
            cause = f"This file would use {runtime.name}, which does not know {GPUS}, and ignores such a GPU."
            yield finding("runtime-lacks-gpu", item.package, item.path, cause, unknown)
