"""The generated stanzas that debian/control needs, by what each layout asks for."""

import textwrap
from collections.abc import Collection
from typing import TYPE_CHECKING

from .._control.config import Config
from .._control.document import PATH, parse_document
from .._control.selection import source_targets, stored_processors
from .._control.update import WantedStanza, stale_error, with_stanzas
from .._gpu.targets import products
from .._layout import drop_in
from .._layout.family import Family

if TYPE_CHECKING:
    from .model import GeneratedStanza

_INHERITED = ("Architecture", "Multi-Arch", "Section", "Priority", "Build-Profiles", "Homepage")
_LONGEST_SYNOPSIS = 79


def updated_text(config: Config, skipped: Collection[str] = (), processors: list[str] | None = None) -> str:
    """Returns debian/control with current stanzas, for the source's processors unless others are given."""
    return with_stanzas(config, _wanted(config, processors), skipped)


def require_current(config: Config) -> str:
    """Stops a build if the stanzas are stale.

    Returns a warning instead if only the distribution's list has changed, which must not stop a rebuild.
    """
    stored = stored_processors(config) if config.targets.has_default else []
    text = config.document.text
    is_as_stored = bool(stored) and updated_text(config, processors=stored) == text
    listed = source_targets(config).processors if is_as_stored else None
    updated = updated_text(config, processors=listed)
    if updated == text:
        return ""
    if not is_as_stored or set(config.targets.added.processors) - set(stored) or _removed(config).intersection(stored):
        raise stale_error(text, updated)
    return (
        f"the distribution's targets are now {' '.join(listed or ())}, and {PATH} has packages for {' '.join(stored)}. "
        "A build cannot add any, and dh_rocm_control would change the packages: run it for the next upload."
    )


def warnings_of_lost_thin_packages(config: Config, updated: str) -> list[str]:
    """Returns advice for each stanza that loses a thin package. Its users lack P, so apt has nothing to upgrade."""
    remaining = {stanza.package for stanza in parse_document(updated).stanzas[1:]}
    lost: dict[str, list[str]] = {}
    for stanza in config.generated:
        stands_in = drop_in.stands_in_for({name: field.value for name, field in stanza.fields.items()})
        if stands_in and stanza.package not in remaining and stands_in[0] in remaining:
            lost.setdefault(stands_in[0], []).append(stanza.package)
    return [
        f"whoever has installed {' and '.join(packages)} in place of {parent} will get no more upgrades. For each such "
        f"name that you have released, write a transitional stanza with 'Depends: {parent} (>= ${{binary:Version}})'."
        for parent, packages in lost.items()
    ]


def _removed(config: Config) -> set[str]:
    return set(map(str, config.targets.removed)).difference(config.targets.added.processors)


def _wanted(config: Config, processors: list[str] | None) -> dict[str, WantedStanza]:
    if not config.generates_packages:
        return {}
    from .layouts import layouts_of

    listed = source_targets(config)
    if processors is None:
        config.require_thin_targets(listed)
    layouts = layouts_of(config, processors or listed.processors)
    own = {binary.name: binary.stanza for binary in config.binaries}
    wanted = {}
    for layout in layouts:
        for stanza in layout.stanzas(layouts):
            if stanza.package in own:
                raise config.document.error(
                    own[stanza.package].fields["package"],
                    f"{layout.name} generates a package named {stanza.package} too. Rename or remove this stanza.",
                )
            wanted[stanza.package] = WantedStanza(layout.name, _text_of(stanza, layout.family))
    return wanted


def _text_of(stanza: "GeneratedStanza", family: Family) -> str:
    from .._system.templates import render

    synopsis, *description = family.fields.get("description", "").split("\n")
    room = _LONGEST_SYNOPSIS - len(f" - {stanza.suffix}")
    synopsis = textwrap.shorten(synopsis.strip() or family.name, room, placeholder="")
    text = render(
        "stanza.j2",
        stanza=stanza,
        parent=family.name,
        inherited={field: " ".join(family.fields.get(field.lower(), "").split()) for field in _INHERITED},
        synopsis=f"{synopsis} - {stanza.suffix}",
        description=description,
        products="; ".join(filter(None, map(products, stanza.processors))),
    )
    return text.rstrip("\n")
