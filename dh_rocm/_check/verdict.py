"""The result of a check: findings with overrides applied, and what each package covers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .._gpu.targets import Target
from .coverage import coverage_findings
from .file_faults import file_findings
from .findings import ERROR, WARNING, Finding, folded
from .overrides import parse_overrides
from .subject import Subject, rocm_libraries


class Row(NamedTuple):
    package: str
    expected: list[Target]
    covered: list[Target]
    note: str = ""  # why a package without device code is fine


class Verdict:
    def __init__(self) -> None:
        self._findings: list[Finding] = []
        self._overridden: list[Finding] = []
        self.rows: list[Row] = []

    def add(self, subject: Subject, findings: Iterable[Finding]) -> None:
        overrides = [override for package in subject.packages for override in parse_overrides(package.overrides)]
        for item in findings:
            (self._overridden if any(override.silences(item) for override in overrides) else self._findings).append(
                item
            )

    @property
    def findings(self) -> list[Finding]:
        return folded(self._findings)

    @property
    def overridden(self) -> list[Finding]:
        return folded(self._overridden)

    def fails(self, fail_on: str) -> bool:
        return any(item.severity in (ERROR, WARNING if fail_on == WARNING else ERROR) for item in self._findings)


def judge(subject: Subject, expected: Sequence[Target], elsewhere: Iterable[str] = ()) -> Iterator[Finding]:
    """Everything that the files alone decide. Whether having no code is a fault is for the caller to say."""
    yield from file_findings(subject, expected)
    yield from coverage_findings(subject, expected, elsewhere)
    if not subject.may_have_code() and (users := subject.rocm_users()):
        used = " ".join(rocm_libraries(users)) or "functions of ROCm or OpenCL"
        yield Finding("host-only", subject.name, cause=f"It has no device code of its own, and uses {used}.")
