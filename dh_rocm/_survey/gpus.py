"""Targets as sets of real GPUs, which can be compared whatever they were called."""

from collections.abc import Iterable

from .._gpu.targets import SPIRV, Target, gpu_modes, members_of, served_modes

Modes = frozenset[Target]  # GPUs, each with all its features set


def modes_of(targets: Iterable[Target]) -> Modes:
    """Returns each mode of each GPU that code for these targets runs on. A generic target stands for its members."""
    code = frozenset(target for target in targets if target.processor != SPIRV)
    gpus = frozenset(Target(member) for target in code for member in members_of(target.processor))
    return served_modes(code, gpus)


def condensed(modes: Modes) -> list[Target]:
    """Returns the shortest names for some modes: gfx90a for all of its four, and gfx90a:xnack+ for two of them."""
    names = set()
    for mode in modes:
        wider = (Target(mode.processor), mode._replace(sramecc=""), mode._replace(xnack=""), mode)
        names.add(next(name for name in wider if gpu_modes(name) <= modes))
    return list(names)
