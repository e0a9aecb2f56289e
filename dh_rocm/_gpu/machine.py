"""This machine's AMD GPUs as the runtime will see them, from the kernel and the environment alone."""

import os
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from .._errors import InputError
from .._system import files
from . import tables
from .targets import Target, has_feature, serves, version_of

_TOPOLOGY = "/sys/class/kfd/kfd/topology"
_NO_RETRY = "/sys/module/amdgpu/parameters/noretry"
_DEVICES = "/dev"
_HAS_SRAMECC = 0x4000000  # in a node's capability
_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
_FORBIDDEN = "you may not use"
NO_GPU = "this machine has no AMD GPU that the kernel's amdgpu driver offers for compute"


class Gpu(NamedTuple):
    node: str
    processor: str  # as the runtime sees it
    hardware: str
    sramecc: str = ""  # empty where the kernel does not say
    uuid: str = ""
    number: int = 0  # in ROCR_VISIBLE_DEVICES
    override_variable: str = _OVERRIDE  # which says why `processor` is not `hardware`
    otherwise: str = ""  # the processor for a runtime that knows no override for a single GPU
    ignored_variable: str = ""

    def without_own_override(self) -> "Gpu":
        if self.otherwise in ("", self.processor):
            return self
        ignored = self.override_variable
        return self._replace(processor=self.otherwise, override_variable=_OVERRIDE, ignored_variable=ignored)

    @property
    def disguise(self) -> str:
        """Says what an override does to this GPU. It is empty if there is none."""
        if self.processor == self.hardware:
            return ""
        return f"{self.override_variable} makes this machine's {self.hardware} pass for {self.processor}"

    @property
    def target(self) -> Target:
        sramecc = self.sramecc if has_feature(self.processor, "sramecc") else ""
        return Target(self.processor, sramecc, "+" if _uses_xnack(self) else "")


class Topology(NamedTuple):
    gpus: list[Gpu]  # those that a program started now would use
    unavailable: list[tuple[Gpu, str]]  # the others, each with the reason
    unreadable: list[str]
    warnings: list[str]

    @property
    def why_no_gpu(self) -> str:
        reasons = "; ".join(f"{gpu.hardware}: {reason}" for gpu, reason in self.unavailable)
        return f"no AMD GPU of this machine can be used ({reasons})" if reasons else NO_GPU


def read_topology(environment: Mapping[str, str] | None = None) -> Topology:
    """Returns the GPUs that a process with that environment sees. The default is our own."""
    environment = os.environ if environment is None else environment
    folder = environment.get("DH_ROCM_KFD_TOPOLOGY") or _TOPOLOGY
    nodes = f"{folder}/nodes" if os.path.isdir(f"{folder}/nodes") else folder
    if environment.get(_OVERRIDE):
        _override(_OVERRIDE, environment)  # a wrong value is reported with or without a GPU
    topology = Topology([], [], [], [])
    if folder != _TOPOLOGY and not os.path.isdir(folder):
        topology.warnings.append(f"DH_ROCM_KFD_TOPOLOGY names {folder}, which is not a folder")
    names = os.listdir(nodes) if os.path.isdir(nodes) else []
    forbidden = ""
    for node in sorted(filter(str.isdecimal, names), key=int):
        properties = _properties(f"{nodes}/{node}/properties")
        if "gfx_target_version" not in properties:
            topology.unreadable.append(node)
            topology.warnings.append(f"topology node {node} cannot be read, and may be a GPU")
        elif properties["gfx_target_version"]:
            gpu = _gpu(node, properties, len(topology.gpus), environment)
            if folder == _TOPOLOGY and (reason := _lack_of_access(properties)):
                topology.unavailable.append((gpu, reason))
                forbidden = forbidden or (reason if reason.startswith(_FORBIDDEN) else "")
            else:
                topology.gpus.append(gpu)
    if forbidden:  # the runtime passes over a device that is not there, but gives up at one that it may not open
        topology.unavailable.extend((gpu, forbidden) for gpu in topology.gpus)
        topology.gpus.clear()
    hips_own = "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in environment else "CUDA_VISIBLE_DEVICES"
    for variable in ("ROCR_VISIBLE_DEVICES", hips_own):
        if variable in environment:
            _hide(topology, variable, environment[variable])
    return topology


def native_targets(gpus: list[Gpu], held: Collection[Target], codename: str) -> list[Target]:
    """Returns what the runtime of this distribution will look for, given what there is."""
    targets = []
    for gpu in gpus:
        if not any(serves(target.processor, gpu.processor) for target in held):
            processors = {target.processor for target in held}
            usable = (sibling for sibling in siblings_of(gpu.processor, codename) if sibling in processors)
            gpu = gpu._replace(processor=next(usable, gpu.processor))
        targets.append(gpu.target)
    return list(dict.fromkeys(targets))


def usual_override(hardware: Collection[str], held: Collection[str]) -> str:
    """Returns advice to run these GPUs on code for one of the held processors, or nothing if none suits all."""
    usable = {gpu: [gpu] for gpu in hardware}
    for gpus, candidates in tables.USUAL_OVERRIDES.items():
        for gpu in usable.keys() & gpus.split():
            usable[gpu] += candidates.split()
    for candidate in next(iter(usable.values()), []):
        if candidate in held and all(candidate in own for own in usable.values()) and set(hardware) != {candidate}:
            version = ".".join(map(str, version_of(candidate)))
            return (
                f"The usual way round is to use {candidate}'s code, with HSA_OVERRIDE_GFX_VERSION={version}. "
                "AMD does not support that, so check the results."
            )
    return ""


def siblings_of(processor: str, codename: str) -> list[str]:
    """Returns the GPUs whose code a suite's runtime takes for this one, if there is none of its own."""
    rows = tables.RUNTIME_FALLBACKS.get(codename, ())
    return " ".join(code for code, gpus in rows if processor in gpus.split()).split()


def _uses_xnack(gpu: Gpu) -> bool:
    if not has_feature(gpu.processor, "xnack") or gpu.hardware in tables.XNACK_REFUSED.split():
        return False
    asked = os.environ.get("HSA_XNACK")
    if gpu.hardware in tables.XNACK_NEEDS_KERNEL_OPTION.split():
        return files.read(_NO_RETRY).strip() == "0" and asked != "0"
    if gpu.hardware in tables.XNACK_ON_BY_DEFAULT.split():
        return asked != "0"
    return asked == "1" and has_feature(gpu.hardware, "xnack")


def _gpu(node: str, properties: dict[str, int], number: int, environment: Mapping[str, str]) -> Gpu:
    version = properties["gfx_target_version"]
    hardware = _processor(version // 10000, version // 100 % 100, version % 100)
    variable = f"{_OVERRIDE}_{node}" if f"{_OVERRIDE}_{node}" in environment else _OVERRIDE
    processor = _override(variable, environment) or hardware
    otherwise = _override(_OVERRIDE, environment) or hardware
    sramecc = ""
    if "capability" in properties:
        sramecc = "+" if properties["capability"] & _HAS_SRAMECC else "-"
    uuid = f"GPU-{properties['unique_id']:016X}" if properties.get("unique_id") else ""
    return Gpu(node, processor, hardware, sramecc, uuid, number, override_variable=variable, otherwise=otherwise)


def _lack_of_access(properties: dict[str, int]) -> str:
    devices = [f"{_DEVICES}/kfd"]
    if minor := properties.get("drm_render_minor"):
        devices.append(f"{_DEVICES}/dri/renderD{minor}")
    for device in devices:
        if not os.path.exists(device):
            return f"there is no {device}; in a container, pass that device in"
        if not os.access(device, os.R_OK | os.W_OK):
            return f"{_FORBIDDEN} {device}; join the group render, and log in again"
    return ""


def _hide(topology: Topology, variable: str, value: str) -> None:
    """Leaves the GPUs that a variable lists, by number or by the start of a UUID. It ends at a word that names none."""
    is_for_hip = variable != "ROCR_VISIBLE_DEVICES"
    visible: list[Gpu] = []
    for word in value.upper().split(","):
        if is_for_hip and re.match(r"0.|.*\s", word):  # HIP allows no leading zero and no space
            break
        word = word.strip()
        by_uuid = [gpu for gpu in topology.gpus if word.startswith("GPU-") and gpu.uuid.startswith(word)]
        named = topology.gpus[int(word) : int(word) + 1] if re.fullmatch(r"[0-9]{1,9}", word) else by_uuid
        is_repeat = len(named) == 1 and named[0] in visible
        if len(named) != 1 or (is_repeat and not is_for_hip):  # HIP skips a repeat, and goes on
            break
        if not is_repeat:
            visible += named
    topology.unavailable.extend((gpu, f"{variable} hides it") for gpu in topology.gpus if gpu not in visible)
    topology.gpus[:] = visible


def _properties(path: str) -> dict[str, int]:
    """Returns a node's properties, or none if they cannot be read, as when a device cgroup forbids the GPU."""
    if not os.path.isfile(path):
        return {}
    try:
        with open(path, errors="replace") as file:
            rows = re.findall(r"^(\w+) ([0-9]{1,20})\s*$", file.read(1 << 16), re.MULTILINE)
    except OSError:
        return {}
    return {name: int(value) for name, value in rows if name != "gfx_target_version" or len(value) < 10}


def _override(variable: str, environment: Mapping[str, str]) -> str:
    text = environment.get(variable, "")
    match = re.fullmatch(r"(\d{1,2})\.(\d{1,2})\.(\d{1,2})", text)
    if variable in environment and not match:  # with an empty one too, the runtime finds no GPU
        raise InputError(f"{variable} is '{text}', not a version such as 10.3.0. Correct it or unset it.")
    return _processor(*map(int, match.groups())) if match else ""


def _processor(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"
