"""The members of a wheel, a zip file or a tarball, and of a package's tar archive."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from .._errors import FormatError, InputError
from .._formats import limits
from .._formats.archives import SNIFFED_SIZE, TAR
from .._formats.model import Effort
from .._formats.spool import Spool
from .._formats.window import Window
from .._system.jobs import Jobs
from .file import File, from_head, from_window, is_slow_to_read, needs_reading
from .package import OVERRIDES_FOLDER, UNPACK_IT, Package, Progress

if TYPE_CHECKING:
    from zipfile import ZipInfo

    from .._formats.tar import TarStream
    from .._formats.zip import Zip

_LARGEST_JOB = 8 * limits.MIB  # of a tar archive, whose member is held in memory while it waits
_SMALLEST_JOB = 1 << 16  # of a zip file. A smaller member is inflated faster than it is handed over


def read_archive(path: str, window: Window, kind: str, effort: Effort, progress: Progress | None = None) -> Package:
    """Reads a zip file or a tarball. As with a .deb, what came before any damage is kept."""
    package = Package(path)
    package.packing = kind
    try:
        if kind == TAR:
            from .._formats.tar import TarStream

            add_tar_members(TarStream(window, is_package=False), package, effort, progress)
        else:
            from .._formats.zip import Zip

            _add_zip_members(Zip(window), package, effort, progress)
    except FormatError as failure:
        if not package.files:
            raise InputError(f"cannot open {path}: {failure}. Download it again. {UNPACK_IT}") from None
        package.error = str(failure)
    package.resolve_thin_archives()
    _refuse_a_mere_wrapping(package)
    return package


def _refuse_a_mere_wrapping(package: Package) -> None:
    """Refuses an archive whose substance is other archives, such as a saved image, whose layers replace each other."""
    inner = sorted(package.unread_archives(), key=lambda file: -file.size)
    is_mostly_archives = 2 * sum(file.size for file in inner) > sum(file.size for file in package.files.values())
    if is_mostly_archives and not package.error and not any(contents.units for _, contents in package.readable()):
        raise InputError(
            f"cannot open {package.origin}: it holds other archives, such as {inner[0].path}, and those are not read. "
            "Unpack it, and give those. For a container image, give what docker export or podman export writes."
        )


def add_tar_members(stream: "TarStream", package: Package, effort: Effort, progress: Progress | None) -> None:
    from .._formats.tar import GNU_FOLDER

    seen = set()
    with Spool() as spool, Jobs() as jobs:
        for member in stream.members():
            path = inner_path(member.name)
            if member.isdir() or member.type == GNU_FOLDER:
                package.folders.add(path)
                continue
            if path in seen:  # the later one wins, as when it is unpacked
                jobs.finish()
                package.repeated.append(path)
            seen.add(path)
            if member.issym():
                package.add(File(path, 0, link=member.linkname))
            elif member.islnk():
                jobs.finish()
                original = package.files.get(inner_path(member.linkname))
                if original is None:
                    raise FormatError(f"{path} is a hard link to a file that the archive does not hold")
                package.add(original._replace(path=path))
                package.hard_links[path] = package.hard_links.get(original.path, original.path)
            elif member.isreg():
                head = stream.read(min(member.size, SNIFFED_SIZE))
                # An ELF file's section table is at its end, so one pass cannot read it.
                pieces: Iterable[memoryview] = chain([memoryview(head)], stream.take(member.size - len(head)))
                if progress:
                    pieces = _reporting(pieces, f"{package.name}: {path}", progress)
                if is_slow_to_read(head, effort) and member.size <= _LARGEST_JOB:
                    jobs.start(partial(from_window, path, Window.of_bytes(b"".join(pieces)), effort), package.add)
                elif needs_reading(path, head, effort):
                    package.add(from_window(path, spool.window(pieces, member.size), effort))
                else:
                    package.add(from_head(path, member.size, head))
                    if os.path.dirname(path) == OVERRIDES_FOLDER and len(package.overrides) < limits.MIB:
                        package.overrides += os.fsdecode(head + stream.read(member.size - len(head))) + "\n"
        jobs.finish()


def _reporting(pieces: Iterable[memoryview], name: str, progress: Progress) -> Iterator[memoryview]:
    for piece in pieces:
        progress(name)
        yield piece


def _add_zip_members(archive: "Zip", package: Package, effort: Effort, progress: Progress | None) -> None:
    from .._formats.zip import is_link

    members = zip_members(archive, package)
    is_wheel = any(map(is_wheels_record, members))  # pip makes no links
    with Jobs() as jobs:
        for path, member in members.items():
            if progress:
                progress(f"{package.name}: {path}")
            if is_link(member) and not is_wheel and member.file_size <= limits.NAME_LENGTH:
                package.add(File(path, 0, link=os.fsdecode(b"".join(archive.pieces(member)))))
            elif member.file_size < _SMALLEST_JOB:
                package.add(_read_zip_member(archive, path, member, effort))
            else:
                jobs.start(partial(_read_zip_member, archive, path, member, effort), package.add)
            if os.path.dirname(path) == OVERRIDES_FOLDER and len(package.overrides) + member.file_size < limits.MIB:
                package.overrides += os.fsdecode(b"".join(archive.pieces(member))) + "\n"
        jobs.finish()


def zip_members(archive: "Zip", package: Package | None = None) -> dict[str, "ZipInfo"]:
    """Returns the files by path. Of two with one path the later wins. A package is told of that, and of the folders."""
    from .._formats.zip import name_of

    members = {}
    for member in archive.members:
        path = inner_path(name_of(member))
        if member.filename.endswith("/"):
            if package:
                package.folders.add(path)
            continue
        if package and path in members:
            package.repeated.append(path)
        members[path] = member
    return members


def _read_zip_member(archive: "Zip", path: str, member: "ZipInfo", effort: Effort) -> File:
    """Each member is inflated to its end, since only its checksum shows damage."""
    pieces = archive.pieces(member)
    first = next(pieces, b"")
    if not needs_reading(path, first[:SNIFFED_SIZE], effort):
        for _ in pieces:
            pass
        return from_head(path, member.file_size, first[:SNIFFED_SIZE])
    with Spool() as spool:
        window = spool.window(chain([first], pieces), member.file_size)
        window.peek(window.size - 1, 1)
        return from_window(path, window, effort)


def is_wheels_record(path: str) -> bool:
    return path.endswith(".dist-info/RECORD") and path.count("/") == 1


def inner_path(name: str) -> str:
    """Returns a member's path. It is only ever a key, so one that starts with .. leads nowhere."""
    return os.path.normpath(name).lstrip("/")
