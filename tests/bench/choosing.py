"""What the maintainer scripts add to the installation of 30 families of 12 targets."""

import os
import shutil
from functools import partial

from support.commands import run
from support.machines import build_selector, per_target
from support.packages import Root, Source

from dh_rocm._gpu.tables import DEFAULT_TARGETS

from .building import scratch
from .measure import once, show, side_by_side

TARGETS = [*DEFAULT_TARGETS.split(), "gfx942", "gfx1201"]
FAMILIES = 30
INSTALL = "for n in a b c d; do echo $(DH_ROCM_GFX) > $(LIBDIR)/libfoo.so.$$n; done"


def scripts():
    folder = scratch()
    source = Source.new(folder, per_target(TARGETS), install=INSTALL)
    source.build()
    whole, bare = [], []
    for package in source.debs:
        tree = source.unpacked(package)
        for number in range(FAMILIES):
            copy = _renamed(tree, folder / "copy", f"f{number:02}")
            whole.append(_packed(copy, folder / "whole"))
            for file in (*copy.glob("DEBIAN/p*"), *copy.glob("DEBIAN/rocm-*")):
                file.unlink()
            bare.append(_packed(copy, folder / "bare"))
    selector = build_selector(folder / "selector")

    def install(debs):
        shutil.rmtree(folder / "root", ignore_errors=True)
        root = Root(folder / "root")
        root.plug_in("gfx90a")
        os.sync()
        cost = once(["dpkg", *root.options, "--install", *debs])
        assert list(root.in_use().values()) == ([] if debs is bare else ["gfx90a"] * FAMILIES)
        return cost

    peer, alone, with_selector = side_by_side([partial(install, debs) for debs in (bare, whole, [selector, *whole])], 3)
    print(f"dpkg -i of {len(whole)} packages, against the same with no scripts:")
    show("each package's own helper", alone, peer, "3 x")
    show("with rocm-select", with_selector, peer, "3 x")
    shutil.rmtree(folder)


def _renamed(tree, copy, name):
    """Another family, which saves building each. Its name is as long as foo, so binary files stay whole."""
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir()
    for path in sorted(tree.rglob("*")):
        new = copy / str(path.relative_to(tree)).replace("foo", name)
        if path.is_symlink():
            new.symlink_to(os.readlink(path).replace("foo", name))
        elif path.is_dir():
            new.mkdir()
        else:
            new.write_bytes(path.read_bytes().replace(b"foo", name.encode()))
            shutil.copymode(path, new)
    return copy


def _packed(tree, folder):
    folder.mkdir(exist_ok=True)
    deb = folder / f"{len(os.listdir(folder))}.deb"
    run("dpkg-deb", "--root-owner-group", "--build", tree, deb)
    return deb
