"""This machine's AMD GPUs, from the kernel alone."""

import os
import re
from collections.abc import Collection
from typing import NamedTuple

from .._errors import InputError
from . import tables
from .targets import Target, has_feature, serves

_TOPOLOGY = "/sys/class/kfd/kfd/topology"
NO_GPU = "this machine has no AMD GPU that the kernel's amdgpu driver offers for compute"


class Gpu(NamedTuple):
    node: str
    processor: str  # as the runtime sees it
    hardware: str


class Topology(NamedTuple):
    gpus: list[Gpu]
    unreadable: list[str]
    warnings: list[str]


def read_topology() -> Topology:
    folder = os.environ.get("DH_ROCM_KFD_TOPOLOGY") or _TOPOLOGY
    nodes = f"{folder}/nodes" if os.path.isdir(f"{folder}/nodes") else folder
    override = _override()
    topology = Topology([], [], [])
    if folder != _TOPOLOGY and not os.path.isdir(folder):
        topology.warnings.append(f"DH_ROCM_KFD_TOPOLOGY names {folder}, which is not a folder")
    names = os.listdir(nodes) if os.path.isdir(nodes) else []
    for node in sorted(filter(str.isdecimal, names), key=int):
        version = _version(f"{nodes}/{node}/properties")
        if version is None:
            topology.unreadable.append(node)
            topology.warnings.append(f"topology node {node} cannot be read, and may be a GPU")
        elif version:
            hardware = _processor(version // 10000, version // 100 % 100, version % 100)
            topology.gpus.append(Gpu(node, override or hardware, hardware))
    return topology


def native_targets(gpus: list[Gpu], held: Collection[Target], codename: str) -> list[Target]:
    """What the runtime of this distribution will look for, given what there is."""
    fallbacks = tables.RUNTIME_FALLBACKS.get(codename, {})
    targets = []
    for processor in dict.fromkeys(gpu.processor for gpu in gpus):
        if not any(serves(target.processor, processor) for target in held):
            usable = (t.processor for t in held if processor in fallbacks.get(t.processor, "").split())
            processor = next(usable, processor)
        uses_xnack = os.environ.get("HSA_XNACK") == "1" and has_feature(processor, "xnack")
        targets.append(Target(processor, xnack="+" if uses_xnack else ""))
    return targets


def _version(path: str) -> int | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, errors="replace") as file:
            match = re.search(r"^gfx_target_version (\d{1,9})\s*$", file.read(1 << 16), re.MULTILINE)
    except OSError:
        return None
    return int(match[1]) if match else None


def _override() -> str:
    text = os.environ.get("HSA_OVERRIDE_GFX_VERSION", "")
    match = re.fullmatch(r"(\d{1,2})\.(\d{1,2})\.(\d{1,2})", text)
    if text and not match:
        raise InputError(f"HSA_OVERRIDE_GFX_VERSION is '{text}', not a version such as 10.3.0. Correct it or unset it.")
    return _processor(*map(int, match.groups())) if match else ""


def _processor(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"
