"""Whether this machine can run a build's tests."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from .._control.selection import host_codename
from .._gpu.machine import native_targets, read_topology
from .._gpu.targets import uncovered
from .plan import Build


class Gate(NamedTuple):
    refusal: str = ""
    environment: Mapping[str, str] = {}


def gate_for(build: Build) -> Gate:
    if not build.targets:
        return Gate()
    topology = read_topology()
    if not topology.gpus:
        return Gate(topology.why_no_gpu)
    served = [
        gpu
        for gpu in topology.gpus
        if not uncovered(native_targets([gpu], build.targets, host_codename()), build.targets)
    ]
    if not served:
        targets = " ".join(dict.fromkeys(str(gpu.target) for gpu in topology.gpus))
        disguises = "".join(dict.fromkeys(f" ({gpu.disguise})" for gpu in topology.gpus if gpu.disguise))
        return Gate(f"this machine has {targets}{disguises}")
    if served == topology.gpus:
        return Gate()
    # HIP gives up at the first visible GPU that has no code.
    visible = {"ROCR_VISIBLE_DEVICES": ",".join(str(gpu.number) for gpu in served)}
    for name in {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}.intersection(os.environ):
        visible[name] = ",".join(map(str, range(len(served))))
    return Gate(environment=visible)
