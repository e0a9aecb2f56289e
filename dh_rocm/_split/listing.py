"""A package's files after per-target builds, sorted into shared and per-target ones."""

import os
from collections.abc import Collection
from typing import NamedTuple, Self

from .._control import package_files
from .._errors import Error
from .._inventory.libraries import Linking, read_linking
from .._merge.installs import Variant
from .._merge.source import Source
from .._merge.stand_ins import EDIT_AFTER_THE_SPLIT, StandIns
from .._system import files
from .._system.files import Attributes


class Entry(NamedTuple):
    """A file or a link."""

    file: str  # where it is now
    attributes: Attributes
    link: str | None
    inode: str = ""  # equal for files that are to be hard links of each other
    is_spare: bool = False  # `file` exists for this one path, so it need not be copied

    @classmethod
    def of(cls, file: str) -> Self:
        return cls(file, Attributes.of(file), os.readlink(file) if os.path.islink(file) else None)

    def linking(self) -> Linking | None:
        """Returns None unless this is itself a program or a shared library."""
        is_file = self.link is None and os.path.isfile(self.file)
        return read_linking(self.file) if is_file else None


class Folder(NamedTuple):
    attributes: Attributes
    processors: list[str]  # those that have it even if they have nothing in it


class Listing(NamedTuple):
    """By ordinary path."""

    shared: dict[str, Entry]
    per_target: dict[str, dict[str, Entry]]  # each processor's copy
    folders: dict[str, Folder]

    def own(self, processor: str) -> dict[str, Entry]:
        return {path: copies[processor] for path, copies in self.per_target.items() if processor in copies}

    def empty_folders(self, processor: str) -> list[str]:
        """Those that one target has, with nothing in them."""
        folders = [path for path, folder in self.folders.items() if processor in folder.processors]
        filled = set(map(os.path.dirname, [*self.shared, *self.own(processor), *folders]))
        return [path for path in folders if path not in filled]


def read_listings(
    source: Source, packages: Collection[str], found_earlier: Collection[str]
) -> tuple[dict[str, Listing], list[str]]:
    """The listing of each package, and warnings. `found_earlier` has the per-target paths of the others."""
    stand_ins = StandIns(source, package_files.installed_from(packages))
    listings = {package: _read_listing(source.trees[package], stand_ins) for package in packages}
    return listings, list(stand_ins.doubts(list(map(os.path.basename, found_earlier))))


def _read_listing(root: str, stand_ins: StandIns) -> Listing:
    listing = Listing({}, {}, {})
    for path, entry in files.walk(root):
        if entry.is_dir(follow_symlinks=False):
            listing.folders[path] = Folder(Attributes.of(entry.path), stand_ins.processors_with_folder(root, path))
        elif variant := stand_ins.find(root, path):
            listing.per_target[path] = _copies(variant, entry.path)
        else:
            listing.shared[path] = Entry.of(entry.path)
    return listing


def _copies(variant: Variant, stand_in: str) -> dict[str, Entry]:
    """A hook's chmod or chown reached the stand-in only, and is meant for every target."""
    before, now = Attributes.of(variant.original)._asdict(), Attributes.of(stand_in)._asdict()
    changed = {name: value for name, value in now.items() if value != before[name]}
    for name in changed:
        if any(getattr(Attributes.of(file), name) != before[name] for file in variant.copies.values()):
            raise Error(
                f"the {name} of {stand_in} differs between targets, so a hook's change to it cannot be repeated for "
                f"the others. {EDIT_AFTER_THE_SPLIT}"
            )
    copies = {}
    for processor, file in variant.copies.items():
        copy = Entry.of(file)
        copies[processor] = copy._replace(
            attributes=copy.attributes._replace(**changed),
            inode=f"{os.lstat(stand_in).st_ino} {os.lstat(file).st_ino}",
            is_spare=variant.stand_in == stand_in,
        )
    return copies
