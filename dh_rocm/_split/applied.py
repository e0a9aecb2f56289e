"""What the split has done to each stanza's files, so that later steps can find them, or undo it."""

from collections.abc import Iterator
from typing import NamedTuple

from .._system import files, state
from .._system.files import Attributes
from .listing import Listing

_STORED = f"{state.PACKAGING}/applied"
TAKEN_OVER = "taken over"


class Applied(NamedTuple):
    root: str  # P's tree
    listing: Listing | None  # after per-target builds, with each file where it is now
    moved: dict[str, str]  # the tree that has each of P's files that left, by path
    generated: dict[str, str]  # the fingerprint of each link and copy that the split made, by file
    folders: list[str]  # those that the split made
    no_scripts: bool

    @property
    def has_changes(self) -> bool:
        """Whether the split has made a file, or has taken one out of the stanza's tree."""
        shared = self.listing.shared.values() if self.listing else ()
        return bool(self.moved or self.generated) or any(not each.file.startswith(f"{self.root}/") for each in shared)

    def places(self) -> Iterator[tuple[str, str]]:
        """Yields the ordinary path of each file that is not at that path in P, and where it is."""
        yield from ((path, f"{tree}/{path}") for path, tree in self.moved.items())
        per_target = self.listing.per_target if self.listing else {}
        for path, copies in per_target.items():
            yield from ((path, copy.file) for copy in copies.values())

    def save(self, package: str) -> None:
        state.save(f"{_STORED}/{package}.json", self)


class Joined(NamedTuple):
    """What the next split must leave as it is, since the maintainer wanted it so."""

    staying: list[str]  # paths in P
    taken_over: list[str]  # files that the split made, and that a hook has changed or removed


def load_applied(package: str) -> Applied | None:
    return state.load(f"{_STORED}/{package}.json", Applied)


def fingerprint(file: str) -> str:
    stamp = files.stamp(file)
    return f"{stamp} {Attributes.of(file)}" if stamp else ""
