"""Which shared files every prefix shows, across all the stanzas of the source."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

from ...._layout.paths import link_target, parents
from ...._system import files
from ...listing import Listing
from .sorting import link_targets

# No build looks for these in a prefix.
_NOT_LOOKED_FOR = re.compile(r"usr/share/(doc|man|info|fonts|lintian|bug|dh-rocm)/|usr/lib/[^/]+/rocm-targets/")
_HEADER = re.compile(r"(^|/)include/|\.(h|hh|hpp|hxx|cuh|inc|inl|tcc|ipp)$")
_INCLUDE = re.compile(r'^[ \t]*#?[ \t]*include[ \t]*(?:"([^"\n]+)"|([A-Z_]\w*)\s*$)', re.MULTILINE)
_ANY_HEADER = ""  # what "#include MACRO" names


def is_looked_for(path: str) -> bool:
    """Returns whether a build or a program may look for a shared file in a prefix."""
    return path.startswith("usr/") and not _NOT_LOOKED_FOR.match(path)


class Mirror:
    def __init__(self, listings: Sequence[Listing], processors: Sequence[str]) -> None:
        self.listings = listings
        self._all_shared = {path: entry for listing in listings for path, entry in listing.shared.items()}
        self._varying = {path for listing in listings for path in listing.per_target}
        self._varying_folders: set[str] = set()
        for listing in listings:
            some_have = [
                path for path, folder in listing.folders.items() if 0 < len(folder.processors) < len(processors)
            ]
            self._varying_folders.update(some_have)
        self._find_varying_links()
        targets = {target for listing in listings for target in link_targets(listing)}
        self._linked_folders = targets & self._varying_folders
        self.shared = {path: entry for path, entry in self._all_shared.items() if self.shows(path)}
        self.copied = self._headers_to_copy()

    def varies(self, path: str) -> bool:
        """Returns whether what is found at an ordinary path, or below it, depends on the target."""
        return path in self._varying_folders or not self._varying.isdisjoint([path, *parents(path)])

    def shows(self, path: str) -> bool:
        """Besides what builds look for, a prefix has all that a link needs in order to stay inside it."""
        if is_looked_for(path):
            return True
        return path in self._varying or not self._linked_folders.isdisjoint(parents(path))

    def _find_varying_links(self) -> None:
        """Marks each shared link as varying if what it leads to does."""
        links = {path: link_target(path, entry.link) for path, entry in self._all_shared.items() if entry.link}
        found = [*self._varying, *self._varying_folders]
        while found:
            self._varying_folders.update(*map(parents, found))
            found = [path for path, target in links.items() if path not in self._varying and self.varies(target)]
            self._varying.update(found)

    def _headers_to_copy(self) -> set[str]:
        """Returns the shared headers that may include a per-target one.

        GCC resolves a linked header before it looks beside it, and would find the default target's files there.
        """
        per_target = [path for listing in self.listings for path in listing.per_target]
        pending = [os.path.basename(path) for path in per_target if _HEADER.search(path)]
        if not pending:
            return set()
        includers = defaultdict(list)
        for path, entry in self.shared.items():
            if entry.link is None and _HEADER.search(path):
                for quoted, _ in _INCLUDE.findall(files.read(entry.file)):
                    includers[os.path.basename(quoted)].append(path)
        copied: set[str] = set()
        pending.append(_ANY_HEADER)
        while pending:
            found = set(includers.pop(pending.pop(), [])) - copied
            copied |= found
            pending += map(os.path.basename, found)
        return copied
