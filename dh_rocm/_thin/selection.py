"""Decides what becomes of each file of a package or a folder. It only reads, and raises every refusal."""

import copy
import os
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
from .._gpu.kernel_stores import is_store_data
from .._gpu.targets import SPIRV, Target, in_order, serves, uncovered
from .._inventory.package import File, Package
from .._inventory.users import EVERYONE, Links, users_of
from .._layout.drop_in import stands_in_for
from .._layout.family import parent_of
from .._layout.paths import prefix_processor
from .._rewrite.bundles import Wanted
from .._runtime.finder import RuntimeFinder

_STOPPING = ("missing-target", "unreadable-device-code", "mislabelled-code-object")
# These stop nothing, since the thin copy is no worse than the original.
_CARRIED_OVER = (
    "missing-kernels",
    "missing-kernel-store",
    "missing-tensile-index",
    "missing-tensile-file",
    "unloadable-device-code",
    "runtime-lacks-gpu",
)
_NAMES_ANOTHER_GPU = "it names another GPU, but is not known to be that GPU's code or generated data"
_IS_STILL_USED = "it names another GPU, but a GPU that is kept can use it, or a link that stays leads to it"
_MOST_FAULTS_SHOWN = 10


class Selection(NamedTuple):
    thinned: dict[str, Wanted]  # by path
    dropped: list[str]
    whole: dict[str, str]  # the files that keep other GPUs' code, each with the reason
    left_alone: dict[str, str]  # the other files that may be for other GPUs, each with the reason
    kept: list[Target]  # the code that the GPUs will use
    losing_spirv: set[str]  # among the thinned files
    warnings: Sequence[str] = ()


def select(package: Package, targets: Sequence[Target], is_excluded: Callable[[str], bool], remedy: str) -> Selection:
    """Returns the files to thin and to leave out. `remedy` says how to get past a file that lacks a target."""
    tableless = _without_section_table(package)
    findings = _findings(package, targets, lambda path: path in tableless or is_excluded(path))
    _require_sound(package, findings, remedy)
    doubts = [item for item in findings if item.tag in _CARRIED_OVER]
    if package.is_loose:  # a lone library's store is not part of the input
        doubts = [item for item in doubts if item.tag != "missing-kernel-store"]
    if any(is_excluded(path) for path, _ in package.readable()):
        with_excluded = _findings(package, targets, lambda path: path in tableless)
        doubts += [item for item in with_excluded if item.tag in _STOPPING]
    return sort_files(package, targets, is_excluded)._replace(warnings=list(map(_line, doubts)))


def accepted_targets(package: Package, targets: Sequence[Target]) -> list[Target]:
    """Returns those of the targets that `select` would not refuse, if it were given each alone."""
    tableless = _without_section_table(package)
    faults = [item for item in _findings(package, targets, tableless.__contains__) if item.tag in _STOPPING]
    if any(item.tag != "missing-target" for item in faults):
        return []
    lacking = {name for item in faults for name in item.targets}
    return [target for target in targets if str(target) not in lacking]


def sort_files(package: Package, targets: Sequence[Target], is_excluded: Callable[[str], bool]) -> Selection:
    """Returns the selection for a package that is known to be sound."""

    def is_needed(meant_for: frozenset[str]) -> bool:
        return any(
            serves(code, each.processor) or serves(each.processor, code) for code in meant_for for each in targets
        )

    removable = {path for path in _known_files(package) if not is_excluded(path) and not prefix_processor(path)}
    users = users_of(
        package.files,
        stays=lambda path: path not in removable,
        resolve=lambda meant_for: EVERYONE if is_needed(meant_for) else frozenset(),
        thins_linked_folders=True,
    )
    # A file with another GPU's code and no GPU's name has got this far only by an override.
    dropped = {path for path, own in users.items() if not own and (naming(path) or package.files[path].link)}
    whole = dict.fromkeys(_without_section_table(package), "it has no ELF section table to find its code by")
    thinned, losing_spirv = {}, set()
    kept: set[Target] = set()
    runtimes = RuntimeFinder([package])
    for path, contents in package.readable():
        if path in dropped or is_excluded(path):
            continue
        wanted = Wanted(targets, runtimes.runtime_of(package, path, contents))
        needed = [_needed_code(unit, wanted) for unit in contents.units]
        kept.update(*needed)
        if needed == [unit.targets for unit in contents.units]:
            continue
        if reason := _why_whole(package.files[path], contents, targets):
            whole[path] = reason
            continue
        thinned[path] = wanted
        if any(Target(SPIRV) in unit.targets - own for unit, own in zip(contents.units, needed, strict=True)):
            losing_spirv.add(path)
    left_alone = {}
    for path in sorted(package.files.keys() - dropped - whole.keys() - thinned.keys()):
        named = None if package.is_loose or is_excluded(path) else naming(path)
        if named and not is_needed(named.processors):
            left_alone[path] = _IS_STILL_USED if path in removable else _NAMES_ANOTHER_GPU
        elif package.files[path].archive and not is_excluded(path):
            left_alone[path] = "it is an archive, which is not opened; if it has GPU code, thin it by itself"
    return Selection(thinned, sorted(dropped), whole, left_alone, in_order(kept), losing_spirv)


def is_per_gpu_already(package: Package) -> bool:
    """Returns whether a .deb is one of a family's per-GPU packages, or has their files. A thin one does not count."""
    is_part = bool(parent_of(package.name)) and not stands_in_for(package.fields)
    return is_part or any(map(prefix_processor, package.files))


def _known_files(package: Package) -> set[str]:
    """Returns all that may be removed: loose kernels, their stores' data, and links that lead only to those.

    A name proves nothing, since gemm_gfx1030.s may be the only copy of somebody's work.
    """
    if package.is_loose:
        return set()
    # The input may itself be a store, as /opt/rocm/share/miopen/db is.
    root = os.path.abspath(package.origin)
    known = {path for path, contents in package.readable() if contents.form in LOOSE_FORMS}
    kernel_folders, links = set(map(os.path.dirname, known)), Links(package.files)
    for path in filter(naming, package.files):
        if is_store_data(f"{root}/{path}", is_beside_kernels=os.path.dirname(path) in kernel_folders):
            known.add(path)
    for path, file in package.files.items():
        if file.link is not None:
            ends = {end for end in links.needed_by(path) if package.files[end].link is None}
            if ends and ends <= known:
                known.add(path)
    return known


def _without_section_table(package: Package) -> list[str]:
    return [path for path, contents in package.readable() if contents.lacks_section_table]


def _needed_code(unit: Unit, wanted: Wanted) -> set[Target]:
    held = [code.target for code in unit.code]
    return wanted.runtime.kept(held, wanted.targets, is_plain_bundle=unit.is_plain_bundle)


def _why_whole(file: File, contents: Contents, targets: Sequence[Target]) -> str:
    if prefix_processor(file.path):
        return "it is part of a per-target package, so remove that package instead"
    if contents.error or any(uncovered(targets, unit.targets) for unit in contents.units):
        return "it does not serve every GPU that is kept"
    return why_it_stays_whole(contents)


def _findings(package: Package, targets: Sequence[Target], is_ignored: Callable[[str], bool]) -> list[Finding]:
    judged = copy.copy(package)
    judged.exclude_where(lambda path: is_ignored(path) or bool(prefix_processor(path)))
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
        filter(None, [f"{item.package}: {item.tag}", *item.targets, item.path and f"[{item.path}]", item.statement])
    )
