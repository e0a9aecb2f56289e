"""X-ROCm-Layout: thin."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ..._gpu.targets import serves
from ..._layout import drop_in, relations
from ..._layout.dependencies import RELATION_FIELDS, Relations
from ..._layout.family import Family, processor_of
from ..model import GeneratedStanza
from .base import Layout

if TYPE_CHECKING:
    from ..site import Placement, Site


class Thin(Layout):
    """P stays whole, and each processor gets a copy of it with only its own code."""

    steps = ("dh_rocm_thin",)
    members_stand_alone = True

    @property
    def generated(self) -> list[str]:
        return [self.family.part(processor) for processor in self.family.packaged]

    def stanzas(self, siblings: Sequence[Layout]) -> list[GeneratedStanza]:
        return [self._stanza(processor) for processor in self.family.packaged]

    def _stanza(self, processor: str) -> GeneratedStanza:
        purpose = f"This package is a small replacement for {self.name}, with the code for AMD {processor} GPUs only."
        return GeneratedStanza(
            package=self.family.part(processor),
            suffix=f"{processor} only",
            purpose=purpose,
            processors=[processor],
            # P's own relations are copied at build time, when its substvars are known.
            relations={"Depends": ["${misc:Depends}"], **drop_in.own_relations(self.name)},
        )

    def place(self, site: "Site") -> "Placement":
        from .thin_copies import plan_thin_copies

        return plan_thin_copies(self.family, site.source) if self.generated else super().place(site)

    def added_relations(self, package: str, site: "Site") -> Relations:
        """Returns what makes apt keep P when a split package becomes thin, since the parts' names live on.

        apt 2.6 and 3.0 settle a conflict by scores, and would else remove P in favour of some other GPU's package.
        Conflicts and Breaks each lower a score by one, and both are needed.
        """
        added = super().added_relations(package, site)
        if package != self.name:
            return added
        up_to_now = [f"{name} (<= {relations.OWN_VERSION})" for name in self.generated]
        breaks = [*relations.without(self.generated, added["Breaks"]), *up_to_now]
        return added | {"Breaks": breaks, "Conflicts": self.generated}

    def _superseded(self, site: "Site") -> list[str]:
        return [*super()._superseded(site), *site.without_own_stanzas([self.family.for_all])]

    def inherited_relations(self, package: str, of_parent: Mapping[str, str], siblings: Sequence[Layout]) -> Relations:
        """Returns all of P's relations, with a thin sibling's package for the same GPU put first.

        Any thin package of a sibling satisfies a dependency on that sibling, so those for other GPUs are refused.
        """
        thin = {sibling.name: sibling.family for sibling in siblings if isinstance(sibling, Thin)}
        fields = {field: relations.clauses(of_parent.get(field, "")) for field in RELATION_FIELDS}
        for field in ("Pre-Depends", "Depends", "Recommends"):
            for index, clause in enumerate(fields[field]):
                if sibling := thin.get(relations.package_of(clause)):
                    fitting, others = _by_fit(sibling, processor_of(package) or "")
                    first = relations.alternatives(clause)[0]
                    fields[field][index] = " | ".join([*(relations.renamed(first, name) for name in fitting), clause])
                    fields["Conflicts"] += others
        return {field: relations.without({package}, clauses) for field, clauses in fields.items()}


def _by_fit(family: Family, gpu: str) -> tuple[list[str], list[str]]:
    """Returns the thin packages that serve a GPU, its own before its generic target's, and then the others."""
    fitting = sorted((family.part(each) for each in family.packaged if serves(each, gpu)), key=len)
    return fitting, [name for name in map(family.part, family.packaged) if name not in fitting]
