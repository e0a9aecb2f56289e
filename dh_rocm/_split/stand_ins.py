"""Finds the stand-ins in a package, wherever dh_install or a hook has put them."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from .._errors import Error
from .._system import files
from .installs import Installed, Variant, is_shared
from .source import BuildFolder


class StandIns:
    def __init__(self, installed: Installed, from_build_folders: Iterable[Variant] = ()) -> None:
        self._shared = installed.shared
        self._by_path: dict[str, list[Variant]] = defaultdict(list)
        self._by_name: dict[str, list[Variant]] = defaultdict(list)
        self._by_size: dict[int, list[Variant]] = defaultdict(list)
        self._shared_by_name: dict[str, list[str]] = defaultdict(list)
        for variant in (*installed.variants, *from_build_folders):
            self._by_path[variant.path].append(variant)
            self._by_name[os.path.basename(variant.path)].append(variant)
            self._by_size[os.lstat(variant.original).st_size].append(variant)
        for path, place in installed.shared.items():
            self._shared_by_name[os.path.basename(path)].append(place)

    def find(self, root: str, path: str) -> Variant | None:
        file, name = os.path.join(root, path), os.path.basename(path)
        if at_path := self._by_path.get(path):
            # dh_link rewrites links, so a link's text proves nothing.
            matching = [v for v in at_path if _same(file, v.original) or all(map(os.path.islink, (file, v.original)))]
            if not matching:
                raise _edited(file)
            return _only(file, matching)
        if path in self._shared:
            return None
        named = self._by_name.get(name, [])
        matching = [variant for variant in named if _same(file, variant.original)]
        is_also_shared = any(_same(file, place) for place in self._shared_by_name.get(name, []))
        if not matching and not is_also_shared:
            if any(_same(file, variant.stand_in) or not os.path.lexists(variant.stand_in) for variant in named):
                raise _edited(file)
            size = 0 if os.path.islink(file) else os.lstat(file).st_size
            matching = [variant for variant in self._by_size.get(size, []) if size and _same(file, variant.original)]
        if matching and is_also_shared:
            raise _ambiguous(file)
        return _only(file, matching) if matching else None


def variants_in_build_folders(taken: Iterable[str], build_folders: list[BuildFolder]) -> Iterator[Variant]:
    """An .install file can name something in the build folder, where only one target's is in place."""
    sources = sorted({os.path.relpath(path) for path in taken})
    for place, folders in build_folders:
        for source in sources:
            if not f"{source}/".startswith(f"{place}/"):
                continue
            for file in [f"{source}/{path}" for path in files.files_in(source)] or [source]:
                places = {gfx: folder + file.removeprefix(place) for gfx, folder in folders.items()}
                copies = {gfx: copy for gfx, copy in places.items() if os.path.lexists(copy)}
                # What only the folder in place has was made by a hook, once, for all.
                if len(copies) > 1 and not files.is_folder(file) and not is_shared(copies, list(folders)):
                    yield Variant(file, copies, file)


def _same(one: str, other: str) -> bool:
    if os.path.islink(one) or os.path.islink(other):
        return os.path.islink(one) and os.path.islink(other) and os.readlink(one) == os.readlink(other)
    return os.path.isfile(one) and os.path.isfile(other) and filecmp.cmp(one, other, shallow=False)


def _only(file: str, candidates: list[Variant]) -> Variant:
    first, *others = candidates
    for other in others:
        if other.copies.keys() != first.copies.keys() or not all(
            _same(c, other.copies[g]) for g, c in first.copies.items()
        ):
            raise _ambiguous(file)
    return first


def _edited(file: str) -> Error:
    return Error(
        f"{file} differs between targets, and was changed after dh_auto_install, which reached one target's copy only. "
        "Make that change in execute_after_dh_rocm_split, to debian/*/usr/lib/*/rocm-targets/*/."
    )


def _ambiguous(file: str) -> Error:
    return Error(
        f"{file} was moved, and equals several installed files, of which some differ between targets. "
        "Install it at upstream's own path, and make a link with dh_link."
    )
