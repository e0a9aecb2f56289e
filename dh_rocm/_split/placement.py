"""Where one stanza's files go: the part of a plan that comes from the files themselves."""

from typing import NamedTuple

from .._layout.alternatives import Choice
from .listing import Listing
from .operations import Operation


class Placement(NamedTuple):
    operations: list[Operation]
    summary: str
    warnings: list[str]
    listing: Listing | None = None  # after per-target builds
    has_prefixes: bool = False
    choices: dict[str, Choice] = {}  # noqa: RUF012 - by processor; empty if no file is per-target
    run_paths: dict[str, dict[str, str]] = {}  # noqa: RUF012 - by processor, and then by file

    @property
    def has_shared(self) -> bool:
        return bool(self.listing and (self.listing.shared or self.listing.empty_folders))


NOTHING_MOVES = Placement([], "", [])
