"""Gives another program files that it can map: members of a .deb are taken out, and .gz, .xz and .zst undone."""

from collections.abc import Iterable, Sequence

from .._errors import InputError
from .._formats import ar
from .._formats.compression import decompressed
from .folder import opened
from .package import Package


def plain_files(package: Package, paths: Sequence[str], folder: str) -> dict[str, str]:
    """Returns a file for each path: the package's own where that will do, and else a copy in `folder`."""
    if package.is_deb:
        files = _members_of_deb(package, paths, folder)
    else:
        files = {path: package.file_on_disk(path) or path for path in paths}
    for number, path in enumerate(paths):
        contents = package.files[path].contents
        if contents and contents.is_wrapped:
            with opened(files[path]) as window:
                files[path] = _written(f"{folder}/{number}.plain", decompressed(window))
    return files


def _members_of_deb(package: Package, paths: Sequence[str], folder: str) -> dict[str, str]:
    """The copies are named by number, so no name in the package decides where anything is written."""
    from .._formats.tar import TarStream
    from .deb import inner_path

    first_names = {path: package.hard_links.get(path, path) for path in paths}
    places = {name: f"{folder}/{number}" for number, name in enumerate(first_names.values())}
    copies = {}
    with opened(package.origin) as window:
        data = next(body for name, body in ar.members(window) if body and name.startswith("data.tar"))
        stream = TarStream(data)
        for member in stream.members():
            name = inner_path(member.name)
            if member.isreg() and name in places:
                copies[name] = _written(places[name], stream.take(member.size))
    if copies.keys() != places.keys():
        raise InputError(f"{package.origin} changed while it was read")
    return {path: copies[name] for path, name in first_names.items()}


def _written(file: str, pieces: Iterable[bytes | memoryview]) -> str:
    with open(file, "wb") as output:
        output.writelines(pieces)
    return file
