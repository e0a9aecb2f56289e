"""What the release 5d4e538 built and installed upgrades to today's packages, and works beside them."""

import pytest
from support.commands import multiarch, prefix, run
from support.stored import restore, text_source

pytestmark = pytest.mark.xdist_group("released")


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    control = restore("5d4e538", folder / "old")
    source = text_source(folder)
    (source.path / "debian/control").write_text(control)  # a build refuses stale stanzas
    return folder / "old", source.release("2")


def test_an_upgrade_keeps_the_choice_the_edits_and_the_files(releases, root):
    old, new = releases
    root.apt(old, "install", "libfoo-dev", "libbar-dev")
    root.alternatives("--set", f"libfoo-dev-{multiarch()}", f"/{prefix('gfx90a')}")
    (root.path / root.resolve("etc/foo.conf")).write_text("mine\n")
    root.plug_in("gfx908")
    root.apt(new, "full-upgrade")
    assert set(root.installed().values()) == {"2"}
    assert root.in_use() == {"libfoo-dev": "gfx90a", "libbar-dev": "gfx908"}
    assert root.resolve("etc/foo.conf") == "etc/rocm-targets/gfx90a/foo.conf"
    configuration = {path.name: path.read_text() for path in root.path.glob("etc/rocm-targets/gfx90a/*")}
    assert configuration == {"foo.conf": "mine\n", "foo.conf.dpkg-dist": "gfx90a\n"}
    assert [path.name for path in root.path.glob("etc/rocm-targets/gfx908/*")] == ["foo.conf"]
    for target in ("gfx908", "gfx90a"):
        assert (root.path / f"usr/share/foo/kernels/{target}.txt").read_text() == f"{target}\n"


def test_an_upgrade_moves_to_the_gpu_or_else_stays(releases, root):
    old, new = releases
    root.apt(old, "install", "libfoo-dev-gfx90a", "libbar-dev")
    root.apt(new, "install", "libfoo-dev", "libfoo-dev-gfx-all", "libbar-dev")
    assert root.in_use() == {"libfoo-dev": "gfx90a", "libbar-dev": "gfx908"}
    root.plug_in("gfx90a")
    root.apt(new, "reinstall", "libbar-dev")
    assert set(root.in_use().values()) == {"gfx90a"}


def test_old_and_new_packages_side_by_side(releases, root, selector):
    old, new = releases
    root.apt(old, "install", "libfoo-dev-gfx90a")
    root.dpkg("-i", *new.glob("libbar-dev_*.deb"))
    assert set(root.in_use().values()) == {"gfx90a"}
    root.apt(new, "purge", "libbar-dev")
    root.apt(old, "install", "libfoo-dev-gfx908")
    root.plug_in("gfx90a")
    root.dpkg("-i", *new.glob("libbar-dev_*.deb"))
    assert set(root.in_use().values()) == {"gfx90a"}
    run("dpkg", *root.options, "-i", selector)
    root.apt(old, "reinstall", "libfoo-dev-gfx90a")
    assert set(root.in_use().values()) == {"gfx90a"}
