"""The binary packages that a .changes file lists."""

import hashlib
import os
from typing import NamedTuple

from debian.deb822 import Changes

from .._errors import InputError
from .._formats import limits
from .._formats.window import Window


class ListedDeb(NamedTuple):
    path: str
    size: str
    sha256: str | None

    def verify(self, window: Window) -> None:
        checksum = hashlib.sha256()
        for chunk in window.chunks():
            checksum.update(chunk)
        if self.size != str(window.size) or self.sha256 not in (None, checksum.hexdigest()):
            raise InputError(
                f"{self.path} is not the file that the .changes lists: its size or checksum differs. "
                "Build or download it again, or check it by its own name."
            )


def listed_debs(path: str, window: Window) -> list[ListedDeb]:
    if window.size > limits.METADATA_SIZE:
        raise InputError(f"cannot open {path}: it is too large for a .changes file")
    try:
        changes = Changes(window.peek(0, window.size).decode(errors="replace").split("\n"))
        checksums = {row["name"]: row["sha256"] for row in _rows(changes.get("Checksums-Sha256", []))}
        listed = [(row["name"], row["size"]) for row in _rows(changes["Files"])]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"cannot open {path}: it has no valid Files field. Give a .changes file of a build.") from None
    for name, _ in listed:
        if "/" in name:
            raise InputError(f"{path} lists {name}, which is outside its folder. Entries must be plain file names.")
    return [
        ListedDeb(os.path.join(os.path.dirname(path), name), size, checksums.get(name))
        for name, size in listed
        if name.endswith((".deb", ".udeb", ".ddeb"))
    ]


def _rows(value: object) -> list[dict[str, str]]:
    """python-debian gives a field of one line as that row."""
    return value if isinstance(value, list) else [value]  # type: ignore[list-item]
