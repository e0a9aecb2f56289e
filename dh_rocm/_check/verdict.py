"""The result of a check: findings with overrides applied, and what each package covers."""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from .._gpu.file_names import naming
from .._gpu.targets import SPIRV, Target, serves, spelled
from .findings import ERROR, WARNING, Finding, folded
from .overrides import parse_overrides
from .subject import Subject


class Note(Enum):
    """Why a package has no device code."""

    HOST_ONLY = "host-only"
    CODE_ELSEWHERE = "code in other packages"
    IN_LIBRARIES = "code in its libraries"
    NO_CODE = "no device code"
    UNREAD = "its archives were not read"
    BY_NAME = "a store, judged by its names"
    FALLBACK = "a fallback is in use"


class Row(NamedTuple):
    package: str
    expected: list[Target]
    covered: list[Target]
    note: Note | None = None

    @property
    def concerns_gpus(self) -> bool:
        is_noteworthy = self.note in (Note.HOST_ONLY, Note.CODE_ELSEWHERE, Note.BY_NAME, Note.FALLBACK)
        return bool(self.expected or self.covered) or is_noteworthy


class Cell(Enum):
    SERVED = "yes"
    FAILED = "NO"
    OVERRIDDEN = "(no)"
    NOT_CHECKED = "?"
    NOT_ASKED = "-"


class Verdict:
    def __init__(self) -> None:
        self._findings: list[Finding] = []
        self._overridden: list[Finding] = []
        # By package, and also by the name of its subject.
        self._by_row: dict[str, set[tuple[Cell, tuple[str, ...]]]] = defaultdict(set)
        self.rows: list[Row] = []

    def add(self, subject: Subject, findings: Iterable[Finding]) -> None:
        overrides = [override for package in subject.packages for override in parse_overrides(package.overrides)]
        for item in findings:
            if any(override.silences(item) for override in overrides):
                self._overridden.append(item)
                cell = Cell.OVERRIDDEN
            else:
                self._findings.append(item)
                cell = Cell.FAILED
            if item.tag == "parts-not-checked":
                cell = Cell.NOT_CHECKED
            elif item.severity != ERROR:
                continue
            named = naming(item.path) if item.path and not item.targets else None
            processors = tuple(named.processors if named else (target.partition(":")[0] for target in item.targets))
            for name in (item.package, subject.name):
                self._by_row[name].add((cell, processors))

    @property
    def columns(self) -> list[str]:
        """The processors that the table is about."""
        named = {target.processor for row in self.rows for target in (*row.expected, *row.covered)}
        for row in self.rows:
            named.update(*(processors for cell, processors in self._by_row[row.package] if cell is Cell.FAILED))
        return spelled(map(Target, named))

    def cell(self, row: Row, processor: str) -> Cell:
        """It comes from the findings, so a table says NO exactly where the check fails."""
        is_expected = any(target.processor == processor for target in row.expected)
        is_covered = any(target.processor == processor for target in row.covered)
        for wanted in (Cell.FAILED, Cell.OVERRIDDEN, Cell.NOT_CHECKED):
            for cell, named in self._by_row[row.package]:
                is_about_it = any(serves(each, processor) for each in named) or (
                    not named and (is_expected or is_covered)
                )
                if cell is wanted and is_about_it and not (is_covered and cell is Cell.OVERRIDDEN):
                    return cell
        if is_covered or (is_expected and processor == SPIRV):
            return Cell.SERVED
        if not is_expected:
            return Cell.NOT_ASKED
        return Cell.FAILED if self.fails(ERROR) else Cell.NOT_CHECKED  # the fault is in a library that it needs

    def covered(self, row: Row) -> list[Target]:
        return [target for target in row.covered if self.cell(row, target.processor) is not Cell.FAILED]

    @property
    def findings(self) -> list[Finding]:
        return folded(self._findings)

    @property
    def overridden(self) -> list[Finding]:
        return folded(self._overridden)

    def fails(self, fail_on: str) -> bool:
        failing = (ERROR, WARNING) if fail_on == WARNING else (ERROR,)
        return any(item.severity in failing for item in self._findings)
