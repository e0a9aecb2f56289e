"""Removes the flags and the overrides whose job the add-on does."""

import re

from .._build.flags import HOST_ONLY_FLAGS
from .makefile import Kind, Line
from .packaging import Packaging, command_of, has_shell_syntax, overridden_by

_OPTIONS = "DEB_BUILD_MAINT_OPTIONS"
_NO_LTO = "optimize=-lto"
_SUBSTITUTION = re.compile(
    rf"(?P<name>C(XX)?FLAGS)=\$\(subst (?P<flag>({HOST_ONLY_FLAGS})[\w=-]*),"
    r"-Xarch_host (?P=flag),\$[({](?P=name)[)}]\)"
)
_HIP_COMPILER = r"(/usr/bin/)?clang\+\+(-\d+)?"
_EXCLUSION = r"(-X|--exclude=)"
_CODE_OBJECTS = r"(-X\s*|--exclude[=\s]+)(\.?hsaco|\.co)\b"
_MEASURED = r"-V\s*rocm:GPU-Architecture=.*"
_DELETE = "Delete this if it does no more."
_ALSO_WITHOUT_ROCM = "This also holds where ROCm is not built, and the add-on is absent."


def remove_flags(packaging: Packaging) -> None:
    obstacle = _ALSO_WITHOUT_ROCM if packaging.hip_restrictions else packaging.why_environment_must_stay()
    _remove_lto_option(packaging, obstacle)
    _remove_substitutions(packaging, obstacle)
    _remove_hip_compiler(packaging)


def _remove_lto_option(packaging: Packaging, obstacle: str) -> None:
    for line in packaging.rules.assignments(_OPTIONS):
        words = line.words_like(_NO_LTO)
        if words and not obstacle:
            packaging.remove_words(line, words, topic=r"\blto\b|link.time")
    advice = f"{obstacle} If only HIP needs {_NO_LTO}, delete it: the add-on drops dpkg's LTO flags."
    for line in packaging.rules.matching(_NO_LTO):
        packaging.leave(line, _NO_LTO, advice.strip())


def _remove_substitutions(packaging: Packaging, obstacle: str) -> None:
    rules = packaging.rules
    found = [
        line for line in rules.of_kind(Kind.ASSIGNMENT) if _SUBSTITUTION.fullmatch(f"{line.variable}={line.value}")
    ]
    # Flags that debian/rules passes on by itself, as in -DCMAKE_HIP_FLAGS="$(CXXFLAGS)", are not mended.
    passed_on = {line.variable for line in found if not set(rules.users(line.variable)) <= set(found)}
    for line in found:
        if not obstacle and line.variable not in passed_on:
            rules.remove(line, topic=r"xarch|device|hardening")
    advice = f"{obstacle} The add-on puts -Xarch_host before the environment's hardening flags. {_DELETE}"
    for line in rules.matching("-Xarch_host"):
        packaging.leave(line, "-Xarch_host", advice.strip())


def _remove_hip_compiler(packaging: Packaging) -> None:
    """Removes the choice of CMake's HIP compiler. The add-on names the clang that hipcc runs, so it needs hipcc."""
    rules = packaging.rules
    obstacle = packaging.why_environment_must_stay()
    if packaging.build_dependency("hipcc") and packaging.uses_cmake and not obstacle:
        for line in rules.of_kind(Kind.ASSIGNMENT, Kind.RECIPE):
            words = line.words_like(rf"-DCMAKE_HIP_COMPILER(:\w+)?={_HIP_COMPILER}")
            if words and packaging.route_to_configure(line):
                packaging.remove_words(line, words, topic="clang|compiler")
        for line in rules.assignments("HIPCXX"):
            if re.fullmatch(_HIP_COMPILER, line.value) and not rules.users("HIPCXX"):
                rules.remove(line, topic="clang|compiler")
    advice = f"{obstacle} With hipcc in Build-Depends, the add-on gives CMake the clang that hipcc runs. {_DELETE}"
    for line in rules.matching(r"CMAKE_HIP_COMPILER\b|HIPCXX"):
        packaging.leave(line, "CMAKE_HIP_COMPILER|HIPCXX", advice.strip())


def remove_overrides(packaging: Packaging) -> None:
    rules = packaging.rules
    for rule in rules.of_kind(Kind.RULE):
        if any(target.startswith("override_dh_dwz") for target in rule.targets):
            _remove_dwz(packaging, rule)
    _remove_argument(packaging, "dh_strip", _CODE_OBJECTS, "strip|code object", "keeps dh_strip off code objects")
    _remove_argument(packaging, "dh_gencontrol", _MEASURED, "gpu|architecture", "measures this variable")


def _remove_argument(packaging: Packaging, command: str, pattern: str, topic: str, add_ons_job: str) -> None:
    for line in packaging.rules.of_kind(Kind.RECIPE):
        words = line.words_like(pattern)
        if words and command_of(line) == command and not has_shell_syntax(line.words):
            packaging.remove_words(line, words, topic)
    for line in packaging.rules.matching(pattern):
        packaging.leave(line, pattern, f"The add-on {add_ons_job}. Delete this argument.")


def _remove_dwz(packaging: Packaging, rule: Line) -> None:
    """Removes an override that skips dh_dwz, or one that excludes files from it and says that clang is the reason."""
    context = " ".join([packaging.rules.comments_on(rule), *(condition.code for condition in rule.conditions)])
    harmless = r":|true|/bin/true|echo [^;&|<>]*|dh_dwz( \|\| (true|:))?"
    if re.search(r"hip|rocm|clang|dwarf.?5|debug_addr", context, re.IGNORECASE):
        harmless += rf"|dh_dwz( {_EXCLUSION}\S+)+"
    commands = [line.value.lstrip("@-") for line in packaging.rules.recipe(rule)]
    is_plain = overridden_by(rule) and all(re.fullmatch(harmless, command) for command in commands)
    is_only_for_hip = not packaging.hip_restrictions or any("hip" in each.code.lower() for each in rule.conditions)
    if not (is_plain and is_only_for_hip and packaging.rules.remove_rule(rule, topic="dwz|dwarf")):
        obstacle = "" if is_only_for_hip else _ALSO_WITHOUT_ROCM
        advice = f"{obstacle} The add-on keeps dh_dwz off clang's DWARF 5. {_DELETE}"
        packaging.leave(rule, "", advice.strip())
