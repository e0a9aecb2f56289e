"""An input's device code, by the place that holds it, and which place of one version is which of another."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from .._check.subject import Item
from .._formats.kernels import Names
from .._gpu.file_names import naming
from .._gpu.targets import PROCESSOR_PATTERN, SPIRV, Target, members_of, picked

_VERSION = re.compile(rf"({PROCESSOR_PATTERN})|(?<=\.so)\.[^/]+|-[0-9a-f]{{8}}\b|[._-]?\d[\d.]*(?:[a-z]\d*\b)?")


@dataclass
class Place:
    """A file, or a folder of files that are named for their targets."""

    package: str
    path: str
    targets: set[Target] = field(default_factory=set)
    sizes: Counter[str] = field(default_factory=Counter)  # in bytes, by GPU
    kernels: dict[str, list[Names]] = field(default_factory=lambda: defaultdict(list))  # by GPU

    def add(self, item: Item) -> None:
        self.targets |= item.targets
        for unit in item.contents.units:
            users = _users(unit.targets)
            for code in unit.code:
                for gpu in users[code.target]:
                    self.sizes[gpu] += round(code.size * unit.stored_share)
                    self.kernels[gpu].append(code.kernels)

    def kernels_of(self, gpu: str) -> Names:
        """Returns None if some of them cannot be read, as in bitcode."""
        found = self.kernels.get(gpu, [])
        return None if None in found else frozenset().union(*filter(None, found))


@cache
def _users(held: frozenset[Target]) -> dict[Target, list[str]]:
    """Returns the GPUs that use each of a unit's code objects. A generic one is for those with none of their own."""
    users = {}
    for target in held:
        members = [] if target.processor == SPIRV else members_of(target.processor)
        users[target] = [gpu for gpu in members if target in picked(held, [Target(gpu)])]
    return users


def place_of(path: str) -> str:
    named = naming(path)
    return path if named is None else named.pool or "."


def without_version(name: str) -> str:
    """Returns "libfoo" for libfoo2t64 or libfoo0d, and "lib/foo/libfoo.so" for lib/foo/2.1/libfoo.so.2."""
    return os.path.normpath(_VERSION.sub(r"\1", name))


def _file_without_version(path: str) -> str:
    return without_version(os.path.basename(path))


def paired(old: Iterable[str], new: Iterable[str]) -> dict[str, str]:
    """Returns the new path for each old one that has one: the same, or another version of it, or that in any folder."""
    # Of libfoo.so.1 and libfoo.so.2, the later is the one that lives on.
    old_left, new_left = dict.fromkeys(sorted(old, reverse=True)), dict.fromkeys(sorted(new, reverse=True))
    pairs = {}
    for key in (str, without_version, _file_without_version):
        candidates = defaultdict(list)
        for name in new_left:
            candidates[key(name)].append(name)
        for name in list(old_left):
            if alike := candidates[key(name)]:
                pairs[name] = alike.pop(0)
                del old_left[name], new_left[pairs[name]]
    return pairs
