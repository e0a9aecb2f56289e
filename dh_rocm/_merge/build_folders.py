"""The build folder that hooks and .install files see, which is the first target's.

Its files are stand-ins for the other targets'. After dh_auto_install, it is also lent the files that only others have.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from .._system import files, state
from .installs import Copies

_OUR_MARKER = ".dh-rocm-"


class BuildFolder(NamedTuple):
    """A folder in which each target is built in turn."""

    place: str
    folders: dict[str, str]  # where each processor's is now
    is_source_copy: bool = False

    @property
    def first(self) -> str:
        return next(iter(self.folders.values()))

    @property
    def notes_file(self) -> str:
        return f"{state.ROOT}/built/{quote(self.place, safe='')}.json"


class Notes(NamedTuple):
    """What tells the build's own files from a hook's. Paths are relative to the folder."""

    stamps: dict[str, str] | None  # as the last step left them; None while a step is under way
    made_by_hooks: dict[str, str]  # each with the stamp that the hook gave it
    edited_by_hooks: dict[str, str]
    lent: list[str]


class BuiltFiles:
    """The first target's build folder as it is now."""

    def __init__(self, folder: BuildFolder) -> None:
        self.folder = folder
        self.stamps = _stamps_in(folder.first)
        self.notes = _with_hooks_changes(_load(folder), self.stamps)
        self._lent = set(self.notes.lent)

    @property
    def gone(self) -> dict[str, str]:
        """The stamps of the files that a hook has moved away or removed."""
        return {path: stamp for path, stamp in (self.notes.stamps or {}).items() if path not in self.stamps}

    def copies(self, path: str) -> Copies:
        places = {processor: f"{folder}/{path}" for processor, folder in self.folder.folders.items()}
        if path in self._lent:
            del places[next(iter(places))]
        return {processor: file for processor, file in places.items() if _is_file_or_link(file)}


def before_step(folder: BuildFolder) -> None:
    notes = _with_hooks_changes(_load(folder), _stamps_in(folder.first))
    for path in reversed(notes.lent):
        file = f"{folder.first}/{path}"
        with suppress(OSError):  # a hook has removed it, or has put something in a lent folder
            if files.is_folder(file):
                os.rmdir(file)
            else:
                os.unlink(file)
    state.save(folder.notes_file, notes._replace(stamps=None, lent=[]))


def after_step(folder: BuildFolder, *, lend: bool) -> None:
    notes = _load(folder)
    if lend:
        loans = dict(_only_in_others(folder))
        # Noted first: after a kill, a lent file must not pass for the first target's own.
        notes = notes._replace(lent=list(loans))
        state.save(folder.notes_file, notes)
        for path, source in loans.items():
            if files.is_folder(source):
                os.mkdir(f"{folder.first}/{path}")
            else:
                files.link_or_copy(source, f"{folder.first}/{path}")
    stamps = _stamps_in(folder.first)

    def not_rebuilt(changed: dict[str, str]) -> dict[str, str]:
        return {path: stamp for path, stamp in changed.items() if stamps.get(path) == stamp}

    made, edited = not_rebuilt(notes.made_by_hooks), not_rebuilt(notes.edited_by_hooks)
    state.save(folder.notes_file, Notes(stamps, made, edited, notes.lent))


def _only_in_others(folder: BuildFolder) -> Iterator[tuple[str, str]]:
    """Yields what only the later targets' build folders have, each folder before its contents."""
    is_folder = {"": True} | {path: entry.is_dir(follow_symlinks=False) for path, entry in files.walk(folder.first)}
    for other in folder.folders.values():
        for path, entry in files.walk(other):
            if path not in is_folder and is_folder.get(os.path.dirname(path)):
                is_folder[path] = entry.is_dir(follow_symlinks=False)
                yield path, entry.path


def _load(folder: BuildFolder) -> Notes:
    return state.load(folder.notes_file, Notes) or Notes(stamps=None, made_by_hooks={}, edited_by_hooks={}, lent=[])


def _with_hooks_changes(notes: Notes, stamps: dict[str, str]) -> Notes:
    if notes.stamps is None:
        return notes
    for path, stamp in stamps.items():
        if path not in notes.stamps or path in notes.made_by_hooks:
            notes.made_by_hooks[path] = stamp
        elif stamp != notes.stamps[path]:
            notes.edited_by_hooks[path] = stamp
    return notes


def _stamps_in(folder: str) -> dict[str, str]:
    return {
        path: files.stamp(f"{folder}/{path}") for path in files.files_in(folder) if not path.startswith(_OUR_MARKER)
    }


def _is_file_or_link(path: str) -> bool:
    return os.path.islink(path) or os.path.isfile(path)
