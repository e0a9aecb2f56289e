"""Reads the store of a library that is on disk, from the folder that the library would open."""

import os
from collections.abc import Iterator, Sequence

from .._formats.model import Effort
from .._gpu.kernel_stores import StoreUse
from .file import File, unreadable
from .folder import add_files
from .libraries import real_file
from .package import Package


def store_beside(library: Package, found_as: str, effort: Effort, *, is_run_here: bool = True) -> Package:
    """Returns the store of a library that is a package by itself, with paths that start at the library's folder."""
    contents = library.files[library.origin].contents
    assert contents and contents.store
    package = Package(os.path.dirname(real_file(library.origin)))
    names = [found_as, real_file(library.origin)]
    add_store(package, library.origin, contents.store, names, package.origin, effort, is_run_here=is_run_here)
    return package


def add_store(
    package: Package,
    library: str,
    use: StoreUse,
    names: Sequence[str],
    top: str,
    effort: Effort,
    *,
    is_run_here: bool = True,
) -> None:
    """Adds the store's files to a package, under their paths from `top`.

    `names` are the library's on disk. It looks beside the one by which it was loaded, or in some versions its real one.
    """
    beside = [real_file(os.path.dirname(name) or ".") for name in names]
    folders = [os.path.normpath(f"{base}/{folder}") for base in beside for folder in use.folders]
    opened = next((folder for folder in folders if os.path.isdir(real_file(folder))), None)
    if is_run_here and os.environ.get(use.store.variable):
        opened = os.path.abspath(os.environ[use.store.variable])
    opened = opened or os.path.normpath(f"{beside[0]}/{use.usual_folder}")
    path = package.store_folders[library] = os.path.relpath(opened, os.path.realpath(top))
    add_files(package, _files_below(package, path, real_file(opened), set()), effort)


def _files_below(package: Package, path: str, folder: str, seen: set[str]) -> Iterator[tuple[str, str]]:
    """Yields each file that the package lacks, by its path there and on disk. Links are followed."""
    if not os.path.isdir(folder) or folder in seen:
        return
    package.folders.add(path)
    try:
        names = sorted(os.listdir(folder))
    except OSError as failure:
        package.add(unreadable(path, f"the folder cannot be listed: {failure.strerror}"))
        return
    for name in names:
        inner, file = f"{path}/{name}", f"{folder}/{name}"
        real = real_file(file) if os.path.islink(file) else file
        if os.path.isdir(real):
            yield from _files_below(package, inner, real, seen | {folder})
        elif os.path.isfile(real) and inner not in package.files:
            package.real_files[inner] = real
            yield inner, real
        elif not os.path.exists(real):
            package.add(File(inner, 0, link=os.readlink(file)))
