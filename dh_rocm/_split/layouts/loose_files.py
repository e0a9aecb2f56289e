"""After one build for all targets: which loose files are for one GPU alone."""

import os
from collections.abc import Callable, Collection, Mapping
from functools import partial

from ..._control import package_files
from ..._control.fields import LAYOUT
from ..._formats.any_file import why_it_stays_whole
from ..._formats.model import Effort
from ..._gpu.file_names import naming
from ..._gpu.targets import serves
from ..._inventory.folder import read_folder
from ..._inventory.package import File
from ..._inventory.users import EVERYONE, users_of
from ..._layout.family import Family
from ..site import Placement, Site

_SHARE_WORTH_THINNING = 0.1


def place_loose_files(family: Family, site: Site) -> Placement:
    source, draft = site.source, site.draft(family.name)
    registered = [alternative.path for alternative in package_files.registered_alternatives(family.name)]
    stays = site.stays(family.name, also=registered)
    root = source.trees[family.name]
    found = read_folder(root, Effort()).files if os.path.isdir(root) else {}
    owners = assign(found, family.processors, stays)
    for path, processor in owners.items():
        draft.move(path, source.trees[family.part(processor)])
    draft.prune({os.path.dirname(path) for path in owners})
    warnings = []
    if fat := _fat_library([file for path, file in found.items() if path not in owners]):
        lack = "" if owners else " has no loose per-GPU files to split, and"
        warnings.append(
            f"{family.name}{lack} keeps {fat} whole, with every GPU's code. {LAYOUT}: thin makes a small copy for each."
        )
    elif not owners:
        warnings.append(f"{family.name} has no loose per-GPU files to split. Use {LAYOUT}: fat, or build per target.")
    summary = f"{family.name}: {len(owners)} of {len(found)} files are for one GPU"
    reasons = {path: _why_for(processor, found[path]) for path, processor in owners.items()}
    return Placement(draft.operations, reasons=reasons, notes=[summary], warnings=warnings)


def _why_for(processor: str, file: File) -> str:
    if file.contents:
        return f"its code serves only {processor}"
    if naming(file.path):
        return f"its name or its folder's is for {processor}"
    return f"it is a link to code that serves only {processor}"


def assign(found: Mapping[str, File], processors: Collection[str], stays: Callable[[str], bool]) -> dict[str, str]:
    """Returns the processor of each file that one of them needs, and no other."""
    users = users_of(found, stays, partial(_users, processors=processors))
    return {path: min(own) for path, own in users.items() if len(own) == 1 and own != EVERYONE}


def _users(meant_for: frozenset[str], processors: Collection[str]) -> frozenset[str]:
    if len(meant_for) == 1 and meant_for.issubset(processors):
        return meant_for
    served: set[str] = set()
    for code in meant_for:
        served.update(processor for processor in processors if serves(code, processor))
    return frozenset(served) or EVERYONE


def _fat_library(staying: Collection[File]) -> str | None:
    """Returns the largest file with several GPUs' code, if such files are a good part of what stays in P."""
    sizes = {}
    for file in staying:
        contents = file.contents
        if contents and len(contents.processors) > 1 and not why_it_stays_whole(contents):
            sizes[file.path] = sum(contents.stored_sizes().values())
    is_worth_it = sum(sizes.values()) > sum(file.size for file in staying) * _SHARE_WORTH_THINNING
    return max(sizes, key=sizes.__getitem__) if is_worth_it else None
