"""Printing: users' text is escaped, and colour and progress appear only on a terminal."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from .._inventory.package import Progress

RED, GREEN, YELLOW, BLUE, BOLD, DIM = "31", "32", "33", "34", "1", "2"
_PROGRESS_DELAY = 0.5
_PROGRESS_INTERVAL = 0.1


def safe(text: str) -> str:
    """Control characters and bytes that are not UTF-8 become escapes, so a name stays on its line."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else _escape(character) for character in text)


def _escape(character: str) -> str:
    code = ord(character)
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else character.encode("unicode_escape").decode()


def coloured(text: str, colour: str, stream: TextIO | None = None) -> str:
    is_wanted = (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{colour}m{text}\x1b[0m" if is_wanted else text


def complain(command: str, text: str, kind: str = "error") -> None:
    sys.stdout.flush()
    label = coloured(kind, RED if kind == "error" else YELLOW, sys.stderr)
    print(f"{command}: {label}: {safe(text)}", file=sys.stderr)


def print_lines(text: str) -> None:
    for line in text.split("\n"):
        print("\t".join(map(safe, line.split("\t"))))


def print_explanation(text: str) -> None:
    """Prints a paragraph below the line that it explains."""
    import textwrap

    print(textwrap.fill(safe(text), 120, initial_indent="   ", subsequent_indent="   ", break_on_hyphens=False))


def print_table(rows: list[list[str]]) -> None:
    """The first row has the headings."""
    rows = [list(map(safe, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        print(coloured(line, BOLD) if row is rows[0] else line)


def print_json(report: dict[str, object]) -> None:
    import json

    print(json.dumps({"schema": 1, **report}))


@contextmanager
def progress(verb: str = "reading") -> Iterator[Progress | None]:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    start = time.monotonic()
    due, is_shown = start + _PROGRESS_DELAY, False

    def show(name: str) -> None:
        nonlocal due, is_shown
        if (now := time.monotonic()) >= due:
            due, is_shown = now + _PROGRESS_INTERVAL, True
            print(f"\r\x1b[K{now - start:.1f} s, {verb} {safe(name)[-60:]}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
