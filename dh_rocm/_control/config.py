"""From debian/control to a validated, frozen configuration."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from .._errors import suggestion
from .._gpu.target_list import TargetField, TargetList, TargetListError, parse_target_field
from .._gpu.targets import SPIRV, serves
from .._layout import relations
from .._layout.dependencies import ROCM_DEPENDS
from .._layout.family import Family
from . import fields
from .arguments import PLACEHOLDERS, ArgumentError, parse_arguments
from .compat import compat_level
from .document import Document, Stanza, read_document

_AUTOMATIC_SUBSTVARS = 14  # from this compat level on, debhelper adds ${rocm:Depends} by itself
_DECLARATION = re.compile(r"x[bcs]*-x-rocm-gpu-architecture")


class LayoutName(StrEnum):
    """The values of X-ROCm-Layout. The first is the default."""

    FAT = "fat"
    SPLIT = "split"
    THIN = "thin"


class Binary(NamedTuple):
    """A stanza that the maintainer wrote."""

    stanza: Stanza
    layout: LayoutName
    flavour: str
    own_targets: TargetField = TargetField()  # in a thin stanza, whose default is the source's list

    @property
    def name(self) -> str:
        return self.stanza.package

    @property
    def is_arch_all(self) -> bool:
        return self.stanza.get("Architecture") == "all"

    @property
    def fallback_for(self) -> str:
        return self.stanza.get(fields.FALLBACK_FOR).strip()

    @property
    def is_for_tests(self) -> bool:
        return bool(re.search(r"!(nocheck|noinsttest)\b", self.stanza.get("Build-Profiles")))

    def family(self, processors: Sequence[str]) -> Family:
        """Returns the stanza's family in a build for these processors. A flavour has none."""
        values = {key: field.value for key, field in self.stanza.fields.items()}
        if self.flavour:
            return Family(self.name, fields=values)
        return Family(self.name, processors=tuple(processors), packaged=self._packaged(processors), fields=values)

    def _packaged(self, processors: Sequence[str]) -> tuple[str, ...]:
        """Returns the processors that the stanza's own X-ROCm-Targets leaves. With no such field, that is all."""
        wanted = self.own_targets
        removed = {target.processor for target in wanted.removed}
        named = [gpu for gpu in processors if wanted.has_default and gpu not in removed] + wanted.added.processors
        return tuple(gpu for gpu in dict.fromkeys(named) if _is_served(gpu, processors))

    @property
    def is_marked(self) -> bool:
        """Whether the stanza itself says that it is for ROCm."""
        return self.stanza.has(fields.LAYOUT) or any(map(_DECLARATION.fullmatch, self.stanza.fields))


class Flavour(NamedTuple):
    arguments: tuple[str, ...]
    is_hip: bool


class Config(NamedTuple):
    document: Document
    targets: TargetField
    per_target: bool
    arguments: tuple[str, ...]
    binaries: list[Binary]
    generated: list[Stanza]
    flavours: dict[str, Flavour]
    tests_need_gpu: bool

    @property
    def is_plain(self) -> bool:
        """Whether there is one build, and nothing to split or to supersede."""
        stanzas = [binary.stanza for binary in self.binaries]
        has_parts = any(stanza.has(fields.LAYOUT) or ROCM_DEPENDS in stanza.get("Depends") for stanza in stanzas)
        return not (self.per_target or self.flavours or self.generated or has_parts)

    @property
    def generates_packages(self) -> bool:
        return any(binary.layout is not LayoutName.FAT or binary.fallback_for for binary in self.binaries)

    def fallbacks_for(self, parent: str) -> dict[str, str]:
        """Returns the packages that stand in for P, by flavour, best first."""
        return {binary.flavour: binary.name for binary in self.binaries if binary.fallback_for == parent}

    def require_thin_targets(self, listed: TargetList) -> None:
        for binary in self.binaries:
            for gpu in binary.own_targets.added.processors:
                if not _is_served(gpu, listed.processors):
                    problem = f"the source is not built for {gpu}, but for {listed}. Add it there, or remove it here."
                    raise self.document.error(binary.stanza.fields[fields.TARGETS.lower()], problem, gpu)

    def members(self, parent: str) -> list[str]:
        return [stanza.package for stanza in self.generated if stanza.get(fields.GENERATED_FROM) == parent]


def _is_served(gpu: str, processors: Sequence[str]) -> bool:
    return any(serves(processor, gpu) for processor in processors)


def read_config() -> Config:
    return parse_config(read_document())


def parse_config(document: Document) -> Config:
    source, *stanzas = document.stanzas
    _reject_unknown_fields(document, source, fields.SOURCE_FIELDS, "a binary package's")
    for stanza in stanzas:
        _reject_unknown_fields(document, stanza, fields.BINARY_FIELDS, "the source")
    own = [stanza for stanza in stanzas if not stanza.has(fields.GENERATED_FROM)]
    _reject_bad_names(document, stanzas, own)
    per_target = _choice(document, source, fields.BUILD, ["once", "per-target"]) == "per-target"
    binaries = [_binary(document, stanza, per_target) for stanza in own]
    names_packages = per_target or any(binary.layout is not LayoutName.FAT for binary in binaries)
    config = Config(
        document=document,
        targets=_targets(document, source, names_packages),
        per_target=per_target,
        arguments=_arguments(document, source, PLACEHOLDERS if per_target else ("targets",)),
        binaries=binaries,
        generated=[stanza for stanza in stanzas if stanza.has(fields.GENERATED_FROM)],
        flavours=_flavours(document, binaries),
        tests_need_gpu=_choice(document, source, fields.TESTS, ["any", "needs-gpu"]) == "needs-gpu",
    )
    for binary in binaries:
        if binary.stanza.has(fields.FALLBACK_FOR):
            from .fallbacks import require_sound_fallback

            require_sound_fallback(config, binary)
    return config


def _reject_unknown_fields(document: Document, stanza: Stanza, known: dict[str, str], other_stanza: str) -> None:
    everywhere = [*fields.SOURCE_FIELDS, *fields.BINARY_FIELDS]
    for key, field in stanza.fields.items():
        if key in map(str.lower, known) or _DECLARATION.fullmatch(key):
            continue
        if key in map(str.lower, everywhere):
            raise document.error(field, f"this field belongs in {other_stanza} stanza. Move it there.")
        if key == "x-rocm-gpu-architecture":
            raise document.error(field, "dh-rocm measures this field. Remove it, and set X-ROCm-Targets.")
        if re.match(r"(x[bcs]*[-_])*rocm[-_]", key):
            raise document.error(field, f"this field is not known. {suggestion(field.name, list(known))}")


def _reject_bad_names(document: Document, stanzas: list[Stanza], own: list[Stanza]) -> None:
    for stanza in stanzas:
        if not stanza.has("Package"):
            raise document.error(
                next(iter(stanza.fields.values())), "this stanza has no Package field. Is a blank line splitting one?"
            )
        if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", stanza.package):
            raise document.error(stanza.fields["package"], "a name has only lower-case letters, digits and +.-")
    seen: set[str] = set()
    for stanza in own:
        if stanza.package in seen:
            raise document.error(stanza.fields["package"], f"{stanza.package} has two stanzas. Keep one of them.")
        seen.add(stanza.package)


def _choice(document: Document, stanza: Stanza, name: str, valid: list[str]) -> str:
    if not stanza.has(name):
        return valid[0]
    value = stanza.get(name).strip().lower()
    if value not in valid:
        raise document.error(stanza.fields[name.lower()], f"'{value}' is not known. {suggestion(value, valid)}")
    return value


def _targets(document: Document, stanza: Stanza, names_packages: bool) -> TargetField:
    field = stanza.fields.get(fields.TARGETS.lower())
    if field is None:
        return TargetField()
    try:
        targets = parse_target_field(field.value)
    except TargetListError as failure:
        raise document.error(field, str(failure), failure.word) from None
    if names_packages and SPIRV in targets.added.processors:
        raise document.error(field, f"{SPIRV} is no GPU, so it cannot be split or built per target. Remove it.", SPIRV)
    return targets


def _arguments(document: Document, stanza: Stanza, placeholders: Sequence[str]) -> tuple[str, ...]:
    try:
        return parse_arguments(stanza.get(fields.CONFIGURE), placeholders)
    except ArgumentError as failure:
        raise document.error(stanza.fields[fields.CONFIGURE.lower()], str(failure), failure.word) from None


def _binary(document: Document, stanza: Stanza, per_target: bool) -> Binary:
    layout = LayoutName(_choice(document, stanza, fields.LAYOUT, list(LayoutName)))
    binary = Binary(stanza, layout, stanza.get(fields.FLAVOUR).strip().lower())
    is_split, is_thin = layout is LayoutName.SPLIT, layout is LayoutName.THIN

    def reject(name: str, problem: str) -> None:
        raise document.error(stanza.fields[name.lower()], problem)

    if stanza.has(fields.FLAVOUR) and not re.fullmatch(r"[a-z0-9][a-z0-9+.-]{0,63}", binary.flavour):
        reject(fields.FLAVOUR, "give one name of letters, digits and +.-, such as cpu or opencl.")
    if stanza.has(fields.CONFIGURE) and not binary.flavour:
        reject(
            fields.CONFIGURE, f"here it configures a flavour. Add {fields.FLAVOUR}, or move it to the source stanza."
        )
    if stanza.has(fields.BUILD) and not binary.flavour:
        reject(
            fields.BUILD,
            f"this field belongs in the source stanza, unless this one has {fields.FLAVOUR}. Move it there.",
        )
    _choice(document, stanza, fields.BUILD, ["once"])
    if stanza.has(fields.TARGETS) and not is_thin:
        reject(fields.TARGETS, "this field belongs in the source stanza, unless this one is thin. Move it there.")
    if is_thin and per_target:
        reject(fields.LAYOUT, "thin packages are cut from one build for all GPUs. For per-target builds, use split.")
    if layout is not LayoutName.FAT and binary.flavour:
        reject(fields.LAYOUT, f"a flavour has no GPU targets to split by. Remove this field or {fields.FLAVOUR}.")
    if is_split and per_target and binary.is_arch_all:
        reject(fields.LAYOUT, "per-target files depend on the architecture. Use another Architecture than all.")
    names_parts = ROCM_DEPENDS in relations.clauses(stanza.get("Depends"))
    if is_split and not names_parts and compat_level(document.stanzas[0]) < _AUTOMATIC_SUBSTVARS:
        reject(
            "Depends" if stanza.has("Depends") else fields.LAYOUT,
            f"{binary.name} is split, so its Depends needs ${{rocm:Depends}}, which brings in the per-GPU packages. "
            "Add it.",
        )
    return binary._replace(own_targets=_targets(document, stanza, names_packages=True))


def _flavours(document: Document, binaries: list[Binary]) -> dict[str, Flavour]:
    hip = {binary.flavour for binary in binaries if binary.stanza.has(fields.BUILD)}
    configured: dict[str, tuple[str, ...]] = {}
    for binary in binaries:
        if binary.stanza.has(fields.CONFIGURE):
            arguments = _arguments(document, binary.stanza, ("targets",) if binary.flavour in hip else ())
            if configured.setdefault(binary.flavour, arguments) != arguments:
                raise document.error(
                    binary.stanza.fields[fields.CONFIGURE.lower()],
                    f"another stanza configures the {binary.flavour} flavour differently. Keep the field in one.",
                )
    names = [binary.flavour for binary in binaries if binary.flavour]
    return {name: Flavour(configured.get(name, ()), name in hip) for name in names}
