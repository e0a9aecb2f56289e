"""Compares the targets' install trees, and merges them into the one tree that debhelper expects.

A file that differs is represented there by a stand-in, the first target's copy. So .install files, hooks and
dh_missing work as in any package, and the split later swaps each stand-in for every target's own copy.
"""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .._errors import Error
from .._formats.model import Effort
from .._inventory.folder import read_file
from .._system import files, state

_ROOT = f"{state.PACKAGING}/installs"


class Variant(NamedTuple):
    """A file that is not the same in every build."""

    path: str  # in the install tree
    copies: dict[str, str]  # by processor
    stand_in: str

    @property
    def original(self) -> str:
        return next(iter(self.copies.values()))


class Installed(NamedTuple):
    variants: list[Variant]
    shared: dict[str, str]  # where each was put, by its path in the install tree


def begin_install() -> str:
    """A folder for one dh_auto_install call. It stays without a manifest if the call does not finish."""
    os.makedirs(_ROOT, exist_ok=True)
    folder = f"{_ROOT}/{len(os.listdir(_ROOT)):04}"
    os.mkdir(folder)
    return folder


def merge(folder: str, processors: list[str], destination: str) -> None:
    trees = {processor: f"{folder}/{processor}" for processor in processors}
    holders: dict[str, dict[str, str]] = {}
    folders: dict[str, str] = {}
    for processor, tree in trees.items():
        for path, entry in files.walk(tree):
            if entry.is_dir(follow_symlinks=False):
                folders.setdefault(path, processor)
            else:
                holders.setdefault(path, {})[processor] = entry.path
    for path, processor in folders.items():
        if path in holders:
            raise Error(
                f"{path} is a folder in the build for {processor}, and not in that for {next(iter(holders[path]))}. "
                "One ordinary path cannot lead to both: patch upstream to install the same kind."
            )
        files.mirror_folder(path, trees[processor], destination)
    variants, shared = {}, []
    for path, copies in holders.items():
        first = next(iter(copies))
        if is_shared(copies, processors):
            shared.append(path)
            files.move(path, trees[first], destination)
            for duplicate in copies.values():
                files.remove(duplicate)
        else:
            variants[path] = copies
            files.copy(copies[first], os.path.join(destination, path))
    state.save(f"{folder}/manifest.json", {"destination": destination, "variants": variants, "shared": shared})


def is_shared(copies: Mapping[str, str], processors: list[str]) -> bool:
    first, *others = copies.values()
    if len(processors) == 1 and os.path.isfile(first) and not os.path.islink(first):
        # With nothing to compare it with, device code is what is known to be for one target.
        contents = read_file(first, first, Effort()).contents
        return not (contents and contents.units)
    return len(copies) == len(processors) and all(files.are_identical(first, other) for other in others)


def load_installs(processors: Iterable[str]) -> Installed:
    variants: dict[str, Variant] = {}
    shared: dict[str, str] = {}
    for name in sorted(os.listdir(_ROOT)) if os.path.isdir(_ROOT) else ():
        manifest = state.load(f"{_ROOT}/{name}/manifest.json")
        if manifest is None:
            raise Error("dh_auto_install did not finish. Run 'debian/rules binary' again.")
        for path in manifest["shared"]:
            shared[path] = os.path.join(manifest["destination"], path)
            variants.pop(shared[path], None)
        for path, copies in manifest["variants"].items():
            stand_in = os.path.join(manifest["destination"], path)
            variants[stand_in] = Variant(path, copies, stand_in)
            shared.pop(path, None)
    if not variants and not shared:
        raise Error(
            f"nothing was installed for {' '.join(processors)}. X-ROCm-Build: per-target needs dh_auto_install, with "
            "an upstream install step that honours DESTDIR. An override of dh_auto_install must call it."
        )
    return Installed(list(variants.values()), shared)
