"""Compares the targets' install trees, and merges them into the one tree that debhelper expects.

A file that differs is represented there by a stand-in, the first target's copy. So .install files, hooks and
dh_missing work as in any package, and the split later swaps each stand-in for every target's own copy.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from .._errors import Error
from .._formats.model import Effort
from .._inventory.folder import read_file
from .._system import files, state
from .._system.files import Attributes

_ROOT = f"{state.PACKAGING}/installs"

Copies = dict[str, str]  # by processor


class Variant(NamedTuple):
    """A file that is not the same in every build."""

    path: str  # in the tree that it was merged into
    copies: Copies
    stand_in: str
    original: str  # what the stand-in is a copy of


class Merge(NamedTuple):
    """What one merge put where, by path."""

    destination: str
    variants: dict[str, Copies]
    shared: dict[str, str]  # the stamp of each
    folders: dict[str, list[str]]  # the processors that have each
    is_upstreams: bool  # else it is of a package tree that a helper has worked on

    def variant(self, path: str) -> Variant:
        copies = self.variants[path]
        return Variant(path, copies, f"{self.destination}/{path}", next(iter(copies.values())))


def begin_merge() -> str:
    """Returns a folder for the targets' trees. It stays without a manifest if the step does not finish."""
    os.makedirs(_ROOT, exist_ok=True)
    folder = f"{_ROOT}/{len(os.listdir(_ROOT)):04}"
    os.mkdir(folder)
    return folder


def merge_installs(folder: str, processors: list[str], destination: str, wanted_by_all: Collection[str] = ()) -> None:
    """Merges what upstream installed for each target.

    `wanted_by_all` names the folders that the packaging has made, whichever targets upstream makes them for.
    """
    merge = _merge(folder, processors, destination, ())
    merge.folders.update({path: processors for path in wanted_by_all if path in merge.folders})
    put_stand_ins(folder, merge._replace(is_upstreams=True))


def merge_views(folder: str, processors: list[str], destination: str, per_target: Collection[str]) -> None:
    """Merges the views that a helper has worked on.

    What was `per_target` stays so, since earlier steps have counted on it.
    """
    put_stand_ins(folder, _merge(folder, processors, destination, per_target))


def _merge(folder: str, processors: list[str], destination: str, per_target: Collection[str]) -> Merge:
    """Moves the folders and the shared files to the destination."""
    found: dict[str, Copies] = defaultdict(dict)
    folders: dict[str, Copies] = defaultdict(dict)
    for processor in processors:
        for path, entry in files.walk(f"{folder}/{processor}"):
            kind = folders if entry.is_dir(follow_symlinks=False) else found
            kind[path][processor] = entry.path
    for path, copies in folders.items():
        _require_one_folder(path, copies, found.get(path, {}))
    os.makedirs(destination, exist_ok=True)
    for path, copies in folders.items():
        files.make_folder(f"{destination}/{path}", Attributes.of(next(iter(copies.values()))))
    merge = Merge(destination, {}, {}, {path: list(copies) for path, copies in folders.items()}, False)
    for path, copies in found.items():
        if path in per_target or not is_shared(copies, processors):
            merge.variants[path] = copies
            continue
        first, *duplicates = copies.values()
        files.move(first, f"{destination}/{path}")
        merge.shared[path] = files.stamp(f"{destination}/{path}")
        for duplicate in duplicates:
            os.unlink(duplicate)
    return merge


def _require_one_folder(path: str, folders: Copies, non_folders: Copies) -> None:
    first, *others = folders
    if non_folders:
        raise Error(
            f"{path} is a folder in the build for {first}, and not in that for {next(iter(non_folders))}. "
            "One ordinary path cannot lead to both: patch upstream to install the same kind."
        )
    for other in others:
        if Attributes.of(folders[other]) != Attributes.of(folders[first]):
            raise Error(
                f"the folder {path} has another mode or owner in the build for {other} than in that for {first}. "
                "All targets share it: patch upstream to install it alike."
            )


def put_stand_ins(folder: str, merge: Merge) -> None:
    """Finishes a merge."""
    by_inode: dict[int, str] = {}
    for variant in map(merge.variant, merge.variants):
        twin = by_inode.setdefault(os.lstat(variant.original).st_ino, variant.stand_in)
        if twin == variant.stand_in:
            files.copy(variant.original, variant.stand_in)
        else:
            files.link_or_copy(twin, variant.stand_in)
    state.save(f"{folder}/manifest.json", merge)


def is_shared(copies: Mapping[str, str], processors: Collection[str]) -> bool:
    first, *others = copies.values()
    if len(processors) == 1 and os.path.isfile(first) and not os.path.islink(first):
        # With nothing to compare it with, device code is what is known to be for one target.
        contents = read_file(first, first, Effort()).contents
        return not (contents and contents.units)
    return len(copies) == len(processors) and all(files.are_identical(first, other) for other in others)


def has_installs() -> bool:
    return os.path.isdir(_ROOT)


def load_merges(processors: Sequence[str]) -> list[Merge]:
    """Returns the merges so far, oldest first."""
    merges = []
    names = sorted(os.listdir(_ROOT)) if has_installs() else []
    for name in names:
        manifest = state.load(f"{_ROOT}/{name}/manifest.json", Merge)
        if manifest is None:
            raise Error("dh_auto_install did not finish, or a helper after it. Run 'debian/rules binary' again.")
        merges.append(manifest)
    if not any(merge.variants or merge.shared for merge in merges):
        raise Error(
            f"nothing was installed for {' '.join(processors)}. X-ROCm-Build: per-target needs dh_auto_install, with "
            "an upstream install step that honours DESTDIR. An override of dh_auto_install must call it."
        )
    return merges
