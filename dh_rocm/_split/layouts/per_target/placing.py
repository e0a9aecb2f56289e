"""Places the files of per-target builds."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache

from ...._errors import Error
from ...._layout import relations
from ...._layout.alternatives import Choice, Group
from ...._layout.dependencies import followed_by_related
from ...._layout.family import Family, parent_among
from ...._layout.paths import link_text
from ...listing import Entry, Listing
from ...model import PackagePlan
from ...operations import Draft, Link
from ...site import Placement, Site
from ..base import Layout
from .declarations import Declarations
from .distinct import distinct_build_ids, distinct_times
from .equipment import Members
from .listings import read_listings
from .mirror import Mirror
from .prefix import Prefix
from .run_paths import Loader
from .sorting import paths_that_cannot_clash, sort_out, why_per_target

_ByPackage = dict[str, dict[str, str]]


class Prefixes:
    """The prefixes of one source. All its stanzas share them, so that a -dev package's files find the library's."""

    def __init__(self, site: Site) -> None:
        source = site.source
        self._site = site
        self._source = source
        self._trees = source.trees
        self._listings = _sorted_listings(site)
        mirror = Mirror(list(self._listings.values()), source.processors)
        self._prefixes = [Prefix(processor, source.multiarch, mirror) for processor in source.processors]
        read = cache(Entry.linking)
        self._loaders = {prefix: Loader(prefix, mirror.shared, source.multiarch, read) for prefix in self._prefixes}
        self._needs = self._needs_among_stanzas()

    def place(self, layout: Layout) -> Placement:
        source, listing, draft = self._source, self._listings[layout.name], self._site.draft(layout.name)
        # A prefix must be whole: a CMake file in the -dev package names the files of the others.
        choosing = [name for name, sibling in self._listings.items() if sibling.per_target]
        prefixes = self._prefixes if layout.has_parts or choosing else []
        trees = {prefix: self._trees[layout.holder(prefix.processor)] for prefix in prefixes}
        always_there = paths_that_cannot_clash(listing, source.processors, source.config.targets.added.names)
        for prefix, tree in trees.items():
            prefix.fill(listing, tree, draft)
        for path in listing.per_target:
            draft.remove(path)
        choices = {}
        for prefix, tree in trees.items():
            self._link_fixed_names(listing, prefix, always_there, tree, draft)
            if listing.per_target:
                choices[prefix.processor] = self._choice(layout, prefix, always_there, draft)
        after = self._listing_after(layout)
        draft.operations += distinct_times(after, source.processors)
        empty = []
        if layout.has_parts:
            draft.operations += distinct_build_ids(listing, after, source.processors)
            has_shared_files = self._empty_the_parent(layout.family, draft)
            # A conffile may have been shared before, and only an upgrade of P-common makes dpkg forget it there.
            has_conffiles = any(path.startswith("etc/") for path in listing.per_target)
            if not has_shared_files and not has_conffiles:
                empty.append(layout.shared_holder)
        related = followed_by_related(layout.name, self._needs, choosing)
        declarations = Declarations(layout.family, source.architecture, choices, related, after)
        members = Members(layout, self._site, declarations, draft)
        members.require_registered_alternatives(always_there)
        packages = {name: members.plan(name) for name in (layout.name, *layout.generated) if name not in empty}
        unlinked = [path for path in listing.per_target if "\n" in path and path not in always_there]
        summary = f"{layout.name}: {len(listing.shared)} shared files, {len(listing.per_target)} per target"
        return Placement(
            draft.operations,
            packages=self._with_run_paths(packages, layout, prefixes),
            empty=empty,
            reasons={path: why_per_target(copies, source.processors) for path, copies in listing.per_target.items()},
            listing=after,
            has_prefixes=bool(prefixes),
            has_helper=members.use_the_helper,
            notes=[summary, *members.notes],
            warnings=[f"/{path} gets no alternative, since it has a newline." for path in unlinked] + members.warnings,
        )

    def _needs_among_stanzas(self) -> dict[str, set[str]]:
        """Returns what each stanza depends on, by its fields or by the libraries that its files need."""
        paths = {name: [*listing.shared, *listing.per_target] for name, listing in self._listings.items()}
        stanza_of = {path: name for name, own in paths.items() for path in own}
        needs = {}
        for family in (layout.family for layout in self._site.layouts):
            named = relations.packages_in(", ".join([*family.clauses("Depends"), *family.clauses("Pre-Depends")]))
            found = {parent_among(name, paths) for name in named}
            for loader in self._loaders.values():
                for path in loader.linked.keys() & paths.get(family.name, ()):
                    found.update(map(stanza_of.get, loader.libraries_of(path)))
            needs[family.name] = set(filter(None, found))
        return needs

    def _with_run_paths(
        self, packages: Mapping[str, PackagePlan], layout: Layout, prefixes: Collection[Prefix]
    ) -> dict[str, PackagePlan]:
        """Adds the run paths, and the shared programs to copy: a program's $ORIGIN is where its file really is."""
        listing, shared_tree = self._listings[layout.name], self._trees[layout.shared_holder]
        run_paths: _ByPackage = defaultdict(dict)
        copies: _ByPackage = defaultdict(dict)
        for prefix in prefixes:
            loader = self._loaders[prefix]
            for path in filter(loader.reaches_per_target_code, [*listing.shared, *listing.own(prefix.processor)]):
                package = layout.holder(prefix.processor)
                file = f"{self._trees[package]}/{prefix.place_of(path)}"
                if path in listing.shared and loader.linked[path].is_program:
                    copies[package][file] = f"{shared_tree}/{path}"
                elif path in listing.shared:
                    package, file = layout.shared_holder, f"{shared_tree}/{path}"
                if folders := loader.missing_run_path(path):
                    run_paths[package][file] = ":".join(folders)
        return {
            name: plan._replace(run_paths=run_paths[name], program_copies=copies[name])
            for name, plan in packages.items()
        }

    def _link_fixed_names(
        self, listing: Listing, prefix: Prefix, always_there: Collection[str], tree: str, draft: Draft
    ) -> None:
        """Plans the ordinary paths that always lead to this target, such as libfoo.gfx90a.a for a linker."""
        for path in listing.own(prefix.processor):
            names = [path] if path in always_there else []
            if path.endswith(".a") and os.path.dirname(path) == f"usr/lib/{self._source.multiarch}":
                names.append(f"{path.removesuffix('.a')}.{prefix.processor}.a")
            for name in names:
                draft.mirror_folder(os.path.dirname(name), tree)
                draft.add(Link(f"{tree}/{name}", link_text(name, prefix.home_of(path))))

    def _choice(self, layout: Layout, prefix: Prefix, always_there: Collection[str], draft: Draft) -> Choice:
        group = Group(layout.name, self._source.multiarch)
        tree = self._trees[layout.holder(prefix.processor)]
        own = self._listings[layout.name].own(prefix.processor)
        linked = {path: prefix.home_of(path) for path in own if path not in always_there and "\n" not in path}
        # update-alternatives makes no folders, and dpkg removes only those that it made.
        for path in own:
            draft.mirror_folder(os.path.dirname(path), tree)
        draft.make_folder(f"{tree}/{os.path.dirname(group.link)}")
        draft.make_folder(f"{tree}/{prefix.path}")
        return group.choice(prefix.processor, linked)

    def _empty_the_parent(self, family: Family, draft: Draft) -> bool:
        """Moves the shared files to P-common, and returns whether it gets anything."""
        listing, common = self._listings[family.name], self._trees[family.common]
        empty = {processor: set(listing.empty_folders(processor)) for processor in family.processors}
        empty_for_all = set.intersection(*empty.values())
        for path in listing.shared:
            draft.move(path, common)
        for folder in sorted(empty_for_all):
            draft.mirror_folder(folder, common)
        for processor, folders in empty.items():
            for folder in sorted(folders - empty_for_all):
                draft.mirror_folder(folder, self._trees[family.part(processor)])
        emptied = {os.path.dirname(path) for path in (*listing.shared, *listing.per_target)}
        draft.prune(emptied.union(*empty.values()))
        return bool(listing.shared or empty_for_all)

    def _listing_after(self, layout: Layout) -> Listing:
        before, shared_tree = self._listings[layout.name], self._trees[layout.shared_holder]
        shared = {path: entry._replace(file=f"{shared_tree}/{path}") for path, entry in before.shared.items()}
        after = Listing(shared, {path: {} for path in before.per_target}, before.folders)
        for prefix in self._prefixes:
            tree = self._trees[layout.holder(prefix.processor)]
            for path, entry in before.own(prefix.processor).items():
                after.per_target[path][prefix.processor] = entry._replace(file=f"{tree}/{prefix.home_of(path)}")
        return after


def _sorted_listings(site: Site) -> dict[str, Listing]:
    source = site.source
    whole, listings, warnings = read_listings(source, site.done)
    site.warnings += warnings
    arch_all = {binary.name for binary in source.config.binaries if binary.is_arch_all}
    for name, found in whole.items():
        if name not in arch_all:
            listings[name] = sort_out(name, source.trees[name], found, source.processors, site.stays(name))
        elif found.per_target:
            raise Error(
                f"{name} is Architecture: all, but {min(found.per_target)} differs between targets. "
                "Ship that file in an architecture-dependent package."
            )
    return listings
