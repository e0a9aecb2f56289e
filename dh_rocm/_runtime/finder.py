"""Works out which HIP runtime each file of an input would use. docs/loading.md lists the clues."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cache, cached_property

from .._formats.model import Contents
from .._gpu.tables import HIP_RUNTIME, RENAMED_BY_WHEEL_TOOLS, RUNTIME_FOR_LINKING
from .._inventory.package import Package, end_of_link
from .._layout import relations
from .._layout.paths import parents
from .releases import ANY_RUNTIME, RELEASES, Runtime, Version, releases_for

_FILE_NAME = re.compile(rf"({HIP_RUNTIME}{RENAMED_BY_WHEEL_TOOLS}\.so)((?:\.\d{{1,9}}){{0,4}})(?:-[0-9a-f]+)?")
_DEPENDENCY = re.compile(rf"{HIP_RUNTIME}-(\d{{1,4}})\b[^(,|]*(?:\((?:>=|>>|=) *(?:\d+:)?(\d{{1,4}})\.(\d{{1,4}}))?")
_BRING_THE_HEADERS = {"libamdhip64-dev", "hipcc"}


class Place(Enum):
    """Where the files will run."""

    ANYWHERE = "only the input tells"
    HERE = "on this machine, or as in a build on one like it"
    ON_THE_INSTALLED_RUNTIME = "the same, also for code that shows no sign of a runtime"


class RuntimeFinder:
    """`packages` are all that were given together, since each may hold a clue for another."""

    def __init__(self, packages: Sequence[Package], place: Place = Place.ANYWHERE) -> None:
        self.packages = packages
        self.place = place
        self._by_folder: dict[int, dict[str, set[Runtime]]] = {}

    def runtime_of(self, package: Package, path: str, contents: Contents) -> Runtime:
        """A file that links to none, such as a loose kernel or a static library, goes with the files beside it."""
        if soname := _soname_in(contents):
            return self._linked(package, path, contents, soname)
        return self._beside(package, path) or self._of_package(package)

    def _linked(self, package: Package, path: str, contents: Contents, soname: str) -> Runtime:
        if shipped := self._shipped(package, path, soname):
            return shipped
        if contents.run_path and (own := self._on_run_path(package, path, contents, soname)):
            return own
        return self._by_soname(soname, _oldest_allowed(package, soname))

    def _shipped(self, package: Package, path: str, soname: str) -> Runtime | None:
        """A wheel or a tarball brings its own. It is part of the input, so it is never run."""
        copies = self._copies.get(soname, [])
        if own := [file for holder, file in copies if holder is package]:
            nearest = max(own, key=lambda file: (len(os.path.commonprefix([file, path])), len(file)))
            version = max(_version_in(soname), _version_in(end_of_link(package.files, nearest)), key=len)
            why = f"it comes with a HIP runtime of its own, {nearest}"
            return _runtime(soname, version, why=why)._replace(is_private=True)
        for holder, file in copies:
            if holder.fields and package.fields:
                version = max(_version_in(end_of_link(holder.files, file)), _package_version(holder), key=len)
                installed = self._by_soname(soname, ())
                is_the_same = installed.library and _version_in(installed.library)[: len(version)] == version
                return installed if is_the_same else _runtime(soname, version, why=f"it would use {holder.name}'s")
        return None

    def _on_run_path(self, package: Package, path: str, contents: Contents, soname: str) -> Runtime | None:
        from .._inventory.libraries import library_on_run_path

        run_path = [folder for folder in contents.run_path if self.place is not Place.ANYWHERE or folder[0] != "/"]
        library = library_on_run_path(soname, run_path, package.file_on_disk(path))
        if library is None or (self.place is not Place.ANYWHERE and library == _installed(soname)):
            return None
        version = max(_version_in(soname), _version_in(library), key=len)
        why = f"its run path leads to another HIP runtime, {library}"
        return _runtime(soname, version, why=why)._replace(is_private=True)

    def _by_soname(self, soname: str, oldest: Version) -> Runtime:
        version = _version_in(soname)
        if self.place is Place.ANYWHERE:
            return _runtime(soname, version, oldest)
        library = _installed(soname)
        if library is None:
            return _runtime(soname, version, oldest, why=f"it would use {soname}, which is not installed")
        installed = _version_in(library)
        if len(installed) > 1 and installed[:2] < oldest:
            why = f"its package depends on HIP {_dotted(oldest)} or later, and {_dotted(installed)} is installed"
            return _runtime(soname, version, oldest, why=why)
        return runtime_in(library)

    def _beside(self, package: Package, path: str) -> Runtime | None:
        """Those of the linked files in the nearest folder that has any."""
        by_folder = self._linked_by_folder(package)
        for folder in (*reversed(parents(path)), ""):
            if folder in by_folder:
                return _one_of(by_folder[folder])
        return None

    def _of_package(self, package: Package) -> Runtime:
        depends = _relations_of(package)
        if sonames := [f"{RUNTIME_FOR_LINKING}.{match[1]}" for match in _DEPENDENCY.finditer(depends)]:
            allowed = [self._by_soname(soname, _oldest_allowed(package, soname)) for soname in sonames]
            return _one_of({runtime for runtime in allowed if runtime.library} or set(allowed))
        if runtimes := self._by_source.get(_source_of(package)):
            return _one_of(runtimes)
        is_for_linking = not _BRING_THE_HEADERS.isdisjoint(relations.packages_in(depends))
        if self.place is Place.ON_THE_INSTALLED_RUNTIME or (self.place is Place.HERE and is_for_linking):
            return newest_installed_runtime()
        return ANY_RUNTIME

    def _linked_by_folder(self, package: Package) -> dict[str, set[Runtime]]:
        if id(package) not in self._by_folder:
            by_folder = self._by_folder[id(package)] = defaultdict(set)
            for path, file in package.files.items():
                if file.contents and (soname := _soname_in(file.contents)):
                    runtime = self._linked(package, path, file.contents, soname)
                    for folder in ("", *parents(path)):
                        by_folder[folder].add(runtime)
        return self._by_folder[id(package)]

    @cached_property
    def _by_source(self) -> dict[str, set[Runtime]]:
        by_source: dict[str, set[Runtime]] = defaultdict(set)
        for package in self.packages:
            by_source[_source_of(package)] |= self._linked_by_folder(package).get("", set())
        return by_source

    @cached_property
    def _copies(self) -> dict[str, list[tuple[Package, str]]]:
        """The runtimes among the files, under each name that may ask for them: libamdhip64.so.5.7.1 also as .so.5."""
        copies = defaultdict(list)
        for package in self.packages:
            for path in package.files:
                if HIP_RUNTIME in path and (match := _FILE_NAME.fullmatch(os.path.basename(path))):
                    for name in {match[0], match[1] + ".".join(match[2].split(".")[:2])}:
                        copies[name].append((package, path))
        return copies


@cache
def newest_installed_runtime() -> Runtime:
    """Without the development package's link, the sonames are tried from one beyond the table's newest."""
    newest = RELEASES[-1].version[0] + 1
    for soname in (RUNTIME_FOR_LINKING, *(f"{RUNTIME_FOR_LINKING}.{major}" for major in range(newest, 4, -1))):
        if library := _installed(soname):
            return runtime_in(library)
    return Runtime(why_not_installed="no HIP runtime is installed")


def runtime_in(library: str) -> Runtime:
    """Returns the runtime that an installed file is. Its real name, such as libamdhip64.so.5.7.31921, tells which."""
    runtime = _runtime(os.path.basename(library), _version_in(library))
    if os.environ.get("DPKG_ROOT", "").strip("/"):
        return runtime._replace(why_not_installed="a runtime below DPKG_ROOT is not run")
    return runtime._replace(library=library)


def _runtime(soname: str, version: Version, oldest: Version = (), why: str = "") -> Runtime:
    name = f"HIP {_dotted(version)}" if len(version) > 1 else soname
    is_renamed = not soname.startswith(RUNTIME_FOR_LINKING)
    return Runtime(name, releases_for(version, oldest), is_private=is_renamed, why_not_installed=why)


def _one_of(runtimes: Iterable[Runtime]) -> Runtime:
    """Returns a runtime of which only that is claimed which holds for all of these."""
    first, *others = sorted(runtimes, key=lambda runtime: (runtime.name, runtime.why_not_installed))
    if not others:
        return first
    names = " or ".join(dict.fromkeys(runtime.name for runtime in (first, *others)))
    possible = set(first.releases).union(*(runtime.releases for runtime in others))
    releases = tuple(release for release in RELEASES if release in possible)
    return Runtime(names, releases, why_not_installed=f"it may use more than one runtime: {names}")


@cache
def _installed(soname: str) -> str | None:
    from .._inventory.libraries import installed_library

    return installed_library(soname)


def _soname_in(contents: Contents) -> str:
    return next((name for name in contents.needed_libraries if _FILE_NAME.fullmatch(name)), "")


def _version_in(path: str) -> Version:
    """Returns (5, 7, 31921) for libamdhip64.so.5.7.31921."""
    match = _FILE_NAME.fullmatch(os.path.basename(path))
    return tuple(map(int, match[2].split(".")[1:])) if match else ()


def _package_version(package: Package) -> Version:
    match = re.match(r"(?:\d+:)?(\d{1,4})\.(\d{1,4})", package.fields.get("version", ""))
    return (int(match[1]), int(match[2])) if match and package.name.startswith(HIP_RUNTIME) else ()


def _oldest_allowed(package: Package, soname: str) -> Version:
    """Returns (5, 6) for libamdhip64.so.5 and "libamdhip64-5 (>= 5.6.1~)"."""
    bounds = []
    for number, major, minor in _DEPENDENCY.findall(_relations_of(package)):
        if major and soname == f"{RUNTIME_FOR_LINKING}.{number}":
            bounds.append((int(major), int(minor)))
    return max(bounds, default=())


def _relations_of(package: Package) -> str:
    return ",".join(package.fields.get(name, "") for name in ("depends", "pre-depends"))


def _source_of(package: Package) -> str:
    """Files that were named one by one belong together if they share a folder."""
    if package.is_loose:
        return os.path.dirname(os.path.abspath(package.origin))
    return package.fields.get("source", package.name).partition(" ")[0] if package.fields else package.origin


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))
