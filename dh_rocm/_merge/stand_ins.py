"""Finds the stand-ins in the packages, wherever dh_install or a hook has put them."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from .._errors import Error
from .._layout.paths import link_target
from .._system import files
from .installs import Variant, load_merges
from .origins import Origins, ambiguous, are_equivalent
from .source import Source

EDIT_AFTER_THE_SPLIT = "Make that change in execute_after_dh_rocm_split, to debian/*/usr/lib/*/rocm-targets/*/."


class StandIns:
    def __init__(self, source: Source, taken: Collection[str] = ()) -> None:
        """`taken` has the files and folders that debhelper's commands logged."""
        self._source = source
        self._taken = taken
        self._merges = load_merges(source.processors)
        # A place is a path with its tree. What a later merge says of it replaces what an earlier one said.
        self._by_place: dict[str, Variant | str] = {}  # a shared file has its stamp
        self._folders_by_place: dict[str, list[str]] = {}
        self._by_path: dict[str, list[Variant]] = defaultdict(list)
        self._stamps_by_path: dict[str, set[str]] = defaultdict(set)
        self._folders_by_path: dict[str, list[str]] = {}
        for merge in self._merges:
            self._by_place |= {f"{merge.destination}/{path}": merge.variant(path) for path in merge.variants}
            self._by_place |= {f"{merge.destination}/{path}": stamp for path, stamp in merge.shared.items()}
            self._folders_by_place |= {f"{merge.destination}/{path}": own for path, own in merge.folders.items()}
            if merge.is_upstreams:
                self._folders_by_path |= merge.folders
                for path, stamp in merge.shared.items():
                    self._stamps_by_path[path].add(stamp)
        for known in self._by_place.values():
            if isinstance(known, Variant):
                self._by_path[known.path].append(known)
        self._found: set[str] = set()
        self._unexplained: list[str] = []

    @cached_property
    def _origins(self) -> Origins:
        return Origins(self._source, self._merges, self._taken)

    def processors_with_folder(self, root: str, path: str) -> list[str]:
        known = self._folders_by_place.get(f"{root}/{path}") or self._folders_by_path.get(path)
        return known or self._source.processors

    def find(self, root: str, path: str) -> Variant | None:
        """Returns each target's copy of a file, or None if it is the same for every target."""
        file = f"{root}/{path}"
        known, stamp = self._by_place.get(file), files.stamp(file)
        if known == stamp or (known is None and stamp in self._stamps_by_path[path]):
            return None
        expected = self._by_path[path] if known is None else []
        if isinstance(known, Variant):
            expected = [known]
        matching = [variant for variant in expected if _stands_in(file, variant)]
        if not all(are_equivalent(matching[0], variant) for variant in matching):
            raise ambiguous(file, [variant.stand_in for variant in matching])
        variant = matching[0] if matching else self._trace(file, expected)
        if variant:
            self._found.add(variant.stand_in)
        return variant

    def _trace(self, file: str, expected: list[Variant]) -> Variant | None:
        """Finds a file's variant by its bytes.

        `expected` has the variants whose path the file has, and not their bytes.
        """
        if origin := self._origins.trace(file):
            return origin.variant
        # A link can only have been replaced, and that is meant for every target.
        if any(not os.path.islink(variant.original) for variant in expected):
            raise _edited(file)
        if not os.path.islink(file):
            self._unexplained.append(file)
        return None

    def doubts(self, names_in_packages: Collection[str]) -> Iterator[str]:
        """Yields a warning for each file that looks like an edited copy of a per-target one.

        Every package must have been searched.

        `names_in_packages` has the per-target files that an earlier step has found already.
        """
        settled = set(names_in_packages)
        for merge in self._merges:
            if not merge.is_upstreams:
                settled.update(map(os.path.basename, merge.variants))
        for file in self._unexplained:
            name = os.path.basename(file)
            namesakes = [] if name in settled else self._origins.variants_named(name)
            found = [variant for variant in namesakes if variant.stand_in in self._found]
            lost = [variant for variant in namesakes if not _is_among(variant, found)]
            if any(self._origins.was_taken(each.stand_in) or not os.path.lexists(each.stand_in) for each in lost):
                raise _edited(file)
            suspects = [] if found else [variant.stand_in for variant in lost]
            if not os.lstat(file).st_size:
                suspects += self._origins.empty_stand_ins
            if suspects:
                yield (
                    f"every target gets the same {file}, although {suspects[0]} differs between targets. If a hook "
                    f"derives one from the other, install it unchanged and under its own name. {EDIT_AFTER_THE_SPLIT}"
                )


def _is_among(variant: Variant, others: list[Variant]) -> bool:
    return any(are_equivalent(variant, other) for other in others)


def _stands_in(file: str, variant: Variant) -> bool:
    if os.path.islink(file) and os.path.islink(variant.original):  # dh_link spells a link's text anew
        return link_target(variant.path, os.readlink(file)) == link_target(variant.path, os.readlink(variant.original))
    return files.have_same_content(file, variant.original)


def _edited(file: str) -> Error:
    return Error(
        f"{file} differs between targets, and was changed after dh_auto_install, which reached one target's copy only. "
        + ("dh_installman does that to a page that is not UTF-8: convert it. " if "/man/" in file else "")
        + EDIT_AFTER_THE_SPLIT
    )
