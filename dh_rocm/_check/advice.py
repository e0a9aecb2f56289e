"""Findings for someone who wants to run a program, and cannot change how it was built."""

import os
from collections.abc import Iterable, Sequence

from .._gpu.machine import Gpu
from .._gpu.targets import serves, serving_targets
from .._inventory.installed import Database, InstalledFamily, installed_prefixes, is_chosen_by_hand
from .._layout.family import Family, processor_of
from .findings import ERROR, Finding

_FOR_PACKAGERS = ("unexpected-target", "undeclared-device-code", "device-debug-info", "near-link-limit")


def for_users(findings: Iterable[Finding], gpus: Sequence[Gpu]) -> list[Finding]:
    # The kernel says which half is needed, wherever it says whether a GPU has sramecc.
    ignored = (*_FOR_PACKAGERS, "half-covered-target") if gpus else _FOR_PACKAGERS
    return [_with_users_remedy(item, gpus) for item in findings if item.tag not in ignored]


def _with_users_remedy(item: Finding, gpus: Sequence[Gpu]) -> Finding:
    if item.severity != ERROR:
        return item
    remedy = item.own_remedy
    if item.tag in ("missing-target", "wrong-target-selected"):
        remedy = _hiding(item, gpus, remedy) or remedy or f"Install a build that has code for {_processors(item)[0]}."
    elif item.tag == "no-device-code":
        remedy = "If its code is in a package that it depends on, check that too. Else get a build for AMD GPUs."
    return item._replace(suspicion="", own_remedy=remedy or "Install it again, and if that does not help, report it.")


def _hiding(item: Finding, gpus: Sequence[Gpu], other_way: str) -> str:
    """HIP gives up at the first visible GPU that it has no code for, even if the others have."""
    served = [gpu for gpu in gpus if gpu.processor not in _processors(item)]
    if not served:
        return ""
    numbers = ",".join(str(gpu.number) for gpu in served)
    unset = " unset HIP_VISIBLE_DEVICES;" if "HIP_VISIBLE_DEVICES" in os.environ else ""
    hide = f"To run on {served[0].processor} alone, hide the other GPU:{unset} export ROCR_VISIBLE_DEVICES={numbers}"
    return f"{other_way} {hide}".strip()


def as_wrong_choice(item: Finding, family: InstalledFamily, selected: str | None, database: Database) -> Finding:
    """The same finding, with what to install or select, if another of the family's targets would serve."""
    processor = _processors(item)[0]
    if selected and serves(selected, processor):
        return item  # it is the right one, and is broken

    def serving(candidates: Iterable[str | None]) -> str | None:
        found = [candidate for candidate in candidates if candidate and serves(candidate, processor)]
        return min(found, key=len, default=None)  # a generic target has the longer name

    part = Family(family.name).part
    if selected and (target := serving(installed_prefixes(family))):
        remedy = (
            f"{target} is installed too. Select it: sudo rocm-select set {target}, or for one command: "
            f"rocm-select run --target {target} -- COMMAND."
        )
        if is_chosen_by_hand(family):
            remedy = f"{selected} was chosen by hand. rocm-select shows the command that undoes that."
    elif serving(map(processor_of, family.members)):
        return item
    elif target := serving(map(processor_of, database.installable_parts(family))):
        remedy = f"Install that GPU's package: sudo apt install {part(target)}"
    elif any(map(processor_of, family.members)) and family.name not in family.members:
        candidates = " or ".join(map(part, serving_targets(processor)))
        remedy = f"Install {family.name}, or {candidates} if there is such a package."
    else:
        return item._replace(own_remedy=f"{family.name} has no build for {processor}. Ask its maintainer for one.")
    in_use = f"{family.name} uses its files for {selected}. " if selected else ""
    return item._replace(tag="wrong-target-selected", cause=in_use + item.cause, own_remedy=remedy)


def _processors(item: Finding) -> list[str]:
    return [target.partition(":")[0] for target in item.targets] or ["this GPU"]
