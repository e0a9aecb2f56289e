"""Target IDs, and which code runs on which GPU."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import NamedTuple

from . import tables

SPIRV = "amdgcnspirv"
FEATURES = ("sramecc", "xnack")
KNOWN_PROCESSORS = frozenset(tables.PROCESSOR_BY_MACH.values())
PROCESSOR_PATTERN = r"gfx(?:\d{1,2}(?:-\d)?-generic|(?:[6-9]|1\d)\d[0-9a-f](?:-strict)?)"

_GENERIC_OF = {member: generic for generic, members in tables.GENERIC_MEMBERS.items() for member in members.split()}


class Target(NamedTuple):
    """A processor and its features: "+", "-", or "" for either."""

    processor: str
    sramecc: str = ""
    xnack: str = ""

    def __str__(self) -> str:
        settings = zip(FEATURES, (self.sramecc, self.xnack), strict=True)
        return self.processor + "".join(f":{feature}{setting}" for feature, setting in settings if setting)

    @property
    def is_generic(self) -> bool:
        return self.processor.endswith("-generic")


@cache
def parse_id(text: str) -> Target | None:
    """Returns the target for an ID as a compiler writes it, or None if it is not one."""
    processor, *features = text.split(":")
    if processor != SPIRV and not re.fullmatch(r"gfx\d[0-9a-z-]{1,24}", processor):
        return None
    settings = {feature[:-1]: feature[-1:] for feature in features}
    if len(settings) != len(features) or not set(settings) <= set(FEATURES) or not set(settings.values()) <= {"+", "-"}:
        return None
    return Target(processor, **settings)


def has_feature(processor: str, feature: str) -> bool:
    return processor in tables.PROCESSORS_BY_FEATURE[feature].split()


def in_mode(processor: str, sramecc: str, xnack: str) -> Target:
    """Returns a GPU with those of the two settings that it has."""
    return Target(
        processor,
        sramecc if has_feature(processor, "sramecc") else "",
        xnack if has_feature(processor, "xnack") else "",
    )


def serves(code: str, gpu: str) -> bool:
    """Returns whether code for one processor runs on another, features aside."""
    return code in (gpu, _GENERIC_OF.get(gpu))


def serving_targets(gpu: str) -> list[str]:
    """Returns a GPU's own target, and its generic one if it has one."""
    return [gpu, _GENERIC_OF[gpu]] if gpu in _GENERIC_OF else [gpu]


def members_of(processor: str) -> list[str]:
    """Returns the GPUs of a generic target, or else the processor itself."""
    return tables.GENERIC_MEMBERS.get(processor, processor).split()


def runs_on(code: Target, gpu: Target) -> bool:
    """Returns whether the runtime takes this code for this GPU.

    A feature that the code leaves out matches either setting.
    """
    return serves(code.processor, gpu.processor) and code.sramecc in ("", gpu.sramecc) and code.xnack in ("", gpu.xnack)


@cache
def gpu_modes(target: Target) -> frozenset[Target]:
    """Returns each way to set up a GPU that `target` stands for."""

    def settings(feature: str, stated: str) -> tuple[str, ...]:
        may_have = has_feature(target.processor, feature) or target.processor not in KNOWN_PROCESSORS
        return ("+", "-") if may_have and not stated else (stated,)

    return frozenset(
        Target(target.processor, sramecc, xnack)
        for sramecc in settings("sramecc", target.sramecc)
        for xnack in settings("xnack", target.xnack)
    )


@cache
def served_modes(code: frozenset[Target], expected: frozenset[Target]) -> frozenset[Target]:
    """Returns the modes of the expected targets in which some of `code` runs."""
    served = set()
    for mode in frozenset().union(*map(gpu_modes, expected)):
        if any(runs_on(target, mode) for target in code):
            served.add(mode)
    return frozenset(served)


def is_covered(expected: Target, served: frozenset[Target]) -> bool:
    """Returns whether the served modes are enough for a target.

    xnack is off unless the user turns it on, so xnack+ alone does not cover a plain name.
    """
    return any(expected.xnack or mode.xnack != "+" for mode in gpu_modes(expected) & served)


def uncovered(asked: Iterable[Target], held: Iterable[Target]) -> list[Target]:
    """Returns the targets that code for `held` does not cover."""
    asked = list(asked)
    served = served_modes(frozenset(held), frozenset(asked))
    return [target for target in asked if not is_covered(target, served)]


def picked(held: Iterable[Target], asked: Iterable[Target]) -> set[Target]:
    """Returns the code that fits these GPUs best: their own, and a generic target's only in its absence."""
    held, chosen = list(held), set()
    for mode in frozenset().union(*map(gpu_modes, asked)):
        usable = [code for code in held if runs_on(code, mode)]
        own = [code for code in usable if code.processor == mode.processor]
        chosen.update(own or usable)
    return chosen


def is_wholly_covered(expected: Target, served: frozenset[Target]) -> bool:
    return gpu_modes(expected) <= served


def covered_by_all(lists: Collection[Collection[Target]]) -> list[Target]:
    """Returns those of the listed targets that every list covers."""
    common = {target for targets in lists for target in targets}
    for targets in lists:
        common.difference_update(uncovered(common, targets))
    return in_order(common)


def in_order(targets: Iterable[Target]) -> list[Target]:
    """Returns the targets without repeats, in Debian's order: gfx908 gfx90a gfx1010."""
    return sorted(set(targets), key=lambda target: (version_of(target.processor), target))


def spelled(targets: Iterable[Target]) -> list[str]:
    return [str(target) for target in in_order(targets)]


@cache
def version_of(processor: str) -> tuple[int, int, int]:
    """Returns (9, 0, 10) for gfx90a. A generic target gets a version that sorts after its members'."""
    if match := re.match(r"gfx(\d+)(?:-(\d))?-generic", processor):
        return int(match[1]), int(match[2] or 99), 99
    if match := re.match(r"gfx(\d+)(\d)([0-9a-f])", processor):
        return int(match[1]), int(match[2]), int(match[3], 16)
    return 99, 0, 0


def products(processor: str) -> str:
    """Names under which such GPUs are sold; empty if none is known."""
    return "; ".join(tables.PRODUCTS[member] for member in members_of(processor) if member in tables.PRODUCTS)


def served_by_any(processors: Collection[str], targets: Iterable[Target]) -> list[Target]:
    """Returns those of the targets on which code for one of these processors runs, features aside."""
    return [target for target in targets if not set(serving_targets(target.processor)).isdisjoint(processors)]


def variants_of(processor: str, targets: Iterable[Target]) -> list[Target]:
    """Returns the processor with the features that the targets give it, or plain if it is not among them."""
    return [target for target in targets if target.processor == processor] or [Target(processor)]
