"""What each GPU gains and loses between two inputs."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from .._gpu.targets import Target, spelled
from .._inventory.inputs import Input
from .gpus import modes_of
from .leftovers import leftovers
from .losses import Loss, losses
from .places import Place, paired
from .service import named_targets
from .side import Coverage, Side

# With -fgpu-rdc, a static kernel's name ends in a hash of its compilation.
_HASH = re.compile(rb"\.(intern|static)\.[0-9a-f]+$")


class KernelChange(NamedTuple):
    package: str
    path: str
    names: list[str]


class GpuChange(NamedTuple):
    gpu: str
    before: Coverage
    after: Coverage
    size_before: int
    size_after: int
    kernels_gained: list[KernelChange]
    kernels_lost: list[KernelChange]


class Comparison(NamedTuple):
    changes: list[GpuChange]  # only of the GPUs for which something differs
    losses: list[Loss]
    unread: list[str]  # archives inside the inputs that differ, and may hold code


def compare(old_input: Input, new_input: Input, only: Sequence[Target] | None = None) -> Comparison:
    old_input, new_input = _without_leftovers(old_input), _without_leftovers(new_input)
    asked = modes_of(named_targets(old_input) | named_targets(new_input))
    if only is not None:
        asked &= modes_of(only)
    old, new = Side(old_input, asked), Side(new_input, asked)
    places = paired(old.places, new.places)
    if len(old.places) == len(new.places) == 1:
        places = {min(old.places): min(new.places)}
    all_losses = losses(old, new, places)
    lost_gpus = {target.partition(":")[0] for loss in all_losses for target in loss.targets}
    changes = []
    for gpu in spelled(Target(mode.processor) for mode in asked):
        gained, lost = _kernel_changes(old, new, places, gpu)
        after = new.coverage(gpu)
        change = GpuChange(
            gpu,
            before=old.coverage(gpu),
            after=Coverage.PART if gpu in lost_gpus and after is Coverage.WHOLE else after,
            size_before=old.size(gpu),
            size_after=new.size(gpu),
            kernels_gained=gained,
            kernels_lost=lost,
        )
        is_same = change.before == change.after and change.size_before == change.size_after
        if gpu in lost_gpus or gained or lost or not is_same:
            changes.append(change)
    return Comparison(changes, all_losses, sorted({path for path, _ in old.unread ^ new.unread}))


def _without_leftovers(item: Input) -> Input:
    """The archive keeps libfoo1 for a while beside libfoo2, so a download of a source's packages has both."""
    gone = leftovers(package.fields for package in item.packages)
    current = [each for each in item.packages if (each.name, each.fields.get("version")) not in gone]
    return item._replace(packages=current)


def _kernel_changes(
    old: Side, new: Side, places: dict[str, str], gpu: str
) -> tuple[list[KernelChange], list[KernelChange]]:
    """Returns what is gained and what is lost. A kernel that has only moved to another file is neither."""
    gained: list[tuple[Place, frozenset[bytes]]] = []
    lost: list[tuple[Place, frozenset[bytes]]] = []
    for path, place in old.places.items():
        heir = new.places[places[path]] if path in places else None
        before, after = place.kernels_of(gpu), heir.kernels_of(gpu) if heir else frozenset()
        if before is not None and after is not None:
            lost.append((heir or place, _without_hashes(before - after)))
            gained.append((heir or place, _without_hashes(after - before)))
    for path in new.places.keys() - places.values():
        gained.append((new.places[path], _without_hashes(new.places[path].kernels_of(gpu) or frozenset())))
    return _without_those_of(gained, lost), _without_those_of(lost, gained)


def _without_hashes(kernels: frozenset[bytes]) -> frozenset[bytes]:
    return frozenset(_HASH.sub(b"", name) if b"." in name else name for name in kernels)


def _without_those_of(
    changes: list[tuple[Place, frozenset[bytes]]], opposite: list[tuple[Place, frozenset[bytes]]]
) -> list[KernelChange]:
    moved = frozenset().union(*(kernels for _, kernels in opposite))
    found = [
        KernelChange(place.package, place.path, sorted(map(os.fsdecode, kernels - moved))) for place, kernels in changes
    ]
    return sorted(change for change in found if change.names)
