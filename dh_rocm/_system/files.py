"""File operations that several steps share."""

import os
import shutil
import stat
from collections.abc import Iterator
from typing import NamedTuple, Self

_CHUNK = 1 << 20


class Attributes(NamedTuple):
    mode: int

    @classmethod
    def of(cls, path: str) -> Self:
        return cls(stat.S_IMODE(os.lstat(path).st_mode))

    def give_to(self, path: str) -> None:
        os.chmod(path, self.mode)

    def __str__(self) -> str:
        return f"{self.mode:04o}"


def replace_atomically(path: str, data: bytes) -> None:
    """After any failure the file holds either all of its old bytes or all of the new."""
    path = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(path), f".{os.path.basename(path)}.dh-rocm-new")
    try:
        remove(draft)
        with open(draft, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(path):
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        remove(draft)


def write(path: str, text: str, *, append: bool = False) -> None:
    make_parent(path)
    with open(path, "ab" if append else "wb") as file:
        file.write(os.fsencode(text))


def read(path: str) -> str:
    """Empty if there is no such file."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except FileNotFoundError:
        return ""


def walk(root: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything below `root` by relative path, sorted, each folder before its contents. Links are not followed."""
    folders = [""] if os.path.isdir(root) else []
    while folders:
        folder = folders.pop()
        with os.scandir(os.path.join(root, folder)) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            yield folder + entry.name, entry
        folders += [f"{folder}{entry.name}/" for entry in reversed(entries) if is_folder(entry.path)]


def files_in(root: str) -> list[str]:
    """Files and symbolic links."""
    return [path for path, entry in walk(root) if not entry.is_dir(follow_symlinks=False)]


def is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def make_parent(path: str) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)


def remove(path: str) -> None:
    if is_folder(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def copy(source: str, destination: str) -> None:
    make_parent(destination)
    remove(destination)
    shutil.copy2(source, destination, follow_symlinks=False)


def link_or_copy(source: str, destination: str) -> None:
    make_parent(destination)
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError:
        copy(source, destination)


def move(path: str, source_root: str, destination_root: str) -> None:
    """Moves one entry to the same path in another tree. New folders get the modes of the old."""
    mirror_folder(os.path.dirname(path), source_root, destination_root)
    source, destination = os.path.join(source_root, path), os.path.join(destination_root, path)
    if is_folder(destination):
        raise IsADirectoryError(0, "A folder is in the way", destination)
    shutil.move(source, destination)


def mirror_folder(folder: str, source_root: str, destination_root: str) -> None:
    destination = os.path.join(destination_root, folder)
    if not folder:
        os.makedirs(destination_root, exist_ok=True)
    elif not os.path.isdir(destination):
        mirror_folder(os.path.dirname(folder), source_root, destination_root)
        os.mkdir(destination)
        os.chmod(destination, stat.S_IMODE(os.stat(os.path.join(source_root, folder)).st_mode) | stat.S_IRWXU)


def are_identical(first: str, second: str) -> bool:
    """The same kind, mode and bytes."""
    one, other = os.lstat(first), os.lstat(second)
    if (one.st_mode, one.st_size) != (other.st_mode, other.st_size):
        return False
    if stat.S_ISLNK(one.st_mode):
        return os.readlink(first) == os.readlink(second)
    if not stat.S_ISREG(one.st_mode):
        return True
    with open(first, "rb") as left, open(second, "rb") as right:
        while chunk := left.read(_CHUNK):
            if chunk != right.read(_CHUNK):
                return False
    return True
