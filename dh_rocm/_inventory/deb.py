"""Binary packages."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain

from .._errors import FormatError, InputError
from .._formats import ar, limits
from .._formats.any_file import HEAD_SIZE, form_of, read_contents
from .._formats.model import Effort
from .._formats.spool import Spool
from .._formats.tar import TarStream
from .._formats.window import Window
from .package import OVERRIDES_FOLDER, File, Package, Progress


def read_deb(path: str, window: Window, effort: Effort, progress: Progress | None = None) -> Package:
    package = Package(path)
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
    with Spool() as spool:
        for member in stream.members():
            path = inner_path(member.name)
            if member.issym():
                package.add(File(path, 0, link=member.linkname))
            elif member.islnk():
                original = package.files.get(inner_path(member.linkname))
                if original is None:
                    raise FormatError(f"{path} is a hard link to a file that the package does not hold")
                package.add(original._replace(path=path))
                package.hard_links[path] = original.path
            elif member.isreg():
                head = stream.read(min(member.size, HEAD_SIZE))
                contents = None
                if form_of(head):
                    # An ELF file's section table is at its end, so one pass cannot read it.
                    pieces = chain([memoryview(head)], stream.take(member.size - len(head)))
                    shown = _reporting(pieces, f"{package.name}: {path}", progress) if progress else pieces
                    contents = read_contents(spool.window(shown, member.size), effort)
                elif os.path.dirname(path) == OVERRIDES_FOLDER and len(package.overrides) < limits.MIB:
                    package.overrides += os.fsdecode(head + stream.read(member.size - len(head))) + "\n"
                package.add(File(path, member.size, contents))


def _reporting(pieces: Iterable[memoryview], name: str, progress: Progress) -> Iterator[memoryview]:
    for piece in pieces:
        progress(name)
        yield piece


def inner_path(name: str) -> str:
    return os.path.normpath(name).lstrip("/")
