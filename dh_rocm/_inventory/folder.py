"""Files and folders on disk."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from .._errors import InputError
from .._formats import limits
from .._formats.any_file import HEAD_SIZE
from .._formats.model import Effort
from .._formats.window import Window
from .._system.jobs import Jobs
from .file import File, from_window, is_slow_to_read, unreadable
from .package import OVERRIDES_FOLDER, Package, Progress

_Test = Callable[[str, os.DirEntry[str]], bool]  # of an entry, which is given with its relative path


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
        return from_window(name, window, effort)


def read_folder(
    root: str, effort: Effort, progress: Progress | None = None, is_skipped: _Test | None = None
) -> Package:
    """Symbolic links are noted and never followed."""
    package = Package(root)
    add_files(package, _regular_files(package, is_skipped), effort, progress)
    package.resolve_thin_archives()
    return package


def add_files(
    package: Package, found: Iterable[tuple[str, str]], effort: Effort, progress: Progress | None = None
) -> None:
    """Reads regular files, each given by its name in the package and its path on disk."""
    with Jobs() as jobs:
        for name, path in found:
            if progress:
                progress(name)
            if file := _read_if_quick(path, name, effort):
                package.add(file)
            else:
                jobs.start(partial(_read_member, path, name, effort), package.add)
            if os.path.dirname(name) == OVERRIDES_FOLDER:
                package.overrides += os.fsdecode(_start_of(path)) + "\n"
        jobs.finish()


def _regular_files(package: Package, is_skipped: _Test | None) -> Iterator[tuple[str, str]]:
    """Each by its name and its path. Links, and folders that cannot be listed, go straight into the package."""
    root, folders = package.origin, [""]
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
            if is_skipped and is_skipped(name, entry):
                package.skipped.append(name)
            elif entry.is_symlink():
                package.add(File(name, 0, link=os.readlink(entry.path)))
            elif entry.is_dir():
                package.folders.add(name)
                folders.append(name + "/")
            elif entry.is_file():
                yield name, entry.path


def _read_if_quick(path: str, name: str, effort: Effort) -> File | None:
    """None if it is worth another core's while, or if it cannot be read, which `_read_member` reports."""
    with suppress(InputError, OSError), opened(path, follow_link=False) as window:
        if not is_slow_to_read(window.peek(0, HEAD_SIZE), effort):
            return from_window(name, window, effort)
    return None


def _read_member(path: str, name: str, effort: Effort) -> File:
    try:
        return read_file(path, name, effort, follow_link=False)
    except InputError as failure:
        return unreadable(name, str(failure))


def _start_of(path: str) -> bytes:
    """Empty if it cannot be read, which reading it whole reports."""
    try:
        with opened(path, follow_link=False) as window:
            return window.peek(0, limits.MIB)
    except (InputError, OSError):
        return b""
