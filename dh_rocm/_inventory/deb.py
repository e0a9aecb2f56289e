"""Binary packages."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from .._errors import FormatError, InputError
from .._formats import ar, limits
from .._formats.any_file import HEAD_SIZE
from .._formats.model import Effort
from .._formats.spool import Spool
from .._formats.tar import TarStream
from .._formats.window import Window
from .._system.jobs import Jobs
from .file import File, from_head, from_window, is_slow_to_read, needs_reading
from .package import OVERRIDES_FOLDER, Package, Progress

_LARGEST_JOB = 8 * limits.MIB  # it is held in memory while it waits


def read_deb(path: str, window: Window, effort: Effort, progress: Progress | None = None) -> Package:
    package = Package(path)
    package.is_deb = True
    has_data = False
    try:
        for name, body in ar.members(window):
            if body and name.startswith("control.tar") and not package.fields:
                package.fields = _read_control(body)
            elif body and name.startswith("data.tar") and package.fields and not has_data:
                has_data = True
                _read_data(body, package, effort, progress)
        if not has_data:
            raise FormatError("it lacks control.tar or data.tar")
    except FormatError as failure:
        if not package.fields:
            raise InputError(f"cannot open {path}: {failure}. Build or download it again.") from None
        package.error = str(failure)
    package.resolve_thin_archives()
    return package


def _read_control(body: Window) -> dict[str, str]:
    from debian.deb822 import Deb822

    text = ""
    stream = TarStream(body)
    for member in stream.members():
        if inner_path(member.name) == "control" and member.isreg():
            text = stream.read(member.size).decode(errors="replace")
    try:
        fields = {name.lower(): value for name, value in Deb822(text.split("\n")).items()}
    except ValueError as failure:
        raise FormatError(f"its control file is corrupt: {failure}") from None
    if not fields.get("package"):
        raise FormatError("it has no control file that names the package")
    return fields


def _read_data(body: Window, package: Package, effort: Effort, progress: Progress | None) -> None:
    stream = TarStream(body)
    with Spool() as spool, Jobs() as jobs:
        for member in stream.members():
            path = inner_path(member.name)
            if member.isdir():
                package.folders.add(path)
            elif member.issym():
                package.add(File(path, 0, link=member.linkname))
            elif member.islnk():
                jobs.finish()
                original = package.files.get(inner_path(member.linkname))
                if original is None:
                    raise FormatError(f"{path} is a hard link to a file that the package does not hold")
                package.add(original._replace(path=path))
                package.hard_links[path] = original.path
            elif member.isreg():
                head = stream.read(min(member.size, HEAD_SIZE))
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


def inner_path(name: str) -> str:
    return os.path.normpath(name).lstrip("/")
