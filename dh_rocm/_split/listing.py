"""A package's files after per-target builds, sorted into shared and per-target ones."""

import os
from typing import NamedTuple, Self

from .._inventory.libraries import Linking, read_linking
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
        """Returns the folders that one target has, with nothing in them."""
        folders = [path for path, folder in self.folders.items() if processor in folder.processors]
        filled = set(map(os.path.dirname, [*self.shared, *self.own(processor), *folders]))
        return [path for path in folders if path not in filled]
