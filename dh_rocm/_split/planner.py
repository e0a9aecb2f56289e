"""Asks each stanza's layout for its plan. Nothing is written until every stanza has one."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from .._merge.source import Source
from .applied import Joined
from .layouts import Layout, layouts_of
from .site import Placement, Site
from .stored import FamilyPlan


class Split(NamedTuple):
    """All that is to be done for one stanza."""

    placement: Placement
    plan: FamilyPlan

    def describe(self) -> Iterator[str]:
        for path, reason in sorted(self.placement.reasons.items()):
            yield f"{self.plan.family.name}: /{path} is per-target: {reason}"
        yield from map(str, self.placement.operations)
        for package in self.plan.packages:
            yield from (f"{package.name}: {line}" for line in package.describe())
        yield from (f"{package}: do not build it" for package in self.plan.unbuilt)


class SplitPlan(NamedTuple):
    splits: dict[str, Split]  # by stanza
    warnings: list[str]


def plan_split(source: Source, done: Collection[str] = (), joined: Mapping[str, Joined] | None = None) -> SplitPlan:
    """Plans all stanzas but those that an earlier call has `done`. Those that were `joined` since are planned anew."""
    layouts = layouts_of(source.config, source.processors, source.trees)
    site = Site(source, layouts, done, joined or {})
    splits = {layout.name: _plan(layout, site) for layout in layouts if layout.name not in site.done}
    return SplitPlan(splits, site.warnings)


def _plan(layout: Layout, site: Site) -> Split:
    placement = layout.place(site)
    with_stanzas = [name for name in site.source.config.members(layout.name) if name in site.source.trees]
    built = [name for name in with_stanzas if name in layout.generated and name not in placement.empty]
    plan = FamilyPlan(
        family=layout.family,
        layout_class=type(layout).__name__,
        has_prefixes=placement.has_prefixes,
        packages=[layout.equip(name, site, placement) for name in (layout.name, *built)],
        unbuilt=[name for name in with_stanzas if name not in built],
        listed_processors=site.source.listed_processors,
    )
    return Split(placement, plan)
