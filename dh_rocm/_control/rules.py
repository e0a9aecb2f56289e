"""What the hooks in debian/rules expect to find."""

import re
from collections.abc import Iterable

from .._system import files

_RECIPE = r"[^\n]*\n(?:(?:\t[^\n]*|#[^\n]*|if[^\n]*|else[^\n]*|endif[^\n]*|)\n)*"


def hooks_want_whole_packages(command: str, split_stanzas: Iterable[str]) -> bool:
    """Whether a command has a hook or an override, and none of them names a prefix or a generated package."""
    rules = files.read("debian/rules").replace("\\\n", " ") + "\n"
    target = rf"^(?!\t|#)[^\n:=]*\b(?:override|execute_before|execute_after)_{command}\b"
    recipes = "".join(re.findall(target + _RECIPE, rules, re.MULTILINE))
    text = re.sub(r"^\s*#.*", "", _with_variables(recipes, rules), flags=re.MULTILINE)
    generated = [rf"debian/{re.escape(name)}-(?:gfx|common|[$*])" for name in split_stanzas]
    return bool(recipes) and not re.search("|".join(["rocm-targets", *generated]), text)


def _with_variables(text: str, rules: str) -> str:
    """The text, followed by the definition of each variable that it uses, directly or not."""
    seen: set[str] = set()
    while names := set(re.findall(r"\$[({](?:call +)?([\w.-]+)", text)) - seen:
        seen |= names
        for name in map(re.escape, names):
            definition = rf"^(?:export +)?{name} *[:+?]*=.*$|^define +{name}\b(?s:.*?)^endef"
            text += "\n" + "\n".join(re.findall(definition, rules, re.MULTILINE))
    return text
