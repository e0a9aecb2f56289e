"""What thinning did, or would do."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from .._errors import Error, FormatError
from .._formats.window import Window
from .._rewrite.bundles import Wanted
from .._rewrite.file import Rewrite, rewrite_of
from .._rewrite.pieces import StaysWhole
from .selection import Selection

THINNED, REMOVED, WHOLE = "thinned", "removed", "whole"


class Outcome(NamedTuple):
    path: str
    action: str
    size_before: int
    size_after: int
    reason: str | None = None


class Report:
    def __init__(self, size_before: int) -> None:
        self.outcomes: list[Outcome] = []
        self.size_before = size_before
        self.output = ""

    @property
    def size_after(self) -> int:
        return self.size_before - sum(outcome.size_before - outcome.size_after for outcome in self.outcomes)

    def add_untouched(self, selection: Selection, sizes: dict[str, int]) -> None:
        """The files that are not rewritten."""
        self.outcomes += [Outcome(path, REMOVED, sizes[path], 0) for path in selection.dropped]
        self.outcomes += [Outcome(path, WHOLE, sizes[path], sizes[path], why) for path, why in selection.whole.items()]

    @contextmanager
    def rewriting(self, path: str, window: Window, wanted: Wanted) -> Iterator[Rewrite | None]:
        """Gives None for a file that turns out to stay whole."""
        with ExitStack() as stack:
            try:
                try:
                    rewrite = stack.enter_context(rewrite_of(window, wanted))
                except StaysWhole as reason:
                    self.outcomes.append(Outcome(path, WHOLE, window.size, window.size, str(reason)))
                    yield None
                else:
                    self.outcomes.append(Outcome(path, THINNED, window.size, rewrite.pieces.size))
                    yield rewrite
            except FormatError as failure:
                raise Error(f"{path} is damaged: {failure}. Get or build it again.") from None
            except Error as failure:
                raise Error(f"{path}: {failure}") from None
