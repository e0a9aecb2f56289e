"""The installed system, which DPKG_ROOT may put in a folder. Paths are absolute, as its own programs see them."""

import os

LONGEST_CHAIN = 40  # of symbolic links, as in Linux


def outside(path: str) -> str:
    """The name under which this process finds a path that has no link in it."""
    return os.environ.get("DPKG_ROOT", "").rstrip("/") + path


def inside(file: str) -> str | None:
    """The path of a file that this process has named; None if it is not in the system's folder."""
    folder, name = os.path.split(os.path.abspath(file))
    path, top = os.path.join(os.path.realpath(folder), name), os.path.realpath(outside("/")).rstrip("/")
    return path.removeprefix(top) if path.startswith(f"{top}/") else None


def resolve(path: str) -> str:
    """With every link followed. The result need not exist."""
    reached, steps, links = "/", path.split("/"), 0
    while steps:
        step = os.path.normpath(os.path.join(reached, steps.pop(0)))
        if links < LONGEST_CHAIN and os.path.islink(outside(step)):
            text = os.readlink(outside(step))
            reached, steps, links = "/" if text.startswith("/") else reached, text.split("/") + steps, links + 1
        else:
            reached = step
    return reached


def real_file(path: str) -> str:
    """The name under which this process finds what the path leads to."""
    return outside(resolve(path))
