"""Every build runs at one path, since paths end up in object files and would make equal files differ.

Each build's folder is parked, and renamed into place for a step. A folder carries its build's name, and a rename is
atomic, so whatever a kill leaves behind can be put in order.
"""

import errno
import os
import shutil
from collections.abc import Iterator, Sequence

from .._errors import Error
from .._system import files, state

SOURCE_COPY = f"{state.ROOT}/source"
_PARKED = f"{state.ROOT}/builds"
_MARKER = ".dh-rocm-build"
_NOT_COPIED = ("debian", ".git", ".pc")


class Workspace:
    def __init__(self, place: str) -> None:
        self.place = os.path.relpath(place)
        self._parking = f"{_PARKED}/{self.place.replace('%', '%25').replace('/', '%2f')}"

    @staticmethod
    def all() -> Iterator["Workspace"]:
        if not os.path.isdir(_PARKED):
            return
        for name in sorted(os.listdir(_PARKED)):
            if place := files.read(f"{_PARKED}/{name}/place"):
                yield Workspace(place)

    def folder(self, key: str) -> str:
        return self.place if self._occupant() == key else f"{self._parking}/{key}"

    def prepare(self, keys: Sequence[str]) -> None:
        if self._occupant() and not os.path.isdir(self._parking):
            files.remove(self.place)  # one target's folder, which a clean left behind
        files.write(f"{self._parking}/place", self.place)
        # What a hook put there before the first step is meant for every build.
        is_seed = os.path.isdir(self.place) and not self._occupant()
        for key in keys:
            if not os.path.isdir(self.folder(key)):
                draft = f"{self._parking}/draft"
                files.remove(draft)
                if is_seed:
                    shutil.copytree(self.place, draft, symlinks=True)
                files.write(f"{draft}/{_MARKER}", key)
                os.rename(draft, self.folder(key))
        if is_seed:
            files.remove(self.place)

    def enter(self, key: str) -> None:
        occupant = self._occupant()
        if occupant == key:
            return
        try:
            if occupant:
                os.rename(self.place, f"{self._parking}/{occupant}")
            files.make_parent(self.place)
            os.rename(f"{self._parking}/{key}", self.place)
        except OSError as failure:
            if failure.errno != errno.EXDEV:
                raise
            raise Error(f"{self.place} is on another file system than debian/. Give -B a folder in the tree.") from None

    def keep_claim(self, key: str) -> None:
        """Marks the folder as this build's again.

        A step may have emptied the folder, as 'git clean' or 'rm -rf' in a Makefile does.
        """
        if self._occupant() != key:
            files.write(f"{self.place}/{_MARKER}", key)

    def copy_source(self, keys: Sequence[str]) -> None:
        """Gives each build a copy of the source to write into. What hooks changed since the last step is copied too."""
        manifest = f"{self._parking}/source.json"
        known = state.load(manifest, dict[str, list[int]]) or {}
        current = dict(_source_files())
        for root in map(self.folder, keys):
            is_new = not os.path.lexists(f"{root}/debian")
            for path in known.keys() - current.keys():
                files.remove(f"{root}/{path}")
            for path, stamp in current.items():
                if not stamp:
                    os.makedirs(f"{root}/{path}", exist_ok=True)
                elif is_new or known.get(path) != stamp:
                    files.copy(path, f"{root}/{path}")
            if is_new:
                for name in filter(os.path.exists, reversed(_NOT_COPIED)):
                    files.remove(f"{root}/{name}")
                    os.symlink(os.path.abspath(name), f"{root}/{name}")
        state.save(manifest, current)

    def _occupant(self) -> str:
        return files.read(f"{self.place}/{_MARKER}")


def _source_files() -> Iterator[tuple[str, list[int]]]:
    """Yields each path of the source with a stamp that changes when it does. A folder's is empty."""
    for top in sorted(set(os.listdir(".")) - set(_NOT_COPIED)):
        below = (f"{top}/{path}" for path, _ in files.walk(top)) if files.is_folder(top) else ()
        for path in (top, *below):
            if files.is_folder(path):
                yield path, []
            elif os.path.islink(path) or os.path.isfile(path):
                status = os.lstat(path)
                yield path, [status.st_mtime_ns, status.st_size, status.st_mode]
