"""Runs other programs."""

import os
import sys
from collections.abc import Mapping, Sequence

from .._errors import Error


def run(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """A step of the build: in the foreground, with our own output and make's job server."""
    import sh

    sys.stdout.flush()
    try:
        sh.Command(command[0])(*command[1:], _fg=True, _env=dict(environment))
    except sh.ErrorReturnCode as failure:
        return int(failure.exit_code)
    return 0


def run_briefly(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """The same, for a step that every build has and that takes less time than importing sh."""
    sys.stdout.flush()
    return os.spawnve(os.P_WAIT, command[0], list(command), environment)


def output(command: Sequence[str], environment: Mapping[str, str] | None = None, *, may_fail: bool = False) -> str:
    """A short query. Importing sh takes longer than any of them, and every build makes several."""
    import subprocess

    try:
        result = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except FileNotFoundError:
        raise Error(f"{command[0]} is not installed. Install the package that provides it.") from None
    if result.returncode and not may_fail:
        raise Error(" ".join(os.fsdecode(result.stderr).split()) or f"{command[0]} failed")
    return os.fsdecode(result.stdout)
