"""Plans what each package of a per-target family gets, so that the ordinary paths lead to its files."""

from collections.abc import Collection, Mapping

from ...._control import package_files
from ...._errors import Error
from ...._layout.alternatives import Choice, Group
from ...._layout.dependencies import SELECTOR
from ...._system import files
from ...listing import Listing
from ...model import PackagePlan
from ...site import Site
from ..base import Layout
from . import scripts

_TOKEN = "#DEBHELPER#"


class Members:
    def __init__(
        self,
        layout: Layout,
        site: Site,
        listing: Listing,
        choices: Mapping[str, Choice],
        always_there: Collection[str],
        related: Mapping[str, list[str]],
    ) -> None:
        """`choices` are by processor. `related` has the stanzas that must agree, each with those that it follows."""
        self._layout = layout
        self._site = site
        self._source = site.source
        self._listing = listing
        self._choices = choices
        self._related = related
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self._require_registered_alternatives(always_there)

    def plan(self, name: str) -> PackagePlan:
        layout = self._layout
        processors = layout.processors_in(name)
        choices = [choice for processor, choice in self._choices.items() if processor in processors]
        linked = [path for path, copies in self._listing.per_target.items() if not copies.keys().isdisjoint(processors)]
        is_emptied = name == layout.name and name not in layout.holders
        return PackagePlan(
            name,
            relations={"Recommends": [SELECTOR]} if choices else {},
            fields=self._fields(name, linked),
            linked_paths=linked,
            alternatives=choices,
            snippets=self._snippets(name, choices),
            overrides=["empty-binary-package"] if is_emptied else [],
        )

    def _fields(self, name: str, linked_paths: list[str]) -> dict[str, str]:
        unqualified = [path for path in linked_paths if self._source.multiarch not in path]
        if not unqualified or self._layout.family.fields.get("multi-arch") != "same":
            return {}
        self.notes.append(f"{name} is not Multi-Arch: same, since each architecture's would claim /{min(unqualified)}")
        return {"Multi-Arch": ""}

    def _snippets(self, name: str, choices: list[Choice]) -> scripts.Snippets:
        layout, source, family = self._layout, self._source, self._layout.family
        snippets = {}
        if source.no_scripts:
            return {}
        group = Group(family.name, source.multiarch)
        if name == family.common:
            snippets = self._common_snippets()
        elif choices or (self._choices and name == family.name):
            layouts = {sibling.name: sibling for sibling in self._site.layouts}
            related = [(layouts[stanza], followed) for stanza, followed in self._related.items()]
            snippets = scripts.install_snippets(group, choices, related, prunes=name == family.name)
        if name in layout.holders:
            preinst = scripts.preinst_snippet(layout, name, group, self._choices, self._listing)
            snippets["preinst"] = preinst + snippets.get("preinst", "")
        for script, file in source.scripts.get(name, {}).items():
            if script in snippets and _TOKEN not in files.read(file):
                remedy = f"Add a line with {_TOKEN} to it, before any exit."
                if script == "postinst" and any(choice.slaves for choice in choices):
                    raise Error(f"{file} lacks {_TOKEN}, so no ordinary path would lead to a per-target file. {remedy}")
                self.warnings.append(f"{file} lacks {_TOKEN}, so it leaves out dh-rocm's snippet. {remedy}")
        return snippets

    def _common_snippets(self) -> scripts.Snippets:
        family = self._layout.family
        maintscript = self._source.maintscripts.get(family.name, [])
        for command, path, *_ in (line for line in maintscript if len(line) > 1):
            if command == "dir_to_symlink" and path.strip("/") in self._listing.shared:
                self.warnings.append(
                    f"{path} is in {family.common}, and dir_to_symlink works only from the package that has it. "
                    f"Move that line to debian/{family.common}.maintscript."
                )
        return scripts.common_snippets(family, maintscript)

    def _require_registered_alternatives(self, always_there: Collection[str]) -> None:
        layout = self._layout
        for path in package_files.registered_alternatives(layout.name):
            copies = self._listing.per_target.get(path)
            is_always_installed = not layout.has_parts and path in always_there
            if copies and len(copies) < len(layout.family.processors) and not is_always_installed:
                raise Error(
                    f"{layout.name} registers /{path} as an alternative, but only {' '.join(copies)} has that file, so "
                    "it could not be installed for another GPU. Register a file that every target has."
                )
