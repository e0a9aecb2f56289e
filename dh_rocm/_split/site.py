"""What a layout is told when it places a stanza's files, and what it answers."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from .._merge.source import Source
from .applied import Joined
from .listing import Listing
from .model import PackagePlan
from .operations import Draft, Operation

if TYPE_CHECKING:
    from .layouts import Layout

_Shared = TypeVar("_Shared")


class Placement(NamedTuple):
    """Where one stanza's files go."""

    operations: Sequence[Operation] = ()
    packages: Mapping[str, PackagePlan] = {}  # what follows from the files, for the members that it concerns
    empty: Collection[str] = ()  # the generated packages that get no file, and are not built
    reasons: Mapping[str, str] = {}  # why each file that is not for every GPU is so, by its path
    listing: Listing | None = None  # after per-target builds, with each file where the operations leave it
    has_prefixes: bool = False
    has_helper: bool = False  # whether the maintainer scripts call it, and so look after the family's group
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Site:
    """One run of the planner, over all the stanzas of a source."""

    def __init__(
        self, source: Source, layouts: Sequence["Layout"], done: Collection[str], joined: Mapping[str, Joined]
    ) -> None:
        self.source = source
        self.layouts = layouts
        self.done = set(done) - set(joined)  # the stanzas that are split already
        self.warnings: list[str] = []  # about no one stanza
        self._joined = joined
        self._shared: dict[Any, Any] = {}

    def shared(self, make: Callable[["Site"], _Shared]) -> _Shared:
        """Returns what all stanzas use together, such as the prefixes. It is made for the first that asks."""
        if make not in self._shared:
            self._shared[make] = make(self)
        made: _Shared = self._shared[make]
        return made

    def draft(self, parent: str) -> Draft:
        joined = self._joined.get(parent)
        return Draft(self.source.trees[parent], joined.taken_over if joined else ())

    def stays(self, parent: str, also: Collection[str] = ()) -> Callable[[str], bool]:
        """Returns a test for the paths that the split must leave in P."""
        root = self.source.trees[parent]
        staying = set(also)
        if joined := self._joined.get(parent):
            staying.update(joined.staying, [f"{path}.gz" for path in joined.staying])  # dh_compress may have run since
        return lambda path: path in staying or self.source.is_excluded(f"{root}/{path}")

    def without_own_stanzas(self, packages: Iterable[str]) -> list[str]:
        """Returns those that the maintainer did not write: foo-common may be theirs, and was then never a member."""
        own = {binary.name for binary in self.source.config.binaries}
        return [package for package in packages if package not in own]
