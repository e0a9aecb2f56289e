"""One call of a debhelper command, as debhelper's own library understood it."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, NoReturn, Self

from .._errors import Error, InputError
from .._system import programs

if TYPE_CHECKING:
    from .._build.plan import Plan

HERE = os.path.dirname(os.path.abspath(__file__))
WRAPPERS = f"{HERE}/wrappers"
PERL_FOLDER = f"{HERE}/perl"


class Messages(NamedTuple):
    say: Callable[[str], None]
    warn: Callable[[str], None]


class Call:
    def __init__(self, facts: Iterable[str], arguments: Sequence[str], messages: Messages) -> None:
        self._facts: dict[str, list[str]] = {}
        for fact in facts:
            key, _, value = fact.partition("=")
            self._facts.setdefault(key, []).append(value)
        self.arguments = list(arguments)
        self.name = os.path.basename(self.fact("command"))
        self.acted = self.facts("acted")
        # Every package that this architecture and these build profiles have.
        self.trees = self.by_package("tree")
        self.excluded = tuple(self.facts("exclude"))
        self.multiarch = self.fact("multiarch")
        self.no_act = bool(self.fact("no_act"))
        self.warn = messages.warn
        self._say = messages.say

    @classmethod
    def ask(cls, command: str, arguments: Sequence[str], messages: Messages) -> Self | None:
        """None if there is no package to act on."""
        try:
            facts = programs.output(["perl", f"{HERE}/front.pl", "print", command, *arguments])
        except Error as failure:
            if "Debian/Debhelper/Dh_Lib.pm" in str(failure):
                raise InputError("debhelper is not installed. Install it, or name the files to work on.") from None
            raise InputError(str(failure).replace(f"{command}: error: ", "")) from None
        return cls(facts.split("\0"), arguments, messages) if facts else None

    def facts(self, key: str) -> list[str]:
        return self._facts.get(key, [])

    def fact(self, key: str) -> str:
        return self._facts.get(key, [""])[-1]

    def by_package(self, key: str) -> dict[str, str]:
        return {package: value for package, _, value in (fact.partition("=") for fact in self.facts(key))}

    def say(self, text: str) -> None:
        if not self.fact("quiet"):
            self._say(text)

    def detail(self, text: str) -> None:
        if self.fact("verbose"):
            self._say(text)

    def plan(self) -> "Plan":
        from .._build.plan import make_plan
        from .._control.config import read_config

        return make_plan(read_config(), self.trees, self.fact("architecture"))

    def run(
        self, options: Iterable[str] = (), passed_on: Iterable[str] = (), env: Mapping[str, str] | None = None
    ) -> int:
        """Runs the real command. `options` follow the caller's, and `passed_on` precede the caller's after "--"."""
        return programs.run(*self._real(options, passed_on, env))

    def run_briefly(self, options: Iterable[str]) -> int:
        return programs.run_briefly(*self._real(options, (), None))

    def become(
        self, options: Iterable[str] = (), passed_on: Iterable[str] = (), env: Mapping[str, str] | None = None
    ) -> NoReturn:
        command, environment = self._real(options, passed_on, env)
        os.execve(command[0], command, environment)

    def _real(
        self, options: Iterable[str], passed_on: Iterable[str], env: Mapping[str, str] | None
    ) -> tuple[list[str], dict[str, str]]:
        environment = dict(os.environ if env is None else env)
        folders = environment.get("PATH", os.defpath).split(":")
        own = os.path.dirname(self.fact("command"))
        # Other add-ons wrap these commands too: go on after our own place, and never come back to it.
        later = folders[folders.index(own) + 1 :] if own in folders else folders
        real = shutil.which(self.name, path=":".join(_without_wrappers(later)))
        if real is None:
            raise Error(f"{self.name} is not in PATH. Install debhelper.")
        environment["PATH"] = ":".join(_without_wrappers(folders))
        split = self.arguments.index("--") if "--" in self.arguments else len(self.arguments)
        rest = [*passed_on, *self.arguments[split + 1 :]]
        return [real, *self.arguments[:split], *options, *(["--", *rest] if rest else [])], environment


def skipping(packages: Iterable[str]) -> list[str]:
    return [f"-N{package}" for package in packages]


def _without_wrappers(folders: list[str]) -> list[str]:
    return [folder for folder in folders if os.path.dirname(folder) != WRAPPERS]
