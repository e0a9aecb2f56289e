"""A verdict as text and as JSON."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from .._check.findings import ERROR, INFO, WARNING, Finding
from .._check.verdict import Cell, Row, Verdict
from .._gpu.targets import Target, spelled
from . import terminal
from .terminal import coloured, safe

if TYPE_CHECKING:
    from .._check.rules.loading import Loading

_COLOURS = {ERROR: terminal.RED, WARNING: terminal.YELLOW, INFO: terminal.BLUE}
_CELL_COLOURS = {Cell.SERVED: terminal.GREEN, Cell.FAILED: terminal.RED}
_MOST_COLUMNS = 16


def verdict_json(verdict: Verdict, loading: Loading | None) -> dict[str, object]:
    def as_json(finding: Finding) -> dict[str, object]:
        keys = ("tag", "package", "path", "targets", "cause", "size", "paths", "severity", "remedy")
        return {key: getattr(finding, key) for key in keys} | {"cause": finding.explanation}

    return {
        "findings": list(map(as_json, verdict.findings)),
        "overridden": list(map(as_json, verdict.overridden)),
        "packages": [
            {
                "package": row.package,
                "expected": spelled(row.expected),
                "covered": spelled(verdict.covered(row)),
                "loaded": spelled(_loaded(verdict, row, loading)),
            }
            for row in verdict.rows
        ],
        "runtimes": sorted(loading.runtimes) if loading else [],
    }


def print_verdict(verdict: Verdict, loading: Loading | None, *, is_quiet: bool) -> None:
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
        _print_table(verdict)
        if loading and loading.runtimes:
            _print_what_was_loaded(verdict, loading)


def _loaded(verdict: Verdict, row: Row, loading: Loading | None) -> list[Target]:
    loaded = loading.loaded_for(row.package) if loading else set()
    return [target for target in loaded if verdict.cell(row, target.processor) is Cell.SERVED]


def _print_what_was_loaded(verdict: Verdict, loading: Loading) -> None:
    """Prints what the runtime loaded. Where it was asked nothing at all, not-loaded has said so already."""
    print(f"\nJudged by {' and '.join(sorted(loading.runtimes))} on stand-in GPUs. No kernel was executed.")
    for row in verdict.rows:
        served = [target for target in row.expected if verdict.cell(row, target.processor) is Cell.SERVED]
        loaded = _loaded(verdict, row, loading)
        groups = {"loaded": loaded, "only read": set(served).difference(loaded)}
        if served and not row.note:
            parts = [f"{verb} for {' '.join(spelled(targets))}" for verb, targets in groups.items() if targets]
            print(f"{safe(row.package)}: {'; '.join(parts)}")


def _print_table(verdict: Verdict) -> None:
    rows = verdict.rows
    columns = verdict.columns
    names = [safe(row.package) for row in rows]
    width = max(map(len, ["package", *names]))
    for start in range(0, max(len(columns), 1), _MOST_COLUMNS):
        shown = columns[start : start + _MOST_COLUMNS]
        print(coloured("  ".join(["package".ljust(width), *shown]).rstrip(), terminal.BOLD))
        for name, row in zip(names, rows, strict=True):
            cells = [_cell(verdict.cell(row, column), column) for column in shown]
            print("  ".join([name.ljust(width), *cells, f"({row.note.value})" if row.note else ""]).rstrip())


def _cell(cell: Cell, column: str) -> str:
    return coloured(cell.value, _CELL_COLOURS.get(cell, terminal.DIM)) + " " * (len(column) - len(cell.value))
