"""Every rule for the relations of a family's packages.

Those in debian/control come first. Users store them, so they cannot change, and the rest are added at build time.
"""

from collections.abc import Collection, Iterable, Sequence

from . import relations
from .family import Family

ROCM_DEPENDS = "${rocm:Depends}"
FOR_ALL_RELATIONS = {"Depends": ["${misc:Depends}", ROCM_DEPENDS]}

Relations = dict[str, list[str]]  # clauses, by field


def stanza_relations(family: Family, processor: str | None, siblings: Sequence[Family]) -> Relations:
    """The relations in a part's generated stanza or, with no processor, in P-common's."""
    fields: Relations = {"Pre-Depends": [], "Depends": ["${misc:Depends}"]}
    if family.per_target:
        fields["Pre-Depends"] = _needed(family.clauses("Pre-Depends"), processor, siblings)
        fields["Depends"] += ["${shlibs:Depends}", *_needed(family.clauses("Depends"), processor, siblings)]
        if processor:
            fields["Recommends"] = _needed(family.clauses("Recommends"), processor, siblings)
            fields["Suggests"] = family.clauses("Suggests")
    else:
        fields["Enhances"] = [family.name]
    if processor:
        fields["Provides"] = [relations.same_version(family.any_part)]
    # Files move between P and its parts when the layout changes.
    older_parent = f"{family.name} (<< ${{binary:Version}})"
    fields["Conflicts"] = _except(family.provided, family.clauses("Conflicts")) + _rivals(family, siblings)
    fields["Breaks"] = [older_parent, *_except(family.provided, family.clauses("Breaks"))]
    fields["Replaces"] = [older_parent, *_except(family.provided, family.clauses("Replaces"))]
    fields["Built-Using"] = family.clauses("Built-Using")
    fields["Static-Built-Using"] = family.clauses("Static-Built-Using")
    return {field: list(dict.fromkeys(clauses)) for field, clauses in fields.items() if clauses}


def rocm_depends(family: Family, package: str, *, has_common: bool) -> str:
    """The value of ${rocm:Depends} for one member."""
    if not family.parts:
        return ""
    if package == family.name:
        return " | ".join(map(relations.same_version, [family.for_all, *family.parts]))
    if package == family.for_all:
        return ", ".join(map(relations.same_version, family.parts))
    if package in family.parts and has_common:
        return relations.same_version(family.common)
    return ""


def superseded(family: Family, listed_processors: Iterable[str], stanzas: Collection[str]) -> Relations:
    """The packages whose older versions P breaks and replaces: they may have had another layout, or more targets.

    `stanzas` names the maintainer's own packages, which were never parts whatever they are called.
    """
    if family.is_metapackage or family.is_arch_all:  # it holds no file that they could have held
        return {"Breaks": [family.any_part]}
    members = [*map(family.part, listed_processors), family.common]
    older = [member for member in members if member not in stanzas]
    return {"Breaks": [*older, family.any_part], "Replaces": older}


def library_depends(family: Family, package: str, clauses: Iterable[str], siblings: Sequence[Family]) -> list[str]:
    """A generated package's ${shlibs:Depends}, from what dpkg-shlibdeps found.

    It must not depend on its own P, which is a cycle, and it needs the same target's part of a sibling.
    """
    own_processors = set(family.processors_in(package))
    parts = {}
    for sibling in siblings:
        for processor in own_processors.intersection(sibling.processors):
            if sibling.is_split:
                parts[sibling.name] = relations.same_version(sibling.part(processor))
    return [parts.get(relations.package_of(clause), clause) for clause in _except({family.name}, clauses)]


def _needed(clauses: list[str], processor: str | None, siblings: Sequence[Family]) -> list[str]:
    """A part needs the same target's part of a sibling that is split too. P-common needs no target."""
    split = {sibling.name: sibling for sibling in siblings if sibling.is_split}
    if processor is None:
        return [
            clause for clause in clauses if clause != ROCM_DEPENDS and relations.packages_in(clause).isdisjoint(split)
        ]

    def for_processor(relation: str) -> str:
        name = relations.package_of(relation)
        return relations.renamed(relation, split[name].part(processor)) if name in split else relation

    return [" | ".join(map(for_processor, relations.alternatives(clause))) for clause in clauses]


def _except(packages: Collection[str], clauses: Iterable[str]) -> list[str]:
    return [clause for clause in clauses if relations.package_of(clause) not in packages]


def _rivals(family: Family, siblings: Sequence[Family]) -> list[str]:
    """A part can be installed without P, so it must itself conflict with P's rivals among the siblings, and theirs."""
    rivals = []
    for other in siblings:
        if other.name != family.name and (_refuses(family, other) or _refuses(other, family)):
            rivals.append(other.name)
            if other.is_split:
                rivals.append(other.any_part)
            if other.is_split and other.per_target:
                rivals.append(other.common)
    return rivals


def _refuses(family: Family, other: Family) -> bool:
    return not {other.name, *other.provided}.isdisjoint(family.clauses("Conflicts"))
