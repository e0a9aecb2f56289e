"""Plans the thin copies of P, and makes them once P is finished."""

import os
from collections.abc import Callable, Mapping, Sequence

from ..._control import lintian, package_files
from ..._control.fields import LAYOUT, TARGETS
from ..._formats.model import Effort
from ..._gpu.target_list import parse_target_list
from ..._gpu.targets import Target, spelled, variants_of
from ..._inventory.folder import read_folder
from ..._inventory.package import Package
from ..._layout import drop_in
from ..._layout.family import Family
from ..._merge.source import Source
from ..._system import files, state
from ..._thin.report import WHOLE
from ..._thin.selection import Selection, select
from ..._thin.tree import Tree
from ..model import PackagePlan, ThinCopy
from ..site import Placement

_LEAST_SAVING = 0.25
_REMEDY = f"Have upstream build for it, or leave it out of {TARGETS}."
# Each package gets its own of these.
_NOT_COPIED = ("control", "md5sums")


def plan_thin_copies(family: Family, source: Source) -> Placement:
    overrides = files.read(source.override_files.get(family.name) or os.devnull)
    parent = _read(family, source.trees, overrides)
    packages = {}
    for processor in family.packaged:
        name, targets = family.part(processor), variants_of(processor, source.targets)
        selection = _select(parent, targets)
        copy = ThinCopy(spelled(targets), overrides, thinned=list(selection.thinned), dropped=selection.dropped)
        packages[name] = PackagePlan(name, thin_copy=copy)
    return Placement(packages=packages, notes=[f"{family.name}: a thin copy for each of {' '.join(family.packaged)}"])


def fill(
    family: Family,
    packages: Sequence[PackagePlan],
    trees: Mapping[str, str],
    say: Callable[[str], None],
    warn: Callable[[str], None],
) -> None:
    """Makes the thin copies. Helpers have changed P's files since the split, so the choice is made again."""
    copies = {package.name: package.thin_copy for package in packages if package.thin_copy}
    parent = _read(family, trees, next(iter(copies.values())).overrides)
    whole: dict[str, str | None] = {}
    shares = []
    for name, copy in copies.items():
        targets = parse_target_list(" ".join(copy.targets)).targets
        tree = Tree(parent, _select(parent, targets))
        _copy_control_files(family.name, name, trees)
        tree.copy_to(trees[name], files.link_or_copy, skipped=["DEBIAN", f"{lintian.FOLDER}/{family.name}"])
        whole |= {outcome.path: outcome.reason for outcome in tree.report.outcomes if outcome.action == WHOLE}
        shares.append(tree.report.size_after / tree.report.size_before if tree.report.size_before else 1)
        say(f"{name} has {shares[-1]:.0%} of the bytes of {family.name}")
        if named := list(tree.report.left_alone):
            say(f"{name} keeps {len(named)} files that may be for other GPUs, such as {named[0]}")
        if tree.report.lost_spirv:
            say(f"{name} lacks the SPIR-V of {' '.join(tree.report.lost_spirv)}")
    # Only now is the host's debug information gone, which would make the saving look smaller.
    if (saving := 1 - min(shares)) < _LEAST_SAVING:
        warn(
            f"thinning {family.name} saves at most {saving:.0%} of it, and the archive holds the rest again for each "
            f"GPU. Consider {LAYOUT}: fat."
        )
    for path, reason in whole.items():
        warn(f"{path} keeps every GPU's code in the thin packages: {reason}.")
    state.save(_stamps_file(family.name), _stamps(trees[family.name]))


def changed_since_copied(parent: str, tree: str) -> list[str]:
    """Returns P's files that a late hook has changed, and that its thin packages therefore lack."""
    then = state.load(_stamps_file(parent), dict[str, str])
    if then is None:
        return []
    now = _stamps(tree)
    return sorted(path for path in {*then, *now} if then.get(path) != now.get(path))


def _read(family: Family, trees: Mapping[str, str], overrides: str) -> Package:
    root = trees[family.name]
    package = read_folder(root, Effort(whole_payloads=True, kernels=True)) if os.path.isdir(root) else Package(root)
    package.fields, package.overrides = {"package": family.name}, overrides
    return package


def _select(parent: Package, targets: Sequence[Target]) -> Selection:
    return select(parent, targets, lambda path: path.startswith("DEBIAN/"), _REMEDY)


def _copy_control_files(parent: str, package: str, trees: Mapping[str, str]) -> None:
    """Gives a thin package P's scripts, triggers and the like, unless the maintainer has given it its own."""
    source, destination = trees[parent], trees[package]
    for name in files.files_in(f"{source}/DEBIAN"):
        if name not in _NOT_COPIED and not os.path.exists(f"{destination}/DEBIAN/{name}"):
            text = files.read(f"{source}/DEBIAN/{name}")
            if name in package_files.SCRIPTS:
                text = drop_in.readdressed_script(text, parent, package)
            files.copy(f"{source}/DEBIAN/{name}", f"{destination}/DEBIAN/{name}", text)
    if inherited := drop_in.readdressed_overrides(files.read(f"{source}/{lintian.FOLDER}/{parent}"), parent, package):
        files.write(f"{destination}/{lintian.FOLDER}/{package}", f"\n{inherited}", append=True)
    tags = drop_in.lintian_tags(parent, files.files_in(source))
    lintian.add_overrides(package, destination, parent, dict.fromkeys(tags, lintian.ANY_CONTEXT))


def _stamps_file(parent: str) -> str:
    return f"{state.PACKAGING}/thin/{parent}.json"


def _stamps(tree: str) -> dict[str, str]:
    own = (*(f"DEBIAN/{name}" for name in _NOT_COPIED), "usr/share/lintian/", "usr/share/dh-rocm/")
    return {path: files.stamp(f"{tree}/{path}") for path in files.files_in(tree) if not path.startswith(own)}
