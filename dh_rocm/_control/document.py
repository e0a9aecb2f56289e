"""debian/control with the place of everything in it. python-debian reads the values, but cannot say where they are."""

import re
from typing import NamedTuple

from .._errors import Error, InputError
from .._system import state

PATH = "debian/control"
_REMEMBERED = f"{state.ROOT}/control.json"
_SPACE = " \t\r\n\f\v"


class Field(NamedTuple):
    name: str
    value: str
    line: int
    start: int  # offsets in the text, without the last line's ending
    end: int


class Stanza(NamedTuple):
    fields: dict[str, Field]  # by lower-case name
    start: int  # with the comments that touch it, without the last line's ending
    end: int

    def get(self, name: str) -> str:
        field = self.fields.get(name.lower())
        return field.value if field else ""

    def has(self, name: str) -> bool:
        return name.lower() in self.fields

    @property
    def package(self) -> str:
        return self.get("Package")


class Document(NamedTuple):
    text: str
    stanzas: list[Stanza]

    @property
    def newline(self) -> str:
        return "\r\n" if self.text.partition("\n")[0].endswith("\r") else "\n"

    def error(self, field: Field, problem: str, word: str = "") -> Error:
        """Points at the line of the field that holds `word`."""
        lines = self.text[field.start : field.end].split("\n")
        pattern = re.compile(rf"(?<![\w:]){re.escape(word)}(?![\w:])" if word else "")
        hits = (index for index, line in enumerate(lines) if not line.startswith("#") and pattern.search(line))
        return Error(f"{PATH}:{field.line + next(hits, 0)}: {field.name}: {problem}")


def read_document() -> Document:
    try:
        with open(PATH, "rb") as file:
            data = file.read()
    except OSError as failure:
        raise InputError(f"cannot open {PATH}: {failure.strerror}. Run this at the top of a source package.") from None
    if data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
        raise _syntax_error(1, "it starts with a byte order mark, which dpkg rejects. Save it as plain UTF-8.")
    try:
        text = data.decode()
    except UnicodeDecodeError as failure:
        line = data.count(b"\n", 0, failure.start) + 1
        raise _syntax_error(line, "this is not UTF-8, as Debian Policy requires. Convert it with iconv.") from None
    return _recall(text) or parse_document(text)


def remember(document: Document) -> None:
    """Stores the document for a build's later steps. Importing python-debian would be a third of each one's cost."""
    state.save(_REMEMBERED, document)


def _recall(text: str) -> Document | None:
    remembered = state.load(_REMEMBERED, Document)
    return remembered if remembered and remembered.text == text else None


class _Line(NamedTuple):
    number: int
    text: str  # without trailing space
    start: int
    end: int


def parse_document(text: str) -> Document:
    blocks: list[list[_Line]] = [[]]
    start = 0
    for number, raw in enumerate(text.split("\n"), 1):
        if "\r" in raw.rstrip(_SPACE):
            raise _syntax_error(number, "a carriage return alone does not end a line for dpkg. Use LF line endings.")
        if raw.strip(_SPACE):
            blocks[-1].append(_Line(number, raw.rstrip(_SPACE), start, start + len(raw.removesuffix("\r"))))
        elif blocks[-1]:
            blocks.append([])
        start += len(raw) + 1
    stanzas = [_stanza(block) for block in blocks if not _is_only_comments(block)]
    if not stanzas or not stanzas[0].get("Source"):
        line = next(iter(stanzas[0].fields.values())).line if stanzas else 1
        raise _syntax_error(line, "the first stanza needs a Source field.")
    return Document(text, stanzas)


def _is_only_comments(block: list[_Line]) -> bool:
    return all(line.text.startswith("#") for line in block)


def _stanza(block: list[_Line]) -> Stanza:
    from debian.deb822 import Deb822

    lines = [line for line in block if not line.text.startswith("#")]
    places: dict[str, Field] = {}
    key = ""
    for line in lines:
        if line.text[0] in " \t":
            if not key:
                raise _syntax_error(line.number, "this line continues no field. Remove the blank line above it.")
            places[key] = places[key]._replace(end=line.end)
            continue
        match = re.match(r"([!-,.-9;-~][!-9;-~]*)[ \t]*:", line.text)
        if not match:
            raise _syntax_error(line.number, "dpkg expects 'Field: value' here. Start a continued line with a space.")
        key = match[1].lower()
        if key in places:
            raise _syntax_error(line.number, f"{match[1]} is also on line {places[key].line}. Keep one of them.")
        places[key] = Field(match[1], "", line.number, line.start, line.end)
    try:
        values = Deb822([line.text for line in lines])
        fields = {key: place._replace(value=values[place.name]) for key, place in places.items()}
    except (ValueError, KeyError):
        raise _syntax_error(lines[0].number, "this stanza has a control character in a field. Remove it.") from None
    return Stanza(fields, block[0].start, block[-1].end)


def _syntax_error(line: int, problem: str) -> Error:
    return Error(f"{PATH}:{line}: {problem}")
