"""One alternatives group a stanza, which leads all its ordinary paths to one target's prefix."""

import hashlib
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from .. import __version__
from .._errors import Error
from .._system.templates import render
from . import family

# Half of what Linux lets one command line hold.
_LONGEST_COMMAND = 1 << 20


class Slave(NamedTuple):
    link: str
    name: str
    path: str


class Choice(NamedTuple):
    path: str
    priority: int
    slaves: list[Slave]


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

    def choice(self, processor: str, rank: int, paths: Iterable[str]) -> Choice:
        prefix = family.prefix(self.multiarch, processor)
        slaves = [Slave(f"/{path}", self._slave_name(path), f"/{family.in_prefix(path, prefix)}") for path in paths]
        if sum(len(text) + 20 for slave in slaves for text in slave) > _LONGEST_COMMAND:
            raise Error(
                f"{self.package} has {len(slaves)} per-target files, more than update-alternatives can take at once. "
                "Divide them among several packages, or stop upstream from writing the GPU's name into each."
            )
        return Choice(f"/{prefix}", 1000 - rank, slaves)

    def scripts(self, choices: list[Choice], *, prunes: bool) -> dict[str, str]:
        """By script name. P prunes: it is the one package that every version and layout has."""
        values = {"group": self.name, "link": f"/{self.link}", "parent": self.package, "version": __version__}
        bodies = {"postinst": "postinst.j2"} | ({"prerm": "removal.j2", "postrm": "removal.j2"} if choices else {})
        return {
            script: render("snippet.j2", body=body, choices=choices, prunes=prunes, **values)
            for script, body in bodies.items()
        }

    def _slave_name(self, path: str) -> str:
        readable = re.sub(r"[^A-Za-z0-9+._-]", "_", os.path.basename(path))[:40]
        return f"{self.name}--{readable}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
