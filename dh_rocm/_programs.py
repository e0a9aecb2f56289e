"""Runs other programs. sh is imported late, because most build steps never need it."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ._errors import Error


def run(command: Sequence[str], environment: Mapping[str, str] | None = None) -> int:
    """In the foreground, with our own output and make's job server."""
    import sh

    sys.stdout.flush()
    try:
        _command(command[0])(*command[1:], _fg=True, **({"_env": dict(environment)} if environment else {}))
    except sh.ErrorReturnCode as failure:
        return int(failure.exit_code)
    return 0


def output(command: Sequence[str], environment: Mapping[str, str] | None = None, *, may_fail: bool = False) -> str:
    import io
    import os

    import sh

    captured = io.BytesIO()
    try:
        _command(command[0])(*command[1:], _out=captured, _tty_out=False, _env=dict(environment or os.environ))
    except sh.ErrorReturnCode as failure:
        if not may_fail:
            raise Error(os.fsdecode(failure.stderr).strip() or f"{command[0]} failed") from None
    return os.fsdecode(captured.getvalue())


def _command(name: str) -> Any:
    import sh

    try:
        return sh.Command(name)
    except sh.CommandNotFound:
        raise Error(f"{name} is not installed. Install the package that provides it.") from None
