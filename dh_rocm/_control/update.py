"""Brings the generated stanzas up to date, and changes no other byte."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from .._errors import Error
from .._layout import relations
from . import fields
from .config import Config
from .document import PATH, Document, Field, Stanza, parse_document

_RELATIONS = re.compile(r"(pre-)?depends|recommends|suggests|enhances|provides|conflicts|breaks|replaces|.*built-using")

_Edit = tuple[int, int, str]


class WantedStanza(NamedTuple):
    parent: str
    text: str


def with_stanzas(config: Config, wanted: Mapping[str, WantedStanza], skipped: Collection[str]) -> str:
    """Returns debian/control with these generated stanzas, by package. Those of `skipped` parents stay as they are.

    A stanza that already means the right thing keeps its text and place, so wrap-and-sort is not undone.
    """
    document = config.document
    parents = {stanza.package: stanza.get(fields.GENERATED_FROM) for stanza in config.generated}
    edits: list[_Edit] = []
    kept: dict[str, Stanza] = {}
    for stanza in config.generated:
        if parents[stanza.package] in skipped:
            continue
        if stanza.package in kept or stanza.package not in wanted:
            edits.append(_removal(document, stanza))
            continue
        kept[stanza.package] = stanza
        text = wanted[stanza.package].text
        if _meaning(stanza) != _meaning(parse_document(f"Source: any\n\n{text}").stanzas[1]):
            edits.append((stanza.start, stanza.end, _joined(document, [*_comments(document, stanza), text])))
    ends = {binary.name: binary.stanza.end for binary in config.binaries}
    for package, (parent, text) in wanted.items():
        if package in kept:
            ends[parent] = kept[package].end
        elif parent not in skipped:
            edits.append((ends[parent], ends[parent], _joined(document, ["", "", text])))
    return _apply(document.text, edits)


def stale_error(old: str, new: str) -> Error:
    return Error(
        f"the generated stanzas in {PATH} are out of date, and a build never rewrites that file. "
        "Run dh_rocm_control, and commit the result.",
        diff(old, new),
    )


def diff(old: str, new: str, path: str = PATH) -> str:
    import difflib

    return "\n".join(difflib.unified_diff(old.splitlines(), new.splitlines(), f"a/{path}", f"b/{path}", lineterm=""))


def with_source_field(document: Document, name: str, value: str) -> Document:
    source = document.stanzas[0]
    field = source.fields.get(name.lower())
    if field is None:
        end = max(other.end for other in source.fields.values())
        edit = (end, end, _joined(document, ["", f"{name}: {value}"]))
    else:
        comments = _comments(document, Stanza({}, field.start, field.end))
        edit = (field.start, field.end, _joined(document, [*comments, f"{field.name}: {value}"]))
    return parse_document(_apply(document.text, [edit]))


def with_clause(document: Document, name: str, clause: str) -> Document:
    """Adds a build dependency after debhelper's, or else last, in the style of the field's other clauses."""
    field = document.stanzas[0].fields.get(name.lower())
    places = _clause_places(document, field) if field else []
    if field is None or not places:
        return with_source_field(document, name, clause)
    text = document.text
    earlier = [place for place in places if place[0].startswith(("debhelper", "dh-")) and place[0] < clause]
    before = (earlier or places)[-1]
    on_own_line = [place for place in places if not text[: place.start()].rpartition("\n")[2].strip()]
    rest_of_line = text[before.end() :].partition("\n")[0].removesuffix("\r")
    if on_own_line and rest_of_line.strip() in ("", ","):
        indent = text[: on_own_line[0].start()].rpartition("\n")[2]
        has_comma = "," in rest_of_line
        end = before.end() + len(rest_of_line) if has_comma else before.end()
        added = f"\n{indent}{clause}," if has_comma else f",\n{indent}{clause}"
        return parse_document(_apply(text, [(end, end, _joined(document, [added]))]))
    return parse_document(_apply(text, [(before.end(), before.end(), f", {clause}")]))


def without_clause(document: Document, name: str, clause: str) -> Document:
    """Removes a build dependency, with its line and the comment above it if it has that line to itself."""
    field, text = document.stanzas[0].fields[name.lower()], document.text
    places = _clause_places(document, field)
    index = [" ".join(place[0].split()) for place in places].index(clause)
    place = places[index]
    own_line = re.search(r"(\r?\n#[^\r\n]*)*\r?\n[ \t]+\Z", text[field.start : place.start()])
    after = re.compile(r"[ \t]*(,[ \t]*)?").match(text, place.end())
    has_comma, end = (bool(after[1]), after.end()) if after else (False, place.end())
    if own_line and text[end : end + 1] in ("", "\r", "\n"):
        edits = [(field.start + own_line.start(), end, "")]
        if not has_comma and len(places) > 1:  # its comma is on another line
            neighbour = max(index - 1, 0)
            comma = _without_comments(text).index(",", places[neighbour].end())
            edits.append((comma, comma + 1, ""))
    elif has_comma and end < field.end and text[end] not in "\r\n":
        edits = [(place.start(), end, "")]
    elif index:
        edits = [(places[index - 1].end(), place.end(), "")]
    elif not has_comma and len(places) > 1:  # the next line starts with it
        edits = [(place.start(), places[1].start(), "")]
    else:
        edits = [(len(text[: place.start()].rstrip(" \t")), end, "")]
    return parse_document(_apply(text, edits))


def _clause_places(document: Document, field: Field) -> list[re.Match[str]]:
    """Returns where each clause of a relation field is in the text."""
    text = _without_comments(document.text)
    return list(re.compile(r"[^\s,]([^,]*[^\s,])?").finditer(text, text.index(":", field.start) + 1, field.end))


def _without_comments(text: str) -> str:
    """Returns the text with spaces in place of its comments, which may have commas."""
    return re.sub(r"^#.*", lambda comment: " " * len(comment[0]), text, flags=re.MULTILINE)


def _meaning(stanza: Stanza) -> dict[str, object]:
    def value(key: str, text: str) -> object:
        if _RELATIONS.fullmatch(key):
            return {clause.replace(" ", "") for clause in relations.clauses(text)}
        if key == "architecture":
            return set(text.split())
        # Later versions know more product names, and must not make a stored stanza stale.
        return re.sub(r"\n \.\n GPUs of this kind:.*", "", text, flags=re.DOTALL).split()

    return {key: value(key, field.value) for key, field in stanza.fields.items()}


def _removal(document: Document, stanza: Stanza) -> _Edit:
    if comments := _comments(document, stanza):
        return stanza.start, stanza.end, _joined(document, comments)
    before = document.text[: stanza.start].removesuffix("\n")
    start = len(before.rpartition("\n")[0].removesuffix("\r"))  # the blank line above goes too
    return start, stanza.end, ""


def _comments(document: Document, stanza: Stanza) -> list[str]:
    lines = document.text[stanza.start : stanza.end].split("\n")
    return [line.removesuffix("\r") for line in lines if line.startswith("#")]


def _joined(document: Document, lines: list[str]) -> str:
    return "\n".join(lines).replace("\n", document.newline)


def _apply(text: str, edits: list[_Edit]) -> str:
    pieces, position = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[position:start], replacement]
        position = end
    return "".join(pieces) + text[position:]
