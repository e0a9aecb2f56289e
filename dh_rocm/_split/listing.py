"""One stanza's files after per-target builds, sorted into shared and per-target ones."""

import os
from collections.abc import Callable
from typing import NamedTuple, Self

from .._errors import Error
from .._layout.paths import link_target
from .._system import files, state
from .._system.files import Attributes
from .installs import Variant
from .stand_ins import StandIns

_STORED = f"{state.PACKAGING}/listings"
_DESCRIBE_THE_PACKAGE = ("usr/share/doc", "usr/share/bug", "usr/share/lintian/overrides")


class Entry(NamedTuple):
    """A file or a link."""

    file: str  # where it is now
    attributes: Attributes
    link: str | None

    @classmethod
    def of(cls, file: str) -> Self:
        return cls(file, Attributes.of(file), os.readlink(file) if os.path.islink(file) else None)


class Listing(NamedTuple):
    """By ordinary path. Files that describe the package itself, and those that -X names, stay and are not listed."""

    shared: dict[str, Entry]
    per_target: dict[str, dict[str, Entry]]  # each processor's copy
    empty_folders: list[str]

    def own(self, processor: str) -> dict[str, Entry]:
        return {path: copies[processor] for path, copies in self.per_target.items() if processor in copies}

    def store(self, package: str, shared_tree: str) -> None:
        """A later call of dh_rocm_split needs it to plan the siblings, and this package's tree is split by then."""
        shared = {path: entry._replace(file=f"{shared_tree}/{path}") for path, entry in self.shared.items()}
        state.save(f"{_STORED}/{package}.json", self._replace(shared=shared))


def stored_listing(package: str) -> Listing:
    def entries(rows: dict[str, Entry]) -> dict[str, Entry]:
        return {key: Entry(file, Attributes(*attributes), link) for key, (file, attributes, link) in rows.items()}

    stored = Listing(*state.load(f"{_STORED}/{package}.json"))
    per_target = {path: entries(copies) for path, copies in stored.per_target.items()}
    return stored._replace(shared=entries(stored.shared), per_target=per_target)


def read_listing(package: str, root: str, stand_ins: StandIns, is_excluded: Callable[[str], bool]) -> Listing:
    staying = tuple(f"{folder}/{package}/" for folder in _DESCRIBE_THE_PACKAGE)
    listing = Listing({}, {}, [])
    for path, entry in files.walk(root):
        if f"{path}/".startswith("DEBIAN/"):
            continue
        if entry.is_dir(follow_symlinks=False):
            if not f"{path}/".startswith("usr/share/doc/") and not os.listdir(entry.path):
                listing.empty_folders.append(path)
        elif variant := stand_ins.find(root, path):
            if is_excluded(entry.path):
                raise Error(
                    f"{entry.path} differs between targets, so -X cannot keep it out of the split. Narrow the -X."
                )
            listing.per_target[path] = _copies(variant, Entry.of(entry.path))
        elif not is_excluded(entry.path) and not f"{path}/".startswith(staying):
            listing.shared[path] = Entry.of(entry.path)
    _promote_soname_links(listing)
    return listing


def _copies(variant: Variant, stand_in: Entry) -> dict[str, Entry]:
    """A hook's chmod reached the stand-in only, and is meant for every target."""
    copies = {processor: Entry.of(file) for processor, file in variant.copies.items()}
    if stand_in.link is not None or stand_in.attributes == Attributes.of(variant.original):
        return copies
    return {processor: copy._replace(attributes=stand_in.attributes) for processor, copy in copies.items()}


def _promote_soname_links(listing: Listing) -> None:
    """ldconfig deletes a soname link while no alternative stands behind it, so it goes with its library."""
    targets = {
        path: link_target(path, entry.link)
        for path, entry in listing.shared.items()
        if entry.link is not None and ".so." in os.path.basename(path)
    }
    while ready := [path for path, target in targets.items() if target in listing.per_target]:
        for path in ready:
            processors = listing.per_target[targets.pop(path)]
            listing.per_target[path] = dict.fromkeys(processors, listing.shared.pop(path))
