"""After one build for all targets: which loose files are for one GPU alone."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

from .._control.fields import LAYOUT
from .._formats.any_file import LOOSE_FORMS
from .._formats.model import Effort
from .._gpu.file_names import naming
from .._gpu.targets import serves
from .._inventory.folder import read_folder
from .._inventory.package import File
from .._layout.family import Family
from .._layout.paths import link_target, parents
from .operations import Draft
from .placement import Placement
from .source import Source

_ALWAYS_SHARED = ("DEBIAN/", "usr/include/", "usr/share/doc/", "usr/share/man/", "usr/share/lintian/")
_EVERYONE = frozenset(["any GPU"])
_LONGEST_CHAIN = 40  # as in Linux


def place_loose_files(source: Source, family: Family, stays: Callable[[str], bool], draft: Draft) -> Placement:
    root = source.trees[family.name]
    found = read_folder(root, Effort()).files if os.path.isdir(root) else {}
    owners = assign(found, family.processors, stays)
    for path, processor in owners.items():
        draft.move(path, source.trees[family.part(processor)])
    draft.prune({os.path.dirname(path) for path in owners})
    warnings = []
    if not owners:
        warnings.append(f"{family.name} has no loose per-GPU files to split. Use {LAYOUT}: fat, or build per target.")
    return Placement(draft.operations, f"{len(owners)} of {len(found)} files are for one GPU", warnings)


def assign(found: Mapping[str, File], processors: Collection[str], stays: Callable[[str], bool]) -> dict[str, str]:
    """The processor of each file that one of them needs, and no other. Whoever needs a link needs what it leads to."""
    links = _Links(found)
    users: dict[str, frozenset[str]] = {}
    for path, file in found.items():
        is_shared = path.startswith(_ALWAYS_SHARED) or stays(path)
        meant_for = frozenset() if is_shared else _meant_for(file, links)
        users[path] = _users(meant_for, processors)
    pending = [path for path, file in found.items() if file.link is not None]
    while pending:
        link = pending.pop()
        for path in links.needed_by(link):
            if not users[link] <= users[path]:
                users[path] |= users[link]
                if found[path].link is not None:
                    pending.append(path)
    return {path: min(own) for path, own in users.items() if len(own) == 1 and own != _EVERYONE}


def _meant_for(file: File, links: "_Links") -> frozenset[str]:
    """The processors that a file's code or name is for; none if it does not say."""
    if file.contents is None and (named := naming(file.path)):
        return named.processors
    # Only the GPU of a kernel can have a use for a link to it.
    contents = links.end_of(file).contents
    if contents is None or contents.form not in LOOSE_FORMS or contents.error:
        return frozenset()  # libraries and programs stay with P
    return frozenset(target.processor for target in contents.targets)


def _users(meant_for: frozenset[str], processors: Collection[str]) -> frozenset[str]:
    if len(meant_for) == 1 and meant_for.issubset(processors):
        return meant_for
    served: set[str] = set()
    for code in meant_for:
        served.update(processor for processor in processors if serves(code, processor))
    return frozenset(served) or _EVERYONE


class _Links:
    def __init__(self, found: Mapping[str, File]) -> None:
        self._found = found
        self._below: dict[str, list[str]] = defaultdict(list)
        if any(file.link is not None for file in found.values()):
            for path in found:
                for folder in parents(path):
                    self._below[folder].append(path)

    def needed_by(self, link: str) -> Iterator[str]:
        """The links on the way, and the file at the end or all that is in the folder there."""
        for path in self._way(link):
            if path in self._found:
                yield path
            yield from self._below.get(path, ())

    def end_of(self, file: File) -> File:
        return file if file.link is None else self._found.get(self._way(file.path)[-1], file)

    def _way(self, path: str) -> list[str]:
        way = []
        for _ in range(_LONGEST_CHAIN):
            steps = [self._found[step] for step in (*parents(path), path) if step in self._found]
            if not steps or steps[0].link is None:
                break
            way.append(steps[0].path)
            path = link_target(steps[0].path, steps[0].link) + path.removeprefix(steps[0].path)
        return [*way, path]
