"""A verdict as text and as JSON."""

import textwrap

from .._check.findings import ERROR, INFO, WARNING, Finding
from .._check.verdict import Row, Verdict
from .._gpu.targets import Target, in_order, spelled, uncovered
from . import terminal
from .terminal import coloured, safe

_COLOURS = {ERROR: terminal.RED, WARNING: terminal.YELLOW, INFO: terminal.BLUE}
_MOST_COLUMNS = 16


def verdict_json(verdict: Verdict) -> dict[str, object]:
    def as_json(finding: Finding) -> dict[str, object]:
        keys = ("tag", "package", "path", "targets", "cause", "size", "paths", "severity", "remedy")
        return {key: getattr(finding, key) for key in keys} | {"cause": finding.explanation}

    return {
        "findings": list(map(as_json, verdict.findings)),
        "overridden": list(map(as_json, verdict.overridden)),
        "packages": [
            {"package": row.package, "expected": spelled(row.expected), "covered": spelled(row.covered)}
            for row in verdict.rows
        ],
    }


def print_verdict(verdict: Verdict, *, is_quiet: bool) -> None:
    findings = [finding for finding in verdict.findings if not is_quiet or finding.severity != INFO]
    for finding in findings:
        words = [finding.tag, *finding.targets]
        if finding.path:
            words.append(f"[{safe(finding.path)}]")
        letter = coloured(finding.severity[0].upper(), _COLOURS[finding.severity])
        print(f"{letter}: {safe(finding.package)}: {' '.join(words)}")
        for text in filter(None, (finding.explanation, finding.remedy)):
            print(textwrap.fill(safe(text), 120, initial_indent="   ", subsequent_indent="   ", break_on_hyphens=False))
    if is_quiet:
        return
    if verdict.overridden:
        print(f"N: {len(verdict.overridden)} overridden: {' '.join(sorted({f.tag for f in verdict.overridden}))}")
    # A check of packages that have nothing to do with ROCm prints nothing.
    if any(row.concerns_gpus for row in verdict.rows):
        print(end="\n" if findings else "")
        _print_table(verdict.rows)


def _print_table(rows: list[Row]) -> None:
    columns = in_order(Target(target.processor) for row in rows for target in (*row.expected, *row.covered))
    names = [safe(row.package) for row in rows]
    width = max(map(len, ["package", *names]))
    for start in range(0, max(len(columns), 1), _MOST_COLUMNS):
        shown = columns[start : start + _MOST_COLUMNS]
        print(coloured("  ".join(["package".ljust(width), *map(str, shown)]).rstrip(), terminal.BOLD))
        for name, row in zip(names, rows, strict=True):
            cells = [_cell(row, column) for column in shown]
            print("  ".join([name.ljust(width), *cells, f"({row.note.value})" if row.note else ""]).rstrip())


def _cell(row: Row, column: Target) -> str:
    asked = [target for target in row.expected if target.processor == column.processor]
    held = [target for target in row.covered if target.processor == column.processor]
    word, colour = "-", terminal.DIM
    if uncovered(asked, held):
        word, colour = "NO", terminal.RED
    elif held:
        word, colour = "yes", terminal.GREEN
    return coloured(word, colour) + " " * (len(column.processor) - len(word))
