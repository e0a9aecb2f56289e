"""The questions that every layout answers, with the answers of the simplest: one fat package from one build."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from ..._control.fields import LAYOUT
from ..._layout import relations
from ..._layout.alternatives import Group
from ..._layout.dependencies import Relations
from ..._layout.family import Family
from ..model import GeneratedStanza, PackagePlan
from . import scripts

if TYPE_CHECKING:
    from ..site import Placement, Site


class Layout:
    """P holds everything, where upstream installed it."""

    steps: Sequence[str] = ()  # the commands that it adds to dh's sequence
    has_parts = False  # whether P's files are divided, so that a processor's own are in P-gfxNNN
    members_stand_alone = False  # whether each generated package must work without P

    def __init__(self, family: Family) -> None:
        self.family = family
        self.name = family.name

    # Which members?

    @property
    def generated(self) -> list[str]:
        """The packages besides P."""
        return []

    def holder(self, processor: str) -> str:
        """Returns the package that ships a processor's own files."""
        return self.name

    @property
    def shared_holder(self) -> str:
        """The package that ships the files which are the same for every processor."""
        return self.name

    @property
    def holders(self) -> list[str]:
        return list(dict.fromkeys([*map(self.holder, self.family.processors), self.shared_holder]))

    def processors_in(self, package: str) -> list[str]:
        """Returns the processors whose own files a member ships."""
        return [processor for processor in self.family.processors if self.holder(processor) == package]

    @property
    def names_to_refuse(self) -> list[str]:
        """The packages that a rival must conflict with, to keep all of P's files away."""
        return [self.name]

    # Which stanzas?

    def stanzas(self, siblings: Sequence["Layout"]) -> list[GeneratedStanza]:
        """Returns a stanza for each generated package. `siblings` are all the layouts of the source."""
        return []

    # Where do the files go?

    def place(self, site: "Site") -> "Placement":
        """Returns the operations on P's files. It only reads."""
        from ..site import Placement

        return Placement()

    # What does each member get?

    def equip(self, package: str, site: "Site", placement: "Placement") -> PackagePlan:
        """Returns all that a member gets at build time, besides its files."""
        plan = placement.packages.get(package, PackagePlan(package))
        added, snippets = self.added_relations(package, site), plan.snippets
        if package in self.holders and self._may_inherit_a_group(site) and not placement.has_helper:
            snippets = scripts.joined(scripts.former_group(Group(self.name, site.source.multiarch)), snippets)
            # dpkg tells a package that it has broken when the upgrade fails, and the old parts then restore the group.
            added = relations.joined(added, {"Breaks": [relations.older(self.family.any_part)]})
        return plan._replace(
            rocm_depends=self.rocm_depends(package, placement.empty),
            relations=relations.joined(added, plan.relations),
            snippets=snippets,
        )

    def _may_have_had_another_layout(self, site: "Site") -> bool:
        """Returns False for a package that says nothing of layouts, which gets nothing that it did not ask for."""
        return bool(self.family.processors) and (site.source.config.per_target or LAYOUT.lower() in self.family.fields)

    def _may_inherit_a_group(self, site: "Site") -> bool:
        return self._may_have_had_another_layout(site) and not self.family.is_arch_all and not site.source.no_scripts

    def rocm_depends(self, package: str, empty: Collection[str]) -> str:
        """Returns a member's ${rocm:Depends}. The `empty` members are not built."""
        return ""

    def added_relations(self, package: str, site: "Site") -> Relations:
        """Returns the relations that an upgrade from another layout, or from more targets, needs."""
        if package != self.name or not self._may_have_had_another_layout(site):
            return {}
        older = [relations.older(member) for member in self._superseded(site)]
        return {"Breaks": [*older, relations.older(self.family.any_part)], "Replaces": older}

    def _superseded(self, site: "Site") -> list[str]:
        """Returns the packages whose older versions may hold files that P has now."""
        if self.family.is_arch_all:
            return []
        return [*self._possible_parts(site), *site.without_own_stanzas([self.family.common])]

    def _possible_parts(self, site: "Site") -> list[str]:
        """Returns the parts that this version or an earlier one may have."""
        return site.without_own_stanzas([self.family.part(processor) for processor in site.source.listed_processors])

    def inherited_substvars(
        self, package: str, of_parent: Mapping[str, str], siblings: Sequence["Layout"]
    ) -> dict[str, str]:
        """Returns what a generated package gets of P's variables, before dh_gencontrol."""
        return {}

    def inherited_relations(
        self, package: str, of_parent: Mapping[str, str], siblings: Sequence["Layout"]
    ) -> Relations:
        """Returns what a generated package gets of P's finished control file, after dh_gencontrol."""
        return {}
