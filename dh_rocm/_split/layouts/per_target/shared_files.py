"""Takes the shared files out of a stanza's tree, where P-common holds them, and the folders that this empties."""

import os
from collections.abc import Iterable, Mapping

from ...listing import Listing
from ...operations import Draft
from ..base import Layout


def give_up_shared_files(layout: Layout, listing: Listing, trees: Mapping[str, str], draft: Draft) -> None:
    """Plans to move P's shared files to P-common, if it has one. A fallback drops its copies of them."""
    if layout.family.fallback_for:
        for path in listing.shared:
            draft.remove(path)
        draft.prune(_folders_of(listing.shared), keeping=_folders_of(listing.per_target))
    elif layout.shared_holder != layout.name:
        _empty_the_parent(layout, listing, trees, draft)


def empty_for_all(listing: Listing, processors: Iterable[str]) -> set[str]:
    """Returns the folders that every target has, with nothing in them."""
    return set.intersection(*(set(listing.empty_folders(processor)) for processor in processors))


def _empty_the_parent(layout: Layout, listing: Listing, trees: Mapping[str, str], draft: Draft) -> None:
    common = trees[layout.shared_holder]
    for_all = empty_for_all(listing, layout.family.processors)
    for path in listing.shared:
        draft.move(path, common)
    for folder in sorted(for_all):
        draft.mirror_folder(folder, common)
    # The folders for the links, and those that only some targets have, belong to whichever package has the prefix.
    of_holders = _folders_of(listing.per_target)
    for processor in layout.family.processors:
        for folder in sorted(set(listing.empty_folders(processor)) - for_all):
            draft.mirror_folder(folder, trees[layout.holder(processor)])
            of_holders.add(folder)
    draft.prune(_folders_of(listing.shared) | for_all | of_holders, keeping=() if layout.has_parts else of_holders)


def _folders_of(paths: Iterable[str]) -> set[str]:
    return set(map(os.path.dirname, paths))
