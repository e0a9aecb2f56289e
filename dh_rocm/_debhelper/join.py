"""Undoes a stanza's split for a while, since dh_fixperms and dh_compress go by a file's path and package.

Afterwards the stanza is planned and split again. What hooks have done to the split trees survives that.
"""

import os
from collections.abc import Iterable

from .._layout.paths import parents
from .._merge import installs
from .._merge.source import Source
from .._split.applied import Applied, Joined, fingerprint
from .._split.apply import apply, perform
from .._split.listing import Listing
from .._split.operations import RemoveIfEmpty
from .._split.planner import plan_split
from .._split.stored import JOINED, StoredPlan
from .._system import files, state
from .._system.files import Attributes

_ASIDE = f"{state.PACKAGING}/fallback"


def load_joined() -> dict[str, Joined]:
    return state.load(JOINED, dict[str, Joined]) or {}


def join(stanzas: dict[str, Applied], stored: StoredPlan) -> None:
    joined = load_joined()
    stored.begin()
    fallbacks = [name for name in stanzas if stored.families[name].family.fallback_for]
    # These come first, while the shared files are still in P-common.
    joined |= {name: _join_fallback(stanzas[name]) for name in fallbacks}
    joined |= {name: _join(applied) for name, applied in stanzas.items() if name not in fallbacks}
    state.save(JOINED, joined)
    stored.save()


def split_again(names: Iterable[str], source: Source, stored: StoredPlan) -> None:
    joined = load_joined()
    splits = plan_split(source, stored.families, joined).splits
    names = set(names)
    apply([split for name, split in splits.items() if name in names], source, stored, joined)
    if rest := {name: each for name, each in joined.items() if name not in names}:
        state.save(JOINED, rest)
    else:
        files.remove(JOINED)


def _join(applied: Applied) -> Joined:
    root, listing = applied.root, applied.listing
    taken_over = _remove_generated_files(applied)
    folder = installs.begin_merge() if listing else ""
    variants = _put_copies_aside(listing, folder, taken_over) if listing else {}
    staying = [path for path in files.files_in(root) if not listing or path not in listing.shared]
    for path, tree in applied.moved.items():
        if os.path.lexists(f"{tree}/{path}") and not os.path.lexists(f"{root}/{path}"):
            for parent in parents(path):
                if not os.path.isdir(f"{root}/{parent}"):
                    files.make_folder(f"{root}/{parent}", Attributes.of(f"{tree}/{parent}"))
            files.move(f"{tree}/{path}", f"{root}/{path}")
    perform(map(RemoveIfEmpty, sorted(applied.folders, reverse=True)))
    if listing:
        _restore_folders(listing, root)
        variants = {path: copies for path, copies in variants.items() if path not in staying}
        stamps = {path: files.stamp(f"{root}/{path}") for path in files.files_in(root)}
        folders = {path: known.processors for path, known in listing.folders.items()}
        installs.put_stand_ins(folder, installs.Merge(root, variants, stamps, folders, is_upstreams=False))
    return Joined(staying, taken_over)


def _join_fallback(applied: Applied) -> Joined:
    """Gives a fallback its own files back, and copies of the shared ones. It has one build, and so no stand-ins."""
    root, listing = applied.root, applied.listing or Listing({}, {}, {})
    taken_over = _remove_generated_files(applied)
    own = _put_copies_aside(listing, _ASIDE, taken_over)
    staying = files.files_in(root)
    perform(map(RemoveIfEmpty, sorted(applied.folders, reverse=True)))
    _restore_folders(listing, root)
    for path, copies in own.items():
        (file,) = copies.values()
        if path not in staying:
            files.move(file, f"{root}/{path}")
    for path, entry in listing.shared.items():
        if path not in staying and os.path.lexists(entry.file):
            files.copy(entry.file, f"{root}/{path}")
    files.remove(_ASIDE)
    return Joined(staying, taken_over)


def _remove_generated_files(applied: Applied) -> list[str]:
    """Returns those that must stay, since a hook has changed or removed them."""
    taken_over = []
    for file, made in applied.generated.items():
        if fingerprint(file) == made:
            os.unlink(file)
        else:
            taken_over.append(file)
    return taken_over


def _restore_folders(listing: Listing, root: str) -> None:
    for path, known in listing.folders.items():
        if not os.path.lexists(f"{root}/{path}"):
            files.make_folder(f"{root}/{path}", known.attributes)


def _put_copies_aside(listing: Listing, folder: str, taken_over: list[str]) -> dict[str, installs.Copies]:
    variants: dict[str, installs.Copies] = {}
    for path, copies in listing.per_target.items():
        for processor, copy in copies.items():
            aside = f"{folder}/{processor}/{path}"
            files.make_parent(aside)
            if copy.link is not None:
                os.symlink(copy.link, aside)
            elif os.path.islink(copy.file):  # a hook's, which stays; this one keeps the path's alternative
                os.symlink(f"/{path}", aside)
                taken_over.append(copy.file)
            elif os.path.lexists(copy.file):
                files.move(copy.file, aside)
            else:
                continue
            variants.setdefault(path, {})[processor] = aside
    return variants
