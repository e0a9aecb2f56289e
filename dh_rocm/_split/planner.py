"""Plans the split of every stanza. It only reads, and every refusal comes from here."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from .._errors import Error
from .._layout.family import Family
from .._merge.source import Source
from .applied import Joined, load_applied
from .layouts.loose import place_loose_files
from .layouts.per_target import scripts
from .layouts.per_target.placing import PerTargetPlanner
from .layouts.per_target.sorting import sort_out
from .listing import Listing, read_listings
from .operations import Draft
from .packages import PackagePlanner
from .placement import NOTHING_MOVES, Placement
from .plan import FamilyPlan


class Split(NamedTuple):
    """All that is to be done for one stanza."""

    placement: Placement
    plan: FamilyPlan
    notes: list[str]
    warnings: list[str]

    def describe(self) -> Iterator[str]:
        yield from map(str, self.placement.operations)
        for package in self.plan.packages:
            yield from (f"{package.name}: {line}" for line in package.describe())
        yield from (f"{package}: do not build it" for package in self.plan.unbuilt)


class SplitPlan(NamedTuple):
    splits: dict[str, Split]  # by stanza
    warnings: list[str]


def plan_split(source: Source, done: Collection[str] = (), joined: Mapping[str, Joined] | None = None) -> SplitPlan:
    """For all stanzas but those that an earlier call has `done`. Those that were `joined` since are planned anew."""
    return _Planner(source, done, joined or {}).plan()


def unsplit_listings(source: Source, done: Collection[str]) -> tuple[dict[str, Listing], dict[str, Listing], list[str]]:
    """The listings of the stanzas that are whole, those of the ones that are split, and warnings."""
    names = [family.name for family in source.families if family.processors]
    applied = {name: load_applied(name) for name in names if name in done}
    earlier = {name: each.listing for name, each in applied.items() if each and each.listing}
    found_earlier = [path for listing in earlier.values() for path in listing.per_target]
    pending = [name for name in names if name not in done]
    listings, warnings = read_listings(source, pending, found_earlier) if pending else ({}, [])
    return listings, earlier, warnings


class _Planner:
    def __init__(self, source: Source, done: Collection[str], joined: Mapping[str, Joined]) -> None:
        self._source = source
        self._joined = joined
        self._done = set(done) - set(joined)
        self._pending = [family for family in source.families if family.name not in self._done]
        self._warnings: list[str] = []

    def plan(self) -> SplitPlan:
        placements = self._place_per_target() if self._source.config.per_target else self._place_loose_files()
        splits = {}
        for family in self._pending:
            placement = placements.get(family.name, NOTHING_MOVES)
            planner = PackagePlanner(self._source, family, placement)
            plan = planner.plan()
            splits[family.name] = Split(placement, plan, planner.notes, placement.warnings + planner.warnings)
        return SplitPlan(splits, self._warnings)

    def _place_loose_files(self) -> dict[str, Placement]:
        placements = {}
        for family in self._pending:
            if family.parts:
                stays = self._stays(family, also=scripts.registered_alternatives(family.name))
                placements[family.name] = place_loose_files(self._source, family, stays, self._draft(family))
            elif family.thinned:
                from .layouts.thin import plan_thin_copies

                placements[family.name] = plan_thin_copies(self._source, family)
        return placements

    def _place_per_target(self) -> dict[str, Placement]:
        source = self._source
        found, listings, self._warnings = unsplit_listings(source, self._done)
        families = [family for family in self._pending if family.name in found]
        for family in families:
            name = family.name
            if not family.is_arch_all:
                listings[name] = sort_out(name, source.trees[name], found[name], source.processors, self._stays(family))
            elif found[name].per_target:
                raise Error(
                    f"{name} is Architecture: all, but {min(found[name].per_target)} differs between targets. "
                    "Ship that file in an architecture-dependent package."
                )
        planner = PerTargetPlanner(source, listings)
        return {
            family.name: planner.place(family, self._draft(family)) for family in families if not family.is_arch_all
        }

    def _stays(self, family: Family, also: Collection[str] = ()) -> Callable[[str], bool]:
        """Tells the paths that the split must leave in P."""
        root = self._source.trees[family.name]
        staying = set(also)
        if joined := self._joined.get(family.name):
            staying.update(joined.staying, [f"{path}.gz" for path in joined.staying])  # dh_compress may have run since
        return lambda path: path in staying or self._source.is_excluded(f"{root}/{path}")

    def _draft(self, family: Family) -> Draft:
        joined = self._joined.get(family.name)
        return Draft(self._source.trees[family.name], joined.taken_over if joined else ())
