"""Makes a program that is run from a target's prefix load that target's libraries."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...._inventory.libraries import Linking
from ...._layout.paths import link_target
from ...._system.root import LONGEST_CHAIN
from ...listing import Entry
from .prefix import Prefix

_ORIGIN = re.compile(r"^\$(ORIGIN|\{ORIGIN\})")


class _Need(NamedTuple):
    """A library that a file needs, by ordinary path."""

    folder: str  # in which the loader finds it
    way: list[str]  # the links to it, and last the file. Empty for another source's


class Loader:
    """Finds libraries as the dynamic loader would among one target's files, in all the stanzas of the source."""

    def __init__(
        self, prefix: Prefix, shared: dict[str, Entry], multiarch: str, read: Callable[[Entry], Linking | None]
    ) -> None:
        self._prefix = prefix
        self._entries = shared | prefix.own
        self._usual_folders = [f"usr/lib/{multiarch}", "usr/lib"]
        self.linked = {path: linked for path, entry in self._entries.items() if (linked := read(entry))}
        self._by_name = {os.path.basename(path): path for path in self._entries if ".so" in path}
        self._needs = {path: list(self._find_needs(path)) for path in self.linked}
        self._found_in: dict[str, set[str]] = defaultdict(set)
        for needs in self._needs.values():
            for need in needs:
                if need.way:
                    self._found_in[need.way[-1]].add(need.folder)
        self._reaching: set[str] = set()
        while found := [path for path in self.linked.keys() - self._reaching if self._varying_needs(path)]:
            self._reaching.update(found)

    def reaches_per_target_code(self, path: str) -> bool:
        return path in self._reaching

    def libraries_of(self, path: str) -> list[str]:
        """Returns the source's libraries that the file needs directly."""
        return [step for need in self._needs.get(path, ()) for step in need.way]

    def missing_run_path(self, path: str) -> list[str]:
        """Returns the folders that must come first in the file's run path.

        Outside a prefix they lead to the usual ones.
        """
        prefix = self._prefix
        folders = list(dict.fromkeys(prefix.place_of(need.folder) for need in self._varying_needs(path)))
        if self.linked[path].is_program and self._entries[path].attributes.mode & (stat.S_ISUID | stat.S_ISGID):
            wanted = [f"/{folder}" for folder in folders]  # the loader does not trust $ORIGIN there
        else:
            # A library's $ORIGIN is the folder of the link by which it was found.
            origins = [prefix.place_of(origin) for origin in sorted({os.path.dirname(path), *self._found_in[path]})]
            relative = [os.path.relpath(folder, origin) for folder in folders for origin in origins]
            wanted = [f"$ORIGIN/{folder}".removesuffix("/.") for folder in dict.fromkeys(relative)]
        return [] if self.linked[path].run_path[: len(wanted)] == wanted else wanted

    def _varying_needs(self, path: str) -> list[_Need]:
        def varies(need: _Need) -> bool:
            return not need.way or need.way[-1] in self._reaching or any(step in self._prefix.own for step in need.way)

        return list(filter(varies, self._needs[path]))

    def _find_needs(self, path: str) -> Iterator[_Need]:
        linked = self.linked[path]
        named = [link_target(path, _ORIGIN.sub(".", folder)) for folder in linked.run_path]
        folders = [f"usr/{folder}" if folder.startswith("lib/") else folder for folder in named] + self._usual_folders
        for name in linked.needed:
            candidates = [f"{folder}/{name}" for folder in folders]
            installed = [each for each in candidates if os.path.exists(f"/{self._prefix.place_of(each)}")]
            # A library also inherits the old kind of run path from the program that loads it.
            own = [each for each in (*candidates, self._by_name.get(name, "")) if each in self._entries]
            if own:
                yield _Need(os.path.dirname(own[0]), self._way(own[0]))
            elif installed:
                yield _Need(os.path.dirname(installed[0]), [])

    def _way(self, path: str) -> list[str]:
        way = [path]
        while len(way) < LONGEST_CHAIN and (entry := self._entries.get(way[-1])) and entry.link is not None:
            way.append(link_target(way[-1], entry.link))
        return way
