"""The stanzas that a split package needs."""

import textwrap

from .._gpu.targets import products
from .._layout import family, relations
from .._system.templates import render
from .config import Binary, Config

_INHERITED = ("Architecture", "Multi-Arch", "Section", "Priority", "Build-Profiles", "Homepage")
_LONGEST_SYNOPSIS = 79


def generated_stanzas(config: Config, binary: Binary, processors: list[str]) -> dict[str, str]:
    """The text of each, by package name."""
    name = binary.name
    stanzas = {}

    def add(template: str, package: str, suffix: str, fields: dict[str, list[str]]) -> None:
        served = [suffix] if suffix in processors else processors
        stanzas[package] = render(
            f"stanza-{template}.j2",
            package=package,
            parent=name,
            inherited={field: " ".join(binary.stanza.get(field).split()) for field in _INHERITED},
            relations={field: list(dict.fromkeys(clauses)) for field, clauses in fields.items()},
            synopsis=_synopsis(binary, suffix),
            description=binary.stanza.get("Description").split("\n")[1:],
            processors=served,
            products="; ".join(filter(None, map(products, served))),
            per_target=config.per_target,
        )

    if config.per_target:
        add("common", family.common(name), "common files", _part_relations(config, binary, None))
    for processor in processors:
        add("target", family.for_processor(name, processor), processor, _part_relations(config, binary, processor))
    add("all", family.for_all(name), "all GPUs", {"Depends": ["${misc:Depends}", "${rocm:Depends}"]})
    return stanzas


def _synopsis(binary: Binary, suffix: str) -> str:
    own = binary.stanza.get("Description").partition("\n")[0].strip() or binary.name
    return f"{textwrap.shorten(own, _LONGEST_SYNOPSIS - len(suffix) - 3, placeholder='')} - {suffix}"


def _part_relations(config: Config, binary: Binary, processor: str | None) -> dict[str, list[str]]:
    def own(field: str) -> list[str]:
        return relations.clauses(binary.stanza.get(field))

    # Files move between P and its parts when the layout changes.
    older_parent = f"{binary.name} (<< ${{binary:Version}})"
    provided = relations.packages_in(binary.stanza.get("Provides"))

    def without_own_names(field: str) -> list[str]:
        return [clause for clause in own(field) if relations.package_of(clause) not in provided]

    fields = {"Pre-Depends": [], "Depends": ["${misc:Depends}"]}
    if config.per_target:
        fields["Pre-Depends"] = _for_part(config, own("Pre-Depends"), processor)
        fields["Depends"] += ["${shlibs:Depends}", *_for_part(config, own("Depends"), processor)]
        if processor:
            fields["Recommends"] = _for_part(config, own("Recommends"), processor)
            fields["Suggests"] = own("Suggests")
    else:
        fields["Enhances"] = [binary.name]
    fields["Provides"] = [relations.same_version(family.any_part(binary.name))] if processor else []
    fields["Conflicts"] = without_own_names("Conflicts") + _rivals(config, binary, provided)
    fields["Breaks"] = [older_parent, *without_own_names("Breaks")]
    fields["Replaces"] = [older_parent, *without_own_names("Replaces")]
    return fields | {field: own(field) for field in ("Built-Using", "Static-Built-Using")}


def _for_part(config: Config, clauses: list[str], processor: str | None) -> list[str]:
    """A part needs the same target's part of a sibling that is split too. P-common needs no target."""
    split = {binary.name for binary in config.binaries if binary.is_split}
    if processor is None:
        return [
            clause for clause in clauses if clause != "${rocm:Depends}" and not relations.packages_in(clause) & split
        ]

    def for_processor(relation: str) -> str:
        name = relations.package_of(relation)
        return family.for_processor(name, processor) + relation[len(name) :] if name in split else relation

    return [" | ".join(map(for_processor, relations.alternatives(clause))) for clause in clauses]


def _rivals(config: Config, binary: Binary, provided: set[str]) -> list[str]:
    """A part can be installed without P, so it must itself conflict with P's rivals among the siblings, and theirs."""
    rivals = []
    for other in config.binaries:
        offered = {other.name} | relations.packages_in(other.stanza.get("Provides"))
        if other is not binary and (_refuses(binary, offered) or _refuses(other, {binary.name, *provided})):
            rivals.append(other.name)
            if other.is_split:
                rivals += [family.any_part(other.name)] + [family.common(other.name)] * config.per_target
    return rivals


def _refuses(binary: Binary, names: set[str]) -> bool:
    return not names.isdisjoint(relations.clauses(binary.stanza.get("Conflicts")))
