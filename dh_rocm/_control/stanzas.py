"""The stanzas that a split or thin package needs."""

import textwrap
from collections.abc import Sequence

from .._gpu.targets import products
from .._layout.dependencies import FOR_ALL_RELATIONS, Relations, stanza_relations
from .._layout.drop_in import own_relations
from .._layout.family import Family
from .._system.templates import render

_INHERITED = ("Architecture", "Multi-Arch", "Section", "Priority", "Build-Profiles", "Homepage")
_LONGEST_SYNOPSIS = 79


def generated_stanzas(family: Family, siblings: Sequence[Family]) -> dict[str, str]:
    """The text of each, by package name."""
    inherited = {field: " ".join(family.fields.get(field.lower(), "").split()) for field in _INHERITED}
    synopsis, *description = family.fields.get("description", "").split("\n")
    stanzas = {}

    def add(template: str, package: str, suffix: str, served: Sequence[str], relations: Relations) -> None:
        stanzas[package] = render(
            f"stanza-{template}.j2",
            package=package,
            parent=family.name,
            inherited=inherited,
            relations=relations,
            synopsis=_with_suffix(synopsis.strip() or family.name, suffix),
            description=description,
            processors=served,
            products="; ".join(filter(None, map(products, served))),
            per_target=family.per_target,
        )

    if family.thinned:
        for processor in family.thinned:
            # P's own relations are copied at build time, when its substvars are known.
            fields = {"Depends": ["${misc:Depends}"], **own_relations(family.name)}
            add("thin", family.part(processor), f"{processor} only", [processor], fields)
        return stanzas
    if family.per_target:
        add("common", family.common, "common files", family.processors, stanza_relations(family, None, siblings))
    for processor in family.processors:
        add("target", family.part(processor), processor, [processor], stanza_relations(family, processor, siblings))
    add("all", family.for_all, "all GPUs", family.processors, FOR_ALL_RELATIONS)
    return stanzas


def _with_suffix(synopsis: str, suffix: str) -> str:
    return f"{textwrap.shorten(synopsis, _LONGEST_SYNOPSIS - len(suffix) - 3, placeholder='')} - {suffix}"
