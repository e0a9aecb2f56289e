"""From a command's spec and its arguments to their values."""

import argparse
from collections.abc import Sequence

from .. import __version__
from .spec import Command, Option


def make_parser(command: Command) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        command.name,
        description=" ".join(command.description),
        allow_abbrev=False,
        # Asking the terminal for its width would import shutil, with three compression modules, on every run.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=100),
    )
    if command.paths == "command":
        parser.add_argument("command", nargs="+", metavar="COMMAND", help="After --, the command and its arguments.")
    elif command.paths:
        is_one = command.paths == "1"
        meaning = f"A file, folder, wheel, zip file, tarball{' or .deb' if is_one else ', .deb or .changes'}."
        parser.add_argument("paths", nargs=1 if is_one else command.paths, metavar="PATH", help=meaning)
    parser.add_argument("--version", action="version", version=f"dh-rocm {__version__}")
    for option in command.options:
        if option.repeats:
            parser.add_argument(*option.flags, action="append", default=[], metavar=option.value, help=option.help)
        elif option.value:
            parser.add_argument(*option.flags, metavar=option.value, choices=option.choices or None, help=option.help)
        else:
            parser.add_argument(*option.flags, action="store_true", help=option.help)
    shared = parser.add_argument_group("debhelper's shared options")
    for option in command.shared_options:
        if option.value:
            shared.add_argument(*option.flags, action="append", default=[], metavar=option.value, help=option.help)
        else:
            shared.add_argument(*option.flags, action="store_true", help=option.help)
    return parser


def parse(command: Command, arguments: Sequence[str]) -> argparse.Namespace:
    parser = make_parser(command)
    # Intermixed parsing cannot cope with "--", and is not needed where no option follows a path.
    is_plain = "--" in arguments or not command.paths or not any(word.startswith("-") for word in arguments[1:])
    options = parser.parse_args(arguments) if is_plain else parser.parse_intermixed_args(arguments)
    if command.paths == "command" and "--" in arguments:  # argparse drops each "--" of the command's own
        options.command = arguments[arguments.index("--") + 1 :]
        return options
    own = {flag for option in command.options for flag in option.flags}
    # dh passes its own options on to every command with -O.
    if passed_on := [word for word in getattr(options, "O", []) if word.partition("=")[0] in own]:
        return parser.parse_args([*passed_on, *arguments])
    return options


def shared_arguments(command: Command, options: argparse.Namespace) -> list[str]:
    """The shared options again, for debhelper's library to interpret."""
    arguments = []
    for option in command.shared_options:
        flag, given = option.flags[-1], getattr(options, _attribute(option))
        if option.value:
            arguments += [f"{flag}={value}" if flag.startswith("--") else flag + value for value in given]
        elif given:
            arguments.append(flag)
    return arguments


def _attribute(option: Option) -> str:
    return option.flags[-1].lstrip("-").replace("-", "_")
