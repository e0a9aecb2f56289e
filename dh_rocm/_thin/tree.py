"""Thins a file or a folder on disk, into a copy or in place."""

import hashlib
import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from .._errors import Error
from .._inventory.folder import opened
from .._inventory.package import Package, Progress
from .._system import files
from .report import REMOVED, WHOLE, Outcome, Report
from .selection import Selection

DRAFT_PREFIX = ".dh-rocm-thin-"


class Tree:
    def __init__(self, package: Package, selection: Selection, progress: Progress | None = None) -> None:
        self._package = package
        self._selection = selection
        self._progress = progress or (lambda _: None)
        self._names: dict[tuple[int, int], list[str]] = defaultdict(list)  # by inode
        for path in sorted(package.files):
            self._names[_inode(self._file(path))].append(path)
        sizes = dict.fromkeys(package.files, 0)
        dropped = set(selection.dropped)
        for names in self._names.values():  # a file with several names counts once, under one that stays
            counted = min(names, key=lambda path: (path in dropped, path not in selection.thinned))
            sizes[counted] = package.files[counted].size
        self.report = Report(selection)
        self.report.add_untouched(sizes, selection.dropped)

    def rehearse(self) -> None:
        """Fills the report, and writes nothing."""
        for names in self._groups_to_thin():
            self._write_thin(names[0], None)

    def copy_to(
        self, output: str, copy: Callable[[str, str], None] = files.copy, skipped: Collection[str] = ()
    ) -> None:
        """A file that is in `output` already stays."""
        if self._package.is_loose:
            (path,) = self._package.files
            if path not in self._selection.thinned or not self._write_thin(path, output):
                copy(self._file(path), output)
            return
        thinned = {path for names in self._groups_to_thin() for path in names}
        dropped, folders = set(self._selection.dropped), {self._package.origin: output}
        copies: dict[tuple[object, ...], str] = {}
        os.makedirs(output, exist_ok=True)
        for path, entry in files.walk(self._package.origin, skipped):
            destination, identity = f"{output}/{path}", (*_inode(entry.path), path in thinned)
            if path in dropped or os.path.lexists(destination) or entry.name.startswith(DRAFT_PREFIX):
                continue
            self._progress(path)
            if entry.is_dir(follow_symlinks=False):
                os.mkdir(destination, 0o700)
                folders[entry.path] = destination
            elif identity in copies:
                os.link(copies[identity], destination, follow_symlinks=False)
            elif not (entry.is_file(follow_symlinks=False) or entry.is_symlink()):
                status = entry.stat(follow_symlinks=False)
                os.mknod(destination, status.st_mode, status.st_rdev)
                _copy_attributes(entry.path, destination)
            elif path not in thinned or not self._write_thin(path, destination):
                copy(entry.path, destination)
            copies.setdefault(identity, destination)
        for source, destination in reversed(folders.items()):
            _copy_attributes(source, destination)

    def replace(self) -> None:
        """All thin files are written and verified before the first one replaces its original."""
        for folder in sorted({os.path.dirname(self._file(path)) for path in self._selection.dropped}):
            if not os.access(folder, os.W_OK):
                raise Error(f"nothing was thinned: {folder} is read-only. Make it writable, or write a copy with -o.")
        drafts: dict[str, str] = {}  # by the file that each is to replace
        try:
            for names in self._groups_to_thin():
                drafts |= self._drafts_for(names)
            for file, draft in drafts.items():
                os.replace(draft, file)
        finally:
            for file in map(self._file, self._selection.thinned):
                files.remove(_draft_of(file))
        for outcome in self.report.outcomes:
            if outcome.action == REMOVED:
                os.unlink(self._file(outcome.path))

    def _drafts_for(self, names: list[str]) -> dict[str, str]:
        first = self._file(names[0])
        status = os.stat(first)
        if status.st_nlink > len(names):
            reason = "it has a hard link elsewhere, which would keep the old file; thin a folder that holds both"
            self.report.outcomes.append(Outcome(names[0], WHOLE, status.st_size, status.st_size, reason))
            return {}
        drafts = {file: _draft_of(file) for file in map(self._file, names)}
        for draft in drafts.values():
            files.remove(draft)  # a killed run's
        if not self._write_thin(names[0], drafts[first], is_durable=True):
            return {}
        if files.Attributes.of(drafts[first]) != files.Attributes.of(first):
            raise Error(f"{first} would lose its owner or its mode. Run this as root, or write a copy with -o.")
        for draft in list(drafts.values())[1:]:
            os.link(drafts[first], draft)
        return drafts

    def _groups_to_thin(self) -> Iterator[list[str]]:
        thinned = set(self._selection.thinned)
        for names in self._names.values():
            if own := [path for path in names if path in thinned]:
                yield own

    def _write_thin(self, path: str, destination: str | None, *, is_durable: bool = False) -> bool:
        """Returns False, and writes nothing, if the file stays whole."""
        self._progress(path)
        with opened(self._file(path)) as window:
            if destination is None:
                return self.report.write_thin(path, window, None)
            with open(destination, "x+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                if not self.report.write_thin(path, window, file.fileno()):
                    os.unlink(destination)
                    return False
                _copy_attributes(self._file(path), destination)
                if is_durable:
                    os.fsync(file.fileno())
        return True

    def _file(self, path: str) -> str:
        return os.path.realpath(path) if self._package.is_loose else f"{self._package.origin}/{path}"


@contextmanager
def drafted(output: str) -> Iterator[str]:
    """Gives a name to write to. It becomes `output` only if all goes well."""
    draft = _draft_of(output)
    files.remove(draft)
    try:
        yield draft
        os.replace(draft, output)
    finally:
        files.remove(draft)


def _draft_of(file: str) -> str:
    folder, name = os.path.split(os.path.abspath(file))
    return f"{folder}/{DRAFT_PREFIX}{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}"


def _inode(file: str) -> tuple[int, int]:
    status = os.lstat(file)
    return status.st_dev, status.st_ino


def _copy_attributes(source: str, destination: str) -> None:
    """The owner comes first, since a change of it clears the setuid bit and the capabilities."""
    status = os.stat(source)
    with suppress(PermissionError):  # as with cp -a, only root keeps another's ownership
        os.chown(destination, status.st_uid, status.st_gid)
    shutil.copystat(source, destination)
    if os.stat(destination).st_uid != status.st_uid:
        os.chmod(destination, stat.S_IMODE(status.st_mode) & ~(stat.S_ISUID | stat.S_ISGID))
