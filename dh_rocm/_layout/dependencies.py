"""The rules for relations that hold in every layout."""

from collections.abc import Collection, Mapping, Sequence

from . import relations
from .family import Family, parent_of

ROCM_DEPENDS = "${rocm:Depends}"
SELECTOR = "rocm-select"

Relations = dict[str, list[str]]  # clauses, by field

# In the order of a generated stanza.
RELATION_FIELDS = (
    "Pre-Depends", "Depends", "Recommends", "Suggests", "Enhances", "Provides",
    "Conflicts", "Breaks", "Replaces", "Built-Using", "Static-Built-Using",
)  # fmt: skip


def field_of(substvar: str) -> str | None:
    """Returns the relation field to which compat 14 adds a variable by itself, as it adds foo:Depends to Depends."""
    return next((field for field in RELATION_FIELDS if substvar.lower().endswith(f":{field.lower()}")), None)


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


def followed_by_related(name: str, needs: Mapping[str, set[str]], choosing: Collection[str]) -> dict[str, list[str]]:
    """Returns the stanzas that dependencies connect with `name`, libraries first, each with those that it follows.

    `needs` has each stanza's direct dependencies. Only those that are `choosing` a target are in the result.
    """
    neighbours = {one: set(needed) for one, needed in needs.items()}
    for one, needed in needs.items():
        for other in needed:
            neighbours.setdefault(other, set()).add(one)
    related = sorted(reachable(name, neighbours).intersection(choosing))
    below = {one: reachable(one, needs) for one in related}
    followed: dict[str, list[str]] = {}
    for one in sorted(related, key=lambda one: len(below[one])):
        followed[one] = [earlier for earlier in followed if earlier in below[one]]
    return followed


def reachable(start: str, edges: Mapping[str, set[str]]) -> set[str]:
    """Returns the start, and all that the edges lead to from there."""
    found = [start]
    for name in found:
        found += edges.get(name, set()).difference(found)
    return set(found)
