"""Runs the function that a wrapper names. The files in wrappers/ are the one list of the wrapped commands."""

import os
from collections.abc import Callable
from importlib import import_module

from .call import Call, Messages


def run_wrapper(step_name: str, child: int, pipe: int, arguments: list[str], messages: Messages) -> int:
    """Runs a step such as "elf_steps.strip", and returns its exit status.

    `child` is front.pl's process, which is still reading the arguments, and writes what it finds into `pipe`.
    """
    module, function = step_name.split(".")
    step: Callable[[Call], int] = getattr(import_module(f".{module}", __package__), function)
    with open(pipe, "rb") as output:
        facts = os.fsdecode(output.read())
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status or not facts:  # debhelper has refused the call, or has found nothing to do
        return status if status >= 0 else 128 - status
    call = Call(facts.split("\0"), arguments, messages)
    call.adopt_environment()
    return step(call)
