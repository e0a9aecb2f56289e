"""Changes of layout and of targets, under the real apt."""

import shutil

from support.commands import multiarch, prefix
from support.packages import ONCE, Source, split_stanza, stanza

ARCHIVE = f"usr/lib/{multiarch()}/libfoo.a"
GROUP = f"libfoo-dev-{multiarch()}"


def release(source, version):
    source.set_version(version)
    source.build()
    repository = source.path.with_name(f"release-{version}")
    repository.mkdir()
    for deb in source.debs.values():
        shutil.copy(deb, repository)
    return repository


def test_per_target_layouts_and_dropped_targets(tmp_path, root):
    def state():
        choices = [line.rpartition("/")[2] for line in root.alternatives("--list", GROUP).split()]
        names = sorted(name.removeprefix("libfoo-dev") for name in root.installed())
        return set(root.installed().values()), names, choices, root.resolve(ARCHIVE).split("/")[4]

    source = Source.new(tmp_path, "X-ROCm-Targets: gfx906 gfx908 gfx90a gfx942\nX-ROCm-Build: per-target\n")
    root.apt(release(source.reconfigure("split", "fat"), "1"), "install", "libfoo-dev")
    root.alternatives("--set", GROUP, f"/{prefix('gfx90a')}")

    root.apt(release(source.reconfigure("fat", "split").reconfigure(" gfx942\n", "\n"), "2"), "dist-upgrade")
    three = ["gfx906", "gfx908", "gfx90a"]
    assert state() == ({"2"}, ["", "-common", "-gfx-all", *(f"-{gfx}" for gfx in three)], three, "gfx90a")

    root.apt(release(source.reconfigure("Targets: gfx906 ", "Targets: "), "3"), "dist-upgrade")
    assert state() == ({"3"}, ["", "-common", "-gfx-all", "-gfx908", "-gfx90a"], three[1:], "gfx90a")

    # Unstable's apt removes a package that was asked for by name only if P is asked for too.
    root.apt(tmp_path / "release-3", "install", "libfoo-dev-gfx90a")
    root.apt(release(source.reconfigure("split", "fat"), "4"), "install", "libfoo-dev")
    assert state()[:3] == ({"4"}, [""], three[1:])
    root.apt(tmp_path / "release-4", "purge", "libfoo-dev*")
    assert root.leftovers() == []


def test_one_gpus_package_satisfies_reverse_dependencies(tmp_path, root):
    stanzas = split_stanza() + stanza("user", depends="libfoo-dev, ")
    repository = release(Source.new(tmp_path, stanzas=stanzas, files={"debian/libfoo-dev.install": "usr\n"}), "1")
    root.apt(repository, "install", "libfoo-dev-gfx90a")
    root.apt(repository, "install", "user")
    assert set(root.installed()) == {"user", "libfoo-dev", "libfoo-dev-common", "libfoo-dev-gfx90a"}
    assert root.resolve(ARCHIVE).startswith(prefix("gfx90a"))


def test_loose_files_move_between_layouts(tmp_path, root):
    table = f"usr/lib/{multiarch()}/table_gfx90a.dat"
    source = Source.new(tmp_path, ONCE, install=f"touch $(DESTDIR)/{table}")
    root.apt(release(source.reconfigure("split", "fat"), "1"), "install", "libfoo-dev")
    root.apt(release(source.reconfigure("fat", "split"), "2"), "dist-upgrade")
    assert (root.installed()["libfoo-dev-gfx90a"], (root.path / table).exists()) == ("2", True)
    root.apt(release(source.reconfigure("split", "fat"), "3"), "dist-upgrade")
    assert (root.installed(), (root.path / table).exists()) == ({"libfoo-dev": "3"}, True)
