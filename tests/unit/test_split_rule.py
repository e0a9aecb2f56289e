"""The rule of the split, on random trees: each file is as in an unsplit package that was built for its GPU alone."""

import os
import stat
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.splitting import PROCESSORS, source, split

from dh_rocm._debhelper.join import join, split_again
from dh_rocm._debhelper.whole_steps import run_on_each_view
from dh_rocm._layout.paths import in_prefix, prefix_of
from dh_rocm._merge import installs
from dh_rocm._split.applied import load_applied
from dh_rocm._split.layouts.per_target.listings import read_listings
from dh_rocm._split.stored import StoredPlan


class File(NamedTuple):
    mode: int
    group: int
    data: bytes


class Folder(NamedTuple):
    mode: int
    group: int


class Link(NamedTuple):
    text: str


# Only root can give a file away, but anyone can choose among their own groups.
GROUPS = st.sampled_from([0, 60] if os.geteuid() == 0 else sorted({os.getegid(), *os.getgroups()})[:2])
PLAIN_FOLDER = Folder(0o755, os.getegid())
FOLDERS = ["usr/bin", "usr/lib/ma", "usr/share/x", "usr/share/x/sub", "usr/share/man", "var/lib/x"]
PATHS = [f"{folder}/{name}" for folder in FOLDERS for name in ("a", "b", "libc.so.1")]
FILES = st.builds(File, st.sampled_from([0o644, 0o755, 0o2755, 0o600]), GROUPS, st.sampled_from([b"", b"1", b"2"]))
SOME = st.lists(st.sampled_from(PROCESSORS), min_size=1, unique=True)


@st.composite
def install_trees(draw):
    """By processor and path."""
    trees = {processor: {} for processor in PROCESSORS}
    paths = draw(st.lists(st.sampled_from(PATHS), min_size=1, max_size=8, unique=True))
    for index, path in enumerate(paths):
        # A link leads to a folder or to an earlier path, so there are chains and no loops.
        targets = [os.path.relpath(target, os.path.dirname(path)) for target in (*paths[:index], "usr/share/x/sub")]
        entries = FILES | st.builds(Link, st.sampled_from([*targets, *(f"/{target}" for target in paths[:index])]))
        if draw(st.booleans()):
            own = dict.fromkeys(PROCESSORS, draw(entries))
        else:
            own = {processor: draw(entries) for processor in draw(SOME)}
        for processor, entry in own.items():
            trees[processor][path] = entry
    for folder in draw(st.lists(st.sampled_from(FOLDERS), unique=True)):
        attributes = Folder(draw(st.sampled_from([0o755, 0o750, 0o1777])), draw(GROUPS))
        wanted_by = draw(SOME)
        for processor, tree in trees.items():
            if processor in wanted_by or any(path.startswith(f"{folder}/") for path in tree):
                tree[folder] = attributes
    return {processor: with_parents(tree, trees) for processor, tree in trees.items()}


def with_parents(tree, all_trees):
    known = {path: entry for other in all_trees.values() for path, entry in other.items()}
    folders = {str(parent) for path in tree for parent in Path(path).parents[:-1]}
    return {folder: known.get(folder, PLAIN_FOLDER) for folder in folders} | tree


def write(root, tree):
    os.makedirs(root)
    for path, entry in sorted(tree.items()):
        place = Path(root, path)
        if isinstance(entry, Link):
            place.symlink_to(entry.text)
            continue
        if isinstance(entry, Folder):
            place.mkdir()
        else:
            place.write_bytes(entry.data)
        os.chown(place, -1, entry.group)
        place.chmod(entry.mode)


def read(root):
    tree = {}
    for place in Path(root).rglob("*"):
        status, path = place.lstat(), str(place.relative_to(root))
        if place.is_symlink():
            tree[path] = Link(os.readlink(place))
        elif place.is_dir():
            tree[path] = Folder(stat.S_IMODE(status.st_mode), status.st_gid)
        else:
            tree[path] = File(stat.S_IMODE(status.st_mode), status.st_gid, place.read_bytes())
    return tree


def opened(tree, path):
    """What a program finds at a path, or None."""
    reached, steps = "", path.split("/")
    while steps:
        reached = os.path.normpath(f"/{reached}/{steps.pop(0)}").lstrip("/")
        entry = tree.get(reached) if reached else PLAIN_FOLDER
        if entry is None or (steps and isinstance(entry, File)):
            return None
        if isinstance(entry, Link):
            steps = entry.text.strip("/").split("/") + steps
            reached = "" if entry.text.startswith("/") else os.path.dirname(reached)
    return entry


def installed(plan, packages, selected):
    """The machine's files after dpkg and update-alternatives."""
    machine = {}
    for package in packages:
        for path, entry in read(f"debian/{package}").items():
            if path.startswith("DEBIAN"):
                continue
            assert path not in machine or (isinstance(entry, Folder) and machine[path] == entry), path
            machine[path] = entry
    choices = [choice for package in plan.packages for choice in package.alternatives]
    for slave in (slave for choice in choices if choice.path.endswith(selected) for slave in choice.slaves):
        assert slave.link[1:] not in machine
        assert isinstance(machine[os.path.dirname(slave.link)[1:]], Folder)
        machine[slave.link[1:]] = Link(slave.path)
    return machine


def fix_permissions(tree):
    """A helper that goes by path, as dh_fixperms does."""
    return {
        path: entry._replace(mode=0o555) if path.startswith("usr/bin/") and isinstance(entry, File) else entry
        for path, entry in tree.items()
    }


def run_a_later_helper(described):
    def run(processor):
        for path, entry in fix_permissions(read("debian/pkg")).items():
            if isinstance(entry, File):
                os.chmod(f"debian/pkg/{path}", entry.mode)
        return 0

    stored = StoredPlan(may_be_joined=True)
    join({"pkg": load_applied("pkg")}, stored)
    listings, _, _ = read_listings(described, ())
    run_on_each_view({"debian/pkg": listings["pkg"]}, PROCESSORS, run)
    split_again(["pkg"], described, stored)
    return stored.families["pkg"]


def assert_as_if_built_alone(plan, trees, processor, is_fat):
    own = trees[processor]
    everything = [package.name for package in plan.packages]
    alone = installed(plan, everything if is_fat else ["pkg", "pkg-common", f"pkg-{processor}"], processor)
    together = installed(plan, everything, processor)
    other_selected = installed(plan, everything, next(other for other in PROCESSORS if other != processor))
    for path in PATHS + FOLDERS:
        wanted = opened(own, path)
        if wanted is not None:
            assert opened(alone, path) == opened(together, path) == wanted, path
        elif not is_fat:
            assert not isinstance(opened(alone, path), File), f"{path} is another target's"
        through_prefix = opened(other_selected, in_prefix(path, prefix_of("ma", processor)))
        if isinstance(wanted, File) and any(opened(tree, path) != wanted for tree in trees.values()):
            assert through_prefix == wanted, path


ONE_TARGET_ONLY = {processor: {} for processor in PROCESSORS} | {
    PROCESSORS[0]: dict.fromkeys(["usr", "usr/bin", "usr/lib"], PLAIN_FOLDER)
    | {"usr/bin/a": File(0o644, os.getegid(), b""), "usr/lib/ma": Folder(0o750, os.getegid())}
}


@settings(max_examples=200)
@example(ONE_TARGET_ONLY, False, False)
@given(install_trees(), st.booleans(), st.booleans())
def test_each_target_finds_what_its_own_build_installed(trees, is_fat, has_later_helper):
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.chdir(scratch)
        folder = installs.begin_merge()
        for processor, tree in trees.items():
            write(f"{folder}/{processor}", tree)
        installs.merge_installs(folder, PROCESSORS, "debian/pkg")
        plan = split(source(is_fat))
        if has_later_helper:
            plan = run_a_later_helper(source(is_fat))
            trees = {processor: fix_permissions(tree) for processor, tree in trees.items()}
        for processor in PROCESSORS:
            assert_as_if_built_alone(plan, trees, processor, is_fat)
