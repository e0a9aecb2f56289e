"""Moves the list of GPUs from debian/rules to X-ROCm-Targets.

It moves all or nothing. The add-on passes no list to CMake where the maintainer passes one, so removing some could
change the GPUs.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .._build.settings import CMAKE_TARGET_LISTS
from .._control.config import parse_config
from .._control.fields import TARGETS
from .._control.selection import FIXED, distribution_targets, source_targets
from .._gpu.tables import ROCM_ARCHITECTURES
from .._gpu.target_list import DEFAULT, TargetList, TargetListError, field_text, parse_target_list, require_buildable
from .._gpu.targets import PROCESSOR_PATTERN
from .makefile import Kind, Line, Word
from .packaging import MAY_BE_INCLUDED, VARIABLE, Packaging

_SET_BY_THE_ADD_ON = ("HCC_AMDGPU_TARGET", "PYTORCH_ROCM_ARCH")
_OPTION = re.compile(rf"-D(?:{'|'.join(CMAKE_TARGET_LISTS)})(?::\w+)?=(.*)", re.DOTALL)
_TOOL = r"""rocm-target-arch(\s+--sep\s+('[^']*'|"[^"]*"|[^\s)`]+))?\s*"""
_TOOLS_OUTPUT = re.compile(rf"\$\(shell\s+{_TOOL}\)|\$\$\({_TOOL}\)|`{_TOOL}`")
# As in "command -v hipcc", the profile pkg.foo.norocm, or $(ENABLE_HIP).
_WHETHER_HIP_IS_BUILT = re.compile(r"\bhipcc\b|\.no(hip|rocm)\b|\b(BUILD|ENABLE|USE|WITH|HAVE|ARCH)_(HIP|ROCM)\b")
ABOUT_GPUS = "|".join(
    [PROCESSOR_PATTERN, "rocm-target-arch", "offload-arch", FIXED, *CMAKE_TARGET_LISTS, *_SET_BY_THE_ADD_ON]
)
_TOPIC = r"gpu|gfx|target|architecture"
_LOOP = r"\bfor\s+\w+\s+in\b|\$\(foreach\s"


class _Use(NamedTuple):
    """A place that passes the list on."""

    line: Line
    word: Word | None  # None where the whole line does
    value: str
    route: list[Line]


class _Lists:
    """Works the list out from the places that pass it on."""

    def __init__(self, packaging: Packaging) -> None:
        self._packaging, self._rules = packaging, packaging.rules
        self.uses = list(_uses(packaging))
        self.definitions: list[Line] = []  # of the variables that the list was found in

    def targets(self) -> TargetList | None:
        """Returns the list, if each place has the same one."""
        lists = [self._targets_of(use.value, use.route) for use in self.uses]
        known = [listed for listed in lists if listed]
        is_one = len(known) == len(lists) and len({frozenset(listed.targets) for listed in known}) == 1
        return known[0] if is_one else None

    def _targets_of(self, value: str, route: list[Line]) -> TargetList | None:
        if any(map(self._is_for_some_builds, route)):
            return None
        if _TOOLS_OUTPUT.fullmatch(value):
            return self._targets_of(f"$({FIXED})", route) if self._rules.assignments(FIXED) else distribution_targets()
        if variable := VARIABLE.fullmatch(value):
            definition = self._definition(variable[1])
            if definition is None or definition in route:
                return None
            self.definitions.append(definition)
            return self._targets_of(" ".join(word.unquoted for word in definition.words), [*route, definition])
        return _parsed(value)

    def _is_for_some_builds(self, line: Line) -> bool:
        """Returns whether a HIP build may go without this line, and so have other GPUs, as on one architecture."""
        limited = self._packaging.hip_restrictions.partition("]")[0].partition("[")[2].split()
        for condition in line.conditions:
            text = self._rules.condition_of(line, condition)
            is_true_of_all = all(name in text for name in limited or ROCM_ARCHITECTURES)
            if not (is_true_of_all or _WHETHER_HIP_IS_BUILT.search(text) or _only_lets_users_set(condition, line)):
                return True
        return False

    def _definition(self, variable: str) -> Line | None:
        """Returns a variable's one assignment, unless a program other than those that the add-on serves may read it."""
        lines = self._rules.assignments(variable)
        if len(lines) != 1:
            return None
        if variable == FIXED:  # rocm-target-arch sees it only in the environment
            return lines[0] if lines[0].is_exported and not self._packaging.why_environment_must_stay() else None
        return lines[0] if not lines[0].is_exported or variable in _SET_BY_THE_ADD_ON else None

    def explains(self, line: Line) -> bool:
        """Returns whether all that a line says of GPUs goes when the list is moved."""
        if line in self.definitions or any(_only_lets_users_set(line, each) for each in self.definitions):
            return True
        rest = line.code
        for use in self.uses:
            if use.line is line:
                rest = rest.replace(use.word.text, "") if use.word else ""
        variables = [rf"\b{re.escape(definition.variable)}\b" for definition in self.definitions]
        return not re.search("|".join([ABOUT_GPUS, *variables]), rest)


def _uses(packaging: Packaging) -> Iterator[_Use]:
    for line in packaging.rules.of_kind(Kind.ASSIGNMENT, Kind.RECIPE):
        if line.is_exported and line.variable in _SET_BY_THE_ADD_ON and not packaging.why_environment_must_stay():
            yield _Use(line, None, " ".join(word.unquoted for word in line.words), [line])
        for word in line.words:
            option = _OPTION.fullmatch(word.unquoted)
            route = packaging.route_to_configure(line) if option and packaging.uses_cmake else []
            if option and any(each.rule and not each.rule.targets[0].endswith("-indep") for each in route):
                yield _Use(line, word, option[1], route)


def _parsed(text: str) -> TargetList | None:
    try:
        listed = parse_target_list(text)
        require_buildable(listed)
    except TargetListError:
        return None
    return listed


def _only_lets_users_set(condition: Line, assignment: Line) -> bool:
    return condition in assignment.conditions and condition.code.split() == ["ifndef", assignment.variable]


def move_gpu_list(packaging: Packaging) -> None:
    lists = _Lists(packaging)
    targets = lists.targets()
    obstacle = MAY_BE_INCLUDED if packaging.includes else ""
    if targets and not obstacle and all(map(lists.explains, packaging.rules.lines)):
        if _set_targets(packaging, targets):
            _remove(packaging, lists)
            return
        obstacle = f"This list differs from {TARGETS} in debian/control."
    for line in packaging.rules.matching(ABOUT_GPUS):
        packaging.leave(line, ABOUT_GPUS, f"{obstacle} {_advice(packaging, line)}".strip())


def _set_targets(packaging: Packaging, targets: TargetList) -> bool:
    """Returns False if debian/control names other targets."""
    if packaging.control.stanzas[0].has(TARGETS):
        return set(source_targets(parse_config(packaging.control)).targets) == set(targets.targets)
    value = field_text(targets, distribution_targets().targets)
    if value != DEFAULT:
        packaging.set_field(TARGETS, value)
    return True


def _remove(packaging: Packaging, lists: _Lists) -> None:
    for line in dict.fromkeys(use.line for use in lists.uses):
        if words := [use.word for use in lists.uses if use.line is line and use.word]:
            packaging.remove_words(line, words, _TOPIC)
        else:
            packaging.rules.remove(line, topic=_TOPIC)
    for line in lists.definitions:
        if not line.is_removed:
            packaging.rules.remove(line, topic=_TOPIC)


def _advice(packaging: Packaging, line: Line) -> str:
    if re.search(_LOOP, line.code) and "offload-arch" not in line.code:
        return "For one build for each GPU, set X-ROCm-Build: per-target, and pass {gfx} in X-ROCm-Configure."
    field = f"Name the GPUs in {TARGETS}, unless they are the distribution's"
    if named := _parsed(" ".join(re.findall(rf"{PROCESSOR_PATTERN}(?::(?:xnack|sramecc)[+-])*", line.code))):
        value = field_text(named, distribution_targets().targets)
        field = f"If these are the package's GPUs, write '{TARGETS}: {value}' in debian/control"
    is_passed_anyway = packaging.uses_cmake and not packaging.why_environment_must_stay()
    if is_passed_anyway and re.search("|".join(CMAKE_TARGET_LISTS), line.code):
        return f"{field}. Then delete this option: the add-on passes it."
    return f"{field}. Pass them on as {{targets}} in X-ROCm-Configure, or as $$DH_ROCM_TARGETS in a recipe."
