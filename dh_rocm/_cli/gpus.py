"""dh-rocm gpus"""

from argparse import Namespace

from .._gpu.machine import Gpu, read_topology
from .._gpu.targets import products
from . import terminal
from .spec import GPUS


def run(options: Namespace) -> int:
    topology = read_topology()
    for warning in topology.warnings:
        terminal.complain(GPUS.name, warning, "warning")
    if options.json:
        terminal.print_json(
            {
                "gpus": list(map(_as_json, topology.gpus)),
                "unavailable": [_as_json(gpu) | {"reason": reason} for gpu, reason in topology.unavailable],
                "unreadable_nodes": list(map(int, topology.unreadable)),
            }
        )
        return 0
    for gpu in topology.gpus:
        note = " (set by HSA_OVERRIDE_GFX_VERSION)" if gpu.processor != gpu.hardware else ""
        print(f"{gpu.processor:9}{products(gpu.hardware)}{note}".rstrip())
    if topology.gpus:
        for gpu, reason in topology.unavailable:
            terminal.complain(GPUS.name, f"{gpu.hardware} is left out: {reason}", "note")
    else:
        print(f"{topology.why_no_gpu[0].upper()}{topology.why_no_gpu[1:]}.")
    return 0


def _as_json(gpu: Gpu) -> dict[str, object]:
    return {"node": int(gpu.node), "target": gpu.processor, "hardware": gpu.hardware}
