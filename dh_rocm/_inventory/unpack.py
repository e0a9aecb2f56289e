"""Gives another program files that it can map: members of an archive are taken out, and .gz, .xz and .zst undone."""

from collections.abc import Iterable, Iterator, Sequence

from .._errors import InputError
from .._formats import ar
from .._formats.archives import DEB, ZIP
from .._formats.compression import decompressed
from .._formats.window import Window
from .folder import opened
from .package import Package


def plain_files(package: Package, paths: Sequence[str], folder: str) -> dict[str, str]:
    """Returns a file for each path: the package's own where that will do, and else a copy in `folder`."""
    if package.packing:
        files = _members(package, paths, folder)
    else:
        files = {path: package.file_on_disk(path) or path for path in paths}
    for number, path in enumerate(paths):
        contents = package.files[path].contents
        if contents and contents.is_wrapped:
            with opened(files[path]) as window:
                files[path] = _written(f"{folder}/{number}.plain", decompressed(window))
    return files


def _members(package: Package, paths: Sequence[str], folder: str) -> dict[str, str]:
    """The copies are named by number, so no name in the archive decides where anything is written."""
    first_names = {path: package.hard_links.get(path, path) for path in paths}
    places = {name: f"{folder}/{number}" for number, name in enumerate(first_names.values())}
    copies = {}
    with opened(package.origin) as window:
        for name, pieces in _regular_members(package.packing, window):
            if name in places:
                copies[name] = _written(places[name], pieces)
    if copies.keys() != places.keys():
        raise InputError(f"{package.origin} changed while it was read")
    return {path: copies[name] for path, name in first_names.items()}


def _regular_members(packing: str, window: Window) -> Iterator[tuple[str, Iterator[bytes | memoryview]]]:
    from .._formats.tar import TarStream
    from .._formats.zip import Zip
    from .archive import inner_path, zip_members

    if packing == ZIP:
        archive = Zip(window)
        yield from ((path, archive.pieces(member)) for path, member in zip_members(archive).items())
        return
    if packing == DEB:
        window = next(body for name, body in ar.members(window) if body and name.startswith("data.tar"))
    stream = TarStream(window, is_package=packing == DEB)
    yield from ((inner_path(member.name), stream.take(member.size)) for member in stream.members() if member.isreg())


def _written(file: str, pieces: Iterable[bytes | memoryview]) -> str:
    with open(file, "wb") as output:
        output.writelines(pieces)
    return file
