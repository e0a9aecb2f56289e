"""What the releases built and installed upgrades to today's packages, and works beside them."""

from types import SimpleNamespace

import pytest
from support.commands import multiarch, prefix, run
from support.stored import CHANGING, INSTALL, RELEASES, other_source, restore, text_source

pytestmark = pytest.mark.xdist_group("released")


@pytest.fixture(scope="module", params=RELEASES)
def foo(request, tmp_path_factory):
    """Version 1 as a release built it, and version 2 as it is built today from the same debian/control."""
    folder = tmp_path_factory.mktemp("released")
    control = restore(f"{request.param}-foo", folder / "old")
    source = text_source(folder, INSTALL + CHANGING)
    (source.path / "debian/control").write_text(control)  # a build refuses stale stanzas
    return SimpleNamespace(release=request.param, old=folder / "old", new=source.release("2"))


@pytest.fixture(scope="module")
def baz(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baz")
    restore("00b2b29-baz", folder / "old")
    return SimpleNamespace(old=folder / "old", new=other_source(folder).release("2"))


def test_an_upgrade_keeps_the_choice_the_edits_and_the_files(foo, root):
    root.apt(foo.old, "install", "libfoo-dev", "libbar-dev")
    root.alternatives("--set", f"libfoo-dev-{multiarch()}", f"/{prefix('gfx90a')}")
    (root.path / root.resolve("etc/foo.conf")).write_text("mine\n")
    root.plug_in("gfx908")
    root.apt(foo.new, "full-upgrade")
    assert set(root.installed().values()) == {"2"}
    assert root.in_use() == {"libfoo-dev": "gfx90a", "libbar-dev": "gfx908"}
    assert root.resolve("etc/foo.conf") == "etc/rocm-targets/gfx90a/foo.conf"
    configuration = {path.name: path.read_text() for path in root.path.glob("etc/rocm-targets/gfx90a/*")}
    becomes_a_conffile = {"foo.conf.dpkg-dist": "gfx90a\n"} if foo.release == "5d4e538" else {}
    assert configuration == {"foo.conf": "mine\n", **becomes_a_conffile}
    assert [path.name for path in root.path.glob("etc/rocm-targets/gfx908/*")] == ["foo.conf"]
    for target in ("gfx908", "gfx90a"):
        assert (root.path / f"usr/share/foo/kernels/{target}.txt").read_text() == f"{target}\n"
    root.apt(foo.new, "purge", "libfoo-dev*", "libbar-dev")
    assert root.leftovers() == []


def test_an_upgrade_moves_to_the_gpu_or_else_stays(foo, root):
    root.apt(foo.old, "install", "libfoo-dev-gfx90a", "libbar-dev")
    before = root.in_use()
    root.apt(foo.new, "install", "libfoo-dev", "libfoo-dev-gfx-all", "libbar-dev")
    assert root.in_use() == before | {"libfoo-dev": "gfx90a"}
    root.plug_in("gfx90a")
    root.apt(foo.new, "reinstall", "libbar-dev")
    assert set(root.in_use().values()) == {"gfx90a"}


def test_old_and_new_packages_side_by_side(foo, baz, root, selector):
    root.apt(foo.old, "install", "libfoo-dev-gfx90a")
    root.dpkg("-i", *foo.new.glob("libbar-dev_*.deb"))
    assert set(root.in_use().values()) == {"gfx90a"}
    root.apt(foo.old, "install", "libfoo-dev-gfx908")
    root.apt(baz.old, "install", "libbaz-dev")
    root.plug_in("gfx908")
    run("dpkg", *root.options, "-i", selector)
    assert root.in_use() == dict.fromkeys(["libfoo-dev", "libbar-dev", "libbaz-dev"], "gfx908")
    root.plug_in("gfx90a")
    root.apt(foo.old, "reinstall", "libfoo-dev-gfx90a")
    assert set(root.in_use().values()) == {"gfx90a"}


def test_the_released_rocm_select_serves_new_packages_and_upgrades(baz, root, selector, tmp_path):
    def select(*words):
        root.select(*words)
        return root.in_use()["libbaz-dev"]

    restore("00b2b29-rocm-select", tmp_path / "old")
    root.apt(tmp_path / "old", "install", "rocm-select")
    root.apt(baz.new, "install", "libbaz-dev")
    assert select("set", "gfx1030") == "gfx1030"
    root.plug_in("gfx908")
    run("dpkg", *root.options, "-i", selector)
    assert (select(), select("auto")) == ("gfx1030", "gfx908")


def test_purging_a_former_part_leaves_a_released_fat_packages_target(baz, root, selector, tmp_path):
    split = "X-ROCm-Layout: split\nDepends: ${rocm:Depends}, "
    root.plug_in("gfx90a")
    root.apt(other_source(tmp_path).reconfigure("\nDepends: ", f"\n{split}").release("2"), "install", "libbaz-dev")
    root.apt(baz.old, "remove", "libbaz-dev*")
    root.apt(baz.old, "install", "libbaz-dev")
    run("dpkg", *root.options, "-i", selector)  # a removed package has no copy of the helper
    root.dpkg("--purge", "libbaz-dev-gfx90a")
    assert root.in_use() == {"libbaz-dev": "gfx90a"}
