"""Places the files of per-target builds."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from ...._layout import relations
from ...._layout.alternatives import Choice, Group
from ...._layout.dependencies import followed_by_related
from ...._layout.family import parent_among
from ...._layout.paths import link_text, parents
from ...listing import Entry, Listing
from ...model import PackagePlan
from ...operations import Draft, Link
from ...site import Placement, Site
from ..base import Layout
from .declarations import Declarations
from .distinct import distinct_build_ids, distinct_times
from .equipment import Members
from .fallbacks import always_wanted, merged
from .listings import sorted_listings
from .mirror import Mirror
from .neighbours import Neighbours
from .prefix import Prefix
from .run_paths import Loader
from .shared_files import empty_for_all, give_up_shared_files
from .sorting import paths_that_cannot_clash, why_per_target

_ByPackage = dict[str, dict[str, str]]


class _Group(NamedTuple):
    """P with its fallbacks, which have one set of ordinary paths."""

    parent: Layout
    holders: dict[str, str]  # by target
    listing: Listing
    always_there: set[str]
    has_common: bool  # whether P-common is built

    def is_linked(self, path: str) -> bool:
        """Returns whether a per-target path is an alternative."""
        return path not in self.always_there and "\n" not in path


class Prefixes:
    """The prefixes of one source. All its stanzas share them, so that a -dev package's files find the library's."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._source = site.source
        self._trees = site.source.trees
        self._listings = sorted_listings(site)
        self._layouts = [layout for layout in site.layouts if layout.name in self._listings]
        self._prefixes: dict[str, Prefix] = {}
        self._loaders: dict[str, Loader] = {}
        # The GPUs' prefixes show the same stanzas. A fallback's shows only those of its flavour.
        sharers = defaultdict(list)
        for layout in self._layouts:
            sharers[layout.family.processors].append(layout)
        for targets, layouts in sharers.items():
            self._prepare_prefixes(targets, layouts)
        self._groups = {layout.name: self._group(layout) for layout in self._layouts if not layout.family.fallback_for}
        self._needs = self._needs_among_groups()
        self._neighbours = Neighbours(site, self._listings, sharers.values(), self._needs)

    def _prepare_prefixes(self, targets: Sequence[str], sharers: list[Layout]) -> None:
        mirror = Mirror([self._listings[layout.name] for layout in sharers], targets)
        read = cache(Entry.linking)
        for target in targets:
            self._prefixes[target] = Prefix(target, self._source.multiarch, mirror)
            self._loaders[target] = Loader(self._prefixes[target], mirror.shared, self._source.multiarch, read)

    def _group(self, parent: Layout) -> _Group:
        family, source, own = parent.family, self._source, self._listings[parent.name]
        fallbacks = {name: self._listings[name] for name in family.fallbacks.values()}
        listing = merged([own, *fallbacks.values()])
        wanted = set().union(*(always_wanted(name, theirs) for name, theirs in fallbacks.items()))
        # A conffile may have been shared before, and only an upgrade of P-common makes dpkg forget it there.
        has_conffiles = any(path.startswith("etc/") for path in listing.per_target)
        return _Group(
            parent,
            holders={processor: parent.holder(processor) for processor in family.processors} | dict(family.fallbacks),
            listing=listing,
            always_there=paths_that_cannot_clash(listing, source.processors, source.config.targets.added.names, wanted),
            has_common=bool(own.shared or empty_for_all(own, family.processors) or has_conffiles),
        )

    def place(self, layout: Layout) -> Placement:
        listing, draft = self._listings[layout.name], self._site.draft(layout.name)
        group = self._groups[layout.family.group]
        # A prefix must be whole: a CMake file in the -dev package names the files of the others.
        choosing = [name for name, sibling in self._groups.items() if sibling.listing.per_target]
        prefixes = [self._prefixes[target] for target in layout.family.processors if layout.has_parts or choosing]
        choices = self._fill_prefixes(layout, group, prefixes, draft)
        after = self._listing_after(layout, group)
        draft.operations += distinct_times(after, list(group.holders))
        if layout.has_parts or layout.family.fallbacks:
            draft.operations += distinct_build_ids(group.listing, after, list(group.holders))
        give_up_shared_files(layout, listing, self._trees, draft)
        empty = [] if group.has_common or not group.parent.generated else [group.parent.family.common]
        declarations = Declarations(
            family=layout.family,
            architecture=self._source.architecture,
            holders=group.holders,
            choices=choices,
            links=sorted(f"/{path}" for path in filter(group.is_linked, group.listing.per_target)),
            related=followed_by_related(group.parent.name, self._needs, choosing),
            listing=group.listing,
            more_folders=set().union(*map(parents, self._neighbours.shown_by[layout.name])),
        )
        members = Members(layout, self._site, declarations, draft, prefixes)
        members.require_registered_alternatives(group.always_there)
        packages = {name: members.plan(name) for name in (layout.name, *layout.generated) if name not in empty}
        unlinked = [path for path in listing.per_target if "\n" in path and path not in group.always_there]
        summary = f"{layout.name}: {len(listing.shared)} shared files, {len(listing.per_target)} per target"
        return Placement(
            draft.operations,
            packages=self._with_run_paths(self._neighbours.taking_over(layout, packages), layout, prefixes),
            empty=empty,
            reasons={
                path: why_per_target(group.listing.per_target[path], group.holders) for path in listing.per_target
            },
            listing=after,
            has_prefixes=bool(prefixes),
            has_helper=members.use_the_helper,
            notes=[summary, *members.notes],
            warnings=[f"/{path} gets no alternative, since it has a newline." for path in unlinked] + members.warnings,
        )

    def _fill_prefixes(self, layout: Layout, group: _Group, prefixes: list[Prefix], draft: Draft) -> dict[str, Choice]:
        """Plans the stanza's share of each prefix, and returns the links that lead there, by target."""
        listing = self._listings[layout.name]
        trees = {prefix: self._trees[layout.holder(prefix.processor)] for prefix in prefixes}
        for prefix, tree in trees.items():
            prefix.fill(listing, tree, draft)
            prefix.show(self._neighbours.shown_by[layout.name], tree, draft)
        for path in listing.per_target:
            draft.remove(path)
        choices = {}
        for prefix, tree in trees.items():
            self._link_fixed_names(listing, prefix, group.always_there, tree, draft)
            if group.listing.per_target:
                choices[prefix.processor] = self._choice(layout, prefix, group, draft)
        return choices

    def _needs_among_groups(self) -> dict[str, set[str]]:
        """Returns what each P depends on, by its own and its fallbacks' fields, or by the libraries that they need."""
        group_of = {layout.name: layout.family.group for layout in self._layouts}
        paths = {name: [*group.listing.shared, *group.listing.per_target] for name, group in self._groups.items()}
        owner_of = {path: name for name, own in paths.items() for path in own}
        needs: dict[str, set[str]] = defaultdict(set)
        for family in (layout.family for layout in self._site.layouts):
            named = relations.packages_in(", ".join([*family.clauses("Depends"), *family.clauses("Pre-Depends")]))
            found = {group_of.get(parent_among(name, group_of) or "") for name in named}
            for loader in self._loaders.values():
                for path in loader.linked.keys() & paths.get(family.name, ()):
                    found.update(map(owner_of.get, loader.libraries_of(path)))
            needs[family.group].update(filter(None, found))
        return needs

    def _with_run_paths(
        self, packages: Mapping[str, PackagePlan], layout: Layout, prefixes: Collection[Prefix]
    ) -> dict[str, PackagePlan]:
        """Adds the run paths, and the shared programs to copy: a program's $ORIGIN is where its file really is."""
        listing, shared_tree = self._listings[layout.name], self._trees[layout.shared_holder]
        run_paths: _ByPackage = defaultdict(dict)
        copies: _ByPackage = defaultdict(dict)
        for prefix in prefixes:
            loader = self._loaders[prefix.processor]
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

    def _choice(self, layout: Layout, prefix: Prefix, group: _Group, draft: Draft) -> Choice:
        alternatives = Group(group.parent.name, self._source.multiarch)
        tree = self._trees[layout.holder(prefix.processor)]
        own = self._listings[layout.name].own(prefix.processor)
        linked = {path: prefix.home_of(path) for path in own if group.is_linked(path)}
        # update-alternatives makes no folders, and dpkg removes only those that it made.
        for path in own:
            draft.mirror_folder(os.path.dirname(path), tree)
        draft.make_folder(f"{tree}/{os.path.dirname(alternatives.link)}")
        draft.make_folder(f"{tree}/{prefix.path}")
        return alternatives.choice(prefix.processor, linked)

    def _listing_after(self, layout: Layout, group: _Group) -> Listing:
        before, shared_tree = self._listings[layout.name], self._trees[group.parent.shared_holder]
        shared = {path: entry._replace(file=f"{shared_tree}/{path}") for path, entry in before.shared.items()}
        after = Listing(shared, {path: {} for path in before.per_target}, before.folders)
        for target in layout.family.processors:
            tree, prefix = self._trees[layout.holder(target)], self._prefixes[target]
            for path, entry in before.own(target).items():
                after.per_target[path][target] = entry._replace(file=f"{tree}/{prefix.home_of(path)}")
        return after
