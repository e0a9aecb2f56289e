"""Which GPUs have a use for each file of a package."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from .._formats.any_file import LOOSE_FORMS
from .._gpu.file_names import naming, processors_in
from .._layout.paths import link_target, parents
from .._system.root import LONGEST_CHAIN
from .package import File

EVERYONE = frozenset(["any GPU"])
_ALWAYS_SHARED = ("DEBIAN/", "usr/include/", "usr/share/doc/", "usr/share/man/", "usr/share/lintian/")

Resolve = Callable[[frozenset[str]], frozenset[str]]


def users_of(
    found: Mapping[str, File], stays: Callable[[str], bool], resolve: Resolve, *, thins_linked_folders: bool = False
) -> dict[str, frozenset[str]]:
    """By path. Whoever needs a link needs what it leads to.

    `resolve` is given the processors that a file's code or name is for, and says who then needs it. With
    `thins_linked_folders`, a link such as lib -> usr/lib needs nothing in that folder, unless one of the two is named
    for a GPU.
    """
    links = Links(found)
    users: dict[str, frozenset[str]] = {}
    for path, file in found.items():
        is_shared = path.startswith(_ALWAYS_SHARED) or stays(path)
        meant_for = frozenset() if is_shared else _meant_for(file, links)
        users[path] = resolve(meant_for) if meant_for else EVERYONE
    pending = [path for path, file in found.items() if file.link is not None]
    while pending:
        link = pending.pop()
        is_for_a_gpu = any(processors_in(os.path.basename(end)) for end in (link, links.resolved(link)))
        for path in links.needed_by(link, with_folder=is_for_a_gpu or not thins_linked_folders):
            if not users[link] <= users[path]:
                users[path] |= users[link]
                if found[path].link is not None:
                    pending.append(path)
    return users


def _meant_for(file: File, links: "Links") -> frozenset[str]:
    """The processors that a file's code or name is for; none if it does not say."""
    if file.contents is None and (named := naming(file.path)):
        return named.processors
    # Only the GPU of a kernel can have a use for a link to it.
    contents = links.end_of(file).contents
    if contents is None or contents.form not in LOOSE_FORMS or contents.error:
        return frozenset()  # libraries and programs stay with P
    return frozenset(target.processor for target in contents.targets)


class Links:
    """Where the symbolic links among some files lead."""

    def __init__(self, found: Mapping[str, File]) -> None:
        self._found = found

    @cached_property
    def _in_order(self) -> list[str]:
        return sorted(self._found)

    def needed_by(self, link: str, *, with_folder: bool = True) -> Iterator[str]:
        """The links on the way, and the file at the end or all that is in the folder there."""
        for path in self._way(link):
            if path in self._found:
                yield path
            if not with_folder:
                continue
            # "0" follows "/", so these bounds hold just the paths below that folder.
            yield from self._in_order[bisect_left(self._in_order, f"{path}/") : bisect_left(self._in_order, f"{path}0")]

    def resolved(self, path: str) -> str:
        """Returns the path with each link on the way followed. It need not exist."""
        return self._way(path)[-1]

    def end_of(self, file: File) -> File:
        return file if file.link is None else self._found.get(self.resolved(file.path), file)

    def _way(self, path: str) -> list[str]:
        way = []
        for _ in range(LONGEST_CHAIN):
            steps = [self._found[step] for step in (*parents(path), path) if step in self._found]
            if not steps or steps[0].link is None:
                break
            way.append(steps[0].path)
            path = link_target(steps[0].path, steps[0].link) + path.removeprefix(steps[0].path)
        return [*way, path]
