"""Where one stanza's files go: the part of a plan that comes from the files themselves."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from .._layout.alternatives import Choice
from .listing import Listing
from .operations import Operation
from .plan import ThinCopy


class Placement(NamedTuple):
    operations: list[Operation]
    summary: str
    warnings: list[str]
    # After per-target builds:
    listing: Listing | None = None  # with each file where the operations leave it
    has_prefixes: bool = False
    has_shared: bool = False
    choices: Mapping[str, Choice] = {}  # by processor; empty if no file is per-target
    always_there: Collection[str] = ()  # the per-target paths that need no alternative
    run_paths: Mapping[str, Mapping[str, str]] = {}  # by package, and then by file
    program_copies: Mapping[str, Mapping[str, str]] = {}  # by package: the shared program behind each link
    related: Mapping[str, list[str]] = {}  # the stanzas that must agree on a target, each with those that it follows
    # In a thin stanza:
    thin_copies: Mapping[str, ThinCopy] = {}  # by package


NOTHING_MOVES = Placement([], "", [])
