"""Runs a command on stand-in GPUs, and then has the runtime load each kernel that the command registered."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .._errors import InputError
from .._formats.model import Effort, Unit
from .._gpu.machine import read_topology, usual_override
from .._gpu.targets import Target, in_mode, spelled, uncovered
from .._inventory.folder import read_file
from .._system import files, programs
from .finder import runtime_in
from .loader import Load, Machine, load_all
from .releases import Refusal, Runtime
from .stand_in import LIBRARY, StandIn, Unavailable

_ABOUT_REAL_GPUS = re.compile(r"(ROCR|HIP|CUDA)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|HSA_OVERRIDE_GFX_VERSION(_\d+)?")
# As stand_in.c writes them. The last may be cut short.
_RECORD = re.compile(
    r"unit\0(?P<handle>[^\0]+)\0(?P<file>[^\0]*)\0(?P<offset>\d+)\0(?P<size>\d+)\0(?P<time>-?\d+)\0(?P<runtime>[^\0]*)\0"
    r"|kernel\0(?P<owner>[^\0]+)\0(?P<name>[^\0]+)\0"
    r"|variable\0(?P<variable>[^\0=]+)=(?P<value>[^\0]*)\0"
)

Variables = frozenset[tuple[str, str]]


class Registration(NamedTuple):
    """A unit that a process gave to the runtime."""

    runtime: str
    file: str
    stamp: str  # as files.stamp gave it then
    offset: int
    variables: Variables  # those of the process that concern GPUs


class Fault(NamedTuple):
    """Why a GPU cannot launch some of a file's kernels."""

    file: str
    gpu: Target
    cause: str
    kernels: list[str]


class Result(NamedTuple):
    faults: list[Fault]
    warnings: list[str]  # what was not checked, or does no harm
    kernel_count: int


class Simulation:
    def __init__(self, gpus: Sequence[Target]) -> None:
        self._stand_in = StandIn()
        self._variables = self._stand_in.environment(gpus)
        self._seen: dict[tuple[str, Variables], list[Target]] = {}
        self._records = f"{self._stand_in.folder}/registrations"
        os.mkdir(self._records)

    def close(self) -> None:
        self._stand_in.close()

    def run(self, command: Sequence[str]) -> programs.Ending:
        own = self._variables
        left_out = variables_for_real_gpus()
        environment = {name: value for name, value in os.environ.items() if name not in left_out}
        # Below another simulation, this stand-in takes that one's place.
        preloaded = [each for each in re.split("[ :]", os.environ.get("LD_PRELOAD", "")) if not each.endswith(LIBRARY)]
        environment |= own | {
            "LD_PRELOAD": " ".join([own["LD_PRELOAD"], *preloaded]).strip(),
            # AddressSanitizer would insist on being the first library.
            "ASAN_OPTIONS": f"verify_asan_link_order=0:{os.environ.get('ASAN_OPTIONS', '')}",
            "DH_ROCM_REGISTRATIONS": self._records,
            "DH_ROCM_KFD_TOPOLOGY": own["DH_ROCM_STAND_IN"],  # so that dh-rocm and rocm-select see these GPUs too
        }
        return programs.run_in_our_place(command, environment)

    def result(self) -> Result:
        kernels = _read_records(self._records)
        units, warnings = _units_of(list(kernels))
        users: dict[Machine, list[Registration]] = defaultdict(list)
        for registration in units:
            try:
                for gpu in self._gpus_seen_by(registration):
                    users[Machine(registration.runtime, gpu)].append(registration)
            except InputError as failure:
                warnings.append(f"the kernels of {registration.file} were not checked, since {failure}")
        loads = {each: _load_of(each, unit, kernels[each]) for each, unit in units.items()}
        work = {machine: list(map(loads.__getitem__, own)) for machine, own in users.items()}
        lacking: dict[tuple[str, Target, str], set[str]] = defaultdict(set)
        for machine, outcomes in load_all(self._stand_in, work).items():
            for registration, outcome in zip(users[machine], outcomes, strict=True):
                if isinstance(outcome, Unavailable):
                    cause, is_fatal = self._why_unavailable(machine, outcome, registration)
                    if is_fatal:
                        lacking[registration.file, machine.gpu, cause] |= kernels[registration]
                    else:
                        warnings.append(cause)
                elif outcome and (cause := _cause_of(outcome, machine, registration, units[registration])):
                    lacking[registration.file, machine.gpu, cause].update(outcome.lacking or kernels[registration])
        faults = [Fault(*key, kernels=sorted(names)) for key, names in lacking.items()]
        count = len({(registration.file, name) for registration in units for name in kernels[registration]})
        return Result(faults, list(dict.fromkeys(warnings)), count)

    def _gpus_seen_by(self, registration: Registration) -> list[Target]:
        """Returns the GPUs of a process, which its own variables may hide or disguise. Raises InputError for none."""
        process = registration.runtime, registration.variables
        if process not in self._seen:
            environment = dict(registration.variables) | {"DH_ROCM_KFD_TOPOLOGY": self._variables["DH_ROCM_STAND_IN"]}
            gpus = read_topology(environment).gpus
            if not gpus:
                raise InputError("each GPU was hidden.")
            if runtime_in(registration.runtime).ignores_override_for_each_gpu:
                gpus = [gpu.without_own_override() for gpu in gpus]
            xnack = "+" if environment.get("HSA_XNACK") == "1" else "-"
            self._seen[process] = list(dict.fromkeys(in_mode(gpu.processor, gpu.sramecc, xnack) for gpu in gpus))
        return self._seen[process]

    def _why_unavailable(self, machine: Machine, failure: Unavailable, registration: Registration) -> tuple[str, bool]:
        """Also returns whether that leaves the process with no GPU. HIP goes on with those that it knows."""
        runtime = runtime_in(machine.library)
        if not runtime.lacks(machine.gpu.processor):
            return f"no kernel was checked for {machine.gpu.processor}, since {failure}", False
        is_fatal = all(runtime.lacks(gpu.processor) for gpu in self._gpus_seen_by(registration))
        return unknown_gpu(runtime, machine.gpu), is_fatal


def variables_for_real_gpus() -> list[str]:
    """Returns those that are set. They describe GPUs that the command will not see, so it does not get them."""
    return list(filter(_ABOUT_REAL_GPUS.fullmatch, os.environ))


def unknown_gpu(runtime: Runtime, gpu: Target) -> str:
    return f"{runtime.name} does not know {gpu.processor}, so a program does not find that GPU."


def _read_records(folder: str) -> dict[Registration, set[str]]:
    """Returns the names of each unit's kernels. Each process has its own file, and its own handles for the units."""
    kernels: dict[Registration, set[str]] = {}
    for process in sorted(os.listdir(folder), key=int):
        by_handle = {}
        variables = {}  # for the unit that follows them
        for record in _RECORD.finditer(files.read(f"{folder}/{process}")):
            if record["variable"]:
                variables[record["variable"]] = record["value"]
            elif record["handle"]:
                unit = Registration(
                    runtime=record["runtime"],
                    file=record["file"],
                    stamp=f"{record['size']} {int(record['time'])}",
                    offset=int(record["offset"]),
                    variables=frozenset(variables.items()),
                )
                by_handle[record["handle"]] = kernels.setdefault(unit, set())
                variables = {}
            elif record["owner"] in by_handle:
                by_handle[record["owner"]].add(record["name"])
    return kernels


def _units_of(registrations: list[Registration]) -> tuple[dict[Registration, Unit], list[str]]:
    """Returns those that are still in their files, and a warning for each file with others."""
    by_file = defaultdict(list)
    for registration in registrations:
        by_file[registration.file, registration.stamp].append(registration)
    units: dict[Registration, Unit] = {}
    warnings = []
    for (file, stamp), own in by_file.items():
        by_offset, reason = _bundles_in(file, stamp)
        units |= {each: by_offset[each.offset] for each in own if each.offset in by_offset}
        if any(each.offset not in by_offset for each in own):
            warnings.append(f"the kernels of {file} were not checked, since {reason}.")
    return units, warnings


def _bundles_in(file: str, stamp: str) -> tuple[dict[int, Unit], str]:
    """Returns them by offset, and why any other that was registered is not among them."""
    if files.stamp(file) != stamp:
        return {}, "it was removed or replaced before the command ended"
    try:
        contents = read_file(file, file, Effort()).contents
    except InputError as failure:
        return {}, str(failure)
    units = {unit.extent.offset: unit for unit in contents.units if unit.extent} if contents else {}
    return units, (contents and contents.error) or "its device code is not in a bundle"


def _load_of(registration: Registration, unit: Unit, kernels: set[str]) -> Load:
    assert unit.extent
    has_names = all(code.version != 2 for code in unit.code)  # HIP lists no kernel of a module in that version
    return Load(
        file=registration.file,
        offset=unit.extent.offset,
        size=unit.extent.size,
        kernels=frozenset(map(os.fsencode, kernels if has_names else ())),
        code_size=sum(code.size for code in unit.code),
        is_compressed=bool(unit.compression),
    )


def _cause_of(refusal: Refusal, machine: Machine, registration: Registration, unit: Unit) -> str:
    """Returns nothing if the command itself was spared the fault."""
    if refusal.is_caused_by_cache and ("AMD_COMGR_CACHE", "0") in registration.variables:
        return ""
    if refusal.lacking and not refusal.is_caused_by_cache:
        return "The code for that GPU lacks them, so a launch of one would abort the program."
    runtime = runtime_in(machine.library)
    if uncovered([machine.gpu], unit.targets):
        held = [target.processor for target in unit.targets if not runtime.lacks(target.processor)]
        cure = usual_override([machine.gpu.processor], held)
        return f"It has code for {' '.join(spelled(unit.targets)) or 'no GPU'}. {cure}".strip()
    # The details differ from unit to unit.
    if obstacles := runtime.obstacles(unit, machine.gpu):
        return f"{runtime.name} cannot load {' or '.join(obstacles)}."
    return refusal._replace(details="" if refusal.lacking else refusal.details).sentence(runtime.name)
