"""Plans what each package of a family gets besides its files."""

from .._control import package_files
from .._control.config import Binary
from .._control.fields import LAYOUT
from .._layout import dependencies
from .._layout.alternatives import Choice, Group
from .._layout.family import Family
from .placement import Placement
from .plan import FamilyPlan, PackagePlan
from .scripts import alternatives_snippets
from .source import Source


class PackagePlanner:
    def __init__(self, source: Source, binary: Binary, family: Family, placement: Placement) -> None:
        self._source = source
        self._binary = binary
        self._family = family
        self._placement = placement
        self._has_common = family.is_metapackage and placement.has_shared
        self.notes: list[str] = []

    def plan(self) -> FamilyPlan:
        family = self._family
        wanted = {*family.parts, family.for_all} if family.parts else set()
        if self._has_common:
            wanted.add(family.common)
        generated = [name for name in self._source.config.members(self._binary) if name in self._source.trees]
        built = [name for name in generated if name in wanted]
        unbuilt = [name for name in generated if name not in wanted]
        packages = [self._package(name) for name in (family.name, *built)]
        return FamilyPlan(family, self._placement.has_prefixes, packages, unbuilt)

    def _package(self, name: str) -> PackagePlan:
        family, placement = self._family, self._placement
        is_parent = name == family.name
        processors = family.processors_in(name)
        choices = [choice for processor, choice in placement.choices.items() if processor in processors]
        run_paths: dict[str, str] = {}
        for processor in processors:
            run_paths |= placement.run_paths.get(processor, {})
        return PackagePlan(
            name,
            substvars=self._substvars(name),
            superseded=self._superseded() if is_parent else {},
            fields=self._fields(name, choices),
            alternatives=choices,
            snippets=self._snippets(name, choices),
            run_paths=run_paths,
            overrides=["empty-binary-package"] if is_parent and family.is_metapackage else [],
        )

    def _substvars(self, name: str) -> dict[str, str]:
        values = {"shlibs:Depends": ""} if self._family.parts else {}
        if self._family.is_metapackage:
            # Helpers that ran before the split filled P's substvars, from files that are now in its parts.
            values |= package_files.substvars(self._family.name)
        return values | {"rocm:Depends": dependencies.rocm_depends(self._family, name, has_common=self._has_common)}

    def _superseded(self) -> dict[str, list[str]]:
        may_have_had_parts = self._family.per_target or self._binary.stanza.has(LAYOUT)
        if not (self._family.processors and may_have_had_parts):
            return {}
        stanzas = {binary.name for binary in self._source.config.binaries}
        return dependencies.superseded(self._family, self._source.listed_processors, stanzas)

    def _fields(self, name: str, choices: list[Choice]) -> dict[str, str]:
        links = [slave.link for choice in choices for slave in choice.slaves]
        unqualified = [link for link in links if self._source.multiarch not in link]
        if not unqualified or self._binary.stanza.get("Multi-Arch") != "same":
            return {}
        self.notes.append(f"{name} is not Multi-Arch: same, since each architecture's would claim {min(unqualified)}")
        return {"Multi-Arch": ""}

    def _snippets(self, name: str, choices: list[Choice]) -> dict[str, str]:
        is_parent = name == self._family.name
        if self._source.no_scripts or not self._placement.choices or not (choices or is_parent):
            return {}
        return alternatives_snippets(Group(self._family.name, self._source.multiarch), choices, prunes=is_parent)
