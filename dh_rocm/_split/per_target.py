"""Places the files of per-target builds."""

import os
from collections.abc import Mapping

from .._layout.alternatives import Choice, Group
from .._layout.family import Family
from .._layout.paths import in_prefix, link_text
from .listing import Listing
from .operations import Draft, Link
from .placement import Placement
from .prefix import Mirror, Prefix
from .run_paths import needed_run_paths
from .source import Source


class PerTargetPlanner:
    def __init__(self, source: Source, listings: Mapping[str, Listing]) -> None:
        self._trees = source.trees
        self._multiarch = source.multiarch
        self._listings = listings
        mirror = Mirror(list(listings.values()))
        self._prefixes = [Prefix(processor, source.multiarch, mirror) for processor in source.processors]

    def place(self, family: Family) -> Placement:
        listing, draft = self._listings[family.name], Draft(self._trees[family.name])
        # A prefix must be whole: a CMake file in the -dev package names the files of the others.
        has_prefixes = family.is_split or any(sibling.per_target for sibling in self._listings.values())
        prefixes = self._prefixes if has_prefixes else []
        choices, run_paths = {}, {}
        for path in listing.per_target:
            draft.remove(path)
        for rank, prefix in enumerate(prefixes):
            tree = self._trees[family.holder(prefix.processor)]
            prefix.fill(listing, tree, draft)
            self._name_archives(listing, prefix, tree, draft)
            run_paths[prefix.processor] = needed_run_paths(prefix, listing, tree, self._multiarch)
            if listing.per_target:
                choices[prefix.processor] = self._choice(family, prefix, rank, draft)
        if family.is_split:
            _move_shared(listing, self._trees[family.common], draft)
        summary = f"{len(listing.shared)} shared files, {len(listing.per_target)} per target"
        warnings = [
            f"/{path} gets no alternative, since it has a newline." for path in listing.per_target if "\n" in path
        ]
        return Placement(draft.operations, summary, warnings, listing, has_prefixes, choices, run_paths)

    def _choice(self, family: Family, prefix: Prefix, rank: int, draft: Draft) -> Choice:
        group = Group(family.name, self._multiarch)
        tree = self._trees[family.holder(prefix.processor)]
        linked = [path for path in self._listings[family.name].own(prefix.processor) if "\n" not in path]
        # update-alternatives makes no folders, and dpkg removes only those that it made.
        for path in linked:
            draft.mirror_folder(os.path.dirname(path), tree)
        draft.make_folder(f"{tree}/{os.path.dirname(group.link)}")
        draft.make_folder(f"{tree}/{prefix.path}")
        return group.choice(prefix.processor, rank, linked)

    def _name_archives(self, listing: Listing, prefix: Prefix, tree: str, draft: Draft) -> None:
        """libfoo.gfx90a.a lets a linker's command line choose a target."""
        for path in listing.own(prefix.processor):
            if path.endswith(".a") and os.path.dirname(path) == f"usr/lib/{self._multiarch}":
                named = f"{path.removesuffix('.a')}.{prefix.processor}.a"
                draft.add(Link(f"{tree}/{named}", link_text(named, in_prefix(path, prefix.path))))


def _move_shared(listing: Listing, tree: str, draft: Draft) -> None:
    for path in listing.shared:
        draft.move(path, tree)
    for folder in listing.empty_folders:
        draft.mirror_folder(folder, tree)
    emptied = {os.path.dirname(path) for path in (*listing.shared, *listing.per_target)}
    draft.prune(emptied.union(listing.empty_folders))
