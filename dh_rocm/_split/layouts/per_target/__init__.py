"""After per-target builds: a prefix for each target, and alternatives that lead into one of them."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from ...._control.fields import FALLBACK_FOR
from ...._layout import relations
from ...._layout.dependencies import ROCM_DEPENDS, Relations
from ...._layout.family import Family
from ...model import GeneratedStanza, PackagePlan
from ..base import Layout
from ..parts import InParts

if TYPE_CHECKING:
    from ...site import Placement, Site


class PerTargetFat(Layout):
    """P holds the shared files, and every target's prefix."""

    def place(self, site: "Site") -> "Placement":
        from .placing import Prefixes

        if site.source.is_partial:
            return super().place(site)
        prefixes = site.shared(Prefixes)  # even for a stanza that gets none, since that refuses files that differ
        return super().place(site) if self.family.is_arch_all else prefixes.place(self)


class PerTargetSplit(InParts, PerTargetFat):
    """P-common holds the shared files, each part holds one prefix, and P is a metapackage."""

    part_holds = "build"

    @property
    def generated(self) -> list[str]:
        return [self.family.common, *super().generated]

    @property
    def shared_holder(self) -> str:
        return self.family.common

    @property
    def names_to_refuse(self) -> list[str]:
        return [*super().names_to_refuse, self.family.common]

    def stanzas(self, siblings: Sequence[Layout]) -> list[GeneratedStanza]:
        return [self._common_stanza(siblings), *super().stanzas(siblings)]

    def _common_stanza(self, siblings: Sequence[Layout]) -> GeneratedStanza:
        family = self.family
        where = f"for all of these AMD GPUs: {', '.join(family.processors)}"
        if family.fallbacks:
            where = "in the builds for AMD GPUs and in their fallbacks"
        return GeneratedStanza(
            package=family.common,
            suffix="common files",
            purpose=f"This package holds the files that are the same {where}.",
            processors=() if family.fallbacks else family.processors,
            relations=self.stanza_relations(None, siblings),
        )

    def _own_relations(self) -> Relations:
        return {"Depends": ["${misc:Depends}", "${shlibs:Depends}"]}

    def _inherited(
        self, field: str, clauses: list[str], processor: str | None, siblings: Sequence[Layout]
    ) -> list[str]:
        """Returns P's dependencies too, since a part can be installed without P."""
        in_parts = {sibling.name: sibling for sibling in siblings if sibling.has_parts}
        if processor and field in ("Pre-Depends", "Depends", "Recommends"):
            parts = {name: sibling.holder(processor) for name, sibling in in_parts.items()}
            return [relations.with_names(clause, parts) for clause in clauses]
        if processor and field == "Suggests":
            return clauses
        if field in ("Pre-Depends", "Depends") and self.family.fallbacks:  # they would pull in ROCm through P-common
            return []
        if field in ("Pre-Depends", "Depends"):  # P-common needs no target
            for_any_gpu = [clause for clause in clauses if relations.packages_in(clause).isdisjoint(in_parts)]
            return [clause for clause in for_any_gpu if clause != ROCM_DEPENDS]
        return super()._inherited(field, clauses, processor, siblings)

    def rocm_depends(self, package: str, empty: Collection[str]) -> str:
        if package in self.parts and self.family.common not in empty:
            return relations.same_version(self.family.common)
        return super().rocm_depends(package, empty)

    def added_relations(self, package: str, site: "Site") -> Relations:
        # Before it became a fallback, a flavour had real files at the ordinary paths.
        fallbacks = [relations.older(fallback) for fallback in self.family.fallbacks.values()]
        if package == self.family.common:
            # The parts own the folders of their links, and such a folder can become a shared file.
            parts = [relations.older(part) for part in self._possible_parts(site)]
            return {"Breaks": fallbacks, "Replaces": [*parts, *fallbacks]}
        if package not in self.holders:
            return super().added_relations(package, site)
        # A shared file can become per-target, and a P-common that is no longer built would keep it.
        older = [relations.older(self.family.common), *fallbacks]
        if package == self.name:
            return relations.joined(super().added_relations(package, site), {"Breaks": older, "Replaces": older})
        # P has the maintainer's scripts. This also makes apt 2.6 value P above P-common, so that it lets P become fat.
        return {"Breaks": older, "Replaces": older, "Recommends": [self.name]}

    def _superseded(self, site: "Site") -> list[str]:
        """Returns P-common, which has P's documentation while a link there needs it."""
        return [self.family.common]


class FatWithCommon(PerTargetSplit):
    """P holds every target's prefix. The shared files are in P-common, since P's fallbacks need them without P."""

    has_parts = False

    @property
    def generated(self) -> list[str]:
        return [self.family.common]

    def holder(self, processor: str) -> str:
        return self.name

    def stanzas(self, siblings: Sequence[Layout]) -> list[GeneratedStanza]:
        return [self._common_stanza(siblings)]

    def rocm_depends(self, package: str, empty: Collection[str]) -> str:
        needs_common = package == self.name and self.family.common not in empty
        return relations.same_version(self.family.common) if needs_common else ""

    def _superseded(self, site: "Site") -> list[str]:
        return self._possible_parts(site)


class Fallback(PerTargetFat):
    """A flavour that stands in for P. It holds one prefix, which is named for the flavour, and joins P's group."""

    @property
    def _parent(self) -> Family:
        return Family(self.family.fallback_for)

    def equip(self, package: str, site: "Site", placement: "Placement") -> PackagePlan:
        plan = super().equip(package, site, placement)
        return plan._replace(fields={**plan.fields, FALLBACK_FOR: self._parent.name})

    def _may_inherit_a_group(self, site: "Site") -> bool:
        return False

    def rocm_depends(self, package: str, empty: Collection[str]) -> str:
        return "" if self._parent.common in empty else relations.same_version(self._parent.common)

    def added_relations(self, package: str, site: "Site") -> Relations:
        """Returns the packages whose older versions may have real files where this one has links."""
        others = [fallback for fallback in self.family.fallbacks.values() if fallback != self.name]
        older = [relations.older(name) for name in (self._parent.name, self._parent.common, *others)]
        return {"Breaks": older, "Replaces": older}


class PlainFallback(Layout):
    """A fallback where P has no GPU builds, as on s390x. Its files stay at their ordinary paths."""

    def added_relations(self, package: str, site: "Site") -> Relations:
        rivals = [self.family.fallback_for, *self.family.fallbacks.values()]
        return {"Conflicts": [name for name in rivals if name != self.name and name in site.source.trees]}
