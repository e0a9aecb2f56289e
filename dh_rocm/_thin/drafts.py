"""Keeps runs apart, and gives a new file its name only once it is whole.

A run holds a shared lock on each folder above what it reads or writes, and an exclusive one on what it changes. So a
run in /opt/rocm and one in /opt/rocm/lib take turns, while those in /opt/a and /opt/b do not.
"""

import fcntl
import hashlib
import os
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from .._errors import Error
from .._layout.paths import parents
from .._system import files

_PREFIX = ".dh-rocm-thin-"
_DRAFT = re.compile(rf"{re.escape(_PREFIX)}[0-9a-f]{{16}}(\.lock)?")


class Locks(ExitStack):
    """Holds its locks until it is left. `on_wait` is given the path that another run has locked."""

    def __init__(self, on_wait: Callable[[str], None]) -> None:
        super().__init__()
        self._on_wait = on_wait

    def for_reading(self, path: str) -> None:
        self._share_folders_above(f"{os.path.realpath(path)}/" if os.path.isdir(path) else os.path.realpath(path))

    def for_changing(self, folder: str) -> None:
        self._share_folders_above(os.path.realpath(folder))
        self._lock(self._open(folder, os.O_RDONLY | os.O_DIRECTORY), fcntl.LOCK_EX, folder)

    def for_replacing(self, path: str) -> None:
        """The path itself will get another file, or has none yet, so the lock is on a file beside it."""
        self._share_folders_above(os.path.realpath(path))
        lock_file = f"{draft_of(path)}.lock"
        while True:
            with naming_in_errors(path):
                descriptor = self._open(lock_file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW)
            self._lock(descriptor, fcntl.LOCK_EX, path)
            with suppress(FileNotFoundError):  # the run that we waited for has removed it
                if os.path.samestat(os.fstat(descriptor), os.lstat(lock_file)):
                    return

    def _share_folders_above(self, path: str) -> None:
        for folder in dict.fromkeys(["/", *parents(path)]):
            with suppress(OSError, Error):  # such as another user's home, which may be entered and not read
                self._lock(self._open(folder, os.O_RDONLY | os.O_DIRECTORY), fcntl.LOCK_SH, folder)

    def _open(self, path: str, flags: int) -> int:
        with signals_held():
            descriptor = os.open(path, flags, 0o666)
            self.callback(os.close, descriptor)
            if flags & os.O_CREAT:
                self.callback(_remove_lock_file, path, descriptor)
        return descriptor

    def _lock(self, descriptor: int, kind: int, path: str) -> None:
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            self._on_wait(path)
            fcntl.flock(descriptor, kind)
        except OSError as failure:
            raise Error(
                f"cannot lock {path}: {failure.strerror}. Write the result to a file system that has locks, with -o."
            ) from None


def _remove_lock_file(path: str, descriptor: int) -> None:
    """Leaves it if it is another run's."""
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), os.lstat(path)):
            os.unlink(path)


def draft_of(file: str) -> str:
    """Returns the same name in each run, so that the next one can clear away what a killed one left."""
    folder, name = os.path.split(os.path.abspath(file))
    return os.path.join(folder, _PREFIX + hashlib.sha256(os.fsencode(name)).hexdigest()[:16])


def is_draft(name: str) -> bool:
    return name.startswith(_PREFIX) and bool(_DRAFT.fullmatch(name))


@contextmanager
def drafted(output: str) -> Iterator[str]:
    """Gives a name to write to. It becomes `output` only if all goes well."""
    draft = draft_of(output)
    with naming_in_errors(output):
        try:
            files.remove(draft)
            yield draft
            os.replace(draft, output)
        finally:
            with signals_held():
                files.remove(draft)


@contextmanager
def naming_in_errors(file: str) -> Iterator[None]:
    """Has an error name the file that a person knows, and not its draft. A full disk's names none."""
    try:
        yield
    except OSError as failure:
        name = str(failure.filename or file)
        failure.filename = re.sub(rf"^{re.escape(draft_of(file))}(\.lock)?", lambda _: file, name)
        raise


@contextmanager
def signals_held() -> Iterator[None]:
    """Puts Ctrl-C and the like off until a step is complete."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
