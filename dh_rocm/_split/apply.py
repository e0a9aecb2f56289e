"""Carries out a plan. Nothing here decides anything."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from .._control import lintian, package_files
from .._merge.source import Source
from .._system import files
from .applied import TAKEN_OVER, Applied, Joined, fingerprint
from .model import PackagePlan
from .operations import (
    Copy,
    HardLink,
    Link,
    MakeFolder,
    Move,
    Operation,
    Remove,
    RemoveIfEmpty,
    SetBuildId,
    SetTime,
    Write,
)
from .stored import StoredPlan

if TYPE_CHECKING:
    from .planner import Split


def apply(
    splits: Sequence["Split"], source: Source, stored: StoredPlan, joined: Mapping[str, Joined] | None = None
) -> None:
    stored.begin()
    # One stanza's prefix reads no other's files, so the order of the stanzas does not matter.
    for split in splits:
        name, operations = split.plan.family.name, split.placement.operations
        folders = [each.destination for each in operations if isinstance(each, MakeFolder)]
        new_folders = [folder for folder in folders if not os.path.isdir(folder)]
        perform(operations)
        for package in split.plan.packages:
            _tell_debhelper(package, source.trees[package.name], name)
        applied = _record(split, source, new_folders)
        if joined and name in joined:
            applied.generated.update(dict.fromkeys(joined[name].taken_over, TAKEN_OVER))
        applied.save(name)
        stored.families[name] = split.plan
    stored.save()


def perform(operations: Iterable[Operation]) -> None:
    for operation in operations:
        match operation:
            case MakeFolder(folder, attributes):
                files.make_folder(folder, attributes)
            case Move(source, destination):
                files.move(source, destination)
            case Copy(source, destination, attributes, text):
                files.copy(source, destination, text)
                attributes.give_to(destination)
            case HardLink(source, destination, attributes):
                files.link_or_copy(source, destination)
                attributes.give_to(destination)
            case Link(destination, text):
                os.symlink(text, destination)
            case Write(destination, text):
                files.write(destination, text)
                os.chmod(destination, 0o644)
            case SetBuildId(file, offset, build_id):
                files.overwrite(file, offset, build_id)
            case SetTime(file, seconds):
                os.utime(file, (seconds, seconds))
            case Remove(path):
                os.unlink(path)
            case RemoveIfEmpty(folder):
                with suppress(OSError):
                    os.rmdir(folder)


def _tell_debhelper(package: PackagePlan, tree: str, parent: str) -> None:
    package_files.set_substvars(package.name, {"rocm:Depends": package.rocm_depends})
    package_files.set_our_snippets(package.name, package.snippets)
    lintian.add_overrides(package.name, tree, parent, dict.fromkeys(package.overrides, lintian.ANY_CONTEXT))


def _record(split: "Split", source: Source, new_folders: list[str]) -> Applied:
    root, listing = source.trees[split.plan.family.name], split.placement.listing
    applied = Applied(root, listing, moved={}, generated={}, folders=new_folders, no_scripts=source.no_scripts)
    per_target = listing.per_target.values() if listing else ()
    own_files = {copy.file for copies in per_target for copy in copies.values() if copy.link is None}
    for operation in split.placement.operations:
        if isinstance(operation, Move):
            path = operation.source.removeprefix(f"{root}/")
            applied.moved[path] = operation.destination.removesuffix(f"/{path}")
        elif isinstance(operation, Copy | Link | Write) and operation.destination not in own_files:
            applied.generated[operation.destination] = fingerprint(operation.destination)
    return applied
