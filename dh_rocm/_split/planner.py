"""Plans the split of every stanza. It only reads, and every refusal comes from here."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from .._control import package_files
from .._errors import Error
from .._layout.family import Family
from .installs import load_installs
from .listing import Listing, read_listing, stored_listing
from .loose import place_loose_files
from .packages import PackagePlanner
from .per_target import PerTargetPlanner
from .placement import NOTHING_MOVES, Placement
from .plan import FamilyPlan
from .source import Source
from .stand_ins import StandIns, variants_in_build_folders


class Split(NamedTuple):
    """All that is to be done for one stanza."""

    placement: Placement
    plan: FamilyPlan
    notes: list[str]

    def describe(self) -> Iterator[str]:
        yield from map(str, self.placement.operations)
        for package in self.plan.packages:
            yield from (f"{package.name}: {line}" for line in package.describe())
        yield from (f"{package}: do not build it" for package in self.plan.unbuilt)


def plan_split(source: Source, done: Collection[str] = ()) -> dict[str, Split]:
    """By stanza, for all but those that an earlier call has `done`."""
    binaries = [binary for binary in source.config.binaries if binary.name in source.trees]
    families = {binary.name: source.config.family(binary, source.processors) for binary in binaries}
    with_targets = [family for family in families.values() if family.processors]
    if source.config.per_target:
        placements = _place_per_target(source, with_targets, done)
    else:
        pending = [family for family in with_targets if family.is_split and family.name not in done]
        placements = {family.name: place_loose_files(source, family) for family in pending}
    splits = {}
    for binary in binaries:
        if binary.name not in done:
            placement = placements.get(binary.name, NOTHING_MOVES)
            planner = PackagePlanner(source, binary, families[binary.name], placement)
            splits[binary.name] = Split(placement, planner.plan(), planner.notes)
    return splits


def _place_per_target(source: Source, families: list[Family], done: Collection[str]) -> dict[str, Placement]:
    pending = [family for family in families if family.name not in done]
    if not pending:
        return {}
    taken = package_files.installed_from(family.name for family in pending)
    from_build_folders = variants_in_build_folders(taken, source.build_folders)
    stand_ins = StandIns(load_installs(source.processors), from_build_folders)
    listings: dict[str, Listing] = {}
    for family in families:
        name = family.name
        if name in done and not family.is_arch_all:
            listings[name] = stored_listing(name)
        elif name not in done:
            listing = read_listing(name, source.trees[name], stand_ins, source.is_excluded)
            if not family.is_arch_all:
                listings[name] = listing
            elif listing.per_target:
                raise Error(
                    f"{name} is Architecture: all, but {min(listing.per_target)} differs between targets. "
                    "Ship that file in an architecture-dependent package."
                )
    planner = PerTargetPlanner(source, listings)
    return {family.name: planner.place(family) for family in pending if not family.is_arch_all}
