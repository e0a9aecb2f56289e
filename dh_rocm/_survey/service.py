"""Which GPUs an input serves, as the check judges it."""

from typing import NamedTuple

from .._check.findings import ERROR, GPUS, Finding
from .._check.modes.standalone import check_inputs, declared_by, declared_targets
from .._check.rules.judge import Request
from .._check.subject import Subject
from .._errors import InputError
from .._gpu.file_names import naming
from .._gpu.targets import Target, parse_id
from .._inventory.inputs import Input
from .._inventory.package import Package
from .gpus import Modes, modes_of


class Fault(NamedTuple):
    finding: Finding
    modes: Modes


class Service(NamedTuple):
    """What one subject does for each GPU."""

    subject: Subject
    offered: Modes  # some of its code is for them, or it has none of its own and declares them
    faults: list[Fault]  # the check's errors
    has_code_elsewhere: bool  # in packages that were not given
    names_gpus: bool  # by its code or its field, whether or not they were asked for

    @property
    def has_code(self) -> bool:
        return self.subject.may_have_code()

    @property
    def is_judged(self) -> bool:
        """False if it uses no GPU, or is host-only and does not say which."""
        return self.names_gpus or self.has_code

    @property
    def served(self) -> Modes:
        return self.offered.difference(*(fault.modes for fault in self.faults))


def named_targets(item: Input) -> set[Target]:
    """Returns all that an input holds or declares."""
    targets: set[Target] = set()
    for package in item.packages:
        targets.update(declared_targets(package), _named_by_store(package))
        targets.update(*(contents.targets for _, contents in package.readable()))
    return targets


def services(item: Input, asked: Modes) -> list[Service]:
    """Raises InputError if any of the input's code is unreadable, since nothing is then known of its GPUs."""
    if item.problems:
        raise InputError(item.problems[0])
    subjects = []

    def ask(subject: Subject) -> list[Target]:
        subjects.append(subject)
        return list(asked)

    findings = check_inputs([item], Request(ask, follows_libraries=False), []).findings
    errors = [finding for finding in findings if finding.severity == ERROR]
    found = []
    for subject in subjects:
        own = [finding for finding in errors if finding.package in subject.package_names]
        _require_readable(item.path, subject, own)
        unchecked = [each for each in findings if each.tag == "parts-not-checked" and each.package == subject.name]
        if len(subject.packages) > 1 and subject.code:  # of a family, those that were given count as all there is
            cause = f"No package that was given has code for {GPUS}."
            own += [each._replace(cause=cause) for each in unchecked if not each.path]
        offered = modes_of(_offered(subject, has_code_elsewhere=bool(unchecked)))
        faults = [Fault(finding, _modes_in(finding, asked)) for finding in own]
        found.append(
            Service(subject, asked & offered, faults, has_code_elsewhere=bool(unchecked), names_gpus=bool(offered))
        )
    return found


def _offered(subject: Subject, *, has_code_elsewhere: bool) -> list[Target]:
    declared = declared_by(subject)
    if subject.is_host_only() or (has_code_elsewhere and declared):
        return declared
    return subject.held_targets() or _named_by_store(subject.packages[0])


def _named_by_store(package: Package) -> list[Target]:
    return [Target(processor) for processors in package.unread_kernels().values() for processor in processors]


def _require_readable(path: str, subject: Subject, errors: list[Finding]) -> None:
    """A kernel file that is empty is known to serve nothing, so it is only a fault."""
    damaged = {None if package.error else "" for package in subject.packages}
    damaged.update(item.path for item in subject.items if item.contents.error)
    for finding in errors:
        if finding.tag == "unreadable-device-code" and not damaged.isdisjoint([finding.path, *finding.paths]):
            place = f"{finding.package} [{finding.path}]" if finding.path else finding.package
            raise InputError(f"{place} is unreadable, so its GPUs are not known. See: dh_rocm_check {path}")


def _modes_in(finding: Finding, asked: Modes) -> Modes:
    """Returns the modes that a finding is about. One that names no GPU, not even in its path, is about them all."""
    targets = list(filter(None, map(parse_id, finding.targets)))
    if not targets and finding.path and (named := naming(finding.path)):
        targets = list(map(Target, named.processors))
    return asked & modes_of(targets) if targets else asked
