"""What the split layouts share: a part for each processor, P-gfx-all, and the relations among them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from ..._layout import relations
from ..._layout.dependencies import RELATION_FIELDS, ROCM_DEPENDS, Relations, field_of
from ..model import GeneratedStanza
from .base import Layout

# Helpers work these out for each package by itself.
_NEVER_INHERITED = re.compile(r"(shlibs|rocm):.*|.*:Commands")


class InParts(Layout):
    """Each processor's own files are in a part, and P depends on one part at least."""

    has_parts = True
    part_holds: str  # for the description, as in "the kernels for AMD gfx90a GPUs"

    @property
    def parts(self) -> list[str]:
        return [self.family.part(processor) for processor in self.family.processors]

    @property
    def generated(self) -> list[str]:
        return [*self.parts, self.family.for_all]

    def holder(self, processor: str) -> str:
        return self.family.part(processor)

    @property
    def names_to_refuse(self) -> list[str]:
        return [self.name, self.family.any_part]

    def stanzas(self, siblings: Sequence[Layout]) -> list[GeneratedStanza]:
        family = self.family
        stanzas = []
        for processor in family.processors:
            part = GeneratedStanza(
                package=family.part(processor),
                suffix=processor,
                purpose=f"This package holds the {self.part_holds} for AMD {processor} GPUs.",
                processors=[processor],
                relations=self.stanza_relations(processor, siblings),
            )
            stanzas.append(part)
        for_all = GeneratedStanza(
            package=family.for_all,
            suffix="all GPUs",
            purpose=f"This metapackage installs the files for all of these AMD GPUs: {', '.join(family.processors)}.",
            processors=family.processors,
            relations={"Depends": ["${misc:Depends}", ROCM_DEPENDS]},
        )
        return [*stanzas, for_all]

    def stanza_relations(self, processor: str | None, siblings: Sequence[Layout]) -> Relations:
        """Returns the relations in a part's stanza or, with no processor, in P-common's. Users store them."""
        family = self.family
        # Files move between P and its parts when the layout changes.
        own = self._own_relations() | {"Breaks": [relations.older(self.name)], "Replaces": [relations.older(self.name)]}
        if processor:
            own["Provides"] = [relations.same_version(family.any_part)]
        inherited = {}
        for field in RELATION_FIELDS:
            inherited[field] = self._inherited(field, family.clauses(field), processor, siblings)
        fields = relations.joined(own, inherited, {"Conflicts": self._rivals(siblings)})
        return {field: fields[field] for field in RELATION_FIELDS if field in fields}

    def _own_relations(self) -> Relations:
        """Returns what each of this layout's stanzas has, whatever P's says."""
        return {"Depends": ["${misc:Depends}"]}

    def _inherited(
        self, field: str, clauses: list[str], processor: str | None, siblings: Sequence[Layout]
    ) -> list[str]:
        """Returns what a part, or with no processor P-common, takes over from one of P's relation fields."""
        if field in ("Conflicts", "Breaks", "Replaces"):
            return relations.without(self.family.provided, clauses)  # else it could not be installed beside P
        return clauses if field.endswith("Built-Using") else []

    def _rivals(self, siblings: Sequence[Layout]) -> list[str]:
        """Returns what a part conflicts with. It can be installed without P, so P's own Conflicts is not enough."""
        rivals = []
        for other in siblings:
            if other.name != self.name and (_refuses(self, other) or _refuses(other, self)):
                rivals += other.names_to_refuse
        return rivals

    def rocm_depends(self, package: str, empty: Collection[str]) -> str:
        if package == self.name:
            return " | ".join(map(relations.same_version, [self.family.for_all, *self.parts]))
        if package == self.family.for_all:
            return ", ".join(map(relations.same_version, self.parts))
        return ""

    def inherited_substvars(
        self, package: str, of_parent: Mapping[str, str], siblings: Sequence[Layout]
    ) -> dict[str, str]:
        """Returns P's variables by the rules that the stanza follows: helpers filled them before the files moved."""
        in_provides = self.family.clauses("Provides")
        providing = [name for name in of_parent if field_of(name) == "Provides" or f"${{{name}}}" in in_provides]
        provides = ", ".join([*in_provides, *(of_parent[name] for name in providing)])
        provided = relations.packages_in(provides)
        processor = next(iter(self.processors_in(package)), None)
        values = {}
        for name, value in of_parent.items():
            field = field_of(name)
            if _NEVER_INHERITED.fullmatch(name):
                continue
            if name in providing or (field and package == self.family.for_all):
                values[name] = ""
            elif field:
                clauses = self._inherited(field, relations.clauses(value), processor, siblings)
                if field.endswith("Depends"):
                    clauses = relations.without({self.name}, clauses)  # that would be a cycle
                elif field in ("Conflicts", "Breaks", "Replaces"):
                    clauses = relations.without(provided, clauses)
                values[name] = ", ".join(clauses)
            else:
                values[name] = value
        return values


def library_depends(layout: Layout, package: str, clauses: Iterable[str], siblings: Sequence[Layout]) -> list[str]:
    """Returns a generated package's ${shlibs:Depends}, from the clauses that dpkg-shlibdeps found.

    It must not depend on its own P, which is a cycle, and it needs the same target's part of a sibling.
    """
    parts = {}
    for sibling in siblings:
        for processor in layout.processors_in(package):
            if sibling.has_parts:
                parts[sibling.name] = relations.same_version(sibling.holder(processor))
    return [parts.get(relations.package_of(clause), clause) for clause in relations.without({layout.name}, clauses)]


def _refuses(layout: Layout, other: Layout) -> bool:
    return not {other.name, *other.family.provided}.isdisjoint(layout.family.clauses("Conflicts"))
