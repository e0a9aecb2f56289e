"""Files and folders on disk."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from .._errors import InputError
from .._formats import limits
from .._formats.any_file import read_contents
from .._formats.model import Contents, Effort
from .._formats.window import Window
from .package import OVERRIDES_FOLDER, File, Package, Progress


@contextmanager
def opened(path: str, *, follow_link: bool = True) -> Iterator[Window]:
    """Refuses a FIFO or a device before opening it, and again after, in case it was swapped."""
    try:
        if not stat.S_ISREG(os.stat(path, follow_symlinks=follow_link).st_mode):
            raise InputError(f"cannot open {path}: it is not a regular file")
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | (0 if follow_link else os.O_NOFOLLOW))
    except OSError as failure:
        raise InputError(f"cannot open {path}: {failure.strerror}") from None
    except ValueError:
        raise InputError(f"cannot open {path}: that is not a file's name") from None
    try:
        status = os.fstat(descriptor)
        yield Window.of_file(descriptor, status.st_size if stat.S_ISREG(status.st_mode) else 0)
    finally:
        os.close(descriptor)


def read_file(path: str, name: str, effort: Effort, *, follow_link: bool = True) -> File:
    with opened(path, follow_link=follow_link) as window:
        contents = read_contents(window, effort)
        return File(name, window.size, contents if contents.form or contents.error else None)


def read_folder(root: str, effort: Effort, progress: Progress | None = None) -> Package:
    """Symbolic links are noted and never followed."""
    package = Package(root)
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(os.path.join(root, folder)) as listing:
                entries = list(listing)
        except OSError as failure:
            if not folder:
                raise InputError(f"cannot open {root}: {failure.strerror}") from None
            package.add(unreadable(folder.rstrip("/"), f"the folder cannot be listed: {failure.strerror}"))
            continue
        for entry in entries:
            name = folder + entry.name
            if entry.is_symlink():
                package.add(File(name, 0, link=os.readlink(entry.path)))
            elif entry.is_dir():
                folders.append(name + "/")
            elif entry.is_file():
                if progress:
                    progress(name)
                _add_file(package, entry.path, name, effort)
    package.resolve_thin_archives()
    return package


def _add_file(package: Package, path: str, name: str, effort: Effort) -> None:
    try:
        package.add(read_file(path, name, effort, follow_link=False))
        if os.path.dirname(name) == OVERRIDES_FOLDER:
            with opened(path, follow_link=False) as window:
                package.overrides += os.fsdecode(window.peek(0, limits.MIB)) + "\n"
    except InputError as failure:
        package.add(unreadable(name, str(failure)))


def unreadable(name: str, cause: str) -> File:
    contents = Contents(Effort())
    contents.error = cause
    return File(name, 0, contents)
