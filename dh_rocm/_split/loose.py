"""After one build for all targets: which loose files are for one GPU alone."""

import os
from collections.abc import Collection, Iterable

from .._control.fields import LAYOUT
from .._formats.any_file import LOOSE_FORMS
from .._formats.model import Effort
from .._gpu.file_names import naming
from .._gpu.targets import serves
from .._inventory.folder import read_folder
from .._inventory.package import File
from .._layout.family import Family
from .._layout.paths import link_target
from .operations import Draft
from .placement import Placement
from .source import Source

_ALWAYS_SHARED = ("DEBIAN/", "usr/include/", "usr/share/doc/", "usr/share/man/", "usr/share/lintian/")


def place_loose_files(source: Source, family: Family) -> Placement:
    root = source.trees[family.name]
    found = read_folder(root, Effort()).files if os.path.isdir(root) else {}
    owners = assign(
        [file for file in found.values() if not source.is_excluded(f"{root}/{file.path}")], family.processors
    )
    draft = Draft(root)
    for path, processor in owners.items():
        draft.move(path, source.trees[family.part(processor)])
    draft.prune({os.path.dirname(path) for path in owners})
    warnings = []
    if not owners:
        warnings.append(f"{family.name} has no loose per-GPU files to split. Use {LAYOUT}: fat, or build per target.")
    return Placement(draft.operations, f"{len(owners)} of {len(found)} files are for one GPU", warnings)


def assign(files: Collection[File], processors: Collection[str]) -> dict[str, str]:
    """The processor of each file that one of them needs, and no other."""
    candidates = [file for file in files if not file.path.startswith(_ALWAYS_SHARED)]
    owners = {file.path: owner for file in candidates if (owner := _owner(_processors_of(file), processors))}
    links = {file.path: link_target(file.path, file.link) for file in candidates if file.link is not None}
    for path, target in links.items():
        for _ in range(8):
            target = links.get(target, target)
        # A link that is named for a GPU serves it with another's code, which must then be there for both.
        if target in owners and path in owners and owners[path] != owners[target]:
            owners = {other: owner for other, owner in owners.items() if other != target}
        elif target in owners and not naming(os.path.basename(path)):
            owners[path] = owners[target]
    return owners


def _processors_of(file: File) -> frozenset[str]:
    contents = file.contents
    if contents is None:
        named = naming(file.path)
        return named.processors if named else frozenset()
    if contents.form not in LOOSE_FORMS or contents.error:
        return frozenset()  # libraries and programs stay with P
    return frozenset(target.processor for target in contents.targets)


def _owner(held: Iterable[str], processors: Collection[str]) -> str | None:
    held = set(held)
    if len(held) == 1 and held <= set(processors):
        return held.pop()
    users = [processor for processor in processors if any(serves(code, processor) for code in held)]
    return users[0] if len(users) == 1 else None
