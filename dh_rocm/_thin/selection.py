"""Decides what becomes of each file of a package or a folder. It only reads, and raises every refusal."""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._check.findings import Finding
from .._check.rules.judge import judge
from .._check.subject import Subject
from .._check.verdict import Verdict
from .._errors import Error
from .._formats.any_file import LOOSE_FORMS, why_it_stays_whole
from .._formats.model import Contents, Unit
from .._gpu.file_names import naming
from .._gpu.targets import Target, serves, uncovered
from .._inventory.package import File, Package
from .._inventory.users import EVERYONE, users_of
from .._layout.paths import prefix_processor
from .._rewrite.bundles import Wanted
from .._runtime.finder import RuntimeFinder

_STOPPING = ("missing-target", "unreadable-device-code", "mislabelled-code-object")
# These stop nothing, since the thin copy is no worse than the original.
_CARRIED_OVER = ("missing-kernels", "unloadable-device-code", "runtime-lacks-gpu")
# People and programs use these whatever the GPU, although one may be in the name.
_NOT_FOR_A_GPU = re.compile(
    r"(^|/)(include|doc|man|var|etc|s?bin|src|\.git)/|\.(pyc?|sh|c|cpp|hip|h|hpp|inc|cmake|html?|md|rst)$"
)
_MOST_FAULTS_SHOWN = 10


class Selection(NamedTuple):
    thinned: dict[str, Wanted]  # by path
    dropped: list[str]
    whole: dict[str, str]  # the files that keep other GPUs' code, each with the reason
    warnings: list[str]


def select(package: Package, targets: Sequence[Target], is_excluded: Callable[[str], bool], remedy: str) -> Selection:
    """Returns the files to thin and to leave out. `remedy` says how to get past a file that lacks a target."""

    kernels = {path for path, contents in package.readable() if contents.form in LOOSE_FORMS}
    kernel_folders = set(map(os.path.dirname, kernels))

    def stays(path: str) -> bool:
        if is_excluded(path) or prefix_processor(path):
            return True
        # A folder may hold anything, so there a GPU's name alone condemns only the data beside kernels.
        is_stray = not package.fields and os.path.dirname(path) not in kernel_folders
        return path not in kernels and (is_stray or bool(_NOT_FOR_A_GPU.search(path)))

    def resolve(meant_for: frozenset[str]) -> frozenset[str]:
        is_needed = any(
            serves(code, each.processor) or serves(each.processor, code) for code in meant_for for each in targets
        )
        return EVERYONE if is_needed else frozenset()

    tableless = [path for path, contents in package.readable() if contents.lacks_section_table]
    findings = _findings(package, targets, lambda path: path in tableless or is_excluded(path))
    _require_sound(package, findings, remedy)
    doubts = [item for item in findings if item.tag in _CARRIED_OVER]
    if any(is_excluded(path) for path, _ in package.readable()):
        with_excluded = _findings(package, targets, lambda path: path in tableless)
        doubts += [item for item in with_excluded if item.tag in _STOPPING]
    users = {} if package.is_loose else users_of(package.files, stays, resolve)
    # A file with another GPU's code and no GPU's name has got this far only by an override.
    dropped = {path for path, own in users.items() if not own and (naming(path) or package.files[path].link)}
    whole = dict.fromkeys(tableless, "it has no ELF section table to find its code by")
    thinned = {}
    runtimes = RuntimeFinder([package])
    for path, contents in package.readable():
        wanted = Wanted(targets, runtimes.runtime_of(package, path, contents))
        if all(_is_all_needed(unit, wanted) for unit in contents.units) or path in dropped or is_excluded(path):
            continue
        if reason := _why_whole(package.files[path], contents, targets):
            whole[path] = reason
        else:
            thinned[path] = wanted
    return Selection(thinned, sorted(dropped), whole, list(map(_line, doubts)))


def _is_all_needed(unit: Unit, wanted: Wanted) -> bool:
    held = [code.target for code in unit.code]
    return unit.targets == wanted.runtime.kept(held, wanted.targets, is_plain_bundle=unit.is_plain_bundle)


def _why_whole(file: File, contents: Contents, targets: Sequence[Target]) -> str:
    if prefix_processor(file.path):
        return "it is part of a per-target package, so remove that package instead"
    if contents.error or any(uncovered(targets, unit.targets) for unit in contents.units):
        return "it does not serve every GPU that is kept"
    return why_it_stays_whole(contents)


def _findings(package: Package, targets: Sequence[Target], is_ignored: Callable[[str], bool]) -> list[Finding]:
    judged = Package(package.origin, is_loose=package.is_loose)
    judged.is_deb = package.is_deb
    judged.fields, judged.overrides, judged.error = package.fields, package.overrides, package.error
    judged.files = {
        path: file for path, file in package.files.items() if not is_ignored(path) and not prefix_processor(path)
    }
    subject, verdict = Subject([judged]), Verdict()
    verdict.add(subject, judge(subject, targets))
    return verdict.findings


def _require_sound(package: Package, findings: list[Finding], remedy: str) -> None:
    faults = [item for item in findings if item.tag in _STOPPING]
    if not faults:
        return
    problem = "is damaged or cannot be opened. Get or build it again, or correct its permissions."
    if faults[0].tag == "missing-target":
        problem = f"lacks a target that it is to keep. {remedy}"
    raise Error(
        f"nothing was thinned: {faults[0].path or package.name} {problem}",
        "\n".join(f"E: {_line(item)}" for item in faults[:_MOST_FAULTS_SHOWN]),
    )


def _line(item: Finding) -> str:
    return " ".join(
        filter(None, [f"{item.package}: {item.tag}", *item.targets, item.path and f"[{item.path}]", item.cause])
    )
