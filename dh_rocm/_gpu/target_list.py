"""Target lists as people type them, in a field, an option or the environment."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from .._errors import Error, suggestion
from .tables import XNACK_NOT_SETTABLE
from .targets import FEATURES, KNOWN_PROCESSORS, PROCESSOR_PATTERN, SPIRV, Target, has_feature, in_order

DEFAULT = "default"
_MOST_CHANGED_SHARE = 1 / 3


class TargetListError(Error):
    def __init__(self, word: str, problem: str) -> None:
        super().__init__(problem)
        self.word = word


class TargetList(NamedTuple):
    targets: tuple[Target, ...]
    names: dict[str, str]  # upstream's name, by processor

    @property
    def processors(self) -> list[str]:
        return list(dict.fromkeys(target.processor for target in self.targets))

    @property
    def warnings(self) -> list[str]:
        warnings = []
        for target in self.targets:
            processor = target.processor
            if processor not in KNOWN_PROCESSORS and processor != SPIRV:
                warnings.append(
                    f"{processor} is not a processor that this version of dh-rocm knows; check its spelling"
                )
            elif target.xnack and processor in XNACK_NOT_SETTABLE.split():
                warnings.append(f"clang 23 refuses an xnack setting for {processor}; write it without one")
        return list(dict.fromkeys(warnings))

    def __str__(self) -> str:
        suffixes = {processor: f"={name}" for processor, name in self.names.items()}
        return " ".join(f"{target}{suffixes.get(target.processor, '')}" for target in self.targets)


class TargetField(NamedTuple):
    """A source's X-ROCm-Targets, which may start from the distribution's list."""

    has_default: bool = True
    added: TargetList = TargetList((), {})
    removed: tuple[Target, ...] = ()

    @property
    def warnings(self) -> list[str]:
        return TargetList((*self.added.targets, *self.removed), {}).warnings

    def resolved(self, default: Iterable[Target] = ()) -> TargetList:
        """A target that is added replaces the default's for that processor, unless it is there only to give a name."""
        kept = [each for each in default if not _is_among(each, self.removed)]
        present = {target.processor for target in kept}.intersection(self.added.names)
        added = [each for each in self.added.targets if each.processor not in present or each != Target(each.processor)]
        replaced = {target.processor for target in added}
        targets = [*(each for each in kept if each.processor not in replaced), *added]
        if not targets:
            raise TargetListError("", "no target is left. Take fewer out.")
        return TargetList(tuple(targets), self.added.names)


def parse_target_field(text: str) -> TargetField:
    """!NAME takes a target out of what comes before it. A list that only takes out starts from the default."""
    words = _words(text)
    removed: list[Target] = []
    named: list[str] = []
    for word in words:
        if word.startswith("!"):
            removed.append(_parse_target(word[1:]))
            named = [each for each in named if not _is_among(_parse_target(each.partition("=")[0]), removed[-1:])]
        elif word.lower() != DEFAULT:
            named.append(word)
    only_takes_out = bool(words) and all(word.startswith("!") for word in words)
    has_default = only_takes_out or DEFAULT in map(str.lower, words)
    if removed and not (named or has_default):
        raise TargetListError("", "no target is left. Take fewer out.")
    added = parse_target_list(" ".join(named)) if named or not has_default else TargetList((), {})
    require_buildable(added)
    return TargetField(has_default, added, tuple(removed))


def field_text(listed: TargetList, default: Sequence[Target]) -> str:
    """Returns the value of X-ROCm-Targets for a list, such as "default !gfx803 gfx942".

    A list that is far from the distribution's is spelled out: it was chosen for its own reasons.
    """
    own = {target.processor for target in set(listed.targets).symmetric_difference(default)}
    own.update(processor for processor in listed.processors if processor in listed.names)
    if len(own) > len(default) * _MOST_CHANGED_SHARE:
        return str(listed)
    absent = dict.fromkeys(target.processor for target in default if target.processor not in listed.processors)
    added = listed._replace(targets=tuple(target for target in listed.targets if target.processor in own))
    return " ".join([DEFAULT, *(f"!{processor}" for processor in absent), str(added)]).strip()


def _is_among(target: Target, removed: Sequence[Target]) -> bool:
    """A plain name stands for each of its variants."""
    return target in removed or Target(target.processor) in removed


def require_buildable(listed: TargetList) -> None:
    """clang refuses one processor both with and without a setting of the same feature."""
    for one, other in combinations(listed.targets, 2):
        if one.processor == other.processor and list(map(bool, one)) != list(map(bool, other)):
            raise TargetListError(
                str(other),
                f"clang cannot build {one} and {other} together: one sets a feature that the other leaves open. "
                "Keep one of them, or give both the same features.",
            )


def _words(text: str) -> list[str]:
    unquoted = re.sub(r"""["']""", "", text).replace("\\;", ";")
    return re.findall(r"[^\s,;]+", re.sub(r"[ \t]*=[ \t]*", "=", unquoted))


def parse_target_list(text: str) -> TargetList:
    """Keeps the order in which the targets first appear."""
    targets: dict[Target, None] = {}
    names: dict[str, str] = {}
    for word in _words(text):
        target_id, has_name, name = word.partition("=")
        target = _parse_target(target_id)
        targets[target] = None
        if not has_name:
            continue
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]*", name):
            raise TargetListError(
                word, f"'{word}' needs upstream's name after '=', in letters, digits and _.+-, as in {target}=Mi250."
            )
        if names.setdefault(target.processor, name) != name:
            raise TargetListError(
                word, f"{target.processor} has two names, {names[target.processor]} and {name}. Keep one of them."
            )
    if not targets:
        raise TargetListError("", "the list names no target. Name at least one, such as gfx90a.")
    return TargetList(tuple(targets), names)


def _parse_target(word: str) -> Target:
    processor, *features = word.lower().split(":")
    if processor != SPIRV and not re.fullmatch(PROCESSOR_PATTERN, processor, re.ASCII):
        raise TargetListError(word, _not_a_processor(word, processor))
    settings: dict[str, str] = {}
    for text in features:
        feature, setting = text[:-1], text[-1:]
        if feature not in FEATURES or setting not in ("+", "-"):
            valid = [f"{feature}{sign}" for feature in FEATURES for sign in "+-"]
            raise TargetListError(word, f"'{text}' in '{word}' is not a feature setting. {suggestion(text, valid)}")
        if (processor in KNOWN_PROCESSORS or processor == SPIRV) and not has_feature(processor, feature):
            raise TargetListError(word, f"{processor} has no {feature} feature. Write {processor} without it.")
        if settings.setdefault(feature, setting) != setting:
            raise TargetListError(
                word, f"'{word}' turns {feature} on and off. Write {processor}:{feature}+ {processor}:{feature}-."
            )
    return Target(processor, **settings)


def _not_a_processor(word: str, processor: str) -> str:
    if re.match(r"(sm|compute)_\d", processor):
        return f"'{word}' is an NVIDIA architecture. Name AMD processors, such as gfx90a."
    if processor in ("native", "all", DEFAULT):
        return f"'{word}' is not a list of targets here. Name the processors, such as gfx90a gfx1100."
    as_in_a_file_name = re.sub(r"[-_](xnack|sramecc)", r":\1", word.lower())
    if as_in_a_file_name != word.lower():
        return f"'{word}' is not a target ID. Did you mean {as_in_a_file_name}?"
    known = [str(target) for target in in_order(map(Target, KNOWN_PROCESSORS))]
    with_digits = processor.translate(str.maketrans("oli", "011")) if "generic" not in processor else processor
    return f"'{word}' is not an AMD GPU target. {suggestion(with_digits, known)}"
