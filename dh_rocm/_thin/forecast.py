"""What thinning would save, for dh-rocm inspect. It asks the thinner itself, so it promises no more than that does."""

import copy
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from .._errors import Error
from .._formats.any_file import why_it_stays_whole
from .._formats.model import Contents
from .._formats.window import Window
from .._gpu.targets import SPIRV, Target, serving_targets
from .._inventory.package import Package
from .._rewrite.bundles import Wanted
from .._rewrite.file import rewrite_of
from .._rewrite.pieces import StaysWhole
from . import disk
from .selection import accepted_targets, is_per_gpu_already, sort_files


def rehearse(window: Window, contents: Contents) -> None:
    """Notes what a file would lose for each of its processors. It is called while the file is read."""
    processors = contents.processors
    # What a compressed bundle would lose shows only once it is compressed again, which takes too long for each GPU.
    if len(processors) < 2 or why_it_stays_whole(contents) or is_compressed(contents):
        return
    saved: dict[str, int] = {}
    for processor in sorted(processors - {SPIRV}):
        with suppress(Error, StaysWhole), rewrite_of(window, Wanted([Target(processor)])) as rewrite:
            if not saved:  # the layout is the same for each
                rewrite.rehearse()
            saved[processor] = window.size - rewrite.pieces.size
    contents.thin_savings = saved


def is_compressed(contents: Contents) -> bool:
    return any(unit.compression for unit in contents.units)


def savings(package: Package, processors: Iterable[str]) -> dict[str, int]:
    """Returns the bytes that thinning for each GPU saves at least. A GPU for which it would refuse is left out."""
    if package.repeated or (package.fields and is_per_gpu_already(package)):
        return {}
    if not (package.packing or package.is_loose):
        package = _without_mounts(package)
    saved = {}
    groups = names_of_each_file(package)
    for target in accepted_targets(package, [Target(processor) for processor in processors if processor != SPIRV]):
        selection = sort_files(package, [target], lambda _: False)
        dropped = set(selection.dropped)
        saved[target.processor] = 0
        for names in groups:
            file = package.files[names[0]]
            if dropped.issuperset(names):
                saved[target.processor] += file.size
            elif file.contents and all(name in selection.thinned for name in names):
                known = file.contents.thin_savings
                own = [known[code] for code in serving_targets(target.processor) if code in known]
                saved[target.processor] += own[0] if own else 0
    return saved


def names_of_each_file(package: Package) -> list[list[str]]:
    """Returns the paths, with those together that are hard links to one file."""
    groups: dict[object, list[str]] = defaultdict(list)
    for path in package.files:
        groups[package.identity_of(path)].append(path)
    return list(groups.values())


def _without_mounts(folder: Package) -> Package:
    is_mount = disk.mount_test(folder.origin)
    mounts: tuple[str, ...] = ()
    for path in sorted(folder.folders):
        if not path.startswith(mounts) and is_mount(path, True):
            mounts += (f"{path}/",)
    own = copy.copy(folder)
    own.exclude_where(lambda path: path.startswith(mounts) or is_mount(path, False))
    return own
