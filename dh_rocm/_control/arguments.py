"""X-ROCm-Configure: words quoted as in a shell, with placeholders."""

import re
import shlex
from collections.abc import Sequence

from .._errors import Error, suggestion
from .._gpu.targets import Target

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")
PLACEHOLDERS = ("targets", "gfx", "name")


class ArgumentError(Error):
    def __init__(self, word: str, problem: str) -> None:
        super().__init__(problem)
        self.word = word


def parse_arguments(text: str, allowed: Sequence[str]) -> tuple[str, ...]:
    try:
        words = shlex.split(re.sub(r"\\?\n[ \t]*", " ", text))
    except ValueError as failure:
        raise ArgumentError("", f"{str(failure).lower()}. Quote it as in a shell.") from None
    for token in (token for word in words for token in _TOKEN.finditer(word) if token[0] not in ("{{", "}}")):
        key = "targets" if (token[1] or "").startswith("targets:") else token[1]
        if key not in PLACEHOLDERS:
            nearest = suggestion(token[0], [f"{{{name}}}" for name in PLACEHOLDERS])
            raise ArgumentError(token[0], f"{token[0]} is not a placeholder. {nearest} Double a literal brace.")
        if key not in allowed:
            remedy = (
                "Set X-ROCm-Build: per-target, or use {targets}."
                if allowed
                else "A plain flavour has no targets: for a HIP build, add X-ROCm-Build: once."
            )
            raise ArgumentError(token[0], f"{token[0]} has no value in this build. {remedy}")
    return tuple(words)


def expand_arguments(words: Sequence[str], targets: Sequence[Target], gfx: str, name: str) -> tuple[str, ...]:
    def value(token: re.Match[str]) -> str:
        if token[1] is None:
            return token[0][0]
        key, has_separator, given = token[1].partition(":")
        if key == "targets":
            separator = given if has_separator else ";"
            return separator.join(map(str, targets))
        return gfx if key == "gfx" else name

    return tuple(_TOKEN.sub(value, word) for word in words)
