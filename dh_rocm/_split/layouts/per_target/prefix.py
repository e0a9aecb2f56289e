"""Plans a target's prefix: its own files, and a way to each shared one."""

import re
from collections.abc import Mapping

from ...._layout.paths import conffile_of, in_prefix, link_target, link_text, parents, prefix_of
from ...._system import files
from ...listing import Entry, Listing
from ...operations import Copy, Draft, Link
from .mirror import Mirror

_ABSOLUTE = re.compile(r"""(?:(?<=-[IL])|(?<![\w/.}+-]))/usr(?:/[^\s"';:)$]*)?(?![\w.-])""")


class Prefix:
    """One processor's prefix, across all the stanzas of the source."""

    def __init__(self, processor: str, multiarch: str, mirror: Mirror) -> None:
        self.processor = processor
        self.path = prefix_of(multiarch, processor)
        self.own = {path: entry for listing in mirror.listings for path, entry in listing.own(processor).items()}
        self._mirror = mirror
        shown = self.own.keys() | mirror.shared.keys()
        self._paths = shown.union(*map(parents, shown))

    def place_of(self, path: str) -> str:
        return in_prefix(path, self.path)

    def home_of(self, path: str) -> str:
        """Returns where the target's own copy of a file really is."""
        is_file = self.own[path].link is None
        return (is_file and conffile_of(path, self.processor)) or self.place_of(path)

    def fill(self, listing: Listing, tree: str, draft: Draft) -> None:
        """Plans one stanza's share of the prefix."""
        own = listing.own(self.processor)
        shared = {path: entry for path, entry in listing.shared.items() if path in self._mirror.shared}
        empty = [
            path
            for path in listing.empty_folders(self.processor)
            if self._mirror.varies(path) or self._mirror.shows(path)
        ]
        folders = set(empty).union(*map(parents, [*own, *shared, *empty]))
        # A folder's mode and owner can be all that protects the files in it.
        for folder in parents(self.path):
            if (folders or listing.per_target) and folder in listing.folders:
                draft.mirror_folder(folder, tree)
        for folder in sorted(folders):
            draft.make_folder(f"{tree}/{self.place_of(folder)}", listing.folders[folder].attributes)
        for path, entry in (own | shared).items():
            place = self.place_of(path)
            destination = f"{tree}/{place}"
            if entry.link is not None:
                draft.add(Link(destination, link_text(place, self._inside(link_target(path, entry.link)))))
            elif path in own and self.home_of(path) != place:
                self._place_conffile(listing, path, tree, draft)
            elif (text := self._relocated(path, entry)) is not None or path in self._mirror.copied:
                draft.add(Copy(entry.file, destination, entry.attributes, text))
            elif path in own:
                draft.place(entry, destination)
            else:
                draft.add(Link(destination, link_text(place, path)))

    def has(self, path: str) -> bool:
        return path in self._paths

    def show(self, others: Mapping[str, str | None], tree: str, draft: Draft) -> None:
        """Plans a link to each file of a package that has no share in the prefix. A link has its target as value."""
        taken = self.own.keys() | self._mirror.shared.keys()
        for path, target in others.items():
            if not self.has(path) and taken.isdisjoint(parents(path)):
                # A link to a per-target file must stay in the prefix.
                leads_to = self.place_of(target) if target and self.has(target) else path
                draft.add(Link(f"{tree}/{self.place_of(path)}", link_text(self.place_of(path), leads_to)))

    def _place_conffile(self, listing: Listing, path: str, tree: str, draft: Draft) -> None:
        for folder in parents(path)[1:]:
            draft.make_folder(f"{tree}/{conffile_of(folder, self.processor)}", listing.folders[folder].attributes)
        draft.place(self.own[path], f"{tree}/{self.home_of(path)}")
        draft.add(Link(f"{tree}/{self.place_of(path)}", f"/{self.home_of(path)}"))

    def _inside(self, target: str) -> str:
        """Returns a link's target, kept inside the prefix where the ordinary path would find the default target."""
        return self.place_of(target) if self._mirror.varies(target) or target in self._mirror.shared else target

    def _relocated(self, path: str, entry: Entry) -> str | None:
        """Returns the new text, if any: pkg-config files name /usr outright, and CMake files may name a library so."""
        if not path.endswith((".pc", ".cmake")):
            return None
        movable = self._paths if path.endswith(".pc") else self.own

        def relocate(match: re.Match[str]) -> str:
            ordinary = match[0].strip("/")
            return "/" + self.place_of(match[0][1:]) if ordinary in movable else match[0]

        text = files.read(entry.file)
        relocated = _ABSOLUTE.sub(relocate, text)
        return relocated if relocated != text else None
