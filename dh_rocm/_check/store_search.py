"""Looks for a library's kernels among the files that were given, as the library would once they are installed."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from .._formats.any_file import KPACK, LOOSE_FORMS
from .._formats.model import Unit
from .._gpu.file_names import processors_in
from .._gpu.kernel_stores import KPACK_PLACEHOLDER, StoreUse
from .._gpu.targets import Target, parse_id, serves, uncovered
from .._inventory.file import File
from .._inventory.needs import Need, relations_of
from .._inventory.package import Package
from .._inventory.users import Links
from .._layout.family import Family
from .._layout.paths import in_prefix, ordinary_path, prefix_processor
from .subject import Item

_WHEELS_ROOT = re.compile(r"^[^/]+\.data/(plat|pure)lib/")  # pip puts what is there beside a wheel's other files


class KpackArchive(NamedTuple):
    path: str
    units: list[Unit]  # the host file's, with only the code that a GPU gets by opening it


class StoreSearch:
    def __init__(self, own: Sequence[Package], given: Sequence[Package], family: Family) -> None:
        """`own` are the subject's packages. Of the others that were given, it sees those that it depends on."""
        self._own = own
        packages, self._absent = _with_dependencies(own, given)
        # Whether a family's own parts are at hand is known from their names.
        self._absent = [need for need in self._absent if need.name not in (family.for_all, family.any_part)]
        self._files = {path: file for each in reversed(packages) for path, file in (each.excluded | each.files).items()}
        self._links = Links(self._files)
        self._on_disk = {library: folder for each in own for library, folder in each.store_folders.items()}
        self._kpack_archives: dict[str, list[KpackArchive]] = {}  # by host file
        self._names: dict[str, set[str]] = defaultdict(set)  # of what is in each folder
        for folder in set().union(*(package.folders for package in packages)):
            self._names[folder] = set()
        for path in [*self._files, *self._names]:
            folder, name = os.path.split(path)
            while name and name not in self._names[folder]:
                self._names[folder].add(name)
                folder, name = os.path.split(folder)

    def folders_of(self, library: Item, use: StoreUse) -> list[str]:
        """Returns the folders that a library tries, in order."""
        if library.path in self._on_disk:
            return [self._on_disk[library.path]]
        bases = dict.fromkeys(map(os.path.dirname, [library.path, *self._links_to.get(library.path, ())]))
        return [_joined(base, folder) for base in bases for folder in use.folders]

    @cached_property
    def _links_to(self) -> dict[str, list[str]]:
        links = defaultdict(list)
        for path in sorted(path for path, file in self._files.items() if file.link):
            links[self._links.resolved(path)].append(path)
        return links

    def usual_folder(self, library: Item, use: StoreUse) -> str:
        return self._on_disk.get(library.path) or _joined(os.path.dirname(library.path), use.usual_folder)

    def has_folder(self, folder: str, target: Target | None) -> bool:
        return any(self._links.resolved(place) in self._names for place in self._places(folder, target))

    def files_named(self, folder: str, pattern: str, target: Target | None) -> list[File]:
        """Returns the files in a folder that match, and all that are in the folders that match."""
        found: list[File] = []
        for place in map(self._links.resolved, self._places(folder, target)):
            for name in sorted(self._names.get(place, ())):
                if fnmatchcase(name, pattern):
                    found += self._files_below(os.path.join(place, name), set())
        return found

    def has_kernels_in(self, folder: str) -> bool:
        return any(file.contents and file.contents.form in LOOSE_FORMS for file in self.files_named(folder, "*", None))

    def _files_below(self, path: str, seen: set[str]) -> Iterator[File]:
        real = self._links.resolved(path)
        if real in seen:
            return
        seen.add(real)
        if real in self._files and self._files[real].link is None:
            yield self._files[real]
        for name in sorted(self._names.get(real, ())):
            yield from self._files_below(os.path.join(real, name), seen)

    def _places(self, path: str, target: Target | None) -> list[str]:
        """Returns where the files that appear at a path are kept: there, and in the prefix that a GPU would select."""
        ordinary = ordinary_path(path)
        prefixes = [
            prefix for name, prefix in self._prefixes.items() if target is None or serves(name, target.processor)
        ]
        in_wheel = _WHEELS_ROOT.sub("", ordinary)
        places = [path, *(in_prefix(ordinary, prefix) for prefix in prefixes), ordinary, in_wheel]
        return list(dict.fromkeys([*places, *(f"{root}/{in_wheel}" for root in self._wheels_roots)]))

    @cached_property
    def _wheels_roots(self) -> list[str]:
        return [folder for folder in self._names if _WHEELS_ROOT.fullmatch(f"{folder}/")]

    @cached_property
    def _prefixes(self) -> dict[str, str]:
        return {
            processor: folder
            for folder in self._names
            if (processor := prefix_processor(f"{folder}/")) and not prefix_processor(folder)
        }

    def absent_holder(self, target: Target | None, library: str = "") -> str:
        """Returns a package that is needed, was not given, and may hold a GPU's kernels. Empty if there is none.

        Its name has the GPU's. Or it names no GPU, and has the library's name or the version of the one that needs it.
        """
        for need in self._absent:
            if named := processors_in(need.name):
                if target is None or any(serves(processor, target.processor) for processor in named):
                    return need.name
            elif need.is_pinned or (library and library.lower() in need.name):
                return need.name
        return ""

    def elsewhere(self, library: Item, use: StoreUse, target: Target | None) -> str:
        """Returns where a store may be that is not among the files, in words. Empty if it is nowhere."""
        if library.path in self._on_disk:
            return ""
        return self._not_given(self.absent_holder(target, use.store.soname), self.folders_of(library, use))

    def _not_given(self, holder: str, folders: list[str]) -> str:
        if holder:
            return f"in {holder}, which was not given"
        return next(filter(None, map(self._outside, folders)), "")

    def _outside(self, folder: str) -> str:
        """A folder that was given may lead out of itself, by a link or by "..". What is there is not read."""
        root = self._own[0]
        if root.fields or root.is_loose or not os.path.isdir(f"{root.origin}/{folder}"):
            return ""
        for path in [folder, *(os.path.join(folder, name) for name in sorted(self._names.get(folder, ())))]:
            real = self._links.resolved(path)
            if real not in self._files and real not in self._names and os.path.exists(f"{root.origin}/{path}"):
                return f"in {folder}, which leads out of this folder"
        return ""

    def kpack_archives(self, host: Item) -> list[KpackArchive]:
        """Returns the archives that a host file opens: those of its own names, with a target ID put in."""
        if host.path not in self._kpack_archives:
            paths = host.contents.kpack_paths
            self._kpack_archives[host.path] = [archive for path in paths for archive in self._opened_by(host, path)]
        return self._kpack_archives[host.path]

    def _opened_by(self, host: Item, relative: str) -> Iterator[KpackArchive]:
        pattern = self._kpack_path(_joined(os.path.dirname(host.path), relative))
        matcher = re.compile(re.escape(pattern).replace(KPACK_PLACEHOLDER, "([^/]+)", 1))
        for path, file in self._kpack_files.items():
            match = matcher.fullmatch(self._kpack_path(path))
            named = parse_id(match[1]) if match and match.groups() else None
            if match and file.contents and (named or not match.groups()):
                own = [unit for unit in file.contents.units if unit.kpack_host == host.contents.kpack_name]
                yield KpackArchive(file.path, [_as_opened_for(named, unit) for unit in own])

    def kpack_elsewhere(self, host: Item, target: Target) -> str:
        """Returns where a GPU's archive may be, in words. Empty if it is among the files, or nowhere."""
        held: set[Target] = set()
        for archive in self.kpack_archives(host):
            held.update(*(unit.targets for unit in archive.units))
        if not uncovered([target], held):
            return ""
        folders = [os.path.dirname(_joined(os.path.dirname(host.path), path)) for path in host.contents.kpack_paths]
        return self._not_given(self.absent_holder(target), folders)

    def _kpack_path(self, path: str) -> str:
        """Returns one spelling for all the paths of a file."""
        if self._own[0].is_loose:
            return os.path.abspath(path)
        real = os.path.join(self._links.resolved(os.path.dirname(path)), os.path.basename(path)).lstrip("/")
        return _WHEELS_ROOT.sub("", ordinary_path(real))

    @cached_property
    def _kpack_files(self) -> dict[str, File]:
        ends = {path: self._links.end_of(file) for path, file in self._files.items()}
        return {path: file for path, file in ends.items() if file.contents and file.contents.form == KPACK}


def _joined(folder: str, relative: str) -> str:
    return os.path.normpath(os.path.join(folder, relative))


def _as_opened_for(name: Target | None, unit: Unit) -> Unit:
    """Returns a unit of an archive that only the GPUs of one name open, with the targets that it then serves."""
    if name is None:
        return unit
    usable = []
    for code in unit.code:
        own = code.target
        agrees = all("" in pair or pair[0] == pair[1] for pair in zip(own[1:], name[1:], strict=True))
        if agrees and (serves(own.processor, name.processor) or serves(name.processor, own.processor)):
            processor = own.processor if name.is_generic else name.processor
            usable.append(code._replace(target=Target(processor, own.sramecc or name.sramecc, own.xnack or name.xnack)))
    return unit._replace(code=tuple(usable))


def _with_dependencies(own: Sequence[Package], given: Sequence[Package]) -> tuple[list[Package], list[Need]]:
    """Returns the packages with those that they need, directly or not, and what they need that was not given."""
    relations = {id(package): relations_of(package) for package in (*own, *given)}
    packages, absent = list(own), []
    for package in packages:
        for need in relations[id(package)].needs:
            if any(need.name in relations[id(other)].names for other in packages):
                continue
            if providers := [other for other in given if need.name in relations[id(other)].names]:
                packages += providers
            elif need.name and package in own:
                absent.append(need)
    return packages, absent
