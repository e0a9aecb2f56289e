"""The split after per-target builds."""

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .._errors import Error
from .._layout import family
from .._layout.alternatives import Choice, Group
from .._system import files
from .prefix import Prefix, Sorted, headers_to_copy, link_target
from .run_paths import needed_run_paths
from .stand_ins import StandIns


class Layout(NamedTuple):
    """The package trees that receive one stanza's files. In the fat layout they are all its own."""

    package: str
    root: str
    shared_root: str
    target_roots: dict[str, str]


class Outcome(NamedTuple):
    choices: dict[str, Choice]  # by processor; empty if no file is per-target
    has_prefixes: bool
    has_shared: bool


def sort_files(package: str, root: str, stand_ins: StandIns, excluded: tuple[str, ...] = ()) -> Sorted:
    """Files that describe the package itself, and those that -X names, are in neither list and stay."""
    own = tuple(f"{folder}/{package}/" for folder in ("usr/share/doc", "usr/share/bug", "usr/share/lintian/overrides"))
    listing = Sorted(root, {}, [])
    for path in files.files_in(root):
        is_excluded = any(text in f"{root}/{path}" for text in excluded)
        variant = None if path.startswith("DEBIAN/") else stand_ins.find(root, path)
        if variant and is_excluded:
            raise Error(f"{root}/{path} differs between targets, so -X cannot keep it out of the split. Narrow the -X.")
        if variant:
            listing.per_target[path] = variant.copies
        elif not is_excluded and not f"{path}/".startswith(("DEBIAN/", *own)):
            listing.shared.append(path)
    return listing


class Splitter:
    def __init__(self, packages: Mapping[str, Sorted], processors: list[str], multiarch: str) -> None:
        self._packages = packages
        self._multiarch = multiarch
        self.warnings: list[str] = []
        self.run_paths: dict[str, str] = {}
        for listing in packages.values():
            _promote_soname_links(listing)
        everything = list(packages.values())
        copied = headers_to_copy(everything)
        self._prefixes = [Prefix(processor, multiarch, everything, copied) for processor in processors]
        self._anything_differs = any(listing.per_target for listing in everything)

    def split(self, layout: Layout) -> Outcome:
        listing = self._packages[layout.package]
        is_fat = layout.shared_root == layout.root
        # A prefix must be whole: a CMake file in the -dev package names the files of the others.
        has_prefixes = self._anything_differs or not is_fat
        empty_folders = list(_empty_folders(layout.root))
        choices = {}
        for rank, prefix in enumerate(self._prefixes if has_prefixes else ()):
            holder = layout.target_roots[prefix.processor]
            prefix.fill(listing, holder)
            own = [path for path, copies in listing.per_target.items() if prefix.processor in copies]
            self.run_paths.update(needed_run_paths(prefix, own, holder, self._multiarch))
            self._name_archives(prefix, own, holder)
            if listing.per_target:
                choices[prefix.processor] = self._choice(layout, prefix, rank, own)
        for path in listing.per_target:
            os.unlink(os.path.join(layout.root, path))
        if not is_fat:
            _move_shared(listing, empty_folders, layout)
        return Outcome(choices, has_prefixes, bool(listing.shared or empty_folders))

    def _choice(self, layout: Layout, prefix: Prefix, rank: int, paths: list[str]) -> Choice:
        group = Group(layout.package, self._multiarch)
        self.warnings += [f"/{path} gets no alternative, since it has a newline." for path in paths if "\n" in path]
        linked = [path for path in paths if "\n" not in path]
        holder = layout.target_roots[prefix.processor]
        # update-alternatives makes no folders, and dpkg removes only those that it made.
        for folder in {os.path.dirname(path) for path in linked}:
            files.mirror_folder(folder, layout.root, holder)
        for folder in (os.path.dirname(group.link), prefix.path):
            os.makedirs(os.path.join(holder, folder), exist_ok=True)
        return group.choice(prefix.processor, rank, linked)

    def _name_archives(self, prefix: Prefix, paths: list[str], holder: str) -> None:
        libraries = f"usr/lib/{self._multiarch}"
        for path in paths:
            if path.endswith(".a") and os.path.dirname(path) == libraries:
                link = os.path.join(holder, f"{path.removesuffix('.a')}.{prefix.processor}.a")
                os.symlink(os.path.relpath(family.in_prefix(path, prefix.path), libraries), link)


def _promote_soname_links(listing: Sorted) -> None:
    """ldconfig deletes a soname link while no alternative stands behind it, so it goes with its library."""
    links = {
        path: link_target(path, os.readlink(file))
        for path in listing.shared
        if ".so." in os.path.basename(path) and os.path.islink(file := os.path.join(listing.root, path))
    }
    while ready := [path for path, target in links.items() if target in listing.per_target]:
        for path in ready:
            listing.per_target[path] = dict.fromkeys(
                listing.per_target[links.pop(path)], os.path.join(listing.root, path)
            )
            listing.shared.remove(path)


def _empty_folders(root: str) -> Iterator[str]:
    for path, entry in files.walk(root):
        is_own = path == "DEBIAN" or f"{path}/".startswith("usr/share/doc/")
        if entry.is_dir(follow_symlinks=False) and not is_own and not os.listdir(entry.path):
            yield path


def _move_shared(listing: Sorted, empty_folders: list[str], layout: Layout) -> None:
    for path in listing.shared:
        files.move(path, layout.root, layout.shared_root)
    for folder in empty_folders:
        files.mirror_folder(folder, layout.root, layout.shared_root)
    for folder in sorted({*map(os.path.dirname, (*listing.shared, *listing.per_target)), *empty_folders}, reverse=True):
        files.prune(layout.root, folder)
