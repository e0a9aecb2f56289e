"""After per-target builds: a prefix for each target, and alternatives that lead into one of them."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from ...._layout import relations
from ...._layout.dependencies import ROCM_DEPENDS, Relations
from ...model import GeneratedStanza
from ..base import Layout
from ..parts import InParts

if TYPE_CHECKING:
    from ...site import Placement, Site


class PerTargetFat(Layout):
    """P holds the shared files, and every target's prefix."""

    def place(self, site: "Site") -> "Placement":
        from .placing import Prefixes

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
        listed = ", ".join(self.family.processors)
        common = GeneratedStanza(
            package=self.family.common,
            suffix="common files",
            purpose=f"This package holds the files that are the same for all of these AMD GPUs: {listed}.",
            processors=self.family.processors,
            relations=self.stanza_relations(None, siblings),
        )
        return [common, *super().stanzas(siblings)]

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
        if field in ("Pre-Depends", "Depends"):  # P-common needs no target
            for_any_gpu = [clause for clause in clauses if relations.packages_in(clause).isdisjoint(in_parts)]
            return [clause for clause in for_any_gpu if clause != ROCM_DEPENDS]
        return super()._inherited(field, clauses, processor, siblings)

    def rocm_depends(self, package: str, empty: Collection[str]) -> str:
        if package in self.parts and self.family.common not in empty:
            return relations.same_version(self.family.common)
        return super().rocm_depends(package, empty)

    def added_relations(self, package: str, site: "Site") -> Relations:
        if package == self.family.common:
            # The parts own the folders of their links, and such a folder can become a shared file.
            return {"Replaces": [relations.older(part) for part in self._possible_parts(site)]}
        if package not in self.parts:
            return super().added_relations(package, site)
        # A shared file can become per-target, and a P-common that is no longer built would keep it.
        older = [relations.older(self.family.common)]
        # P has the maintainer's scripts. This also makes apt 2.6 value P above P-common, so that it lets P become fat.
        return {"Breaks": older, "Replaces": older, "Recommends": [self.name]}

    def _superseded(self, site: "Site") -> list[str]:
        """Returns P-common, which has P's documentation while a link there needs it."""
        return [self.family.common]
