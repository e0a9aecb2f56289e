"""What debian/control must say for a flavour to be a fallback."""

import re
from itertools import permutations

from .._errors import suggestion
from .._layout import relations
from . import fields
from .config import Binary, Config

# The flavour names a folder in rocm-targets, beside those of the GPUs and the file /etc/rocm-targets/preferred.
_RESERVED_FLAVOUR = re.compile(r"gfx.*|preferred|.*\.dpkg-.*")


def require_sound_fallback(config: Config, fallback: Binary) -> None:
    """Raises an error at the line that is at fault, if any."""
    if problem := _fault_in_stanza(config, fallback) or _fault_in_parent(config, fallback):
        raise config.document.error(fallback.stanza.fields[fields.FALLBACK_FOR.lower()], problem)
    parent = fallback.fallback_for
    together = [binary for binary in config.binaries if parent in (binary.name, binary.fallback_for)]
    for one, other in permutations(together, 2):
        _require_no_conflict(config, one, other, parent)


def _fault_in_stanza(config: Config, fallback: Binary) -> str:
    if not fallback.flavour:
        return f"only a flavour can be a fallback. Add {fields.FLAVOUR}, such as cpu or opencl."
    if config.flavours[fallback.flavour].is_hip:
        return (
            f"a fallback must work without ROCm, and {fields.BUILD} makes this flavour a HIP build. Remove one field."
        )
    if _RESERVED_FLAVOUR.fullmatch(fallback.flavour):
        return f"a fallback's flavour cannot be named {fallback.flavour}. Use a name such as cpu or opencl."
    if fallback.is_arch_all:
        return "a fallback's files depend on the architecture. Use another Architecture than all."
    if not config.per_target:
        return f"only a per-target package can have a fallback. Set {fields.BUILD}: per-target in the source stanza."
    return ""


def _fault_in_parent(config: Config, fallback: Binary) -> str:
    named = fallback.fallback_for
    parent = next((binary for binary in config.binaries if binary.name == named), None)
    if parent is None:
        per_target = [binary.name for binary in config.binaries if not binary.flavour and not binary.is_arch_all]
        return f"'{named}' is not one of the stanzas that you wrote. {suggestion(named, per_target)}"
    if parent.flavour or parent.is_arch_all:
        kind = "a flavour" if parent.flavour else "Architecture: all"
        return f"{named} is {kind}, and so is not built per target. Name the package that has the GPU builds."
    rival = config.fallbacks_for(named)[fallback.flavour]
    if rival != fallback.name:
        return f"{rival} is the {fallback.flavour} fallback for {named} too. Keep the field in one of them."
    return ""


def _require_no_conflict(config: Config, one: Binary, other: Binary, parent: str) -> None:
    """Refuses the Conflicts that plain flavours need. One with a version is about an earlier release, and may stay."""
    names = {other.name} | relations.packages_in(other.stanza.get("Provides"))
    for field in ("Conflicts", "Breaks"):
        for clause in relations.clauses(one.stanza.get(field)):
            if clause in names:
                problem = (
                    f"{parent} and its fallbacks install together, so {one.name} must not refuse {clause}. Remove it."
                )
                raise config.document.error(one.stanza.fields[field.lower()], problem, clause)
