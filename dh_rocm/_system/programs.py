"""Runs other programs."""

import os
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from typing import NamedTuple, NoReturn

from .._errors import Error
from . import files

_PASSED_ON = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
)
_FROM_THE_KERNEL = 0x80  # SI_KERNEL


class Ending(NamedTuple):
    status: int  # negative for a signal
    was_interrupted: bool  # by a signal from outside


class NotRunnable(Error):
    """Its exit status is a shell's, since any other could be the command's own."""

    def __init__(self, program: str, failure: OSError) -> None:
        super().__init__(f"cannot run {program}: {failure.strerror}. Name a program in PATH, or give its path.")
        self.exit_status = 127 if isinstance(failure, FileNotFoundError) else 126


def run(command: Sequence[str], environment: Mapping[str, str], folder: str = ".") -> int:
    """A step of the build: in the foreground, with our own output and make's job server."""
    import sh

    # Version 1 of sh cannot encode an argument that is not UTF-8, and version 2 would spell bytes out.
    arguments = list(map(os.fsencode, command[1:])) if sh.__version__.startswith("1.") else command[1:]
    try:
        with _as_we_were_started(environment) as original, chdir(folder):
            sh.Command(command[0])(*arguments, _fg=True, _env=original)
    except sh.ErrorReturnCode as failure:
        return int(failure.exit_code)
    return 0


def run_briefly(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """The same, for the small helpers of debhelper, most of which take less time than importing sh."""
    with _as_we_were_started(environment) as original:
        return os.spawnve(os.P_WAIT, command[0], list(command), original)


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    with _as_we_were_started(environment) as original:
        os.execve(command[0], list(command), original)


def run_in_our_place(command: Sequence[str], environment: Mapping[str, str]) -> Ending:
    """Runs a command, and passes on to it each signal that we get meanwhile."""
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it were ignored, the status would be lost
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        with _as_we_were_started(environment) as original:
            try:
                child = os.posix_spawnp(command[0], list(command), original, setsigmask=mask)
            except OSError as failure:
                raise NotRunnable(command[0], failure) from None
        received = set()
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            event = signal.sigwaitinfo(awaited)
            received.add(event.si_signo)
            # Ctrl-C and Ctrl-\ have reached the command already.
            is_from_terminal = event.si_code == _FROM_THE_KERNEL and event.si_signo in (signal.SIGINT, signal.SIGQUIT)
            if event.si_signo != signal.SIGCHLD and not is_from_terminal:
                os.kill(child, event.si_signo)
        while late := signal.sigtimedwait(awaited, 0):
            received.add(late.si_signo)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    status = os.waitstatus_to_exitcode(ended[1])
    return Ending(status, was_interrupted=-status in received)


@contextmanager
def _as_we_were_started(environment: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Python ignores two signals and may set a locale, which the programs that it starts must not inherit."""
    original = dict(environment)
    if started_with := files.read("/proc/self/environ"):
        original.pop("LC_CTYPE", None)
        for name, _, value in (entry.partition("=") for entry in started_with.split("\0")):
            if name == "LC_CTYPE":
                original[name] = value
    sys.stdout.flush()
    handlers = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGPIPE, signal.SIGXFSZ)}
    try:
        yield original
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def output(command: Sequence[str], environment: Mapping[str, str] | None = None, *, may_fail: bool = False) -> str:
    """A short query. Importing sh takes longer than any of them, and every build makes several."""
    return os.fsdecode(raw_output(command, environment, may_fail=may_fail))


def raw_output(
    command: Sequence[str], environment: Mapping[str, str] | None = None, *, may_fail: bool = False
) -> bytes:
    import subprocess

    try:
        result = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except FileNotFoundError:
        raise Error(f"{command[0]} is not installed. Install the package that provides it.") from None
    if result.returncode and not may_fail:
        raise Error(" ".join(os.fsdecode(result.stderr).split()) or f"{command[0]} failed")
    return result.stdout
