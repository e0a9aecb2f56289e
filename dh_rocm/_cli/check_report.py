"""A verdict as text and as JSON."""

from __future__ import annotations

import shutil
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
_SHORTEST_PATH = 28
_GAP = "  "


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


def print_verdict(verdict: Verdict, loading: Loading | None, *, is_quiet: bool, must_fit: bool) -> None:
    """Prints the findings and the table. Unless that `must_fit` a terminal, it is as wide as a log may be."""
    room = shutil.get_terminal_size().columns if must_fit else None
    findings = [finding for finding in verdict.findings if not is_quiet or finding.severity != INFO]
    for finding in findings:
        words = [finding.tag, *finding.targets]
        if finding.path:
            words.append(f"[{safe(finding.path)}]")
        letter = coloured(finding.severity[0].upper(), _COLOURS[finding.severity])
        print(f"{letter}: {safe(finding.package)}: {' '.join(words)}")
        for text in filter(None, (finding.explanation, finding.remedy)):
            terminal.print_explanation(text)
    if is_quiet:
        return
    if verdict.overridden:
        print(f"N: {len(verdict.overridden)} overridden: {' '.join(sorted({f.tag for f in verdict.overridden}))}")
    # A check of packages that have nothing to do with ROCm prints nothing.
    if any(row.concerns_gpus for row in verdict.rows):
        print(end="\n" if findings else "")
        _print_table(verdict, room)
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


def _print_table(verdict: Verdict, room: int | None) -> None:
    rows, columns = verdict.rows, verdict.columns
    notes = [f"({row.note.value})" if row.note else "" for row in rows]
    names = [safe(row.package) for row in rows]
    if room is not None:
        room -= max(len(_GAP + note) if note else 0 for note in notes)
        names = [_shortened(name, room - len(_GAP.join(["", *columns]))) for name in names]
    width = max(map(len, ["package", *names]))
    for shown in _blocks(columns, None if room is None else room - width):
        print(coloured(_GAP.join(["package".ljust(width), *shown]).rstrip(), terminal.BOLD))
        for name, row, note in zip(names, rows, notes, strict=True):
            cells = [_cell(verdict.cell(row, column), column) for column in shown]
            print(_GAP.join([name.ljust(width), *cells, note]).rstrip())


def _shortened(name: str, room: int) -> str:
    """Returns a long path with its start left out, as in ".../libfoo.so.1". A package's name stays whole."""
    steps = name.split("/")
    while len(name) > max(room, _SHORTEST_PATH) and len(steps) > 1:
        del steps[0]
        name = "/".join(["...", *steps])
    return name


def _blocks(columns: list[str], room: int | None) -> list[list[str]]:
    """Divides the columns among as many tables as they need."""
    blocks: list[list[str]] = [[]]
    for column in columns:
        is_too_wide = room is not None and len(_GAP.join(["", *blocks[-1], column])) > room
        if len(blocks[-1]) == _MOST_COLUMNS or (blocks[-1] and is_too_wide):
            blocks.append([])
        blocks[-1].append(column)
    return blocks


def _cell(cell: Cell, column: str) -> str:
    return coloured(cell.value, _CELL_COLOURS.get(cell, terminal.DIM)) + " " * (len(column) - len(cell.value))
