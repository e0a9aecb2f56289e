"""Findings for someone who wants to run a program, and cannot change how it was built."""

import os
from collections.abc import Iterable, Sequence

from ..._gpu.machine import Gpu, usual_override
from ..._gpu.targets import Target, serves, spelled
from ..._inventory.installed import Database, InstalledFamily, installed_prefixes, is_chosen_by_hand
from ..._layout.family import Family, processor_of
from ..findings import ERROR, Finding, finding
from ..rules.coverage import measured_targets
from ..subject import Subject

_FOR_PACKAGERS = ("unexpected-target", "undeclared-device-code", "device-debug-info", "near-link-limit")
_ABOUT_THE_GPU = ("missing-target", "wrong-target-selected", "unloadable-device-code")


def for_users(findings: Iterable[Finding], gpus: Sequence[Gpu], subject: Subject) -> list[Finding]:
    # The kernel says which half is needed, wherever it says whether a GPU has sramecc.
    ignored = (*_FOR_PACKAGERS, "half-covered-target") if gpus else _FOR_PACKAGERS
    gpus = subject.as_its_runtime_sees(gpus)
    kept = _with_unknown_gpus([item for item in findings if item.tag not in ignored], gpus, subject)
    return [_with_override(_with_users_remedy(item, gpus), gpus, subject) for item in kept]


def _with_unknown_gpus(findings: list[Finding], gpus: Sequence[Gpu], subject: Subject) -> list[Finding]:
    """Returns the findings, adjusted for the GPUs that HIP does not know.

    HIP leaves out a GPU that it does not know. That does no harm beside one that it knows, and is fatal without.
    """
    unknown = [Target(gpu.processor) for gpu in gpus if subject.runtime_lacks(gpu.processor)]
    if not unknown:
        return findings
    others = [item for item in findings if item.tag != "runtime-lacks-gpu"]
    user = (subject.code or subject.rocm_users())[0]
    tag, outcome = "runtime-lacks-gpu", "uses only this machine's other GPUs"
    if len(unknown) == len(gpus):
        tag, outcome = "unloadable-device-code", "finds no GPU on this machine"
    cause = (
        f"This file would use {user.runtime.name}, which does not know {' '.join(spelled(unknown))}, and so {outcome}."
    )
    found = finding(tag, user.package, user.path, cause, unknown)
    return [*others, found._replace(own_remedy="Install a build that uses a newer HIP runtime.")]


def _with_override(item: Finding, gpus: Sequence[Gpu], subject: Subject) -> Finding:
    """Names HSA_OVERRIDE_GFX_VERSION where it is the cause of an error, and where it would be the usual cure."""
    affected = [gpu for gpu in gpus if gpu.processor in _processors(item)]
    if item.tag not in _ABOUT_THE_GPU or not affected:
        return item
    gpu = affected[0]
    cause = f"{item.cause} {gpu.disguise}." if gpu.disguise else item.cause
    if gpu.ignored_variable:
        cause += f" HIP 5 ignores {gpu.ignored_variable}."
    held = [target.processor for target in measured_targets(subject)]
    has_own_code = any(serves(code, gpu.hardware) for code in held) and not subject.runtime_lacks(gpu.hardware)
    if gpu.disguise and has_own_code:
        return item._replace(
            cause=cause, own_remedy=f"Unset {gpu.override_variable}: there is code for {gpu.hardware}."
        )
    usable = [code for code in held if not subject.runtime_lacks(code)]
    cure = "" if has_own_code else usual_override([each.hardware for each in gpus], usable)
    return item._replace(cause=cause, own_remedy=f"{item.remedy} {cure}".strip())


def _with_users_remedy(item: Finding, gpus: Sequence[Gpu]) -> Finding:
    if item.severity != ERROR:
        return item
    remedy = item.own_remedy
    if item.tag in ("missing-target", "wrong-target-selected"):
        remedy = _hiding(item, gpus, remedy) or remedy or f"Install a build that has code for {_processors(item)[0]}."
    elif item.tag == "missing-kernel-store":
        remedy = item.remedy
    elif item.tag == "no-device-code":
        remedy = "If its code is in a package that it depends on, check that too. Else get a build for AMD GPUs."
    return item._replace(suspicion="", own_remedy=remedy or "Install it again, and if that does not help, report it.")


def _hiding(item: Finding, gpus: Sequence[Gpu], other_way: str) -> str:
    """Returns the advice to hide a GPU, where that helps.

    HIP gives up at the first visible GPU that it has no code for, even if the others have.
    """
    served = [gpu for gpu in gpus if gpu.processor not in _processors(item)]
    if not served:
        return ""
    numbers = ",".join(str(gpu.number) for gpu in served)
    unset = " unset HIP_VISIBLE_DEVICES;" if "HIP_VISIBLE_DEVICES" in os.environ else ""
    hide = f"To run on {served[0].processor} alone, hide the other GPU:{unset} export ROCR_VISIBLE_DEVICES={numbers}"
    return f"{other_way} {hide}".strip()


def as_wrong_choice(item: Finding, family: InstalledFamily, selected: str | None, database: Database) -> Finding:
    """Returns the same finding, with what to install or select, if another of the family's targets would serve."""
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
        remedy = _to_install(target, part(target))
    elif family.name not in family.members:
        remedy = f"{_to_install(processor, part(processor))}, or else {family.name}"
    else:
        return item._replace(own_remedy=f"{family.name} has no build for {processor}. Ask its maintainer for one.")
    in_use = f"{family.name} uses its files for {selected}. " if selected else ""
    return item._replace(tag="wrong-target-selected", cause=in_use + item.cause, own_remedy=remedy)


def _to_install(target: str, package: str) -> str:
    """Returns the same words as rocm-select and the maintainer scripts use."""
    return f"To use {target}, run: sudo apt install {package}"


def _processors(item: Finding) -> list[str]:
    return [target.partition(":")[0] for target in item.targets] or ["this GPU"]
