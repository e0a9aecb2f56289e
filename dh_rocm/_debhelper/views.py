"""Shows a helper each target's own package in turn, so that it treats every copy of a file as it would unsplit."""

import os
from collections.abc import Callable, Mapping

from .._merge import installs
from .._split.apply import perform
from .._split.listing import Listing
from .._split.operations import Draft, Operation
from .._system import files


def run_on_each_view(listings: Mapping[str, Listing], processors: list[str], run: Callable[[str], int]) -> int:
    """Runs a helper once for each processor, and returns the first status that is not 0. `listings` are by tree."""
    folders = {tree: installs.begin_merge() for tree in listings}
    for tree, listing in listings.items():
        for processor in processors:
            perform(_view(listing, processor, tree, f"{folders[tree]}/{processor}"))
        files.remove(tree)
    status = 0
    for processor in processors:
        for tree, folder in folders.items():
            files.move(f"{folder}/{processor}", tree)
        status = status or run(processor)
        for tree, folder in folders.items():
            files.move(tree, f"{folder}/{processor}")
    for tree, folder in folders.items():
        installs.merge_views(folder, processors, tree, listings[tree].per_target)
    return status


def _view(listing: Listing, processor: str, tree: str, view: str) -> list[Operation]:
    """Returns the operations that make one processor's view.

    Shared files are hard links, so a helper that edits one in place meets it again. Helpers are idempotent.
    """
    draft = Draft(tree)
    draft.make_folder(view)
    for folder in listing.empty_folders(processor):
        draft.mirror_folder(folder, view)
    shared = {path: entry._replace(is_spare=True) for path, entry in listing.shared.items()}
    for path, entry in (shared | listing.own(processor)).items():
        draft.mirror_folder(os.path.dirname(path), view)
        draft.place(entry, f"{view}/{path}")
    return draft.operations
