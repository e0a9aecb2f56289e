"""Plans what each package of a family gets besides its files."""

from .._control.fields import LAYOUT
from .._errors import Error
from .._layout import dependencies
from .._layout.alternatives import Choice, Group
from .._layout.family import Family
from .._merge.source import Source
from .._system import files
from .layouts.per_target import scripts
from .placement import Placement
from .plan import FamilyPlan, PackagePlan

_TOKEN = "#DEBHELPER#"


class PackagePlanner:
    def __init__(self, source: Source, family: Family, placement: Placement) -> None:
        self._source = source
        self._family = family
        self._placement = placement
        self.notes: list[str] = []
        self.warnings: list[str] = []

    def plan(self) -> FamilyPlan:
        family = self._family
        self._require_registered_alternatives()
        wanted = {*family.parts, family.for_all} if family.parts else set(family.thin_packages)
        if self._placement.has_shared:
            wanted.add(family.common)
        generated = [name for name in self._source.config.members(family.name) if name in self._source.trees]
        built = [name for name in generated if name in wanted]
        unbuilt = [name for name in generated if name not in wanted]
        packages = [self._package(name) for name in (family.name, *built)]
        return FamilyPlan(family, self._placement.has_prefixes, packages, unbuilt, self._source.listed_processors)

    def _package(self, name: str) -> PackagePlan:
        family, placement = self._family, self._placement
        processors = family.processors_in(name)
        choices = [choice for processor, choice in placement.choices.items() if processor in processors]
        linked = self._linked_paths(processors)
        return PackagePlan(
            name,
            rocm_depends=dependencies.rocm_depends(family, name, has_common=placement.has_shared),
            relations=self._relations(name, choices),
            fields=self._fields(name, linked),
            linked_paths=linked,
            alternatives=choices,
            snippets=self._snippets(name, choices),
            run_paths=dict(placement.run_paths.get(name, {})),
            program_copies=dict(placement.program_copies.get(name, {})),
            overrides=["empty-binary-package"] if name == family.name and family.is_metapackage else [],
            thin_copy=placement.thin_copies.get(name),
        )

    def _linked_paths(self, processors: list[str]) -> list[str]:
        per_target = self._placement.listing.per_target if self._placement.listing else {}
        return [path for path, copies in per_target.items() if not copies.keys().isdisjoint(processors)]

    def _relations(self, name: str, choices: list[Choice]) -> dependencies.Relations:
        family, source = self._family, self._source
        added: dependencies.Relations = {}
        may_have_had_parts = family.per_target or LAYOUT.lower() in family.fields
        if name in family.parts and family.is_metapackage:
            added = dependencies.part_additions(family)
        elif name == family.name and family.processors and may_have_had_parts:
            stanzas = {binary.name for binary in source.config.binaries}
            added = dependencies.superseded(family, source.listed_processors, stanzas)
        if choices:
            added.setdefault("Recommends", []).append(dependencies.SELECTOR)
        return added

    def _fields(self, name: str, linked_paths: list[str]) -> dict[str, str]:
        unqualified = [path for path in linked_paths if self._source.multiarch not in path]
        if not unqualified or self._family.fields.get("multi-arch") != "same":
            return {}
        self.notes.append(f"{name} is not Multi-Arch: same, since each architecture's would claim /{min(unqualified)}")
        return {"Multi-Arch": ""}

    def _snippets(self, name: str, choices: list[Choice]) -> scripts.Snippets:
        family, source, placement = self._family, self._source, self._placement
        snippets = {}
        if source.no_scripts:
            return {}
        group = Group(family.name, source.multiarch)
        if name == family.common:
            snippets = self._common_snippets()
        elif choices or (placement.choices and name == family.name):
            families = {sibling.name: sibling for sibling in source.families}
            related = [(families[stanza], followed) for stanza, followed in placement.related.items()]
            snippets = scripts.install_snippets(group, choices, related, prunes=name == family.name)
        holds_files = name == family.shared_holder or name in family.parts
        if (listing := placement.listing) and holds_files:
            preinst = scripts.preinst_snippet(family, name, group, placement.choices, listing)
            snippets["preinst"] = preinst + snippets.get("preinst", "")
        for script, file in source.scripts.get(name, {}).items():
            if script in snippets and _TOKEN not in files.read(file):
                remedy = f"Add a line with {_TOKEN} to it, before any exit."
                if script == "postinst" and any(choice.slaves for choice in choices):
                    raise Error(f"{file} lacks {_TOKEN}, so no ordinary path would lead to a per-target file. {remedy}")
                self.warnings.append(f"{file} lacks {_TOKEN}, so it leaves out dh-rocm's snippet. {remedy}")
        return snippets

    def _common_snippets(self) -> scripts.Snippets:
        family = self._family
        maintscript = self._source.maintscripts.get(family.name, [])
        for command, path, *_ in (line for line in maintscript if len(line) > 1):
            listing = self._placement.listing
            if command == "dir_to_symlink" and listing and path.strip("/") in listing.shared:
                self.warnings.append(
                    f"{path} is in {family.common}, and dir_to_symlink works only from the package that has it. "
                    f"Move that line to debian/{family.common}.maintscript."
                )
        return scripts.common_snippets(family, maintscript)

    def _require_registered_alternatives(self) -> None:
        family, listing = self._family, self._placement.listing
        for path in scripts.registered_alternatives(family.name):
            copies = listing.per_target.get(path) if listing else None
            is_always_installed = not family.is_split and path in self._placement.always_there
            if copies and len(copies) < len(family.processors) and not is_always_installed:
                raise Error(
                    f"{family.name} registers /{path} as an alternative, but only {' '.join(copies)} has that file, so "
                    "it could not be installed for another GPU. Register a file that every target has."
                )
