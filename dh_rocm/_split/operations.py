"""What a split does to files. Paths are as debhelper's commands spell them, such as debian/P/usr/bin."""

import os
from collections.abc import Collection
from typing import NamedTuple

from .._errors import Error
from .._layout.paths import parents
from .._system.files import Attributes
from .listing import Entry


class MakeFolder(NamedTuple):
    destination: str
    attributes: Attributes

    def __str__(self) -> str:
        return f"make folder {self.destination} ({self.attributes})"


class Move(NamedTuple):
    source: str
    destination: str

    def __str__(self) -> str:
        return f"move {self.source} -> {self.destination}"


class Copy(NamedTuple):
    source: str
    destination: str
    attributes: Attributes
    text: str | None = None  # replaces the source's bytes

    def __str__(self) -> str:
        change = "" if self.text is None else ", with its paths changed"
        return f"copy {self.source} -> {self.destination} ({self.attributes}){change}"


class HardLink(NamedTuple):
    source: str
    destination: str
    attributes: Attributes

    def __str__(self) -> str:
        return f"hard link {self.source} -> {self.destination} ({self.attributes})"


class Write(NamedTuple):
    destination: str
    text: str

    def __str__(self) -> str:
        return f"write {self.destination}"


class SetBuildId(NamedTuple):
    file: str
    offset: int
    build_id: bytes

    def __str__(self) -> str:
        return f"give {self.file} the build ID {self.build_id.hex()}"


class SetTime(NamedTuple):
    file: str
    seconds: int

    def __str__(self) -> str:
        return f"give {self.file} the time {self.seconds}"


class Link(NamedTuple):
    destination: str
    text: str

    def __str__(self) -> str:
        return f"link {self.destination} -> {self.text}"


class Remove(NamedTuple):
    path: str

    def __str__(self) -> str:
        return f"remove {self.path}"


class RemoveIfEmpty(NamedTuple):
    folder: str

    def __str__(self) -> str:
        return f"remove folder {self.folder}, if it is empty"


Operation = MakeFolder | Move | Copy | HardLink | Link | Write | SetBuildId | SetTime | Remove | RemoveIfEmpty


class Draft:
    """Collects one stanza's operations in order, and refuses any that would overwrite something."""

    def __init__(self, root: str, taken_over: Collection[str] = ()) -> None:
        """`root` is P's tree. Nothing is planned for the files that a hook has `taken_over` from an earlier split."""
        self.operations: list[Operation] = []
        self._root = root
        self._taken_over = set(taken_over)
        self._folders: set[str] = set()
        self._files: set[str] = set()
        self._gone: set[str] = set()
        self._copied: dict[str, str] = {}  # by inode

    def make_folder(self, folder: str, attributes: Attributes | None = None) -> None:
        """Plans a folder. Without `attributes`, a folder that is there stays as it is, and a new one is a plain one."""
        if folder in self._folders or not folder.strip("/"):
            return
        is_file_on_disk = os.path.lexists(folder) and not os.path.isdir(folder)
        if folder in self._files or is_file_on_disk:
            raise _in_the_way(folder)
        self.make_folder(os.path.dirname(folder))
        self._folders.add(folder)
        if not os.path.isdir(folder) or attributes not in (None, Attributes.of(folder)):
            self.operations.append(MakeFolder(folder, attributes or Attributes(0o755, os.geteuid(), os.getegid())))

    def mirror_folder(self, folder: str, tree: str) -> None:
        """Makes one of P's folders in another tree, with the attributes that it and those above it have."""
        if f"{tree}/{folder}" not in self._folders and folder:
            for each in (*parents(folder), folder):
                self.make_folder(f"{tree}/{each}", Attributes.of(f"{self._root}/{each}"))

    def add(self, operation: Move | Copy | HardLink | Link | Write) -> None:
        destination = operation.destination
        if destination in self._taken_over:
            return
        is_on_disk = os.path.lexists(destination) and destination not in self._gone
        if is_on_disk or destination in self._files or destination in self._folders:
            raise _in_the_way(destination)
        self.make_folder(os.path.dirname(destination))
        self._files.add(destination)
        self.operations.append(operation)

    def place(self, entry: Entry, destination: str) -> None:
        """Puts one target's copy of a file in its place, and keeps hard links."""
        if entry.link is not None:
            self.add(Link(destination, entry.link))
        elif entry.is_spare:
            self.add(HardLink(entry.file, destination, entry.attributes))
        elif entry.inode in self._copied:
            self.add(HardLink(self._copied[entry.inode], destination, entry.attributes))
        else:
            self._copied[entry.inode] = destination
            self.add(Copy(entry.file, destination, entry.attributes))

    def move(self, path: str, tree: str) -> None:
        """Moves one of P's files to the same path in another tree."""
        self.mirror_folder(os.path.dirname(path), tree)
        self.add(Move(f"{self._root}/{path}", f"{tree}/{path}"))

    def remove(self, path: str) -> None:
        """Removes one of P's files."""
        self._gone.add(f"{self._root}/{path}")
        self.operations.append(Remove(f"{self._root}/{path}"))

    def prune(self, folders: set[str], keeping: Collection[str] = ()) -> None:
        """Removes these folders of P's, and those above them, as far as they are empty by then."""
        candidates = folders.union(*map(parents, folders)) - {"", *keeping}
        self.operations += [RemoveIfEmpty(f"{self._root}/{folder}") for folder in sorted(candidates, reverse=True)]


def _in_the_way(destination: str) -> Error:
    return Error(
        f"two files would both become {destination}. Install that path once: a prefix has one place for /X and "
        "/usr/X, and a generated package gets its files from the split."
    )
