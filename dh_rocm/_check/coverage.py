"""Which expected targets the device code serves, by the runtime's rules."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._formats.any_file import KPACK
from .._formats.model import Unit
from .._gpu import tables
from .._gpu.targets import SPIRV, Target, in_order, is_covered, is_wholly_covered, served_modes, serves, spelled
from .findings import Finding, finding
from .subject import Item, Subject


class _Duty(NamedTuple):
    """A file, or a pool of files, with the targets that it alone must serve."""

    package: str
    path: str | None
    expected: frozenset[Target]
    served: frozenset[Target]
    units: list[Unit]
    cause: str = ""

    def missing(self) -> list[Target]:
        return [target for target in self.expected if not is_covered(target, self.served)]


def coverage_findings(subject: Subject, expected: Iterable[Target], elsewhere: Iterable[str] = ()) -> Iterator[Finding]:
    """`elsewhere` names the processors whose own files are in packages that were not given."""
    wanted = frozenset(expected)
    for duty in _duties(subject, wanted, frozenset(elsewhere)):
        missing = duty.missing()
        if missing:
            cause, suspicion = (duty.cause, "") if duty.cause else _cause(duty, missing)
            yield finding("missing-target", duty.package, duty.path, cause, missing)._replace(suspicion=suspicion)
        if half := [t for t in duty.expected if t not in missing and not is_wholly_covered(t, duty.served)]:
            held = (code.target for unit in duty.units for code in unit.code)
            relevant = [target for target in held if any(serves(target.processor, t.processor) for t in half)]
            yield finding("half-covered-target", duty.package, duty.path, f"It holds {_list(relevant)}.", half)
    by_name = _ByName(wanted)
    for item in subject.code:
        own = by_name.of(item) if item.naming and not item.naming.in_file_name else wanted
        if extra := [target for target in item.contents.targets if not served_modes(frozenset([target]), own)]:
            cause = f"Expected here: {_list(own)}." if own else "No expected target has this folder's name."
            yield finding("unexpected-target", item.package, item.path, cause, extra)


def measured_targets(subject: Subject, also: Iterable[Target] = ()) -> list[Target]:
    """The processors that all the code covers; with xnack+ where only that is held."""
    if not subject.code:
        return []
    processors = {target.processor for target in (*subject.held_targets(), *also)} - {SPIRV}
    candidates = frozenset(Target(processor, xnack=xnack) for processor in processors for xnack in ("", "+"))
    covered = set(candidates)
    for duty in _duties(subject, candidates, frozenset()):
        covered.difference_update(duty.missing())
    return in_order(target for target in covered if not target.xnack or Target(target.processor) not in covered)


class _ByName:
    """The expected targets that a named file is for."""

    def __init__(self, expected: frozenset[Target]) -> None:
        self._expected = expected
        self._known: dict[frozenset[str], frozenset[Target]] = {}

    def of(self, item: Item) -> frozenset[Target]:
        named = item.naming.processors if item.naming else frozenset()
        if named not in self._known:
            self._known[named] = frozenset(t for t in self._expected if any(serves(p, t.processor) for p in named))
        return self._known[named]


def _duties(subject: Subject, expected: frozenset[Target], elsewhere: frozenset[str]) -> Iterator[_Duty]:
    pooled = frozenset(target for target in expected if target.processor not in elsewhere)
    pools: dict[str, list[Item]] = defaultdict(list)
    by_name = _ByName(expected)
    for item in subject.code:
        if item.contents.form == KPACK:
            continue
        if item.naming:
            pools[item.naming.pool].append(item)
        elif not item.contents.error:
            yield _duty(item, expected)
    for pool, items in pools.items():
        own_duties = [duty for item in items if (duty := _own_duty(item, by_name.of(item)))]
        yield from own_duties
        if len(items) == 1 and subject.packages[0].is_loose and not own_duties:
            yield _duty(items[0], pooled)
            continue
        already = {target for duty in own_duties for target in duty.expected}
        served = frozenset().union(*(_served(item.contents.units, expected) for item in items))
        units = [unit for item in items for unit in item.contents.units]
        path = items[0].path if len(items) == 1 else pool or os.path.dirname(items[0].path) or "."
        cause = f"No file here is for them, beside those for {_list(t for unit in units for t in unit.targets)}."
        yield _Duty(subject.name, path, pooled - already, served, units, cause)
    yield from _siblings_without_code(subject, by_name)
    yield from _kpack_duties(subject, pooled)


def _duty(item: Item, expected: frozenset[Target]) -> _Duty:
    return _Duty(item.package, item.path, expected, _served(item.contents.units, expected), item.contents.units)


def _own_duty(item: Item, own: frozenset[Target]) -> _Duty | None:
    """Files for one processor may share its modes out among them, but only by saying so in their names."""
    if item.contents.error or item.naming is None:
        return None
    is_one_of_a_set = item.naming.in_file_name or item.naming.has_features or item.is_parts_kernel
    if is_one_of_a_set or len(item.naming.processors) > 1:
        units = item.contents.units
        everything = served_modes(item.contents.targets, own)
        if len(units) == 1 or _served(units, own) == everything:
            return None
        own = frozenset(target for target in own if is_covered(target, everything))
    return _duty(item, own)


def _siblings_without_code(subject: Subject, by_name: _ByName) -> Iterator[_Duty]:
    """One target's build of a file may have left HIP out altogether."""

    def place(item: Item) -> tuple[str, str] | None:
        if item.naming is None or item.naming.in_file_name:
            return None
        return item.naming.pool, item.path[len(item.naming.pool) :].lstrip("/").partition("/")[2]

    with_code = {place(item) for item in subject.code} - {None}
    for item in subject.items:
        contents = item.contents
        if not (contents.units or contents.error or contents.kpack_name) and place(item) in with_code:
            cause = "It has no device code, although the same file has for other targets."
            yield _Duty(item.package, item.path, by_name.of(item), frozenset(), [], cause)


def _kpack_duties(subject: Subject, expected: frozenset[Target]) -> Iterator[_Duty]:
    """Archives share a host file's targets out among them."""
    holders: dict[str, list[tuple[Item, Unit]]] = defaultdict(list)
    for item in subject.code:
        if item.contents.form == KPACK:
            for unit in item.contents.units:
                holders[unit.name].append((item, unit))
    for held in holders.values():
        merged = Unit(tuple(code for _, unit in held for code in unit.code), held[0][1].name)
        yield _Duty(held[0][0].package, held[0][0].path, expected, _served([merged], expected), [merged])
    names = {re.sub(r"#\d+$", "", name) for name in holders}
    for item in subject.items:
        if item.contents.kpack_name is not None and item.contents.kpack_name not in names:
            cause = "Its device code is in a kpack archive, but no archive in the input holds it."
            yield _Duty(item.package, item.path, expected, frozenset(), [], cause)


def _served(units: list[Unit], expected: frozenset[Target]) -> frozenset[Target]:
    first, *others = (served_modes(targets, expected) for targets in {unit.targets for unit in units})
    return first.intersection(*others)


def _cause(duty: _Duty, missing: list[Target]) -> tuple[str, str]:
    """What is so, and what may have led to it."""

    def lacks(unit: Unit) -> bool:
        return not all(is_covered(target, served_modes(unit.targets, duty.expected)) for target in missing)

    lacking = [unit for unit in duty.units if lacks(unit)]
    held = frozenset().union(*(unit.targets for unit in lacking))
    which = "It holds"
    if len(lacking) < len(duty.units):
        example = f" (such as {lacking[0].name})" if lacking[0].name else ""
        which = f"{len(lacking)} of its {len(duty.units)} translation units{example} hold"
    cause = f"{which} {_list(held) or 'no code object'}."
    if any(Target(target.processor, xnack="+") in held for target in missing):
        return f"{cause} xnack is off unless the user sets HSA_XNACK=1, so xnack+ alone is not enough.", ""
    if len(held) == 1 and str(*held) in tables.COMPILER_DEFAULTS:
        return cause, "That is the compiler's default, so upstream probably ignored the GPU option."
    if Target(SPIRV) in held:
        return f"{cause} SPIR-V is compiled at run time, and proves nothing about a GPU.", ""
    return cause, "Upstream probably ignored the GPU option, or dropped targets that it does not know."


def _list(targets: Iterable[Target]) -> str:
    return " ".join(spelled(targets))
