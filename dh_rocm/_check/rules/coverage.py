"""What follows from the duties: the findings about targets, and the targets that a package serves."""

from collections.abc import Iterable, Iterator, Sequence

from ..._formats.kernels import short_name
from ..._formats.model import Unit
from ..._gpu import tables
from ..._gpu.targets import SPIRV, Target, in_order, is_covered, is_wholly_covered, picked, served_modes, spelled
from ..findings import GPUS, Finding, finding
from ..subject import Subject
from .duties import FIRST_FIT, Duty, Question, duties, is_taken_before_own_code, served_by

_COMMAS = (
    "If the build log has --offload-arch=A,B, note that clang 21 keeps only A: give the option once for each GPU, "
    "or compile with hipcc."
)


def coverage_findings(subject: Subject, expected: Sequence[Target], elsewhere: Iterable[str] = ()) -> Iterator[Finding]:
    question = Question(subject, expected, frozenset(elsewhere))
    for duty in duties(question):
        if missing := duty.missing():
            cause, suspicion = (duty.cause, "") if duty.cause else _cause(duty, missing, expected)
            yield finding("missing-target", duty.package, duty.path, cause, missing)._replace(suspicion=suspicion)
        yield from _half_covered(duty, [target for target in duty.expected if target not in missing])
    yield from _unexpected(question)


def measured_targets(subject: Subject, also: Iterable[Target] = ()) -> list[Target]:
    """Returns the processors that all the code covers; with xnack+ where only that is held."""
    if not subject.code:
        return []
    processors = {target.processor for target in (*subject.held_targets(), *also)} - {SPIRV}
    covered = {Target(processor, xnack=xnack) for processor in processors for xnack in ("", "+")}
    for duty in duties(Question(subject, covered)):
        covered.difference_update(duty.missing())
    return in_order(target for target in covered if not target.xnack or Target(target.processor) not in covered)


def _half_covered(duty: Duty, covered: list[Target]) -> Iterator[Finding]:
    half = [target for target in covered if duty.units and not is_wholly_covered(target, duty.served)]
    if half:
        relevant = set().union(*(picked(unit.targets, half) for unit in duty.units))
        yield finding(
            "half-covered-target",
            duty.package,
            duty.path,
            f"This file serves {GPUS} only with some feature settings. It holds {_list(relevant)}.",
            half,
        )
    unlinkable: set[Target] = set()
    for held in {unit.targets for unit in duty.units if unit.is_relocatable}:
        unlinkable.update(target for target in covered if target not in half and _only_with_features(target, held))
    if unlinkable:
        cause = (
            "This file's relocatable code has only feature settings, and a link for the plain name takes none of them."
        )
        item = finding("half-covered-target", duty.package, duty.path, cause, unlinkable)
        yield item._replace(own_remedy="Build it for the plain name, or declare the targets with their features.")


def _only_with_features(target: Target, held: frozenset[Target]) -> bool:
    own = [code for code in held if code.processor == target.processor]
    return bool(own) and not any(
        code.xnack in ("", target.xnack) and code.sramecc in ("", target.sramecc) for code in own
    )


def _unexpected(question: Question) -> Iterator[Finding]:
    for item in question.subject.code:
        is_in_targets_folder = item.naming and not item.naming.in_file_name
        own = question.named_in(item) if is_in_targets_folder else question.expected
        if extra := [target for target in item.targets if not served_modes(frozenset([target]), own)]:
            reason = f"Expected here: {_list(own)}." if own else "No expected target has this folder's name."
            cause = f"This file has code for {GPUS}. {reason}"
            yield finding("unexpected-target", item.package, item.path, cause, extra)


def _cause(duty: Duty, missing: list[Target], listed: Sequence[Target]) -> tuple[str, str]:
    """Returns what is so, and what may have led to it."""

    def lacks(unit: Unit) -> bool:
        return not all(is_covered(target, served_by([unit], duty.expected, duty.runtime)) for target in missing)

    lacking = list(filter(lacks, duty.units))
    held = frozenset().union(*(unit.targets for unit in lacking))
    which = f"This file cannot run on {GPUS}. It holds"
    if len(lacking) < len(duty.units):
        example = f" (such as {lacking[0].name})" if lacking[0].name else ""
        share = f"{len(lacking)} of its {len(duty.units)}"
        which = f"This file cannot run on {GPUS}: {share} translation units{example} hold"
    if hollow := [code for unit in lacking for code in unit.code if code.is_hollow]:
        targets = _list(code.target for code in hollow)
        cause = f"{which} no kernel for {targets}, where {short_name(hollow[0].lacked_examples[0])} is needed."
        for unit in lacking:
            if any(code.is_hollow and is_taken_before_own_code(code, unit, missing) for code in unit.code):
                return f"{cause} {FIRST_FIT}", ""
        return cause, "Upstream probably compiles its kernels only for the processors that it knows."
    cause = f"{which} {_list(held) or 'no code object'}."
    if any(Target(target.processor, xnack="+") in held for target in missing):
        return f"{cause} xnack is off unless the user sets HSA_XNACK=1, so xnack+ alone is not enough.", ""
    is_default = len(held) == 1 and str(*held) in tables.COMPILER_DEFAULTS
    suspicion = "That is the compiler's default, so upstream probably ignored the GPU option." if is_default else ""
    if len(duty.expected) > 1 and held in ({listed[0]}, {in_order(listed)[0]}):
        return f"{cause} That is only the first of the {len(duty.expected)} targets.", f"{suspicion} {_COMMAS}".strip()
    if is_default:
        return cause, suspicion
    if Target(SPIRV) in held:
        return f"{cause} SPIR-V is compiled at run time, and proves nothing about a GPU.", ""
    return cause, "Upstream probably ignored the GPU option, or dropped targets that it does not know."


def _list(targets: Iterable[Target]) -> str:
    return " ".join(spelled(targets))
