"""The result of a check: findings with overrides applied, and what each package covers."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from .._gpu.targets import Target
from .findings import ERROR, WARNING, Finding, folded
from .overrides import parse_overrides
from .subject import Subject


class Note(Enum):
    """Why a package has no device code."""

    HOST_ONLY = "host-only"
    CODE_ELSEWHERE = "code in other packages"
    IN_LIBRARIES = "code in its libraries"
    NO_CODE = "no device code"


class Row(NamedTuple):
    package: str
    expected: list[Target]
    covered: list[Target]
    note: Note | None = None

    @property
    def concerns_gpus(self) -> bool:
        return bool(self.expected or self.covered) or self.note in (Note.HOST_ONLY, Note.CODE_ELSEWHERE)


class Verdict:
    def __init__(self) -> None:
        self._findings: list[Finding] = []
        self._overridden: list[Finding] = []
        self.rows: list[Row] = []

    def add(self, subject: Subject, findings: Iterable[Finding]) -> None:
        overrides = [override for package in subject.packages for override in parse_overrides(package.overrides)]
        for item in findings:
            if any(override.silences(item) for override in overrides):
                self._overridden.append(item)
            else:
                self._findings.append(item)

    @property
    def findings(self) -> list[Finding]:
        return folded(self._findings)

    @property
    def overridden(self) -> list[Finding]:
        return folded(self._overridden)

    def fails(self, fail_on: str) -> bool:
        failing = (ERROR, WARNING) if fail_on == WARNING else (ERROR,)
        return any(item.severity in failing for item in self._findings)
