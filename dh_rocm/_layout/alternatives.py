"""One alternatives group a stanza, which leads all its ordinary paths to one target's prefix."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from .._errors import Error
from .paths import DECLARATIONS, prefix_of

# Half of what Linux lets one command line hold.
_LONGEST_COMMAND = 1 << 20
_BYTES_AROUND_A_WORD = 20


class Slave(NamedTuple):
    link: str
    name: str
    path: str


class Choice(NamedTuple):
    path: str
    slaves: list[Slave]

    @property
    def processor(self) -> str:
        return os.path.basename(self.path)


class Group(NamedTuple):
    """Installed systems remember these names and paths, so they never change."""

    package: str
    multiarch: str

    @property
    def name(self) -> str:
        return f"{self.package}-{self.multiarch}"

    @property
    def link(self) -> str:
        # No file is sure to exist for every target, so the master link leads to the prefix itself.
        return f"usr/lib/{self.multiarch}/rocm-selected/{self.package}"

    def declaration(self, processor: str) -> str:
        """Returns the path of the file in which a package declares one target's links."""
        return f"usr/lib/{self.multiarch}/{DECLARATIONS}/{self.package}/{processor}"

    def choice(self, processor: str, places: Mapping[str, str]) -> Choice:
        """Returns one target's links. `places` has the file to which each ordinary path is to lead."""
        prefix = prefix_of(self.multiarch, processor)
        slaves = [Slave(f"/{path}", self._slave_name(path), f"/{place}") for path, place in places.items()]
        if sum(len(word) + _BYTES_AROUND_A_WORD for slave in slaves for word in slave) > _LONGEST_COMMAND:
            raise Error(
                f"{self.package} has {len(slaves)} per-target files, more than update-alternatives can take at once. "
                "Divide them among several packages, or stop upstream from writing the GPU's name into each."
            )
        return Choice(f"/{prefix}", slaves)

    def _slave_name(self, path: str) -> str:
        import hashlib

        readable = re.sub(r"[^A-Za-z0-9+._-]", "_", os.path.basename(path))[:40]
        return f"{self.name}--{readable}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
