"""debian/rules as lines that can be edited or removed, with every other byte left as it is.

This is no make: it knows which line is what, and expands nothing.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

_LOGICAL_LINE = re.compile(r"(?:[^\n]*\\\n)*(?:[^\n]*\n|[^\n]+)")
_ASSIGNMENT = re.compile(r"\s*(?P<export>export\s+)?(?P<name>[\w.-]+)\s*(?P<operator>[:+?]*=)")
_RULE = re.compile(r"[^\s:=#][^:=#]*::?(?!=)")
_SPACE = r"(?:[ \t]|\\\n)"
_CLOSING = {"(": ")", "{": "}", '"': '"', "'": "'", "`": "`"}
_DISABLED_CODE = re.compile(r"#!|.*-\*-|#\s*(export |include |[\w.-]+\s*[:+?]?=|\w+_dh_\S+:)")


class Kind(Enum):
    BLANK = auto()
    COMMENT = auto()
    ASSIGNMENT = auto()
    RULE = auto()
    RECIPE = auto()
    IF = auto()
    ELSE = auto()
    ENDIF = auto()
    OTHER = auto()


class Word(NamedTuple):
    text: str
    start: int
    end: int

    @property
    def unquoted(self) -> str:
        """Its text without the shell's quotes. Those inside a $(...) are kept."""
        return re.sub(r"""(\$\(.*\)|`.*`)|["']""", lambda match: match[1] or "", self.text)


@dataclass(eq=False)
class Line:
    """A line with those that continue it."""

    kind: Kind
    text: str  # with its line ending
    conditions: tuple["Line", ...] = ()  # the ifeq and its like that it is under, outermost first
    rule: "Line | None" = None  # of a recipe's line
    is_removed: bool = False

    @property
    def code(self) -> str:
        """Its text up to any comment. In a recipe, it is the shell that says what a comment is."""
        comment = r"(?<=\s)#" if self.kind is Kind.RECIPE else r"(?<!\\)#"
        return re.split(comment, self.text, maxsplit=1)[0].removesuffix("\n")

    @property
    def variable(self) -> str:
        """The name that an assignment sets."""
        return self._assignment("name")

    @property
    def operator(self) -> str:
        return self._assignment("operator")

    @property
    def is_exported(self) -> bool:
        return bool(self._assignment("export"))

    def _assignment(self, part: str) -> str:
        match = _ASSIGNMENT.match(self.text) if self.kind is Kind.ASSIGNMENT else None
        return (match and match[part]) or ""

    @property
    def words(self) -> list[Word]:
        """The words of a command, or of an assignment's value."""
        match = _ASSIGNMENT.match(self.text) if self.kind is Kind.ASSIGNMENT else None
        return _words(self.code, match.end() if match else 0)

    def words_like(self, pattern: str) -> list[Word]:
        return [word for word in self.words if re.fullmatch(pattern, word.unquoted, re.DOTALL)]

    @property
    def value(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def targets(self) -> list[str]:
        return self.code.partition(":")[0].split() if self.kind is Kind.RULE else []

    def remove_word(self, word: Word) -> None:
        """Removes a word with the space before it, or after it where it starts a physical line that goes on."""
        before, after = self.text[: word.start], self.text[word.end :]
        starts_line, follows = not before.rpartition("\n")[2].strip(), re.match(r"[ \t]+(?=[^\s\\#])", after)
        if follows and (starts_line or before.endswith("=")):
            self.text = before + after[follows.end() :]
        elif starts_line and (continuation := re.match(r"[ \t]*\\\n", after)):
            self.text = before.rstrip(" \t") + after[continuation.end() :]
        else:
            self.text = re.sub(rf"{_SPACE}+\Z", "", before) + after


def _words(text: str, position: int) -> list[Word]:
    """Splits at the spaces that are outside quotes and outside $(...)."""
    words: list[Word] = []
    awaited: list[str] = []  # the closing brackets and quotes
    start = None
    for token in re.compile(r"\\.|.", re.DOTALL).finditer(text, position):
        character = token[0]
        if not awaited and (character.isspace() or character == "\\\n"):
            if start is not None:
                words.append(Word(text[start : token.start()], start, token.start()))
            start = None
            continue
        start = token.start() if start is None else start
        if awaited and character == awaited[-1]:
            awaited.pop()
        elif character in _CLOSING and (character in "({" or not awaited):
            awaited.append(_CLOSING[character])
    return words if start is None else [*words, Word(text[start:], start, len(text))]


class Makefile:
    def __init__(self, text: str) -> None:
        self._all = _parse(text)

    @property
    def lines(self) -> list[Line]:
        """Those that have not been removed."""
        return [line for line in self._all if not line.is_removed]

    @property
    def text(self) -> str:
        return "".join(line.text for line in self.lines)

    def of_kind(self, *kinds: Kind) -> list[Line]:
        return [line for line in self.lines if line.kind in kinds]

    def matching(self, pattern: str) -> list[Line]:
        """Returns the lines that have this outside their comments."""
        return [line for line in self.lines if re.search(pattern, line.code)]

    def assignments(self, variable: str) -> list[Line]:
        return [line for line in self.lines if line.variable == variable]

    def users(self, variable: str) -> list[Line]:
        """Returns the lines that name a variable in any way, but for setting it."""
        name = re.escape(variable)
        pattern = rf"\$[({{]?{name}\b|^\s*(ifn?def|export|unexport)\s[^=]*\b{name}\b[^=]*$|:.*\s{name}\s*[:+?]*="
        return self.matching(pattern)

    def recipe(self, rule: Line) -> list[Line]:
        return [line for line in self.lines if line.rule is rule and line.kind is Kind.RECIPE]

    def condition_of(self, line: Line, condition: Line) -> str:
        """Returns the text of a conditional's ifeq, and of each "else ifeq" between that and a line."""
        between = self._all[self._all.index(condition) : self._all.index(line)]
        branches = [each for each in between if each.kind is Kind.ELSE and each.conditions[-1:] == (condition,)]
        return " ".join(each.code for each in (condition, *branches))

    def comments_on(self, rule: Line) -> str:
        """Returns the comments above a rule and in its recipe."""
        above = takewhile(_is_prose, reversed(self._all[: self._all.index(rule)]))
        own = [line for line in self._all if line.rule is rule and line.kind is Kind.COMMENT]
        return "".join(line.text for line in (*above, *own))

    def number(self, line: Line, pattern: str = "") -> int:
        """Returns the number, in the edited file, of that physical line of `line` which has the pattern."""
        above = "".join(other.text for other in self._all[: self._all.index(line)] if not other.is_removed)
        match = re.search(pattern, line.text)
        return above.count("\n") + line.text.count("\n", 0, match.start() if match else 0) + 1

    def remove(self, *lines: Line, topic: str) -> None:
        """Removes lines, each conditional that is then empty, and the comments that belong to them.

        A comment above them goes if nothing is left of its paragraph, or if it matches `topic`.
        """
        removed = list(lines)
        for line in removed:
            line.is_removed = True
            if line.conditions and (whole := self._if_empty(line.conditions[-1])):
                removed += [other for other in whole if other not in removed]
        for line in removed:
            self._remove_comment_above(self._all.index(line), topic)
        self._close_gap(self._all.index(lines[0]))

    def remove_rule(self, rule: Line, topic: str) -> bool:
        """Removes a rule and its recipe, unless the target is named again: dh would see an empty override there."""
        if len(rule.targets) != 1 or rule.code.partition(":")[2].strip() not in ("", ";"):
            return False
        (target,) = rule.targets
        # override_dh_foo stands in for the override_dh_foo-arch that is not there.
        names = rf"(?<![\w-])({target}|{re.sub(r'-(arch|indep)$', '', target)})(?![\w-])"
        others = [line for line in self.matching(names) if line is not rule]
        if any(line.targets != [".PHONY"] for line in others):
            return False
        for line in others:
            for word in reversed(line.words):
                if word.text == target:
                    line.remove_word(word)
            if not line.code.partition(":")[2].strip():
                self.remove(line, topic=topic)
        own = [line for line in self.lines if line.rule is rule]
        between = self._all[self._all.index(rule) : self._all.index((own or [rule])[-1])]
        self.remove(rule, *own, *(line for line in between if line.kind in (Kind.COMMENT, Kind.BLANK)), topic=topic)
        return True

    def unwrap(self, line: Line) -> None:
        """Removes the innermost conditional around a line, if that is all it holds."""
        condition = line.conditions[-1]
        others = [other for other in self._inside(condition) if other is not line]
        if [other.kind for other in others] == [Kind.ENDIF]:
            condition.is_removed = others[0].is_removed = True
            line.conditions = line.conditions[:-1]

    def _inside(self, condition: Line) -> list[Line]:
        return [line for line in self.lines if condition in line.conditions]

    def _if_empty(self, condition: Line) -> list[Line]:
        """Returns all the lines of a conditional that has nothing left to say."""
        inside = self._inside(condition)
        is_empty = all(line.kind in (Kind.ELSE, Kind.ENDIF, Kind.BLANK, Kind.COMMENT) for line in inside)
        return [condition, *inside] if is_empty and not condition.is_removed else []

    def _remove_comment_above(self, index: int, topic: str) -> None:
        comment = list(takewhile(_is_prose, reversed(self._all[:index])))
        is_header = index - len(comment) <= 1
        following = next((line for line in self._all[index:] if not line.is_removed), None)
        is_orphan = following is None or following.kind in (Kind.BLANK, Kind.COMMENT, Kind.RULE)
        if (is_orphan and not is_header) or re.search(topic, "".join(line.text for line in comment), re.IGNORECASE):
            for line in comment:
                line.is_removed = True

    def _close_gap(self, index: int) -> None:
        """Removes one of the two blank lines that a paragraph has left behind."""
        above = next((line for line in reversed(self._all[:index]) if not line.is_removed), None)
        below = next((line for line in self._all[index:] if not line.is_removed), None)
        if above and above.kind is Kind.BLANK and (below is None or below.kind is Kind.BLANK):
            (below or above).is_removed = True


def _is_prose(line: Line) -> bool:
    return line.kind is Kind.COMMENT and not _DISABLED_CODE.match(line.text.lstrip())


def _parse(text: str) -> list[Line]:
    lines: list[Line] = []
    conditions: list[Line] = []
    rule, is_in_define = None, False
    for raw in _LOGICAL_LINE.findall(text):
        first = (raw.split() or [""])[0]
        if is_in_define or (re.match(r" *((export|override) +)*define\s", raw)):
            kind, is_in_define = Kind.OTHER, first != "endef"
        else:
            kind = _kind(raw, is_in_rule=rule is not None)
        line = Line(kind, raw, tuple(conditions), rule if raw.startswith("\t") and raw.strip() else None)
        lines.append(line)
        if kind is Kind.IF:
            conditions.append(line)
        elif kind is Kind.ENDIF and conditions:
            conditions.pop()
        elif kind in (Kind.RULE, Kind.ASSIGNMENT, Kind.OTHER):
            rule = line if kind is Kind.RULE else None
    return lines


def _kind(text: str, *, is_in_rule: bool) -> Kind:
    stripped = text.strip()
    if not stripped:
        return Kind.BLANK
    if stripped.startswith("#"):
        return Kind.COMMENT
    if is_in_rule and text.startswith("\t"):
        return Kind.RECIPE
    if _ASSIGNMENT.match(text):
        return Kind.ASSIGNMENT
    for kind, keyword in ((Kind.IF, "ifn?(eq|def)"), (Kind.ELSE, "else"), (Kind.ENDIF, "endif")):
        if re.match(rf"{keyword}\b", stripped):
            return kind
    return Kind.RULE if _RULE.match(stripped) else Kind.OTHER
