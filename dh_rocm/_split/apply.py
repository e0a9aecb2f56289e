"""Carries out a plan. Nothing here decides anything."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress

from .._control import lintian, package_files
from .._system import files
from .operations import Copy, Link, MakeFolder, Move, Operation, Remove, RemoveIfEmpty
from .plan import PackagePlan, StoredPlan
from .planner import Split


def apply(splits: Sequence[Split], trees: Mapping[str, str], stored: StoredPlan) -> None:
    stored.begin()
    # One stanza's prefix reads no other's files, so the order of the stanzas does not matter.
    for split in splits:
        family = split.plan.family
        for operation in split.placement.operations:
            perform(operation)
        for package in split.plan.packages:
            _tell_debhelper(package, trees[package.name], family.name)
        if split.placement.listing:
            split.placement.listing.store(family.name, trees[family.shared_holder])
        stored.families[family.name] = split.plan
    stored.save()


def perform(operation: Operation) -> None:
    match operation:
        case MakeFolder(folder, attributes):
            os.makedirs(folder, exist_ok=True)
            attributes.give_to(folder)
        case Move(source, destination):
            shutil.move(source, destination)
        case Copy(source, destination, attributes, text):
            if text is None:
                shutil.copyfile(source, destination)
            else:
                files.write(destination, text)
            shutil.copystat(source, destination)
            attributes.give_to(destination)
        case Link(destination, text):
            os.symlink(text, destination)
        case Remove(path):
            os.unlink(path)
        case RemoveIfEmpty(folder):
            with suppress(OSError):
                os.rmdir(folder)


def _tell_debhelper(package: PackagePlan, tree: str, parent: str) -> None:
    package_files.set_substvars(package.name, package.substvars)
    for script, text in package.snippets.items():
        package_files.add_script_snippet(package.name, script, text)
    lintian.add_overrides(package.name, tree, parent, dict.fromkeys(package.overrides, lintian.ANY_CONTEXT))
