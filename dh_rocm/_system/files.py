"""File operations that several steps share."""

import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple, Self

_CHUNK = 1 << 20


class Attributes(NamedTuple):
    mode: int
    owner: int
    group: int

    @classmethod
    def of(cls, path: str) -> Self:
        status = os.lstat(path)
        return cls(stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid)

    def give_to(self, path: str) -> None:
        present = Attributes.of(path)
        if (present.owner, present.group) != (self.owner, self.group):
            os.chown(path, self.owner, self.group, follow_symlinks=False)  # first, since it clears setuid and setgid
        if present != self and not os.path.islink(path):
            os.chmod(path, self.mode)

    def __str__(self) -> str:
        return f"{self.mode:04o} {self.owner}:{self.group}"


def stamp(path: str) -> str:
    """It changes when the file is written, and survives mv and cp -a. Empty if there is no such file."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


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


def walk(root: str, skipped: Collection[str] = ()) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything below `root` by relative path, sorted, each folder before its contents. Links are not followed."""
    folders = [""] if os.path.isdir(root) else []
    while folders:
        folder = folders.pop()
        with os.scandir(os.path.join(root, folder)) as listing:
            entries = [entry for entry in listing if folder + entry.name not in skipped]
        entries.sort(key=lambda entry: entry.name)
        for entry in entries:
            yield folder + entry.name, entry
        folders += [f"{folder}{entry.name}/" for entry in reversed(entries) if entry.is_dir(follow_symlinks=False)]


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


def make_folder(path: str, attributes: Attributes) -> None:
    """Its owner can always fill it, and dh_clean remove it."""
    os.makedirs(path, exist_ok=True)
    attributes._replace(mode=attributes.mode | stat.S_IRWXU).give_to(path)


def copy(source: str, destination: str, text: str | None = None) -> None:
    """With its times, mode and owner. `text` replaces its bytes."""
    make_parent(destination)
    remove(destination)
    if text is None:
        shutil.copyfile(source, destination, follow_symlinks=False)
    else:
        write(destination, text)
    shutil.copystat(source, destination, follow_symlinks=False)
    with suppress(PermissionError):  # as with cp -a, only root keeps another's ownership
        Attributes.of(source).give_to(destination)


def link_or_copy(source: str, destination: str) -> None:
    make_parent(destination)
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError:
        copy(source, destination)


def move(source: str, destination: str) -> None:
    if is_folder(destination):
        raise IsADirectoryError(0, "A folder is in the way", destination)
    shutil.move(source, destination, copy)


def overwrite(path: str, offset: int, data: bytes) -> None:
    """Also in a read-only file, whose mode stays."""
    attributes = Attributes.of(path)
    os.chmod(path, attributes.mode | stat.S_IWUSR)
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)
    attributes.give_to(path)


def are_identical(first: str, second: str) -> bool:
    """The same kind, mode, owner and bytes."""
    return Attributes.of(first) == Attributes.of(second) and have_same_content(first, second)


def have_same_content(first: str, second: str) -> bool:
    """The same kind, and the same bytes or link text."""
    one, other = os.lstat(first), os.lstat(second)
    if (stat.S_IFMT(one.st_mode), one.st_size) != (stat.S_IFMT(other.st_mode), other.st_size):
        return False
    if stat.S_ISLNK(one.st_mode):
        return os.readlink(first) == os.readlink(second)
    if not stat.S_ISREG(one.st_mode) or os.path.samestat(one, other):
        return True
    with open(first, "rb") as left, open(second, "rb") as right:
        while chunk := left.read(_CHUNK):
            if chunk != right.read(_CHUNK):
                return False
    return True
