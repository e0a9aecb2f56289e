"""What each GPU gains and loses between two inputs."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from .._check.findings import GPUS
from .._errors import InputError
from .._gpu.targets import Target, gpu_modes, is_covered, spelled
from .._inventory.inputs import Input
from .._layout.drop_in import stands_in_for
from .gpus import Modes, condensed, modes_of
from .places import Place, paired, place_of, without_version
from .service import Fault, Service, named_targets, services

# With -fgpu-rdc, a static kernel's name ends in a hash of its compilation.
_HASH = re.compile(rb"\.(intern|static)\.[0-9a-f]+$")


class Coverage(StrEnum):
    WHOLE = "yes"
    PART = "part"  # some code is for it, but the check fails for it, or it has lost a mode
    NONE = "no"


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


class Loss(NamedTuple):
    package: str
    path: str | None
    targets: tuple[str, ...]
    cause: str


class Comparison(NamedTuple):
    changes: list[GpuChange]  # only of the GPUs for which something differs
    losses: list[Loss]
    unread: list[str]  # archives inside the inputs that differ, and may hold code


class _Version:
    def __init__(self, item: Input, asked: Modes) -> None:
        everything = services(item, asked)
        self.names = Counter(service.subject.name for service in everything)
        for name in (name for name, count in self.names.items() if count > 1):
            raise InputError(f"{item.path} has {name} more than once. Give one version, for one architecture.")
        self.services = {each.subject.name: each for each in everything if each.offered or each.subject.may_have_code()}
        # A thin package beside its parent only repeats some of that one's code.
        self.originals = [each for each in self.services.values() if _parent_of_thin(each) not in self.services]
        self.places: dict[str, Place] = {}
        for service in self.originals:
            for code in service.subject.code:
                path = place_of(code.path)
                self.places.setdefault(path, Place(service.subject.name, path)).add(code)
        packages = (*item.packages, *item.bystanders)
        self.unread = {(file.path, file.size) for package in packages for file in package.unread_archives()}

    def coverage(self, gpu: str) -> Coverage:
        whole = []
        for service in self.originals:
            if offered := service.offered & gpu_modes(Target(gpu)):
                whole.append(offered <= service.served or is_covered(Target(gpu), service.served))
        if not whole:
            return Coverage.NONE
        return Coverage.WHOLE if all(whole) else Coverage.PART

    def size(self, gpu: str) -> int:
        return sum(place.sizes[gpu] for place in self.places.values())

    def faults_at(self, path: str) -> list[Fault]:
        faults = (fault for service in self.originals for fault in service.faults)
        return [fault for fault in faults if path in _places_of(fault)]


def _parent_of_thin(service: Service) -> str | None:
    thin = stands_in_for(service.subject.packages[0].fields)
    return thin[0] if thin else None


def _places_of(fault: Fault) -> set[str]:
    return {place_of(path) for path in fault.finding.paths or [fault.finding.path or ""]}


def compare(old_input: Input, new_input: Input, only: Sequence[Target] | None = None) -> Comparison:
    asked = modes_of(named_targets(old_input) | named_targets(new_input))
    if only is not None:
        asked &= modes_of(only)
    old, new = _Version(old_input, asked), _Version(new_input, asked)
    places = paired(old.places, new.places, without_version, lambda path: without_version(os.path.basename(path)))
    if len(old.places) == len(new.places) == 1:
        places = {min(old.places): min(new.places)}
    losses = _losses(old, new, places)
    lost_gpus = {target.partition(":")[0] for loss in losses for target in loss.targets}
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
    return Comparison(changes, losses, sorted({path for path, _ in old.unread ^ new.unread}))


def _losses(old: _Version, new: _Version, places: dict[str, str]) -> list[Loss]:
    """Returns each loss once, with the most exact cause that is known."""
    losses = []
    reported: set[tuple[str, Target]] = set()
    for package, path, modes, cause in (*_lost_by_files(old, new, places), *_lost_by_packages(old, new, places)):
        fresh = frozenset(mode for mode in modes if (package, mode) not in reported)
        reported.update((package, mode) for mode in fresh)
        if fresh:
            targets = tuple(spelled(condensed(fresh)))
            losses.append(Loss(package, path, targets, cause.replace(GPUS, " ".join(targets))))
    return losses


_Lost = tuple[str, str | None, Modes, str]


def _lost_by_files(old: _Version, new: _Version, places: dict[str, str]) -> Iterator[_Lost]:
    """Yields the GPUs for which a file had code, and has a new fault, in whichever package it is now."""
    for old_path, new_path in places.items():
        had = modes_of(old.places[old_path].targets)
        known = old.faults_at(old_path)
        for finding, modes in new.faults_at(new_path):
            as_before = (fault.modes for fault in known if fault.finding.tag == finding.tag)
            yield new.places[new_path].package, finding.path, (modes & had).difference(*as_before), finding.cause


def _lost_by_packages(old: _Version, new: _Version, places: dict[str, str]) -> Iterator[_Lost]:
    """Yields the GPUs that a package served, and that those which took its place do not."""
    names = paired(old.names, new.names, without_version)
    for name, service in old.services.items():
        own = [path for path, place in old.places.items() if place.package == name]
        with_its_files = {new.places[places[path]].package for path in own if path in places}
        heirs = [names[name]] if names.get(name) in new.services else sorted(with_its_files)
        for heir in map(new.services.__getitem__, heirs):
            for finding, modes in heir.faults:
                yield heir.subject.name, finding.path, modes & service.served, finding.cause
            yield heir.subject.name, None, service.served - heir.served, f"This package has no code for {GPUS}."
        if not heirs and name in names:
            yield (
                names[name],
                None,
                service.served,
                "This package no longer has device code, or a use for ROCm.",
            )
        elif not heirs:
            unserved = service.served.difference(*(other.served for other in new.services.values()))
            yield name, None, unserved, f"This package's code is gone, and no other package serves {GPUS}."


def _kernel_changes(
    old: _Version, new: _Version, places: dict[str, str], gpu: str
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
