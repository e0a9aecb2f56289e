"""One call of a debhelper command, as debhelper's own library understood it."""

import copy
import os
import shlex
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, NoReturn, Self

from .._errors import Error, InputError
from .._system import programs

if TYPE_CHECKING:
    from .._build.plan import Plan
    from .._build.system import BuildSystem

HERE = os.path.dirname(os.path.abspath(__file__))
WRAPPERS = f"{HERE}/wrappers"
PERL_FOLDER = f"{HERE}/perl"
_ONLY_ARCH_ALL = "DH_ROCM_INTERNAL_INDEP"  # rocm.pm sets it


class Messages(NamedTuple):
    say: Callable[[str], None]
    warn: Callable[[str], None]


class Call:
    def __init__(self, words: Iterable[str], arguments: Sequence[str], messages: Messages) -> None:
        """`words` are front.pl's. It always sends every key, so a misspelt one here is a KeyError."""
        facts = _parse(words)
        (self._command,) = facts["command"]
        (self.architecture,) = facts["architecture"]
        (self.multiarch,) = facts["multiarch"]
        self.name = os.path.basename(self._command)
        self.arguments = list(arguments)
        self.acted = facts["acted"]
        # Every package that this architecture and these build profiles have.
        self.trees = _by_package(facts["tree"])
        self.override_files = _by_package(facts["overrides"])
        self.excluded = tuple(facts["exclude"])
        self.for_first_package = facts["for_first"]  # the arguments that are not options
        self.passed_on = facts["passed_on"]  # the arguments for the program that the command runs
        self.no_act = bool(facts["no_act"])
        self.no_scripts = bool(facts["noscripts"])
        self.is_verbose = bool(facts["verbose"])
        self.is_quiet = bool(facts["quiet"])
        self.warn = messages.warn
        self._say = messages.say
        self._facts = facts

    @classmethod
    def ask(cls, command: str, arguments: Sequence[str], messages: Messages) -> Self | None:
        """Returns the call as debhelper understands it, or None if there is no package to act on."""
        try:
            facts = programs.output(["perl", f"{HERE}/front.pl", "print", command, *arguments])
        except Error as failure:
            if "Debian/Debhelper/Dh_Lib.pm" in str(failure):
                raise InputError("debhelper is not installed. Install it, or name the files to work on.") from None
            raise InputError(str(failure).replace(f"{command}: error: ", "")) from None
        return cls(facts.split("\0"), arguments, messages) if facts else None

    @property
    def build_system(self) -> "BuildSystem":
        """The build system, which only a dh_auto_* call has."""
        from .._build.system import BuildSystem

        facts = self._facts
        return BuildSystem(
            names=facts["system"],
            has_configure_step=bool(facts["configures"]),
            source_folder="".join(facts["sourcedir"]),
            build_folder="".join(facts["builddir"]),
            arguments=self.passed_on,
            destdir="".join(facts["destdir"]),
            installs_into_package=bool(facts["single_destdir"]),
            packages_using_tmp=facts["uses_tmp"],
        )

    def adopt_environment(self) -> None:
        """Takes over what debhelper's library has set in a wrapper, such as the build flags."""
        theirs = dict(entry.split("=", 1) for entry in self._facts["environment"])
        for name in os.environ.keys() - theirs.keys():
            del os.environ[name]
        os.environ.update({name: value for name, value in theirs.items() if name})

    def say(self, text: str) -> None:
        if not self.is_quiet:
            self._say(text)

    def show(self, command: Sequence[str], environment: Mapping[str, str] | None = None, folder: str = ".") -> None:
        """Prints a command under DH_VERBOSE, with the variables that we set for it, as a shell would take it."""
        if not self.is_verbose:
            return
        words = [] if folder == "." else ["cd", shlex.quote(folder), "&&"]
        for name, value in sorted((environment or {}).items()):
            if value != os.environ.get(name) and name != "PATH":  # that only loses our wrappers
                words.append(f"{name}={shlex.quote(value)}")
        self._say(f"running {' '.join([*words, shlex.join(command)])}")

    @property
    def scripts(self) -> dict[str, dict[str, str]]:
        """The maintainer's own, by package and then by name. Only a command that splits has them."""
        scripts: dict[str, dict[str, str]] = {}
        for package, name, file in (fact.split("=", 2) for fact in self._facts["script"]):
            scripts.setdefault(package, {})[name] = file
        return scripts

    def lines(self, kind: Literal["maintscript", "to_install", "to_link"]) -> dict[str, list[list[str]]]:
        """Returns the words of some files in debian/, by package and line. Only a command that splits has them."""
        lines: dict[str, list[list[str]]] = {}
        for package, line in (fact.split("=", 1) for fact in self._facts[kind]):
            lines.setdefault(package, []).append(line.split("\n"))
        return lines

    def changed(self, arguments: list[str], acted: list[str]) -> Self:
        other = copy.copy(self)
        other.arguments, other.acted = arguments, acted
        return other

    def without(self, arguments: Collection[str]) -> Self:
        return self.changed([word for word in self.arguments if word not in arguments], self.acted)

    def skipping_all_but(self, packages: Collection[str]) -> list[str]:
        return skipping(package for package in self.acted if package not in packages)

    def plan(self) -> "Plan":
        from .._build.plan import make_plan
        from .._control.config import read_config

        plan = make_plan(read_config(), self.trees, self.architecture)
        return plan.for_arch_all() if os.environ.get(_ONLY_ARCH_ALL) and not plan.has_begun() else plan

    def run(
        self, options: Iterable[str] = (), passed_on: Iterable[str] = (), env: Mapping[str, str] | None = None
    ) -> int:
        """Runs the real command. `options` follow the caller's, and `passed_on` precede the caller's after "--"."""
        run = programs.run if self.name.startswith("dh_auto_") else programs.run_briefly
        return run(*self._real(options, passed_on, env))

    def become(
        self, options: Iterable[str] = (), passed_on: Iterable[str] = (), env: Mapping[str, str] | None = None
    ) -> NoReturn:
        programs.become(*self._real(options, passed_on, env))

    def run_other(self, command: Sequence[str], folder: str, env: Mapping[str, str]) -> int:
        """Runs any command as the real one would be run."""
        path = ":".join(_without_wrappers(env.get("PATH", os.defpath).split(":")))
        program = shutil.which(os.path.join(folder, command[0]) if "/" in command[0] else command[0], path=path)
        if program is None:
            raise Error(f"{command[0]} is not a program in {folder} or in PATH. Name it as it is in the build folder.")
        command = [os.path.abspath(program), *command[1:]]
        self.show(command, env, folder)
        return programs.run(command, {**env, "PATH": path}, folder)

    def _real(
        self, options: Iterable[str], passed_on: Iterable[str], env: Mapping[str, str] | None
    ) -> tuple[list[str], dict[str, str]]:
        """Returns the real command's words and environment, and shows them."""
        environment = dict(os.environ if env is None else env)
        folders = environment.get("PATH", os.defpath).split(":")
        own = os.path.dirname(self._command)
        # Other add-ons wrap these commands too: go on after our own place, and never come back to it.
        later = folders[folders.index(own) + 1 :] if own in folders else folders
        real = shutil.which(self.name, path=":".join(_without_wrappers(later)))
        if real is None:
            raise Error(f"{self.name} is not in PATH. Install {'dh-python' if 'python' in self.name else 'debhelper'}.")
        environment["PATH"] = ":".join(_without_wrappers(folders))
        split = self.arguments.index("--") if "--" in self.arguments else len(self.arguments)
        command = [real, *self.arguments[:split], *options]
        if rest := [*passed_on, *self.arguments[split + 1 :]]:
            command += ["--", *rest]
        self.show(command, environment)
        return command, environment


def skipping(packages: Iterable[str]) -> list[str]:
    return [f"-N{package}" for package in packages]


def _parse(words: Iterable[str]) -> dict[str, list[str]]:
    """Returns the values of each key. A key alone starts its list of values, and each key=value adds one."""
    facts: dict[str, list[str]] = {}
    for word in words:
        key, has_value, value = word.partition("=")
        if has_value:
            facts[key].append(value)
        else:
            facts[key] = []
    return facts


def _by_package(values: Iterable[str]) -> dict[str, str]:
    return dict(value.split("=", 1) for value in values)


def _without_wrappers(folders: list[str]) -> list[str]:
    return [folder for folder in folders if os.path.dirname(folder) != WRAPPERS]
