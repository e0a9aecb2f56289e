"""What thinning did, or would do."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .._errors import Error
from .._formats.window import Window
from .._rewrite.file import rewrite_of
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
    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.outcomes: list[Outcome] = []
        self.left_alone = dict(selection.left_alone)
        self.lost_attributes: dict[str, list[str]] = defaultdict(list)  # the paths whose copies lack each
        self.size_before = 0
        self.output = ""

    def paths(self, action: str) -> list[str]:
        return sorted(outcome.path for outcome in self.outcomes if outcome.action == action)

    @property
    def lost_spirv(self) -> list[str]:
        return [path for path in self.paths(THINNED) if path in self.selection.losing_spirv]

    @property
    def size_after(self) -> int:
        return self.size_before - sum(outcome.size_before - outcome.size_after for outcome in self.outcomes)

    def add_untouched(self, sizes: dict[str, int], dropped: Iterable[str]) -> None:
        """Notes the files that are not rewritten. `sizes` has all of the input's."""
        self.size_before = sum(sizes.values())
        self.outcomes += [Outcome(path, REMOVED, sizes[path], 0) for path in dropped]
        for path, reason in self.selection.whole.items():
            self.outcomes.append(Outcome(path, WHOLE, sizes[path], sizes[path], reason))

    def write_thin(self, path: str, window: Window, descriptor: int | None, *, with_holes: bool = False) -> bool:
        """Writes a verified thin copy into an empty file, or with no descriptor only rehearses that.

        Returns False for a file that turns out to stay whole. What was written is then of no use.
        """
        try:
            with rewrite_of(window, self.selection.thinned[path]) as rewrite:
                if descriptor is None:
                    rewrite.rehearse()
                else:
                    rewrite.write_to(descriptor, with_holes=with_holes)
        except StaysWhole as reason:
            self.outcomes.append(Outcome(path, WHOLE, window.size, window.size, str(reason)))
            return False
        except Error as failure:
            raise Error(f"{path}: {failure}") from None
        self.outcomes.append(Outcome(path, THINNED, window.size, rewrite.pieces.size))
        return True
