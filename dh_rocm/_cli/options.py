"""From a command's spec and its arguments to their values."""

import argparse
from collections.abc import Sequence

from .. import __version__
from .spec import COMMAND, Command, Option


class _Parser(argparse.ArgumentParser):
    examples: Sequence[tuple[str, str]] = ()

    def format_help(self) -> str:
        """Adds the examples, which argparse would break across lines."""
        return super().format_help() + examples_text(self.examples)


def examples_text(examples: Sequence[tuple[str, str]]) -> str:
    return "\nexamples:\n" + "".join(f"  # {purpose}.\n  {line}\n" for purpose, line in examples)


def make_parser(command: Command) -> argparse.ArgumentParser:
    parser = _Parser(
        command.name,
        description=" ".join(command.description),
        allow_abbrev=False,
        # Asking the terminal for its width would import shutil, with three compression modules, on every run.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=100),
    )
    parser.examples = command.examples
    for operand in command.operands:
        parser.add_argument(operand.key, nargs=operand.how_many, metavar=operand.value, help=operand.help)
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
    is_plain = "--" in arguments or not command.operands or not any(word.startswith("-") for word in arguments[1:])
    options = parser.parse_args(arguments) if is_plain else parser.parse_intermixed_args(arguments)
    if COMMAND in command.operands and "--" in arguments:  # argparse drops each "--" of the command's own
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
