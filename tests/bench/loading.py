"""Run by tests/bench/load, where ggml's library and all that it needs are installed."""

import glob
import os
import resource
import sys
from contextlib import closing
from functools import partial

from dh_rocm._gpu.targets import Target
from dh_rocm._runtime.stand_in import StandIn

from .measure import once, show, side_by_side


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    (library,) = glob.glob("/usr/lib/*/ggml/*/libggml-hip.so")
    load = ["dh_rocm_check", "--load", "--fail-on=error", library]
    with closing(StandIn()) as stand_in:
        # The other way to ask: open the library, and have the runtime resolve each kernel as it is registered.
        variables = stand_in.environment([Target("gfx1030")]) | {"HIP_ENABLE_DEFERRED_LOADING": "0"}
        script = f"import ctypes, os; ctypes.CDLL({library!r}); os._exit(0)"
        opening = ["env", *(f"{name}={value}" for name, value in variables.items()), sys.executable, "-c", script]
        peer, cost = side_by_side([partial(once, opening), partial(once, [*load, "--targets=gfx1030"])], 7)
    show("--load of ggml for one GPU, against opening it", cost, peer, "1 x, 256 MB")
    print(f"opening it: {peer.megabytes:.0f} MB")
    before = processor_seconds()
    every = once(load)
    cores = (processor_seconds() - before) / every.seconds
    show("the same for its ten GPUs, against one", every, cost, "all cores")
    print(f"that kept {cores:.1f} of {len(os.sched_getaffinity(0))} cores busy")


if __name__ == "__main__":
    main()
