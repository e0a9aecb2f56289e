"""Tells by its bytes where a file in a package came from, when its path does not say.

The packaging can take a file by any command, so every file that it could have taken is compared: upstream's installed
files, those in the build folders, and the source's.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property, partial
from typing import NamedTuple

from .._errors import Error
from .._layout.paths import parents
from .._system import files, state
from .build_folders import BuiltFiles
from .installs import Merge, Variant, is_shared
from .source import Source


class Origin(NamedTuple):
    place: str  # as the packaging would name it
    variant: Variant | None  # None if it is the same for every target
    refusal: str = ""  # why the other targets' copies cannot be had


class _Candidate(NamedTuple):
    file: str
    origin: Callable[[], Origin]  # put off, since it compares the targets' copies


class Origins:
    def __init__(self, source: Source, merges: list[Merge], taken: Collection[str]) -> None:
        """`taken` has the files and folders that debhelper's commands logged."""
        self._source = source
        self._merges = merges
        self._taken = {os.path.relpath(path) for path in taken}
        self._built = [BuiltFiles(folder) for folder in source.build_folders]
        self._by_size: dict[int, list[_Candidate]] = defaultdict(list)
        self._by_name: dict[str, list[_Candidate]] = defaultdict(list)
        for place, candidate in self._candidates():
            if os.path.lexists(candidate.file):
                self._by_size[os.lstat(candidate.file).st_size].append(candidate)
                self._by_name[os.path.basename(place)].append(candidate)

    def trace(self, file: str) -> Origin | None:
        """Returns where a file came from, or None if it equals nothing that it could have come from."""
        name, size = os.path.basename(file), os.lstat(file).st_size
        candidates = [candidate for candidate in self._by_size[size] if candidate.file != file]
        origins = [candidate.origin() for candidate in candidates if files.have_same_content(file, candidate.file)]
        if not origins or any(origin.variant for origin in origins):
            known = {origin.place for origin in origins}
            equal = [path for path in self._source_files[size] if files.have_same_content(file, path)]
            origins += [Origin(path, None) for path in equal if path not in known]
        origins += self._moved_from_build_folders(file)
        named = [origin for origin in origins if os.path.basename(origin.place) == name]
        if named or not size or os.path.islink(file):  # an empty file or a link's text proves nothing by itself
            origins = named
        taken = [origin for origin in origins if self.was_taken(origin.place)]
        return _only(file, taken or origins) if origins else None

    def variants_named(self, name: str) -> list[Variant]:
        origins = [candidate.origin() for candidate in self._by_name[name]]
        return [origin.variant for origin in origins if origin.variant]

    @cached_property
    def empty_stand_ins(self) -> list[str]:
        """Returns the empty stand-ins whose file has content for another target."""
        variants = [variant for candidate in self._by_size[0] if (variant := candidate.origin().variant)]
        return [variant.stand_in for variant in variants if any(map(_size, variant.copies.values()))]

    def was_taken(self, place: str) -> bool:
        return not self._taken.isdisjoint([place, *parents(place)])

    def _candidates(self) -> Iterator[tuple[str, _Candidate]]:
        for merge in self._merges:
            for variant in map(merge.variant, merge.variants):
                yield variant.stand_in, _Candidate(variant.original, partial(Origin, variant.stand_in, variant))
            for path, stamp in merge.shared.items():
                place = f"{merge.destination}/{path}"
                if files.stamp(place) == stamp:
                    yield place, _Candidate(place, partial(Origin, place, None))
        for built in self._built:
            for path in built.stamps:
                place = f"{built.folder.place}/{path}"
                if path not in built.notes.made_by_hooks or len(built.copies(path)) > 1:
                    yield place, _Candidate(f"{built.folder.first}/{path}", partial(_built_origin, built, path))
                if os.path.islink(link := f"{built.folder.first}/{path}") and os.path.isfile(link):  # cp follows it
                    yield place, _Candidate(os.path.realpath(link), partial(_origin_behind_link, built, path))
                if built.folder.is_source_copy and _was_rewritten(built, path):
                    yield path, _Candidate(path, partial(_rewritten_origin, built, path))

    @cached_property
    def _source_files(self) -> dict[int, list[str]]:
        """The source's files, by size.

        What has appeared since the build began may be a hook's copy of a per-target file.
        """
        skipped = {".git", ".pc", "debian/tmp", "debian/.debhelper", *self._source.trees.values()}
        skipped.update(folder.place for folder in self._source.build_folders)
        began = state.when_build_began()
        by_size = defaultdict(list)
        for path, entry in files.walk(".", skipped):
            status = entry.stat(follow_symlinks=False)
            if not entry.is_dir(follow_symlinks=False) and status.st_ctime_ns <= began:
                by_size[status.st_size].append(path)
        return by_size

    @cached_property
    def _gone(self) -> dict[str, list[tuple[BuiltFiles, str]]]:
        """The built files that are no longer in their place, by stamp, which mv keeps."""
        by_stamp = defaultdict(list)
        for built in self._built:
            for path, stamp in built.gone.items():
                if path not in built.notes.made_by_hooks:
                    by_stamp[stamp].append((built, path))
        return by_stamp

    def _moved_from_build_folders(self, file: str) -> Iterator[Origin]:
        for built, path in self._gone[files.stamp(file)]:
            place, others = f"{built.folder.place}/{path}", built.copies(path)
            is_in_all = len(others) == len(built.folder.folders) - 1
            if is_in_all and all(files.have_same_content(file, other) for other in others.values()):
                yield Origin(place, None)
            else:
                refusal = f"it was moved out of {built.folder.place}. Copy it instead."
                yield Origin(place, Variant(place, others, place, file), refusal)


def _size(file: str) -> int:
    return os.lstat(file).st_size


def _built_origin(built: BuiltFiles, path: str) -> Origin:
    place, copies = f"{built.folder.place}/{path}", built.copies(path)
    if not copies or is_shared(copies, built.folder.folders):
        return Origin(place, None)
    variant = Variant(place, copies, place, f"{built.folder.first}/{path}")
    is_hooks = path in built.notes.edited_by_hooks or path in built.notes.made_by_hooks
    if is_hooks and list(copies.values()) != [variant.original]:
        refusal = f"a hook changed {place} in one target's build folder only. Change the package's copy instead."
        return Origin(place, variant, refusal)
    return Origin(place, variant)


def _origin_behind_link(built: BuiltFiles, path: str) -> Origin:
    place = f"{built.folder.place}/{path}"
    copies = {}
    for processor, folder in built.folder.folders.items():
        # An absolute link names the one path at which every build ran.
        inner = os.path.relpath(os.path.realpath(f"{folder}/{path}"), built.folder.place)
        file = os.path.realpath(f"{folder}/{path}") if inner.startswith("../") else f"{folder}/{inner}"
        if os.path.isfile(file):
            copies[processor] = file
    if not copies or is_shared(copies, built.folder.folders):
        return Origin(place, None)
    return Origin(place, Variant(place, copies, place, next(iter(copies.values()))))


def _was_rewritten(built: BuiltFiles, path: str) -> bool:
    """Returns whether a build in a copy of the source has changed this file of the source."""
    stamp = files.stamp(path)
    return bool(stamp) and any(files.stamp(copy) != stamp for copy in built.copies(path).values())


def _rewritten_origin(built: BuiltFiles, path: str) -> Origin:
    copies = built.copies(path)
    return Origin(path, None if is_shared(copies, built.folder.folders) else Variant(path, copies, path, path))


def _only(file: str, origins: list[Origin]) -> Origin:
    """Returns the first origin, if all would give each target the same file."""
    first = next((origin for origin in origins if not origin.refusal), origins[0])
    if first.refusal:
        raise Error(f"{file} differs between targets, and {first.refusal}")
    if not all(are_equivalent(first.variant, other.variant) for other in origins):
        raise ambiguous(file, [origin.place for origin in origins])
    return first


def are_equivalent(one: Variant | None, other: Variant | None) -> bool:
    if one is None or other is None or one is other:
        return one is other
    if one.copies.keys() != other.copies.keys():
        return False
    return all(files.have_same_content(copy, other.copies[processor]) for processor, copy in one.copies.items())


def ambiguous(file: str, places: list[str]) -> Error:
    return Error(
        f"{file} equals several files, of which some differ between targets: {', '.join(dict.fromkeys(places))}. "
        "Install it under its own name with an .install file, and make a link with dh_link."
    )
