"""A process with two copies of the HIP runtime crashes. What it opens later, by dlopen, is not seen.

libamdhip64.so is usually a link, so it counts as a copy of its own only where its file is seen.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from ..._formats.model import Contents
from ..._gpu.tables import HIP_RUNTIME, RUNTIME_FOR_LINKING
from ..._inventory.libraries import ORIGIN, installed_library, needed_libraries
from ..._inventory.users import Links
from ..._runtime.finder import Place
from ..findings import Finding, finding
from ..subject import Subject

Copies = dict[str, str]  # each runtime's path or name, with the name of the first file that asks for it


def a_process_has_one_runtime(subject: Subject) -> Iterator[Finding]:
    """Reports each program that brings two in, and each library that does so by itself."""
    tree = _Tree(subject)
    for package in subject.packages:
        for path, file in package.files.items():
            if not (file.contents and file.contents.needed_libraries):
                continue
            if package.is_loose or path in package.real_files:
                copies = _on_this_machine(package.real_files.get(path, path))
            else:
                copies = tree.copies_for(path, file.contents) if tree.names_several else {}
            if len(copies) > 1:
                listed = " and ".join(f"{copy} (for {asker})" for copy, asker in copies.items())
                yield finding(
                    "two-runtimes", package.name, path, f"This program would load more than one HIP runtime: {listed}."
                )


def _on_this_machine(file: str) -> Copies:
    """One that is not found counts by its name, since the program needs it to start."""
    libraries = needed_libraries(file)
    names = {real: os.path.basename(found_as) for real, found_as in libraries.found.items()}
    names |= {name: os.path.basename(name) for name in libraries.missing if name != RUNTIME_FOR_LINKING}
    return {copy: libraries.askers[name] for copy, name in names.items() if _is_runtime(name)}


@cache
def _needed_by_installed(name: str) -> list[str]:
    """Returns the names of the runtimes that an installed library needs, directly or not."""
    library = installed_library(name)
    return list(filter(_is_runtime, needed_libraries(library).askers)) if library else []


def _is_runtime(name: str) -> bool:
    return os.path.basename(name).startswith(HIP_RUNTIME)


class _Tree:
    """Does the loader's work among the files that were given. In a build, the installed libraries count too."""

    def __init__(self, subject: Subject) -> None:
        debs = [each for each in subject.runtimes.packages if each.fields and subject.packages[0].fields]
        self._packages = [*debs, *subject.packages]
        self._is_here = subject.runtimes.place is not Place.ANYWHERE
        self._first_names: dict[object, str] = {}

    @cached_property
    def names_several(self) -> bool:
        """Whether two names of the runtime are needed at all, which is rare."""
        names: set[str] = set()
        for package in self._packages:
            for file in package.files.values():
                names.update(file.contents.needed_libraries if file.contents else ())
        if self._is_here:
            names.update(*map(_needed_by_installed, list(names)))
        return sum(map(_is_runtime, names)) > 1

    def copies_for(self, path: str, contents: Contents) -> Copies:
        copies: Copies = {}
        seen = set()
        loaded: list[tuple[str, Contents, list[str]]] = [(path, contents, [])]
        for place, linked, inherited in loaded:
            origin = f"/{os.path.dirname(place)}"
            folders = [origin.join(ORIGIN.split(folder)) for folder in linked.run_path] + inherited
            for name in linked.needed_libraries:
                if name in seen:
                    continue
                seen.add(name)
                if found := self._find(name, folders, place):
                    seen.add(found[1].soname)
                    loaded.append((*found, folders))
                if _is_runtime(name) and (found or name != RUNTIME_FOR_LINKING):
                    copies.setdefault(self._first_name_of(found[0]) if found else name, os.path.basename(place))
                elif self._is_here and not found:
                    copies |= {runtime: name for runtime in _needed_by_installed(name) if runtime not in seen}
                    seen.update(_needed_by_installed(name))
        return copies

    def _first_name_of(self, path: str) -> str:
        """The loader takes a file once, whichever of its hard links it is asked for."""
        package = next(each for each in reversed(self._packages) if path in each.files)
        return self._first_names.setdefault((id(package), package.identity_of(path)), path)

    def _find(self, name: str, folders: list[str], asker: str) -> tuple[str, Contents] | None:
        """Off the run path it takes the nearest file of that name, to which a wrapper script probably leads."""
        links, named = self._files
        on_run_path = [links.resolved(os.path.normpath(f"{folder}/{name}").lstrip("/")) for folder in folders]
        candidates = named.get(name, {})
        by_distance = sorted(candidates, key=lambda path: -len(os.path.commonprefix([path, asker])))
        return next(((path, candidates[path]) for path in [*on_run_path, *by_distance] if path in candidates), None)

    @cached_property
    def _files(self) -> tuple[Links, dict[str, dict[str, Contents]]]:
        """The links, and for each name the linked files that have it or that a link of that name leads to."""
        files = {path: file for package in self._packages for path, file in package.files.items()}
        links = Links(files)
        named: dict[str, dict[str, Contents]] = defaultdict(dict)
        for path, file in files.items():
            end = links.end_of(file)
            if end.contents and end.contents.is_linked:
                named[os.path.basename(path)][end.path] = end.contents
        return links, named
