"""Finds the libraries that a linked file needs, as the dynamic loader would. Nothing is run."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from .._errors import Error
from .._formats import elf
from .._formats.any_file import HEAD_SIZE, HOST_ELF, form_of
from .._system import programs, root
from .folder import opened

ORIGIN = re.compile(r"\$(?:ORIGIN\b|\{ORIGIN\})")


class Linking(NamedTuple):
    """What the loader and the debugger read in a program or a shared library."""

    kind: bytes  # the class, the byte order and the machine, which a library must share
    is_program: bool
    soname: str
    needed: list[str]
    run_path: list[str]
    is_run_path_inherited: bool
    build_id: bytes
    build_id_offset: int


class Libraries(NamedTuple):
    found: dict[str, str]  # the real files in the order of loading, each with the name under which it was found
    missing: list[str]  # by name
    askers: dict[str, str]  # for each name, that of the first file which needs it


def read_linking(file: str) -> Linking | None:
    """Returns None for a file that is not ELF, or cannot be read. A damaged one is for the check to report."""
    try:
        with opened(file) as window:
            head = window.peek(0, HEAD_SIZE)
            if form_of(head) != HOST_ELF:
                return None
            linked = elf.Elf(window)
            build_id, build_id_offset = linked.build_id()
            return Linking(
                kind=head[4:6] + head[18:20],
                is_program=linked.is_program(),
                soname="".join(linked.dynamic_strings(elf.DT_SONAME)[:1]),
                needed=linked.needed_libraries(),
                run_path=linked.run_path(),
                is_run_path_inherited=linked.has_inherited_run_path(),
                build_id=build_id,
                build_id_offset=build_id_offset,
            )
    except Error:
        return None


@cache
def needed_libraries(file: str) -> Libraries:
    """Returns all that it needs, directly or not.

    A name is looked up once, for the first file that asks for it, and not at all if it is a loaded file's soname.
    """
    libraries = Libraries({}, [], {})
    first = read_linking(file)
    if first is None:
        return libraries
    start = real_file(file) if first.is_program else os.path.abspath(file)
    loaded: list[tuple[str, Linking, list[str]]] = [(start, first, [])]
    names: set[str] = set()
    by_inode: dict[tuple[int, int], str] = {}
    for place, linking, inherited in loaded:
        folders, inherited = _search_path(place, linking, inherited)
        for name in linking.needed:
            if name in names:
                continue
            names.add(name)
            libraries.askers[os.path.basename(name)] = os.path.basename(place)
            for candidate in _candidates(name, folders):
                real = real_file(candidate)
                library = read_linking(real)
                if library and library.kind == first.kind:
                    status = os.stat(real)  # a hard link to a loaded file is that file
                    libraries.found.setdefault(by_inode.setdefault((status.st_dev, status.st_ino), real), candidate)
                    names.add(library.soname)
                    loaded.append((candidate, library, inherited))
                    break
            else:
                libraries.missing.append(name)
    return libraries


def installed_library(name: str) -> str | None:
    """Returns the real file that a program of this machine's architecture gets for a name, if it has no run path."""
    return _first_usable(_candidates(name, _from_environment()))


def library_on_run_path(name: str, run_path: list[str], file: str | None) -> str | None:
    """Returns the real file to which a run path leads. `file` is the one that has the run path, if it is on disk."""
    folders = [_expanded(folder, file or "") for folder in run_path if file or not ORIGIN.search(folder)]
    return _first_usable(f"{folder}/{name}" for folder in folders)


def _first_usable(candidates: Iterable[str]) -> str | None:
    own = read_linking(sys.executable)
    for candidate in map(real_file, candidates):
        library = read_linking(candidate)
        if own and library and library.kind == own.kind:
            return candidate
    return None


def _from_environment() -> list[str]:
    return [folder for folder in re.split("[:;]", os.environ.get("LD_LIBRARY_PATH", "")) if folder]


def _expanded(folder: str, place: str) -> str:
    if folder.startswith("/"):
        return root.outside(folder)
    return ORIGIN.sub(lambda _: os.path.dirname(place) or ".", folder)


def _search_path(place: str, linking: Linking, inherited: list[str]) -> tuple[list[str], list[str]]:
    """Returns the folders that come before the system's, and those that the file's own libraries inherit."""
    own = [_expanded(folder, place) for folder in linking.run_path]
    from_environment = _from_environment()
    if own and not linking.is_run_path_inherited:
        return from_environment + own, inherited
    return own + inherited + from_environment, own + inherited


def _candidates(name: str, folders: list[str]) -> Iterator[str]:
    if "/" in name:
        yield root.outside(name) if name.startswith("/") else name
        return
    yield from (f"{folder}/{name}" for folder in folders)
    yield from (root.outside(path) for known, path in _loader_cache() if known == name)
    for folder in ("/usr/lib/*-linux-*", "/lib/*-linux-*", "/usr/lib", "/lib"):
        yield from (f"{each}/{name}" for each in sorted(glob.glob(glob.escape(root.outside("")) + folder)))


@cache
def _loader_cache() -> list[tuple[str, str]]:
    if not os.path.exists("/sbin/ldconfig"):
        return []
    listing = programs.output(["/sbin/ldconfig", "-p", "-C", root.outside("/etc/ld.so.cache")], may_fail=True)
    return re.findall(r"^\t(\S+) \(.*\) => (.*)$", listing, re.MULTILINE)


def real_file(file: str) -> str:
    """Returns the file with every link followed, inside DPKG_ROOT if it is there."""
    top = root.outside("")
    path = file.removeprefix(top) if top and file.startswith(f"{top}/") else root.inside(file)
    return root.real_file(path) if path else os.path.realpath(file)
