"""What a file on disk has beside its bytes: its file system, owner, mode, ACL, capabilities and holes."""

import errno
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress

from .._errors import Error
from .._system import files

OWNER = "owner"
_ACLS = ("system.posix_acl_access", "system.posix_acl_default")
_NAMES = {"security.capability": "capabilities", **dict.fromkeys(_ACLS, "ACL")}
_SIGNATURES = ("security.ima", "security.evm")  # they are of the old bytes, and the kernel writes new ones
_BLOCK = 512  # the unit of st_blocks


def mount_test(root: str) -> Callable[[str, bool], bool]:
    """Returns a test of whether something is mounted at a path below `root`. It is told whether that is a folder.

    A bind mount has its source's device number, and a btrfs subvolume is no mount, so both ways are needed.
    """
    device, top = os.stat(root).st_dev, os.path.realpath(root).rstrip("/")
    places = [line.split(" ")[4] for line in files.read("/proc/self/mountinfo").split("\n") if line]
    mounts = {re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), place) for place in places}

    def is_mount(path: str, is_folder: bool) -> bool:
        # On overlayfs, only folders have the device number of the whole.
        return f"{top}/{path}" in mounts or (is_folder and os.lstat(f"{top}/{path}").st_dev != device)

    return is_mount


def stamp(file: str) -> tuple[int, ...]:
    """Returns what is the same for each name of a file, until that is written or replaced."""
    status = os.lstat(file)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def require_unchanged(file: str, stamped: tuple[int, ...]) -> None:
    """Other programs take no lock: apt may have upgraded a library since it was read."""
    if not os.path.lexists(file) or stamp(file) != stamped:
        raise Error(f"nothing was thinned: another program changed {file} meanwhile. Run this again.")


def has_holes(file: str) -> bool:
    status = os.stat(file)
    return status.st_blocks * _BLOCK < status.st_size


def copy_bytes(source: str, destination: str) -> None:
    """Copies a regular file, whose holes stay holes. Only its owner may read the copy, until it gets its attributes."""
    with open(source, "rb") as original, open(destination, "xb", opener=private) as copy:
        size = os.fstat(original.fileno()).st_size
        for start, end in _data_ranges(original.fileno(), size):
            os.lseek(copy.fileno(), start, os.SEEK_SET)
            while start < end and (count := os.sendfile(copy.fileno(), original.fileno(), start, end - start)):
                start += count
        os.ftruncate(copy.fileno(), size)


def _data_ranges(descriptor: int, size: int) -> Iterator[tuple[int, int]]:
    end = 0
    while end < size:
        try:
            start = os.lseek(descriptor, end, os.SEEK_DATA)
        except OSError as failure:
            if failure.errno != errno.ENXIO:
                raise
            return  # the rest is a hole
        end = os.lseek(descriptor, start, os.SEEK_HOLE)
        yield start, end


def private(path: str, flags: int) -> int:
    """An opener for open()."""
    return os.open(path, flags, 0o600)


def copy_attributes(source: str, destination: str) -> list[str]:
    """Gives a new file all the attributes that this user may give, and returns the names of the others.

    The order matters. A change of owner clears the setuid bit and the capabilities, and an ACL changes the mode.
    """
    status, wanted = os.lstat(source), _extended_attributes(source)
    with suppress(OSError):  # as with cp -a, only root keeps another's ownership
        os.chown(destination, status.st_uid, status.st_gid, follow_symlinks=False)
    for name in _ACLS:  # a new file gets its folder's default ACL
        with suppress(OSError):
            os.removexattr(destination, name, follow_symlinks=False)
    for name in sorted(wanted, key=lambda name: name in _ACLS):
        with suppress(OSError):
            os.setxattr(destination, name, wanted[name], follow_symlinks=False)
    mode, given = stat.S_IMODE(status.st_mode), os.lstat(destination)
    has_owner = (given.st_uid, given.st_gid) == (status.st_uid, status.st_gid)
    if not stat.S_ISLNK(status.st_mode):
        os.chmod(destination, mode if has_owner else mode & ~(stat.S_ISUID | stat.S_ISGID))
    os.utime(destination, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)

    lost = [] if has_owner else [OWNER]
    if stat.S_IMODE(os.lstat(destination).st_mode) != mode:
        lost.append("mode")
    present = _extended_attributes(destination)
    for name in dict.fromkeys([*wanted, *_ACLS]):
        if wanted.get(name) != present.get(name):
            lost.append(_NAMES.get(name, f"attribute {name}"))
    return list(dict.fromkeys(lost))


def make_replacement(original: str, draft: str) -> None:
    """Gives a draft all of its original's attributes, and has it reach the disk."""
    with open(draft, "rb") as file:
        if lost := copy_attributes(original, draft):
            remedy = "Run this as root, or write a copy with -o."
            raise Error(f"nothing was thinned: {original} would lose its {' and '.join(lost)}. {remedy}")
        os.fsync(file.fileno())


def _extended_attributes(path: str) -> dict[str, bytes]:
    try:
        names = os.listxattr(path, follow_symlinks=False)
    except OSError as failure:
        if failure.errno != errno.ENOTSUP:
            raise
        return {}
    return {name: os.getxattr(path, name, follow_symlinks=False) for name in names if name not in _SIGNATURES}
