"""Every rule for the relations of a family's packages.

Those in debian/control come first. Users store them, so they cannot change, and the rest are added at build time.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from . import relations
from .family import Family, parent_of

ROCM_DEPENDS = "${rocm:Depends}"
SELECTOR = "rocm-select"
FOR_ALL_RELATIONS = {"Depends": ["${misc:Depends}", ROCM_DEPENDS]}

Relations = dict[str, list[str]]  # clauses, by field


# In the order of a generated stanza.
RELATION_FIELDS = (
    "Pre-Depends", "Depends", "Recommends", "Suggests", "Enhances", "Provides",
    "Conflicts", "Breaks", "Replaces", "Built-Using", "Static-Built-Using",
)  # fmt: skip
# Helpers work these out for each package by itself.
_NEVER_INHERITED = re.compile(r"(shlibs|rocm):.*|.*:Commands")


def stanza_relations(family: Family, processor: str | None, siblings: Sequence[Family]) -> Relations:
    """The relations in a part's generated stanza or, with no processor, in P-common's."""
    fields = {field: _inherited(family, processor, field, family.clauses(field), siblings) for field in RELATION_FIELDS}
    own_depends = ["${misc:Depends}", "${shlibs:Depends}"] if family.per_target else ["${misc:Depends}"]
    fields["Depends"] = own_depends + fields["Depends"]
    if not family.per_target:
        fields["Enhances"] = [family.name]
    if processor:
        fields["Provides"] = [relations.same_version(family.any_part)]
    fields["Conflicts"] += _rivals(family, siblings)
    # Files move between P and its parts when the layout changes.
    for field in ("Breaks", "Replaces"):
        fields[field].insert(0, relations.older(family.name))
    return {field: list(dict.fromkeys(clauses)) for field, clauses in fields.items() if clauses}


def _inherited(
    family: Family, processor: str | None, field: str, clauses: list[str], siblings: Sequence[Family]
) -> list[str]:
    """What a part, or with no processor P-common, takes over from one of P's relation fields."""
    if field in ("Conflicts", "Breaks", "Replaces"):
        return relations.without(family.provided, clauses)  # else it could not be installed beside P
    if field.endswith("Built-Using"):
        return clauses
    if not family.per_target:
        return []
    if field in ("Pre-Depends", "Depends") or (field == "Recommends" and processor):
        return _needed(clauses, processor, siblings)
    return clauses if field == "Suggests" and processor else []


def field_of(substvar: str) -> str | None:
    """The relation field to which compat 14 adds a variable by itself, as it adds foo:Depends to Depends."""
    return next((field for field in RELATION_FIELDS if substvar.lower().endswith(f":{field.lower()}")), None)


def inherited_substvars(
    family: Family, package: str, of_parent: Mapping[str, str], siblings: Sequence[Family]
) -> dict[str, str]:
    """P's variables for a generated package, by the rules that its stanza follows.

    Helpers that ran before the split filled them from files that are now in the generated packages.
    """
    in_provides = family.clauses("Provides")
    providing = [name for name in of_parent if field_of(name) == "Provides" or f"${{{name}}}" in in_provides]
    provides = ", ".join([*in_provides, *(of_parent[name] for name in providing)])
    family = family._replace(fields={**family.fields, "provides": provides})
    processor = next(iter(family.processors_in(package)), None)
    values = {}
    for name, value in of_parent.items():
        field = field_of(name)
        if _NEVER_INHERITED.fullmatch(name):
            continue
        if name in providing or (field and package == family.for_all):
            values[name] = ""
        elif field:
            clauses = _inherited(family, processor, field, relations.clauses(value), siblings)
            is_cycle = field.endswith("Depends")
            values[name] = ", ".join(relations.without({family.name}, clauses) if is_cycle else clauses)
        else:
            values[name] = value
    return values


def part_additions(family: Family) -> Relations:
    """What a per-target part gets at build time."""
    # A shared file can become per-target, and a P-common that is no longer built would keep it.
    added = {field: [relations.older(family.common)] for field in ("Breaks", "Replaces")}
    # P has the maintainer's scripts. This also makes apt 2.6 value P above P-common, so that it lets P become fat.
    return added | {"Recommends": [family.name]}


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
    if family.is_arch_all:  # it holds no file that they could have held
        return {"Breaks": [relations.older(family.any_part)]}
    if family.is_metapackage:  # its documentation is in P-common only while a link there needs it
        older = [relations.older(family.common)]
        return {"Breaks": [*older, relations.older(family.any_part)], "Replaces": older}
    members = [*map(family.part, listed_processors), family.common]
    older = [relations.older(member) for member in members if member not in stanzas]
    return {"Breaks": [*older, relations.older(family.any_part)], "Replaces": older}


def taken_over(
    parent: str, fields: Mapping[str, str], processors: Sequence[str], stanzas: Collection[str]
) -> Relations:
    """Extends a package's Replaces, with its Breaks or Conflicts, to the packages that hold a split one's files.

    `fields` are the built package's. dpkg accepts only real names for a file that moves, so each target is named.
    """
    replaced = relations.clauses(fields.get("Replaces", ""))
    names = [name for name in map(relations.package_of, replaced) if name != parent and not parent_of(name)]
    untouched = {*stanzas, *relations.packages_in(fields.get("Depends", ""))}
    added: Relations = {}
    for field in ("Replaces", "Breaks", "Conflicts"):
        for clause in relations.clauses(fields.get(field, "")):
            other = Family(relations.package_of(clause))
            if other.name not in names or other.name.endswith("-common"):
                continue
            members = [other.part(processor) for processor in processors]
            # Nothing says that a package of this name is a generated one, so it is never refused outright.
            if other.common not in untouched and (field == "Replaces" or "<" in clause):
                members.append(other.common)
            if field != "Replaces":
                members.append(other.any_part)
            added.setdefault(field, []).extend(relations.renamed(clause, member) for member in members)
    return added


def libraries_of_common(
    family: Family, clauses: Sequence[str], siblings: Sequence[Family]
) -> tuple[list[str], list[str]]:
    """Divides P-common's ${shlibs:Depends} into what it keeps, and what each part needs for its own target."""
    split = {sibling.name for sibling in siblings if sibling.is_split} - {family.name}
    kept = relations.without(split, clauses)
    return kept, [clause for clause in clauses if clause not in kept]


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
    return [parts.get(relations.package_of(clause), clause) for clause in relations.without({family.name}, clauses)]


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
