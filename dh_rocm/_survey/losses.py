"""The GPUs that the old side serves, and the new one does not."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .._check.findings import GPUS
from .._gpu.targets import Target, spelled
from .._layout import relations
from .gpus import Modes, condensed, modes_of
from .places import without_version
from .service import Service
from .side import Side


class Loss(NamedTuple):
    package: str
    path: str | None
    targets: tuple[str, ...]
    cause: str


class _Lost(NamedTuple):
    package: str
    modes: Modes
    cause: str
    path: str | None = None


def losses(old: Side, new: Side, places: dict[str, str]) -> list[Loss]:
    """Returns each loss once, with the most exact cause that is known. `places` pairs the two sides' files."""
    heirs = _heirs(old, new, places)
    candidates = (*_by_files(old, new, places), *_by_packages(old, new, heirs), *_by_dependencies(old, new, heirs))
    found = []
    reported: set[tuple[str, Target]] = set()
    for lost in candidates:
        fresh = frozenset(mode for mode in lost.modes if (lost.package, mode) not in reported)
        reported.update((lost.package, mode) for mode in fresh)
        if fresh:
            targets = tuple(spelled(condensed(fresh)))
            found.append(Loss(lost.package, lost.path, targets, lost.cause.replace(GPUS, " ".join(targets))))
    return found


def _by_files(old: Side, new: Side, places: dict[str, str]) -> Iterator[_Lost]:
    """Yields the GPUs for which a file had code, and has a new fault, in whichever package it is now."""
    for old_path, new_path in places.items():
        had = modes_of(old.places[old_path].targets)
        known = old.faults_at(old_path)
        for finding, modes in new.faults_at(new_path):
            as_before = (fault.modes for fault in known if fault.finding.tag == finding.tag)
            yield _Lost(new.places[new_path].package, (modes & had).difference(*as_before), finding.cause, finding.path)


def _heirs(old: Side, new: Side, places: dict[str, str]) -> dict[str, list[str]]:
    """Returns the packages that take each old one's place, by the best sign that there is."""
    by_stem = defaultdict(list)
    for name in new.everything:
        by_stem[without_version(name)].append(name)
    old_stems = set(map(without_version, old.everything))
    newcomers = [name for name in new.everything if without_version(name) not in old_stems]
    originals = {service.subject.name for service in new.originals}
    heirs = {}
    for name, service in old.services.items():
        alike = by_stem[without_version(name)]
        namesakes = [name] if name in alike else [each for each in alike if each not in old.everything] or alike
        own = [path for path, place in old.places.items() if place.package == name and path in places]
        with_its_files = sorted({new.places[places[path]].package for path in own})
        if namesakes and (any(new.everything[each].has_code for each in namesakes) or not with_its_files):
            heirs[name] = namesakes
            continue
        replacing = [each for each in newcomers if name in map(relations.package_of, new.related(each, "replaces"))]
        others = [each for each in newcomers if each in originals] if service in old.originals else []
        heirs[name] = with_its_files or replacing or others
    return heirs


def _by_packages(old: Side, new: Side, heirs: dict[str, list[str]]) -> Iterator[_Lost]:
    """Yields the GPUs that a package served, and that those which took its place do not."""
    for name, service in old.services.items():
        if not heirs[name]:
            unserved = service.served.difference(*(other.served for other in new.services.values()))
            yield _Lost(name, unserved, f"This package's code is gone, and no other package serves {GPUS}.")
        for heir_name in heirs[name]:
            heir = new.everything[heir_name]
            if service.has_code and not (heir.has_code or heir.has_code_elsewhere):
                # A dependency that is new may have its code now, and answers for itself.
                if not _with_code(new.needed_by(heir_name)) - _with_code(old.needed_by(name)):
                    yield _Lost(heir_name, service.served, "This package had device code, and now has none.")
                continue
            for finding, modes in heir.faults:
                yield _Lost(heir_name, modes & service.served, finding.cause, finding.path)
            lack = "has no code for" if heir.has_code else "no longer declares"
            yield _Lost(heir_name, service.served - heir.served, f"This package {lack} {GPUS}.")


def _stem(service: Service) -> str:
    return without_version(service.subject.name)


def _with_code(services: list[Service]) -> set[str]:
    return {_stem(service) for service in services if service.has_code}


def _by_dependencies(old: Side, new: Side, heirs: dict[str, list[str]]) -> Iterator[_Lost]:
    """Yields the GPUs that a package served with all that it needs, and that something which it now needs does not."""
    for name, service in old.services.items():
        needed = old.needed_by(name)
        served = service.served.intersection(*(other.served for other in needed if other.is_judged))
        # A host-only package that starts to declare its GPUs, as after a move to the add-on, only says what was so.
        undeclared = {_stem(other) for other in needed if other.subject.is_host_only() and not other.is_judged}
        for heir in heirs[name]:
            for other in new.needed_by(heir):
                if other.has_code or (other.is_judged and _stem(other) not in undeclared):
                    cause = f"{heir} needs this package, which lacks {GPUS}."
                    yield _Lost(other.subject.name, served - other.served, cause)
