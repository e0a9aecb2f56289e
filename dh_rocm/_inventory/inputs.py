"""Reads the paths that a person names, whatever each of them is."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from .._errors import InputError
from .._formats import any_file
from .._formats.any_file import HEAD_SIZE, LOOSE_FORMS, form_of, is_wrapped
from .._formats.archives import DEB, SNIFFED_SIZE, TAR, ZIP, archive_kind, archive_kind_by_name, ends_as_a_zip_file
from .._formats.compression import head_inside
from .._formats.model import Effort
from .._formats.window import Window
from .._gpu.kernel_stores import KPACK_PLACEHOLDER
from .file import DAMAGED, DOCUMENTS, kind_inside, unreadable
from .folder import opened, read_file, read_folder
from .package import File, Package, Progress, adopt_thin_members

if TYPE_CHECKING:
    from .changes import ListedDeb

_MOST_AT_ONCE = 4


class Input(NamedTuple):
    path: str
    packages: list[Package]
    problems: list[str]  # what could not be opened
    bystanders: list[Package]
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
            inputs.append(Input(path, packages=[], problems=[str(failure)], bystanders=[]))
        else:
            inputs.append(Input(path, packages=[], problems=[], bystanders=[], is_upload=is_upload))
            jobs += [(inputs[-1], read) for read in readers]
    for (owner, _), outcome in zip(jobs, _run([read for _, read in jobs]), strict=True):
        if isinstance(outcome, str):
            owner.problems.append(outcome)
        else:
            owner.packages.extend(package for package in outcome if not package.is_bystander)
            owner.bystanders.extend(package for package in outcome if package.is_bystander)
    return inputs


def read_one(path: str, effort: Effort, progress: Progress | None = None) -> Package:
    """One file, .deb or other archive, and nothing that it refers to."""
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
            kind = _kind_of(path, window)
            if kind == DEB:
                return [partial(self._deb, path)], False
            if kind in (ZIP, TAR):
                return [partial(self._archive, path, kind)], False
            if kind:
                raise InputError(
                    f"cannot open {path}: this kind of file is not read ({kind}). Unpack it, and give the result."
                )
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
        packages = []
        read: Callable[[str], list[Package]]
        for name, file in sorted(folder.files.items()):
            if file.contents and file.contents.form == any_file.DEB:
                read = self._deb
            elif name.endswith(".whl") and file.link is None and not name.startswith(DOCUMENTS):
                read = self._wheel_in_folder
            else:
                continue
            del folder.files[name]
            try:
                packages += read(os.path.join(path, name))
            except InputError as failure:
                folder.add(unreadable(name, str(failure)))
        for package in packages:
            package.was_found = True
        folder.is_bystander = not folder.readable() and not all(package.is_bystander for package in packages)
        return [folder, *packages]

    def _wheel_in_folder(self, path: str) -> list[Package]:
        """One that has no use for a GPU, such as the pip that comes with Python, is not asked for any."""
        (wheel,) = self._archive(path, ZIP)
        found = [contents for _, contents in wheel.readable()]
        is_for_gpus = any(each.units or each.kpack_name or each.store or each.calls_rocm for each in found)
        wheel.is_bystander = not (is_for_gpus or wheel.error or any(each.error for each in found))
        return [wheel]

    def _archive(self, path: str, kind: str) -> list[Package]:
        from .archive import read_archive

        with opened(path) as window:
            return [read_archive(path, window, kind, self.effort, self.progress)]

    def _loose_file(self, path: str) -> list[Package]:
        package = read_loose(path, self.effort)
        contents = package.files[path].contents
        if path.endswith((".deb", ".udeb", ".ddeb")) and not (contents and contents.units):
            raise InputError(f"cannot open {path}: it is not a Debian package. Build or download it again.")
        return [package]


def _kind_of(path: str, window: Window) -> str:
    """Returns the kind of archive that a named file is. Its bytes decide, and only then its name."""
    head = window.peek(0, SNIFFED_SIZE)
    if archive_kind(head) or form_of(head[:HEAD_SIZE]):
        return archive_kind(head)
    if not is_wrapped(head) and ends_as_a_zip_file(window):
        return ZIP
    inside = head_inside(window)
    if inside and form_of(inside[:HEAD_SIZE]) in LOOSE_FORMS:
        return ""
    kind = kind_inside(path, inside)
    return TAR if kind == DAMAGED else kind or archive_kind_by_name(path)  # the reader of tarballs names the damage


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
