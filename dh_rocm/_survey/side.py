"""One of the two inputs of a comparison."""

from collections import Counter
from enum import StrEnum

from .._errors import InputError
from .._gpu.targets import Target, gpu_modes, is_covered
from .._inventory.inputs import Input
from .._layout import relations
from .._layout.drop_in import stands_in_for
from .gpus import Modes
from .places import Place, place_of
from .service import Fault, Service, services


class Coverage(StrEnum):
    WHOLE = "yes"
    PART = "part"  # some code is for it, but not all that it needs
    NONE = "no"


class Side:
    def __init__(self, item: Input, asked: Modes) -> None:
        found = services(item, asked)
        for name, count in Counter(service.subject.name for service in found).items():
            if count > 1:
                raise InputError(f"{item.path} has {name} more than once. Give one version, for one architecture.")
        self.everything = {service.subject.name: service for service in found}
        self.services = {name: each for name, each in self.everything.items() if each.is_judged}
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

    def faults_at(self, place: str) -> list[Fault]:
        faults = (fault for service in self.originals for fault in service.faults)
        return [fault for fault in faults if place in map(place_of, fault.finding.paths or [fault.finding.path or ""])]

    def related(self, name: str, *fields: str) -> list[str]:
        """Returns the clauses of these fields, from a package and those that are generated from it."""
        packages = self.everything[name].subject.packages
        return relations.clauses(",".join(package.fields.get(field, "") for package in packages for field in fields))

    def needed_by(self, name: str) -> list[Service]:
        """Returns the input's other packages that a package depends on, directly or not."""
        found = [name]
        for current in found:
            for clause in self.related(current, "depends", "pre-depends"):
                other = relations.package_of(clause)
                if "|" not in clause and other in self.everything and other not in found:
                    found.append(other)
        return [self.everything[other] for other in found[1:]]


def _parent_of_thin(service: Service) -> str | None:
    thin = stands_in_for(service.subject.packages[0].fields)
    return thin[0] if thin else None
