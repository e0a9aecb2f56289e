"""Plans what each package of a per-target family gets, so that the ordinary paths lead to its files."""

import os
import re
from collections.abc import Collection, Iterator, Sequence

from ...._control import package_files
from ...._control.package_files import Alternative
from ...._errors import Error
from ...._gpu.table_file import gpu_table
from ...._layout.alternatives import Group
from ...._layout.dependencies import SELECTOR, Relations
from ...._system import files
from ...._system.templates import shipped
from ...model import PackagePlan
from ...operations import Draft, Write
from ...site import Site
from .. import scripts
from ..base import Layout
from .declarations import Declarations
from .prefix import Prefix

_TOKEN = "#DEBHELPER#"
_SELECTOR_WITH_HELPER = f"{SELECTOR} (>= 0.3)"


class Members:
    def __init__(
        self, layout: Layout, site: Site, declarations: Declarations, draft: Draft, prefixes: Sequence[Prefix]
    ) -> None:
        self._layout = layout
        self._prefixes = prefixes
        self._source = site.source
        self._declarations = declarations
        self._listing = declarations.listing
        self._draft = draft
        self._group = Group(layout.family.group, site.source.multiarch)
        self.notes: list[str] = []
        self.warnings: list[str] = []

    @property
    def use_the_helper(self) -> bool:
        """Whether the family has links of its own, or may take over another family's."""
        return bool(self._declarations.choices or self._declarations.replaced) and not self._source.no_scripts

    def plan(self, name: str) -> PackagePlan:
        layout = self._layout
        processors = layout.processors_in(name)
        choices = [choice for processor, choice in self._declarations.choices.items() if processor in processors]
        linked = [path for path, copies in self._listing.per_target.items() if not copies.keys().isdisjoint(processors)]
        relations: Relations = {"Recommends": [SELECTOR]} if choices else {}
        is_metapackage = name == layout.name and name not in layout.holders
        has_nothing_to_share = name == layout.family.common and not self._listing.shared
        overrides = ["empty-binary-package"] if is_metapackage or has_nothing_to_share else []
        snippets = {}
        if self.use_the_helper and name != layout.family.for_all:
            snippets = self._connect(name, [choice.processor for choice in choices])
            if self._needs_a_copy():
                overrides.append("unknown-control-file")
            else:
                relations = {"Depends": [_SELECTOR_WITH_HELPER]}
        if not self._source.no_scripts:
            snippets = scripts.joined(snippets, scripts.alternatives(list(self._alternatives_in_prefixes(name))))
        if name == layout.family.common and not self._source.no_scripts:
            snippets = scripts.joined(snippets, self._common_snippets())
        self._require_tokens(name, snippets, has_links=any(choice.slaves for choice in choices))
        return PackagePlan(
            name,
            relations=relations,
            fields=self._fields(name, linked),
            linked_paths=linked,
            alternatives=choices,
            snippets=snippets,
            overrides=overrides,
        )

    def _connect(self, name: str, targets: list[str]) -> scripts.Snippets:
        """Plans the package's declarations and its copy of the helper, and returns the scripts that use them."""
        tree = self._source.trees[name]
        for target in targets:
            self._draft.add(Write(f"{tree}/{self._group.declaration(target)}", self._declarations.of_target(target)))
        if self._needs_a_copy():
            # dpkg puts control files beside each script that it runs, so even a first preinst has them.
            self._draft.add(Write(f"{tree}/DEBIAN/rocm-helper", files.read(shipped("rocm-select/helper.pl"))))
            self._draft.add(Write(f"{tree}/DEBIAN/rocm-gpus", gpu_table()))
        stanza = self._declarations.for_preinst(holds_shared_files=name == self._layout.shared_holder)
        return scripts.helper_calls(
            self._group,
            targets,
            stanza,
            has_copy=self._needs_a_copy(),
            replaces_others=bool(self._declarations.replaced),
        )

    def _alternatives_in_prefixes(self, name: str) -> Iterator[Alternative]:
        """Yields each prefix's own copy of the stanza's alternatives, so that its bin/foo leads to its bin/foo.rocm.

        As at the ordinary path, several packages may offer the name, so the link cannot be dpkg's.
        """
        family = self._layout.family
        stanzas = dict.fromkeys([family.group, family.name])
        registered = {each.name: each for stanza in stanzas for each in package_files.registered_alternatives(stanza)}
        for prefix in (each for each in self._prefixes if self._layout.holder(each.processor) == name):
            suffix = f"{prefix.processor}-{self._source.multiarch}"
            for each in (each for each in registered.values() if prefix.has(each.path)):
                main, *slaves = [
                    (prefix.place_of(link), f"{label}-{suffix}", prefix.place_of(path))
                    for link, label, path in [(each.link, each.name, each.path), *each.slaves]
                    if prefix.has(path)
                ]
                for link, _, _ in (main, *slaves):
                    self._draft.make_folder(f"{self._source.trees[name]}/{os.path.dirname(link)}")
                yield Alternative(*main, each.priority, slaves)

    def _needs_a_copy(self) -> bool:
        """Returns False if rocm-select's helper will do. That may come too late for preinst, which guards conffiles."""
        needed = [*self._layout.family.clauses("Depends"), *self._layout.family.clauses("Pre-Depends")]
        depends_on_selector = any(re.fullmatch(rf"{SELECTOR} ?(\([^)]*\))?", clause) for clause in needed)
        has_conffiles = any(link.startswith("/etc/") for link in self._declarations.links)
        return has_conffiles or not depends_on_selector

    def _fields(self, name: str, linked_paths: list[str]) -> dict[str, str]:
        unqualified = [path for path in linked_paths if self._source.multiarch not in path]
        if not unqualified or self._layout.family.fields.get("multi-arch") != "same":
            return {}
        self.notes.append(f"{name} is not Multi-Arch: same, since each architecture's would claim /{min(unqualified)}")
        return {"Multi-Arch": ""}

    def _require_tokens(self, name: str, snippets: scripts.Snippets, *, has_links: bool) -> None:
        for script, file in self._source.scripts.get(name, {}).items():
            if script in snippets and _TOKEN not in files.read(file):
                remedy = f"Add a line with {_TOKEN} to it, before any exit."
                if script == "postinst" and has_links:
                    raise Error(f"{file} lacks {_TOKEN}, so no ordinary path would lead to a per-target file. {remedy}")
                self.warnings.append(f"{file} lacks {_TOKEN}, so it leaves out dh-rocm's snippet. {remedy}")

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

    def require_registered_alternatives(self, always_there: Collection[str]) -> None:
        """Refuses a path in the stanza's own .alternatives file that some target lacks, or that a rival offers too."""
        layout = self._layout
        self._require_own_alternatives()
        for path in (choice.path for choice in package_files.registered_alternatives(layout.name)):
            copies = self._listing.per_target.get(path)
            is_always_installed = not layout.has_parts and path in always_there
            if copies and len(copies) < len(self._declarations.holders) and not is_always_installed:
                raise Error(
                    f"{layout.name} registers /{path} as an alternative, but only {' '.join(copies)} has that file, so "
                    "it could not be installed while another target is in use. Register a file that every target has."
                )

    def _require_own_alternatives(self) -> None:
        """update-alternatives knows an offer by its path, so removing one of two packages would withdraw both."""
        family = self._layout.family
        own = {(each.link, each.path) for each in package_files.registered_alternatives(family.name)}
        for other in sorted({family.group, *family.fallbacks.values()} - {family.name}):
            for each in package_files.registered_alternatives(other):
                if (each.link, each.path) in own:
                    raise Error(
                        f"{family.name} and {other} both register /{each.path} as /{each.link}, so removing either "
                        "would take that name from the other. Make it a link instead, in each package's .links file."
                    )
