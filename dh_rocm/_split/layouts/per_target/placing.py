"""Places the files of per-target builds."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache

from ...._layout import relations
from ...._layout.agreement import followed_by_related
from ...._layout.alternatives import Choice, Group
from ...._layout.family import Family, parent_among
from ...._layout.paths import link_text
from ...._merge.source import Source
from ...listing import Entry, Listing
from ...operations import Draft, Link, SetTime
from ...placement import Placement
from .build_ids import distinct_build_ids
from .mirror import Mirror
from .prefix import Prefix
from .run_paths import Loader
from .sorting import paths_that_cannot_clash

_ByPackage = dict[str, dict[str, str]]


class PerTargetPlanner:
    def __init__(self, source: Source, listings: Mapping[str, Listing]) -> None:
        self._source = source
        self._trees = source.trees
        self._listings = listings
        mirror = Mirror(list(listings.values()), source.processors)
        self._prefixes = [Prefix(processor, source.multiarch, mirror) for processor in source.processors]
        read = cache(Entry.linking)
        self._loaders = {prefix: Loader(prefix, mirror.shared, source.multiarch, read) for prefix in self._prefixes}
        self._needs = self._needs_among_stanzas()

    def place(self, family: Family, draft: Draft) -> Placement:
        source, listing = self._source, self._listings[family.name]
        # A prefix must be whole: a CMake file in the -dev package names the files of the others.
        has_prefixes = family.is_split or any(sibling.per_target for sibling in self._listings.values())
        holders = {prefix: self._trees[family.holder(prefix.processor)] for prefix in self._prefixes if has_prefixes}
        upstream_names = source.config.targets.added.names
        always_there = paths_that_cannot_clash(listing, source.processors, upstream_names)
        choices = {}
        for prefix, tree in holders.items():
            prefix.fill(listing, tree, draft)
        for path in listing.per_target:
            draft.remove(path)
        for rank, (prefix, tree) in enumerate(holders.items()):
            self._link_fixed_names(listing, prefix, always_there, tree, draft)
            if listing.per_target:
                choices[prefix.processor] = self._choice(family, prefix, rank, always_there, draft)
        after = self._listing_after(family)
        draft.operations += _distinct_times(after, source.processors)
        has_shared = False
        if family.is_split:
            draft.operations += distinct_build_ids(listing, after, source.processors)
            has_shared = self._empty_the_parent(family, draft)
        summary = f"{len(listing.shared)} shared files, {len(listing.per_target)} per target"
        unlinked = [path for path in listing.per_target if "\n" in path and path not in always_there]
        warnings = [f"/{path} gets no alternative, since it has a newline." for path in unlinked]
        run_paths, program_copies = self._relinked(family, holders)
        choosing = [name for name, sibling in self._listings.items() if sibling.per_target]
        return Placement(
            draft.operations,
            summary,
            warnings,
            after,
            has_prefixes,
            has_shared,
            choices,
            always_there,
            run_paths,
            program_copies,
            related=followed_by_related(family.name, self._needs, choosing),
        )

    def _needs_among_stanzas(self) -> dict[str, set[str]]:
        """What each one depends on, by its fields or by the libraries that its files need."""
        paths = {name: [*listing.shared, *listing.per_target] for name, listing in self._listings.items()}
        stanza_of = {path: name for name, own in paths.items() for path in own}
        needs = {}
        for family in self._source.families:
            named = relations.packages_in(", ".join([*family.clauses("Depends"), *family.clauses("Pre-Depends")]))
            found = {parent_among(name, paths) for name in named}
            for loader in self._loaders.values():
                for path in loader.linked.keys() & paths.get(family.name, ()):
                    found.update(map(stanza_of.get, loader.libraries_of(path)))
            needs[family.name] = set(filter(None, found))
        return needs

    def _relinked(self, family: Family, prefixes: Collection[Prefix]) -> tuple[_ByPackage, _ByPackage]:
        """The run paths to add, and the shared programs to copy: a program's $ORIGIN is where its file really is."""
        listing, shared_tree = self._listings[family.name], self._trees[family.shared_holder]
        run_paths: _ByPackage = defaultdict(dict)
        copies: _ByPackage = defaultdict(dict)
        for prefix in prefixes:
            loader = self._loaders[prefix]
            for path in filter(loader.reaches_per_target_code, [*listing.shared, *listing.own(prefix.processor)]):
                package = family.holder(prefix.processor)
                file = f"{self._trees[package]}/{prefix.place_of(path)}"
                if path in listing.shared and loader.linked[path].is_program:
                    copies[package][file] = f"{shared_tree}/{path}"
                elif path in listing.shared:
                    package, file = family.shared_holder, f"{shared_tree}/{path}"
                if folders := loader.missing_run_path(path):
                    run_paths[package][file] = ":".join(folders)
        return run_paths, copies

    def _link_fixed_names(
        self, listing: Listing, prefix: Prefix, always_there: Collection[str], tree: str, draft: Draft
    ) -> None:
        """The ordinary paths that always lead to this target, such as libfoo.gfx90a.a for a linker's command line."""
        for path in listing.own(prefix.processor):
            names = [path] if path in always_there else []
            if path.endswith(".a") and os.path.dirname(path) == f"usr/lib/{self._source.multiarch}":
                names.append(f"{path.removesuffix('.a')}.{prefix.processor}.a")
            for name in names:
                draft.mirror_folder(os.path.dirname(name), tree)
                draft.add(Link(f"{tree}/{name}", link_text(name, prefix.home_of(path))))

    def _choice(self, family: Family, prefix: Prefix, rank: int, always_there: Collection[str], draft: Draft) -> Choice:
        group = Group(family.name, self._source.multiarch)
        tree = self._trees[family.holder(prefix.processor)]
        own = self._listings[family.name].own(prefix.processor)
        linked = {path: prefix.home_of(path) for path in own if path not in always_there and "\n" not in path}
        # update-alternatives makes no folders, and dpkg removes only those that it made.
        for path in own:
            draft.mirror_folder(os.path.dirname(path), tree)
        draft.make_folder(f"{tree}/{os.path.dirname(group.link)}")
        draft.make_folder(f"{tree}/{prefix.path}")
        return group.choice(prefix.processor, rank, linked)

    def _empty_the_parent(self, family: Family, draft: Draft) -> bool:
        """Returns whether P-common gets anything."""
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

    def _listing_after(self, family: Family) -> Listing:
        before, shared_tree = self._listings[family.name], self._trees[family.shared_holder]
        shared = {path: entry._replace(file=f"{shared_tree}/{path}") for path, entry in before.shared.items()}
        after = Listing(shared, {path: {} for path in before.per_target}, before.folders)
        for prefix in self._prefixes:
            tree = self._trees[family.holder(prefix.processor)]
            for path, entry in before.own(prefix.processor).items():
                after.per_target[path][prefix.processor] = entry._replace(file=f"{tree}/{prefix.home_of(path)}")
        return after


def _distinct_times(listing: Listing, processors: list[str]) -> Iterator[SetTime]:
    """Python trusts cached bytecode while the module's size and time are unchanged, whichever target is behind it."""
    if epoch := os.environ.get("SOURCE_DATE_EPOCH"):
        for rank, processor in enumerate(processors):
            for path, entry in listing.own(processor).items():
                if path.endswith(".py") and entry.link is None:
                    yield SetTime(entry.file, int(epoch) - rank)
