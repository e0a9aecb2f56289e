"""debian/P.rocm-overrides: lines of "tag [path-glob]", with comments."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from .._errors import Error, suggestion
from .._layout.paths import ordinary_path, prefix_processor
from .findings import TAGS, Finding


class Override(NamedTuple):
    tag: str
    pattern: str
    line: int

    def silences(self, finding: Finding) -> bool:
        if finding.tag != self.tag or not self.pattern:
            return finding.tag == self.tag
        # The brackets that a finding prints around its path may be copied along.
        patterns = {self.pattern, re.sub(r"^\[(.*)\]$", r"\1", self.pattern)}
        paths = {finding.path} if finding.path else set()
        if finding.path and prefix_processor(finding.path):  # a prefix has one place for /usr/X and /X
            paths |= {ordinary_path(finding.path), ordinary_path(finding.path).removeprefix("usr/")}
        return any(path == glob or fnmatchcase(path, glob.lstrip("/")) for glob in patterns for path in paths)


def parse_overrides(text: str) -> list[Override]:
    overrides = []
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        tag, *pattern = re.sub(r"(^|\s)#.*", "", line).split(maxsplit=1) or [""]
        if tag:
            overrides.append(Override(tag, "".join(pattern).strip(), number))
    return overrides


def reject_unknown_tags(text: str, path: str) -> None:
    """Only for a source package: a .deb may come from a later version, with more tags."""
    for override in parse_overrides(text):
        if override.tag not in TAGS:
            raise Error(
                f"{path}:{override.line}: '{override.tag}' is not a tag. {suggestion(override.tag, list(TAGS))}"
            )
