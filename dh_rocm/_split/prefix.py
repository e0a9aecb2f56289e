"""Plans a target's prefix: its own files, and a way to each shared one."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

from .._layout.paths import in_prefix, link_target, link_text, parents, prefix_of
from .._system import files
from .listing import Entry, Listing
from .operations import Copy, Draft, Link

# No build looks for these in a prefix.
_NOT_MIRRORED = re.compile(r"usr/share/(doc|man|info|fonts|lintian|bug|dh-rocm)/|usr/lib/[^/]+/rocm-targets/")
_HEADER = re.compile(r"(^|/)include/|\.(h|hh|hpp|hxx|cuh|inc|inl|tcc|ipp)$")
_INCLUDE = re.compile(r'^[ \t]*#?[ \t]*include[ \t]*(?:"([^"\n]+)"|([A-Z_]\w*)\s*$)', re.MULTILINE)
_ANY_HEADER = ""  # what "#include MACRO" names
_ABSOLUTE = re.compile(r"""(?:(?<=-[IL])|(?<![\w/.}+-]))/usr(?:/[^\s"';:)$]*)?(?![\w.-])""")


class Mirror:
    """The shared files that every prefix shows, across all the stanzas of the source."""

    def __init__(self, listings: Sequence[Listing]) -> None:
        self.listings = listings
        self.shared = {
            path: entry
            for listing in listings
            for path, entry in listing.shared.items()
            if path.startswith("usr/") and not _NOT_MIRRORED.match(path)
        }
        self.copied = self._headers_to_copy()

    def _headers_to_copy(self) -> set[str]:
        """GCC resolves a linked header before it looks beside it, and would find the default target's files there."""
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


class Prefix:
    """One processor's prefix, across all the stanzas of the source."""

    def __init__(self, processor: str, multiarch: str, mirror: Mirror) -> None:
        self.processor = processor
        self.path = prefix_of(multiarch, processor)
        self.own = {path: entry for listing in mirror.listings for path, entry in listing.own(processor).items()}
        self._mirror = mirror
        shown = self.own.keys() | mirror.shared.keys()
        self._paths = shown.union(*map(parents, shown))

    def fill(self, listing: Listing, tree: str, draft: Draft) -> None:
        """Plans one stanza's share of the prefix."""
        for path, entry in listing.own(self.processor).items():
            draft.add(self._place(path, entry, tree, must_copy=True))
        for path, entry in listing.shared.items():
            if path in self._mirror.shared:
                draft.add(self._place(path, entry, tree, must_copy=path in self._mirror.copied))

    def _place(self, path: str, entry: Entry, tree: str, *, must_copy: bool) -> Copy | Link:
        inner = in_prefix(path, self.path)
        destination = f"{tree}/{inner}"
        if entry.link is not None:
            return Link(destination, link_text(inner, self._inside(link_target(path, entry.link))))
        text = self._relocated(path, entry)
        if must_copy or text is not None:
            return Copy(entry.file, destination, entry.attributes, text)
        return Link(destination, link_text(inner, path))

    def _inside(self, target: str) -> str:
        """A link stays inside the prefix if it can: at an ordinary path it would find the default target."""
        return in_prefix(target, self.path) if target in self._paths else target

    def _relocated(self, path: str, entry: Entry) -> str | None:
        """The new text, if any: pkg-config files name /usr outright, and CMake files may name a library so."""
        if not path.endswith((".pc", ".cmake")):
            return None
        movable = self._paths if path.endswith(".pc") else self.own

        def relocate(match: re.Match[str]) -> str:
            ordinary = match[0].strip("/")
            return "/" + in_prefix(match[0][1:], self.path) if ordinary in movable else match[0]

        text = files.read(entry.file)
        relocated = _ABSOLUTE.sub(relocate, text)
        return relocated if relocated != text else None
