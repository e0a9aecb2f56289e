"""dh-rocm gpus"""

from argparse import Namespace

from .._gpu.machine import NO_GPU, read_topology
from .._gpu.targets import products
from . import terminal


def run(options: Namespace) -> int:
    topology = read_topology()
    for warning in topology.warnings:
        terminal.complain("dh-rocm gpus", warning, "warning")
    if options.json:
        gpus = [{"node": int(gpu.node), "target": gpu.processor, "hardware": gpu.hardware} for gpu in topology.gpus]
        terminal.print_json({"gpus": gpus, "unreadable_nodes": list(map(int, topology.unreadable))})
        return 0
    for gpu in topology.gpus:
        note = " (set by HSA_OVERRIDE_GFX_VERSION)" if gpu.processor != gpu.hardware else ""
        print(f"{gpu.processor:9}{products(gpu.hardware)}{note}".rstrip())
    if not topology.gpus:
        print(f"{NO_GPU[0].upper()}{NO_GPU[1:]}.")
    return 0
