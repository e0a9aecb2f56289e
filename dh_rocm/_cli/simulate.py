"""dh-rocm simulate"""

import os
import resource
import signal
import sys
from argparse import Namespace
from contextlib import closing

from .._errors import InputError
from .._gpu.targets import SPIRV, Target, in_mode, members_of
from .._runtime.finder import newest_installed_runtime
from .._runtime.simulation import Fault, Result, Simulation, unknown_gpu, variables_for_real_gpus
from . import terminal
from .spec import SIMULATE
from .targets_option import listed_targets

_MOST_KERNELS_NAMED = 10


def run(options: Namespace) -> int:
    if not options.targets:
        raise InputError("--targets is needed. Name the GPUs to stand in for, as in --targets gfx90a.")
    targets = listed_targets(SIMULATE.name, options.targets)
    gpus = _gpus_for(targets)
    with closing(Simulation(gpus)) as simulation:
        names = " ".join(map(str, targets))
        _say(f"standing in for {names}. Kernels are accepted and not executed, so their results are wrong.", "note")
        for name in variables_for_real_gpus():
            _say(f"{name} is left out, since it is for the real GPUs. To use it, start the command with env.", "note")
        ending = simulation.run(options.command)
        result = None if ending.was_interrupted else simulation.result()
    if result:
        _report(result, dict(zip(gpus, targets, strict=True)))
    if ending.status < 0:
        _end_by_signal(-ending.status)
        return 128 - ending.status  # process 1 cannot be ended by its own signal
    return ending.status or int(bool(result and result.faults))


def _gpus_for(targets: tuple[Target, ...]) -> list[Target]:
    """Returns each with its features set as on most such cards: sramecc on, and xnack off unless HSA_XNACK is 1."""
    settings = {target.xnack for target in targets} - {""}
    if len(settings) > 1:
        raise InputError("--targets: a process has xnack on for all its GPUs, or for none. Run the command twice.")
    xnack = min(settings, default="+" if os.environ.get("HSA_XNACK") == "1" else "-")
    gpus = []
    for target in targets:
        if target.is_generic or target.processor == SPIRV or target.processor.endswith("-strict"):
            example = members_of(target.processor)[0] if target.is_generic else "gfx90a"
            raise InputError(
                f"--targets: {target.processor} is a kind of code, and no GPU. Name one, such as {example}."
            )
        gpus.append(in_mode(target.processor, target.sramecc or "+", xnack))
    return gpus


def _report(result: Result, as_typed: dict[Target, Target]) -> None:
    for warning in result.warnings:
        _say(warning, "warning")
    for fault in result.faults:
        _print_fault(fault, as_typed.get(fault.gpu, fault.gpu))
    if result.faults or result.warnings:
        return
    if result.kernel_count:
        _say(f"each registered kernel has code ({result.kernel_count} in all). None was executed.", "note")
        return
    _say("the command registered no kernel, so none was checked.", "note")
    runtime = newest_installed_runtime()
    for gpu in as_typed:
        if runtime.lacks(gpu.processor):
            _say(unknown_gpu(runtime, gpu), "warning")


def _print_fault(fault: Fault, target: Target) -> None:
    count = len(fault.kernels)
    what = {0: "device variables", 1: "1 kernel"}.get(count, f"{count} kernels")
    _say(f"{fault.file} registers {what} with no code that loads on {target}. {fault.cause}", "error")
    lines = fault.kernels[:_MOST_KERNELS_NAMED]
    if count > _MOST_KERNELS_NAMED:
        lines.append(f"and {count - _MOST_KERNELS_NAMED} more")
    for line in lines:
        print(f"   {terminal.safe(line)}", file=sys.stderr)


def _say(text: str, kind: str) -> None:
    """Standard output is the command's alone."""
    terminal.complain(SIMULATE.name, text, kind)


def _end_by_signal(number: int) -> None:
    """The caller sees what it would have seen of the command itself."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
