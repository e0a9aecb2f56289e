"""The packaging that is being moved, and what is left for its maintainer."""

import os
import re
from typing import NamedTuple

from .._control.document import Document
from .._control.update import with_source_field
from .._layout import relations
from .makefile import Kind, Line, Makefile, Word

DH_CALL = r"^\t[@+ ]*(\S+=\S*\s+)*dh\s+[\"']?\$[({]?@"
BUILD_FOLDER = r"\s(?:-B\s*|--builddir(?:ectory)?[= ])(\S+)"
VARIABLE = re.compile(r"\$[({]([\w.-]+)[)}]")
_START_OF_COMMAND = r"(^\t[@+-]*|[;&|]|\bdo|\bthen|\benv)[\s\\]*(\w+=\S*[\s\\]+)*"
_BUILD_TOOL = (
    r"\$[({](MAKE|CXX|CC)[)}]|(\S*/)?(make|cmake|ninja|meson|hipcc|clang\S*|configure|pip3?)\b|\S+ setup\.py"
    r"|(\./|debian/|\$\(CURDIR\)/|(ba)?sh\s)\S"  # a script may run any of those
)
_COMPILES_NOTHING = r".*(-indep|clean|dh_auto_test(-arch)?)"
_RUN_DIRECTLY = "A tool or a script is run directly, and the add-on's settings reach only dh_auto_* and dh_rocm_run."
MAY_BE_INCLUDED = "The included makefile may use this."
_PREFERRED_TO_CMAKE = ("configure", "Makefile", "makefile", "GNUmakefile", "setup.py")  # by debhelper
_INCLUDE = r"^\s*[-s]?include\s+(?!/usr/share/)"


class Leftover(NamedTuple):
    path: str
    line: int
    text: str
    advice: str


class Packaging:
    def __init__(self, rules: Makefile, control: Document) -> None:
        self.rules = rules
        self.control = control
        self.advice: dict[tuple[Line, str], str] = {}  # by the line of debian/rules, and a pattern for the place in it
        self.includes = rules.matching(_INCLUDE)

    def leave(self, line: Line, pattern: str, advice: str) -> None:
        self.advice.setdefault((line, pattern), advice)

    def set_field(self, name: str, value: str) -> None:
        self.control = with_source_field(self.control, name, value)

    def build_dependency(self, pattern: str) -> tuple[str, str] | None:
        """Returns the field and the clause of the first build dependency whose name matches."""
        for name in relations.BUILD_DEPENDS:
            for clause in relations.clauses(self.control.stanzas[0].get(name)):
                if re.fullmatch(pattern, relations.package_of(clause)):
                    return name, clause
        return None

    @property
    def hip_restrictions(self) -> str:
        """The architectures and profiles to which the HIP build is limited, such as "[amd64] <!pkg.foo.norocm>"."""
        for pattern in ("dh-sequence-rocm", "hipcc", "libamdhip64-dev"):
            if found := self.build_dependency(pattern):
                first = re.sub(r"\([^)]*\)", "", relations.alternatives(found[1])[0])
                return " ".join(re.findall(r"\[[^]]*\]|<[^>]*>", first))
        return ""

    @property
    def uses_cmake(self) -> bool:
        named = re.findall(r"\s(?:-S\s*|--buildsystem[= ])(\w+)", "\n".join(self._debhelper_calls()))
        if named:
            return set(named) == {"cmake"}
        if any(map(os.path.exists, _PREFERRED_TO_CMAKE)):
            return False
        return os.path.exists("CMakeLists.txt") or not os.path.exists("meson.build")

    def _debhelper_calls(self) -> list[str]:
        return [line.code for line in self.rules.matching(rf"{DH_CALL}|\bdh_auto_configure\s")]

    def why_environment_must_stay(self) -> str:
        """Returns why the add-on's environment may not reach all that the maintainer's own did, if that is so."""
        if self.includes:
            return MAY_BE_INCLUDED
        if self.rules.matching(r"\bDH_ROCM\s*:?="):
            return "DH_ROCM=off keeps the add-on's settings from a step."
        for line in self.rules.matching(rf"{_START_OF_COMMAND}({_BUILD_TOOL})"):
            if line.rule and not all(re.fullmatch(_COMPILES_NOTHING, target) for target in line.rule.targets):
                return _RUN_DIRECTLY
        return ""

    def route_to_configure(self, line: Line, seen: tuple[Line, ...] = ()) -> list[Line]:
        """Returns the lines through which a line's words become arguments of dh_auto_configure.

        There are none if the words go anywhere else too.
        """
        if line.kind is Kind.RECIPE:
            is_wrapped = command_of(line) == "dh_auto_configure" and not (
                self.rules.assignments("DH_ROCM") or "DH_ROCM=" in line.code
            )
            return [line] if is_wrapped and not has_shell_syntax(line.words) else []
        if not line.variable or line.is_exported or line in seen or self.includes:
            return []
        assignments = self.rules.assignments(line.variable)
        for later in assignments[assignments.index(line) + 1 :]:
            if later.operator not in ("+=", "?=") and later not in self.rules.users(line.variable):
                return []  # it replaces the value
        route = []
        for user in self.rules.users(line.variable):
            is_plain = any(word.text in (f"$({line.variable})", f"${{{line.variable}}}") for word in user.words)
            onwards = [line] if user is line else self.route_to_configure(user, (*seen, line))
            if not (is_plain and onwards):
                return []
            route += onwards
        return [line, *route] if any(each.kind is Kind.RECIPE for each in route) else []

    def remove_words(self, line: Line, words: list[Word], topic: str) -> None:
        """Removes words, and then the lines, variables and overrides that were there only for them."""
        for word in sorted(words, key=lambda word: -word.start):
            line.remove_word(word)
        if line.kind is Kind.RECIPE:
            self.drop_if_stock(line, topic)
        elif not line.words and (line.operator == "+=" or self._is_unused(line.variable)):
            self.rules.remove(line, topic=topic)
        for variable in VARIABLE.findall(" ".join(word.text for word in words)):
            if self._is_unused(variable) and not self.rules.assignments(variable)[0].is_exported:
                (definition,) = self.rules.assignments(variable)
                self.remove_words(definition, definition.words, topic)

    def _is_unused(self, variable: str) -> bool:
        return len(self.rules.assignments(variable)) == 1 and not (self.rules.users(variable) or self.includes)

    def drop_if_stock(self, line: Line, topic: str) -> None:
        """Removes an override that only runs its own command, as dh would."""
        if line.words[-1].text == "--":
            line.remove_word(line.words[-1])
        rule = line.rule
        is_always_run = rule and self.rules.recipe(rule) == [line] and line.conditions == rule.conditions
        if rule and is_always_run and overridden_by(rule) == line.value:
            self.rules.remove_rule(rule, topic)


def command_of(line: Line) -> str:
    """Returns the program that a recipe's line runs."""
    words = (word.text.lstrip("@+-") for word in line.words)
    return next((word for word in words if not re.match(r"\w+=", word)), "")


def overridden_by(rule: Line) -> str:
    """Returns dh_dwz for the rule override_dh_dwz-arch, and nothing for a rule that is no override."""
    match = re.fullmatch(r"override_(dh_\w+)(-arch|-indep)?", " ".join(rule.targets))
    return match[1] if match else ""


def has_shell_syntax(words: list[Word]) -> bool:
    """Returns whether words are more than one plain command."""
    quoted = r"""\\.|"[^"]*"|'[^']*'|\$\(.*\)|`.*`"""
    return any(re.search(r"[;&|<>]", re.sub(quoted, "", word.text, flags=re.DOTALL)) for word in words)
