"""The wrappers of the helpers that must see each target's package whole, such as dh_python3 and dh_fixperms."""

import os
from collections.abc import Callable, Mapping

from .._merge import installs
from .._merge.source import Source
from .._split.applied import Applied, load_applied
from .._split.apply import perform
from .._split.layouts.per_target.listings import read_listings
from .._split.listing import Listing
from .._split.operations import Draft, Operation
from .._split.stored import StoredPlan
from .._system import files
from . import exclusions
from .call import Call, skipping
from .join import join, load_joined, split_again
from .split_step import describe_source


def run_on_whole_packages(call: Call) -> int:
    has_own_tree = any(tree != f"debian/{package}" for package, tree in call.trees.items())
    if call.no_act or has_own_tree:
        call.become()
    stored = StoredPlan(may_be_joined=True)
    stanzas = _split_stanzas(call, stored)
    if not stanzas and not installs.has_installs():
        call.become()
    source = _source(call, stanzas)
    options = [f"-X{path}" for path in exclusions.by_ordinary_path(stanzas.values(), call.excluded)]
    already_joined = load_joined()
    to_join = {name: applied for name, applied in stanzas.items() if name not in already_joined}
    if to_join:
        join(to_join, stored)
    if installs.has_installs():
        status = _run_for_each_target(call, source, set(stored.families) - set(load_joined()), options)
    else:
        status = call.run(options)
    if to_join:
        split_again(to_join, source, stored)
    return status


def join_for_hooks(call: Call) -> int:
    """Comes before a helper whose hooks name ordinary paths."""
    stored = StoredPlan(may_be_joined=True)
    already_joined = load_joined()
    stanzas = {name: each for name, each in _split_stanzas(call, stored).items() if name not in already_joined}
    if stanzas and not call.no_act:
        join(stanzas, stored)
    return 0


def split_after_hooks(call: Call) -> int:
    """Comes after that helper and its hooks."""
    stored = StoredPlan(may_be_joined=True)
    if (joined := load_joined()) and not call.no_act:
        split_again(joined, _source(call, _split_stanzas(call, stored)), stored)
    return 0


def _split_stanzas(call: Call, stored: StoredPlan) -> dict[str, Applied]:
    """Returns the stanzas whose files the call would meet away from their ordinary paths."""
    stanzas = {}
    # P and its fallbacks are compared again afterwards, so all of them are joined.
    groups = {plan.family.group for plan in stored.families.values() if plan.has_any_of(call.acted)}
    for name, plan in stored.families.items():
        applied = load_applied(name) if plan.family.group in groups else None
        if applied and applied.root == call.trees[name] and (applied.has_changes or plan.has_prefixes):
            stanzas[name] = applied
    return stanzas


def _source(call: Call, stanzas: dict[str, Applied]) -> Source:
    """Returns the source as the split saw it, with the split's own options and not this helper's."""
    no_scripts = any(applied.no_scripts for applied in stanzas.values())
    return describe_source(call, call.plan())._replace(excluded=(), no_scripts=no_scripts)


def _run_for_each_target(call: Call, source: Source, split: set[str], options: list[str]) -> int:
    listings, _, warnings = read_listings(source, split)
    for warning in warnings:
        call.warn(warning)
    varying = [name for name, listing in listings.items() if listing.per_target and name in call.acted]
    if not varying:
        return call.run(options)
    # debhelper would skip these packages from its second run on.
    again = call.without(["--remaining-packages"])
    if call.name == "dh_compress" and call.acted[0] not in varying:
        again = again.without(call.for_first_package)

    def run(processor: str) -> int:
        if processor == source.processors[0]:
            return call.run(options)
        return again.run([*options, *skipping(package for package in call.trees if package not in varying)])

    return run_on_each_view({call.trees[name]: listings[name] for name in varying}, source.processors, run)


def run_on_each_view(listings: Mapping[str, Listing], processors: list[str], run: Callable[[str], int]) -> int:
    """Runs a helper once for each processor, and returns the first status that is not 0. `listings` are by tree."""
    folders = {tree: installs.begin_merge() for tree in listings}
    for tree, listing in listings.items():
        for processor in processors:
            perform(_view(listing, processor, tree, f"{folders[tree]}/{processor}"))
        files.remove(tree)
    status = 0
    for processor in processors:
        for tree, folder in folders.items():
            files.move(f"{folder}/{processor}", tree)
        status = status or run(processor)
        for tree, folder in folders.items():
            files.move(tree, f"{folder}/{processor}")
    for tree, folder in folders.items():
        installs.merge_views(folder, processors, tree, listings[tree].per_target)
    return status


def _view(listing: Listing, processor: str, tree: str, view: str) -> list[Operation]:
    """Returns the operations that make one processor's view.

    Shared files are hard links, so a helper that edits one in place meets it again. Helpers are idempotent.
    """
    draft = Draft(tree)
    draft.make_folder(view)
    for folder in listing.empty_folders(processor):
        draft.mirror_folder(folder, view)
    shared = {path: entry._replace(is_spare=True) for path, entry in listing.shared.items()}
    for path, entry in (shared | listing.own(processor)).items():
        draft.mirror_folder(os.path.dirname(path), view)
        draft.place(entry, f"{view}/{path}")
    return draft.operations
