"""Reads the paths that a person names, whatever each of them is."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from .._errors import InputError
from .._formats.any_file import DEB, form_of
from .._formats.model import Effort
from .._gpu.kernel_stores import KPACK_PLACEHOLDER
from .folder import opened, read_file, read_folder
from .package import File, Package, Progress, adopt_thin_members

if TYPE_CHECKING:
    from .changes import ListedDeb

_MOST_AT_ONCE = 4


class Input(NamedTuple):
    path: str
    packages: list[Package]
    problems: list[str]  # what could not be opened
    is_upload: bool = False


def read_inputs(paths: Sequence[str], effort: Effort, progress: Progress | None = None) -> list[Input]:
    """One input that cannot be opened does not stop the others."""
    reader = _Reader(effort, progress)
    inputs: list[Input] = []
    jobs: list[tuple[Input, Callable[[], list[Package]]]] = []
    for path in paths:
        try:
            readers, is_upload = reader.plan(path)
        except InputError as failure:
            inputs.append(Input(path, [], [str(failure)]))
        else:
            inputs.append(Input(path, [], [], is_upload))
            jobs += [(inputs[-1], read) for read in readers]
    for (owner, _), outcome in zip(jobs, _run([read for _, read in jobs]), strict=True):
        if isinstance(outcome, str):
            owner.problems.append(outcome)
        else:
            owner.packages.extend(outcome)
    return inputs


def read_one(path: str, effort: Effort, progress: Progress | None = None) -> Package:
    """One file or .deb, and nothing that it refers to."""
    (found,) = read_inputs([path], effort, progress)
    if found.is_upload:
        raise InputError(f"{path} lists several packages. Name one .deb at a time.")
    if found.problems:
        raise InputError(found.problems[0])
    (package,) = found.packages
    if package.is_loose:
        package.files = {path: package.files[path]}
    return package


def _run(jobs: list[Callable[[], list[Package]]]) -> list[list[Package] | str]:
    def attempt(job: Callable[[], list[Package]]) -> list[Package] | str:
        try:
            return job()
        except InputError as failure:
            return str(failure)

    if len(jobs) < 2:
        return [attempt(job) for job in jobs]
    from concurrent.futures import ThreadPoolExecutor

    # Decompression, which takes the time, runs outside the interpreter's lock.
    pool = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_AT_ONCE))
    try:
        return list(pool.map(attempt, jobs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _Reader(NamedTuple):
    effort: Effort
    progress: Progress | None

    def plan(self, path: str) -> tuple[list[Callable[[], list[Package]]], bool]:
        if os.path.isdir(path):
            return [partial(self._folder, path)], False
        with opened(path) as window:
            head = window.peek(0, 4096)
            if form_of(head[:32]) == DEB:
                return [partial(self._deb, path)], False
            is_control_file = head.lstrip().startswith((b"Format:", b"-----BEGIN PGP SIGNED")) and b"\nSource:" in head
            if is_control_file or (path.endswith(".changes") and not form_of(head[:32])):
                from .changes import listed_debs

                return [partial(self._deb, listed.path, listed) for listed in listed_debs(path, window)], True
        return [partial(self._loose_file, path)], False

    def _deb(self, path: str, listed: "ListedDeb | None" = None) -> list[Package]:
        from .deb import read_deb

        with opened(path, follow_link=listed is None) as window:
            if listed:
                listed.verify(window)
            return [read_deb(path, window, self.effort, self.progress)]

    def _folder(self, path: str) -> list[Package]:
        folder = read_folder(path, self.effort, self.progress)
        packages = [folder]
        for name, contents in folder.readable():
            if contents.form == DEB:
                try:
                    packages += self._deb(os.path.join(path, name))
                except InputError as failure:
                    contents.error = str(failure)
        has_own_code = any(contents.form != DEB or contents.error for _, contents in folder.readable())
        return packages if has_own_code or len(packages) == 1 else packages[1:]

    def _loose_file(self, path: str) -> list[Package]:
        package = read_loose(path, self.effort)
        contents = package.files[path].contents
        if path.endswith((".deb", ".udeb", ".ddeb")) and not (contents and contents.units):
            raise InputError(f"cannot open {path}: it is not a Debian package. Build or download it again.")
        return [package]


def read_loose(path: str, effort: Effort) -> Package:
    """A file that is named by itself has no root to stay within, so what it refers to is read too."""

    def neighbour(other: str) -> File | None:
        try:
            return read_file(other, other, effort)
        except InputError:
            return None

    package = Package(path, is_loose=True)
    file = read_file(path, path, effort)
    package.add(file)
    if file.contents:
        adopt_thin_members(path, file.contents, neighbour)
        for archive in map(neighbour, _kpack_archives(path, file.contents.kpack_paths)):
            if archive and archive.contents:
                package.add(archive)
    return package


def _kpack_archives(host: str, search_paths: list[str]) -> list[str]:
    if not search_paths:
        return []
    import glob

    paths = [os.path.join(os.path.dirname(host), relative) for relative in search_paths[:64] if "\0" not in relative]
    patterns = [glob.escape(path).replace(KPACK_PLACEHOLDER, "gfx*") for path in paths]
    return [found for pattern in patterns for found in sorted(glob.glob(pattern))]
