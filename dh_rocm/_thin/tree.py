"""Thins a file or a folder on disk, into a copy or in place."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from .._errors import Error
from .._formats.model import Effort
from .._inventory.folder import opened, read_folder
from .._inventory.package import Package, Progress
from .._system import files
from . import disk
from .drafts import draft_of, is_draft, naming_in_errors, signals_held
from .report import REMOVED, WHOLE, Outcome, Report
from .selection import Selection


def read_tree(root: str, effort: Effort, progress: Progress | None, *, crosses_mounts: bool) -> Package:
    """Reads a folder, less any drafts. A container's root may have the host's volumes mounted in it."""
    is_mount = disk.mount_test(root)

    def is_skipped(path: str, entry: os.DirEntry[str]) -> bool:
        is_folder = entry.is_dir(follow_symlinks=False)
        # A file that is mounted by itself can be neither replaced nor removed.
        return is_draft(entry.name) or (not (crosses_mounts and is_folder) and is_mount(path, is_folder))

    return read_folder(root, effort, progress, is_skipped)


class Tree:
    def __init__(self, package: Package, selection: Selection, progress: Progress | None = None) -> None:
        self._package = package
        self._selection = selection
        self._progress = progress or (lambda _: None)
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._names: dict[tuple[int, ...], list[str]] = defaultdict(list)  # by inode
        for path in sorted(package.files):
            self._stamps[path] = disk.stamp(self._file(path))
            self._names[self._stamps[path]].append(path)
        sizes = dict.fromkeys(package.files, 0)
        dropped = set(selection.dropped)
        for names in self._names.values():  # a file with several names counts once, under one that stays
            counted = min(names, key=lambda path: (path in dropped, path not in selection.thinned))
            sizes[counted] = package.files[counted].size
        self.report = Report(selection)
        self.report.add_untouched(sizes, selection.dropped)
        self._drafts = [path for path in package.skipped if is_draft(os.path.basename(path))]
        self._mounts = [path for path in package.skipped if not is_draft(os.path.basename(path))]
        for path in sorted(self._mounts):
            hint = ", and --cross-mounts would go into it" if os.path.isdir(self._file(path)) else ""
            self.report.left_alone[path] = f"another file system is mounted there{hint}"

    def rehearse(self, *, in_place: bool) -> None:
        """Fills the report, and writes nothing."""
        for names in self._groups_to_thin():
            if not (in_place and self._stays_for_a_link_elsewhere(names)):
                self._write_thin(names[0], None)

    def copy_to(
        self, output: str, share: Callable[[str, str], None] | None = None, skipped: Collection[str] = ()
    ) -> None:
        """A file that is in `output` already stays. `share` is given the unchanged files, which are else copied."""
        if self._package.is_loose:
            (path,) = self._package.files
            if path not in self._selection.thinned or not self._write_thin(path, output):
                disk.copy_bytes(self._file(path), output)
            self._copy_attributes(path, output)
            return
        thinned = {path for names in self._groups_to_thin() for path in names}
        folders = ["", *(path for path in self._mounts if os.path.isdir(self._file(path)))]
        not_copied = [path for path in self._mounts if not os.path.isfile(self._file(path))]
        dropped = set(self._selection.dropped)
        copies: dict[tuple[object, ...], str] = {}
        os.makedirs(output, 0o700, exist_ok=True)
        for path, entry in files.walk(self._package.origin, {*skipped, *not_copied, *self._drafts}):
            destination, identity = f"{output}/{path}", (*disk.stamp(entry.path), path in thinned)
            if path in dropped or os.path.lexists(destination):
                continue
            self._progress(path)
            if entry.is_dir(follow_symlinks=False):
                os.mkdir(destination, 0o700)
                folders.append(path)
            elif identity in copies:
                os.link(copies[identity], destination, follow_symlinks=False)
            elif path in thinned and self._write_thin(path, destination):
                self._copy_attributes(path, destination)
            elif share and (entry.is_file(follow_symlinks=False) or entry.is_symlink()):
                share(entry.path, destination)
            else:
                _copy_entry(entry, destination)
                self._copy_attributes(path, destination)
            copies.setdefault(identity, destination)
        for path in folders:
            os.makedirs(f"{output}/{path}", exist_ok=True)  # a mount point is copied empty, as by cp -x
        self._require_unchanged(path for path, _ in self._package.readable())
        for path in sorted(folders, reverse=True):  # each before the one that holds it, which may become read-only
            self._copy_attributes(path, f"{output}/{path}")

    def replace(self) -> None:
        """All thin files are written and verified before the first one replaces its original.

        The caller holds the locks, so any draft that is there is a killed run's.
        """
        removed = self.report.paths(REMOVED)
        for folder in sorted({os.path.dirname(self._file(path)) for path in removed}):
            if not os.access(folder, os.W_OK):
                raise Error(f"nothing was thinned: {folder} is read-only. Make it writable, or write a copy with -o.")
        for path in self._drafts:
            files.remove(self._file(path))
        replaced: list[str] = []
        try:
            for names in self._groups_to_thin():
                if not self._stays_for_a_link_elsewhere(names) and self._write_drafts(names):
                    replaced += names
            with signals_held():
                self._require_unchanged([*replaced, *removed])
                self._commit(replaced, sorted(removed, key=self._order_of_removal))
        finally:
            with signals_held():
                for file in map(self._file, self._selection.thinned):
                    files.remove(draft_of(file))

    def _commit(self, replaced: list[str], removed: list[str]) -> None:
        for done, path in enumerate([*replaced, *removed]):
            try:
                if done < len(replaced):
                    os.replace(draft_of(self._file(path)), self._file(path))
                else:
                    os.unlink(self._file(path))
            except OSError as failure:
                raise Error(
                    f"cannot change {path}: {failure.strerror}. {done} of {len(replaced) + len(removed)} files were "
                    "changed before it, and each is whole or thin. Mend that or name it in -X, and run this again."
                ) from None

    def _order_of_removal(self, path: str) -> tuple[bool, bool]:
        """Links go first, and kernels last, so that the next run can finish the work of one that is killed."""
        file = self._package.files[path]
        return file.link is None, file.contents is not None

    def _stays_for_a_link_elsewhere(self, names: list[str]) -> bool:
        status = os.stat(self._file(names[0]))
        if status.st_nlink > len(names):
            reason = "it has a hard link elsewhere, which would keep the old file; thin a folder that holds both"
            self.report.outcomes.append(Outcome(names[0], WHOLE, status.st_size, status.st_size, reason))
            return True
        return False

    def _write_drafts(self, names: list[str]) -> bool:
        """Writes a draft for each name of one file. Returns False if it stays whole."""
        first, *others = map(self._file, names)
        with naming_in_errors(first):
            files.remove(draft_of(first))
            if not self._write_thin(names[0], draft_of(first)):
                return False
            disk.make_replacement(first, draft_of(first))
            for file in others:
                os.link(draft_of(first), draft_of(file))
        return True

    def _groups_to_thin(self) -> Iterator[list[str]]:
        for names in self._names.values():
            if own := [path for path in names if path in self._selection.thinned]:
                yield own

    def _write_thin(self, path: str, destination: str | None) -> bool:
        """Returns False, and leaves nothing, if the file stays whole."""
        self._progress(path)
        with opened(self._file(path)) as window:
            if destination is None:
                return self.report.write_thin(path, window, None)
            with open(destination, "x+b", opener=disk.private) as file:
                if self.report.write_thin(path, window, file.fileno(), with_holes=disk.has_holes(self._file(path))):
                    return True
        os.unlink(destination)
        return False

    def _copy_attributes(self, path: str, destination: str) -> None:
        for name in disk.copy_attributes(self._file(path), destination):
            self.report.lost_attributes[name].append(path or ".")

    def _require_unchanged(self, paths: Iterable[str]) -> None:
        for path in paths:
            disk.require_unchanged(self._file(path), self._stamps[path])

    def _file(self, path: str) -> str:
        return os.path.realpath(path) if self._package.is_loose else f"{self._package.origin}/{path}"


def _copy_entry(entry: os.DirEntry[str], destination: str) -> None:
    status = entry.stat(follow_symlinks=False)
    if entry.is_symlink():
        os.symlink(os.readlink(entry.path), destination)
    elif stat.S_ISREG(status.st_mode):
        disk.copy_bytes(entry.path, destination)
    else:
        os.mknod(destination, status.st_mode, status.st_rdev)
