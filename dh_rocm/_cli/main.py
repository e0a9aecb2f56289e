"""The entry points. Each imports only what its command needs, since start-up is most of a small run's time."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from .._errors import Error, InputError, suggestion
from . import spec, terminal

if TYPE_CHECKING:
    from .._debhelper.call import Messages


def dh_rocm() -> int:
    word, *arguments = sys.argv[1:] or [""]
    if word == "check":
        return _run(spec.CHECK, arguments)
    for command in spec.SUBCOMMANDS:
        if command.name == f"dh-rocm {word}":
            return _run(command, arguments)
    if word == "_wrap":
        return _wrap(arguments)
    return _guarded("dh-rocm", lambda: _without_subcommand(word))


def dh_rocm_check() -> int:
    return _run(spec.CHECK, sys.argv[1:])


def dh_rocm_control() -> int:
    return _run(spec.CONTROL, sys.argv[1:])


def dh_rocm_run() -> int:
    return _run(spec.RUN, sys.argv[1:])


def dh_rocm_split() -> int:
    return _run(spec.SPLIT, sys.argv[1:])


def messages(command: str, *, keeps_stdout_clear: bool = False) -> Messages:
    from .._debhelper.call import Messages

    stream = sys.stderr if keeps_stdout_clear else sys.stdout
    return Messages(
        say=lambda text: print(f"{command}: {terminal.safe(text)}", file=stream, flush=True),
        warn=lambda text: terminal.complain(command, text, "warning"),
    )


def exit_on_signals() -> None:
    """Has the signals that would end the process unwind it instead, so that its temporary files are removed."""
    import signal

    def leave(received: int, _: object) -> None:
        for number in numbers:  # a second one must not cut the clearing up short
            signal.signal(number, signal.SIG_IGN)
        sys.exit(128 + received)

    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGXCPU", "SIGUSR1", "SIGUSR2")
    numbers = [signal.Signals[name] for name in names if signal.getsignal(signal.Signals[name]) is not signal.SIG_IGN]
    for number in numbers:
        signal.signal(number, leave)


def _run(command: spec.Command, arguments: Sequence[str]) -> int:
    from .options import parse

    gc.set_threshold(20_000)  # nearly all that is read stays until the end, so frequent searches for garbage find none
    module = import_module(f".{_short_name(command)}", __package__)
    status = _guarded(command.name, lambda: module.run(parse(command, arguments)))
    gc.freeze()  # spares the last search, at the exit
    return status


def _short_name(command: spec.Command) -> str:
    """Returns "check" for dh_rocm_check, and "thin" for dh-rocm thin."""
    return command.name[len("dh-rocm ") :]


def _wrap(words: list[str]) -> int:
    from .._debhelper.dispatch import run_wrapper

    wrapper, step, child, pipe, *arguments = words
    name = os.path.basename(wrapper)
    return _guarded(name, lambda: run_wrapper(step, int(child), int(pipe), arguments, messages(name)))


def _without_subcommand(word: str) -> int:
    commands = (spec.CHECK, *spec.SUBCOMMANDS)
    names = [_short_name(command) for command in commands]
    if word == "_sequence":
        from .._debhelper.sequence import sequence_environment

        assignments = (f"{name}={value}" for name, value in sequence_environment().items())
        sys.stdout.buffer.write(os.fsencode("\0".join(assignments)))
    elif word == "--version":
        from .. import __version__

        print(f"dh-rocm {__version__}")
    elif word in ("-h", "--help"):
        from .options import examples_text

        print("usage: dh-rocm COMMAND [--help] ...\n\ncommands:")
        for name, command in zip(names, commands, strict=True):
            print(f"  {name:9}{command.summary}")
        print(examples_text(spec.INSPECT.examples), end="")
        print(f"\nSee also {', '.join(command.name for command in spec.DEBHELPER_COMMANDS)} and dh-rocm(7).")
    else:
        problem = f"'{word}' is not a command." if word else "a command is needed."
        raise InputError(f"{problem} {suggestion(word, names)}")
    return 0


def _guarded(command: str, action: Callable[[], int]) -> int:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # the caller has closed it, and wants only the status
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = action()
        sys.stdout.flush()
        return status
    except Error as failure:
        if failure.details:
            terminal.print_lines(failure.details)
        terminal.complain(command, str(failure))
        return failure.exit_status
    except KeyboardInterrupt:
        return 130
    except OSError as failure:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what is still buffered may be what failed
        if not isinstance(failure, BrokenPipeError):
            place = f"{failure.filename}: " if failure.filename else ""
            terminal.complain(command, f"{place}{failure.strerror or failure}. Mend that, and run the step again.")
        return 1
