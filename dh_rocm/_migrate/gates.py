"""Turns a test for /dev/kfd around upstream's tests into X-ROCm-Tests or dh_rocm_run."""

import os
import re
from itertools import takewhile

from .._control.fields import TESTS
from .makefile import Kind, Line
from .packaging import BUILD_FOLDER, DH_CALL, Packaging, has_shell_syntax, overridden_by

_DEVICE = "/dev/kfd"
_ECHO = r"""echo( "[^"`$]*"| '[^']*'| [^\s;&|<>"'`$]+)*( >&2)?"""
_GATE = re.compile(
    rf"\t@?(set -e ?; )?if (\[ -[rwec] {_DEVICE} \]|test -[rwec] {_DEVICE}) ?; then (?P<command>.*?) ?;"
    rf"( else( {_ECHO} ?;)+)? fi ?;?"
)
_NOCHECK = re.compile(r"ifeq\s*\(\s*,?\s*\$\((filter|findstring) nocheck,\s*\$[({]DEB_BUILD_OPTIONS[)}]\)\s*,?\s*\)\s*")
_USUAL_FOLDER = r"obj-(\*|\$[({]DEB_HOST_(GNU_TYPE|MULTIARCH)[)}])"
_HERE = r"\$[({]CURDIR[)}]"
_ADVICE = (
    f"For dh_auto_test, write '{TESTS}: needs-gpu' in debian/control. For a command of your own, write "
    "'dh_rocm_run --needs-gpu -- COMMAND', which runs it in the build folder."
)


def replace_test_gates(packaging: Packaging) -> None:
    for line in packaging.rules.matching(_DEVICE):
        if packaging.hip_restrictions:
            obstacle = "This also runs where ROCm is not built, and the add-on is absent."
        else:
            obstacle = _replace(packaging, line)
        if obstacle:
            packaging.leave(line, _DEVICE, f"{obstacle} {_ADVICE}")


def _replace(packaging: Packaging, line: Line) -> str:
    """Returns why the line was left alone, if it was."""
    gate = _GATE.fullmatch(f"\t{line.value}")
    if not (gate and line.rule and overridden_by(line.rule) == "dh_auto_test"):
        return "This is not a plain 'if' around one command of override_dh_auto_test."
    words = Line(Kind.RECIPE, f"\t{gate['command']}").words
    if not words or has_shell_syntax(words):
        return "It runs more than one plain command."
    texts = [word.text for word in words]
    if "dh_auto_test" in texts:
        others = [other for other in packaging.rules.matching(r"(?<!\w)dh_auto_test\b") if _DEVICE not in other.code]
        if others or packaging.control.stanzas[0].get(TESTS).strip() not in ("", "needs-gpu"):
            return "Another dh_auto_test runs with no GPU."
        if not packaging.control.stanzas[0].has(TESTS):
            packaging.set_field(TESTS, "needs-gpu")
    else:
        moved = _in_build_folder(texts, _build_folder(packaging))
        if not moved:
            return "Its program, or a path that it is given, is not in the build folder."
        texts = ["dh_rocm_run", "--needs-gpu", "--", *moved]
    line.text = _wrapped(texts) + line.text[len(line.code.rstrip()) :]
    if len(line.conditions) > len(line.rule.conditions) and _NOCHECK.fullmatch(line.conditions[-1].code):
        packaging.rules.unwrap(line)  # both commands honour nocheck themselves
    if "dh_auto_test" in texts:
        packaging.drop_if_stock(line, topic="gpu|kfd")
    return ""


def _build_folder(packaging: Packaging) -> str | None:
    """Returns a pattern for the folder in which dh_rocm_run would run, if that is sure."""
    calls = packaging.rules.matching(DH_CALL)
    if any(line not in calls for line in packaging.rules.matching(rf"\bdh_auto_\w+(?s:.*){BUILD_FOLDER}")):
        return None
    named = re.findall(BUILD_FOLDER, " ".join(line.code for line in calls))
    return re.escape(named[0].rstrip("/")) if named else _USUAL_FOLDER


def _in_build_folder(words: list[str], folder: str | None) -> list[str]:
    """Returns a command with its paths as they are from the build folder, or nothing if it has other relative ones."""
    settings = list(takewhile(lambda word: re.match(r"\w+=", word), words))
    program = "".join(words[len(settings) :][:1])
    if folder is None or not re.match(rf"({_HERE}/|\./)?{folder}/", program):
        return []
    moved = []
    for word in words:
        pieces = [_from_build_folder(piece, folder) for piece in re.split(r"""([=:"'])""", word)]
        if None in pieces:
            return []
        moved.append("".join(filter(None, pieces)))
    if "/" not in moved[len(settings)]:
        moved[len(settings)] = f"./{moved[len(settings)]}"
    return ["env", *moved] if settings else moved


def _from_build_folder(text: str, folder: str) -> str | None:
    """Returns a piece of an argument as it must be in the build folder, or None if that cannot be told."""
    if inside := re.fullmatch(rf"(?:\./)?{folder}(?:/(?P<rest>.*))?", text):
        return inside["rest"] or "."
    if re.match(rf"/|{_HERE}", text):
        return text
    may_be_a_path = re.search(r"[/$]|^[\w-]+\.[a-z]\w*$", text) or os.path.exists(text)
    return None if may_be_a_path else text


def _wrapped(words: list[str]) -> str:
    lines = [f"\t{words[0]}"]
    for word in words[1:]:
        if len(f"{lines[-1]} {word}".expandtabs()) > 100:
            lines.append(f"\t\t{word}")
        else:
            lines[-1] += f" {word}"
    return " \\\n".join(lines)
