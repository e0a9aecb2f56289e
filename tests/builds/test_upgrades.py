"""Changes of layout and of targets, under the real apt."""

from support.commands import multiarch, prefix
from support.machines import per_target
from support.packages import ONCE, Source, split_stanza, stanza
from support.stored import INSTALL, text_source

ARCHIVE = f"usr/lib/{multiarch()}/libfoo.a"
GROUP = f"libfoo-dev-{multiarch()}"


def test_per_target_layouts_and_dropped_targets(tmp_path, root):
    def state():
        choices = [line.rpartition("/")[2] for line in root.alternatives("--list", GROUP).split()]
        names = sorted(name.removeprefix("libfoo-dev") for name in root.installed())
        return set(root.installed().values()), names, choices, root.resolve(ARCHIVE).split("/")[4]

    source = Source.new(tmp_path, "X-ROCm-Targets: gfx906 gfx908 gfx90a gfx942\nX-ROCm-Build: per-target\n")
    root.apt(source.reconfigure("split", "fat").release("1"), "install", "libfoo-dev")
    root.alternatives("--set", GROUP, f"/{prefix('gfx90a')}")

    root.apt(source.reconfigure("fat", "split").reconfigure(" gfx942\n", "\n").release("2"), "dist-upgrade")
    three = ["gfx906", "gfx908", "gfx90a"]
    assert state() == ({"2"}, ["", "-common", "-gfx-all", *(f"-{gfx}" for gfx in three)], three, "gfx90a")

    root.apt(source.reconfigure("Targets: gfx906 ", "Targets: ").release("3"), "dist-upgrade")
    assert state() == ({"3"}, ["", "-common", "-gfx-all", "-gfx908", "-gfx90a"], three[1:], "gfx90a")

    # Unstable's apt removes a package that was asked for by name only if P is asked for too.
    root.apt(tmp_path / "release-3", "install", "libfoo-dev-gfx90a")
    root.apt(source.reconfigure("split", "fat").release("4"), "install", "libfoo-dev")
    assert state()[:3] == ({"4"}, [""], three[1:])
    root.apt(tmp_path / "release-4", "purge", "libfoo-dev*")
    assert root.leftovers() == []


def test_one_gpus_package_satisfies_reverse_dependencies(tmp_path, root):
    stanzas = split_stanza() + stanza("user", depends="libfoo-dev, ")
    repository = Source.new(tmp_path, stanzas=stanzas, files={"debian/libfoo-dev.install": "usr\n"}).release("1")
    root.apt(repository, "install", "libfoo-dev-gfx90a")
    root.apt(repository, "install", "user")
    assert set(root.installed()) == {"user", "libfoo-dev", "libfoo-dev-common", "libfoo-dev-gfx90a"}
    assert root.resolve(ARCHIVE).startswith(prefix("gfx90a"))


def test_loose_files_move_between_layouts(tmp_path, root):
    table = f"usr/lib/{multiarch()}/table_gfx90a.dat"
    source = Source.new(tmp_path, ONCE, install=f"touch $(DESTDIR)/{table}")
    root.apt(source.reconfigure("split", "fat").release("1"), "install", "libfoo-dev")
    root.apt(source.reconfigure("fat", "split").release("2"), "dist-upgrade")
    assert (root.installed()["libfoo-dev-gfx90a"], (root.path / table).exists()) == ("2", True)
    root.apt(source.reconfigure("split", "fat").release("3"), "dist-upgrade")
    assert (root.installed(), (root.path / table).exists()) == ({"libfoo-dev": "3"}, True)


def test_files_move_between_packages_and_between_shared_and_per_target(tmp_path, root):
    def version(number, own, moved_to):
        """`own` is what the links, the file and the conffile hold or lead to."""
        lines = [
            "cd $(DESTDIR)/usr/share && for n in gfx908 gfx90a same; do mkdir -p to/$$n; echo $$n > to/$$n/file; done",
            f"cd $(DESTDIR)/usr/share && ln -s to/{own}/file link && ln -s to/{own} folder && echo {own} > file",
            f"echo {own} > $(DESTDIR)/etc/moving.conf; echo $(DH_ROCM_GFX) > $(DESTDIR)/usr/moved.h",
            f"ln -s share/to/{own}/file $(DESTDIR)/usr/moved-link",
            "cd $(DESTDIR)/usr/share && "
            + ("touch db" if number == "1" else "mkdir db && echo $(DH_ROCM_GFX) > db/main"),
        ]
        source = text_source(tmp_path / number, INSTALL + "\n".join(lines))
        with open(source.path / f"debian/{moved_to}.install", "a") as listed:
            listed.write("usr/moved*\n")
        other = "libfoo-dev" if moved_to == "libbar-dev" else "libbar-dev"
        relations = f"Breaks: {other} (<< {number})\nReplaces: {other} (<< {number})\n"
        return source.reconfigure(f"Package: {moved_to}\n", f"Package: {moved_to}\n{relations}").release(number)

    def contents():
        paths = ("usr/share/link", "usr/share/file", "etc/moving.conf", "usr/moved-link", "usr/moved.h")
        files = [*map(root.resolve, paths), root.resolve(root.resolve("usr/share/folder") + "/file")]
        assert root.dpkg("--verify") == "??5?????? c /etc/rocm-targets/gfx90a/foo.conf\n"
        assert (root.path / root.resolve("etc/foo.conf")).read_text() == "mine\n"
        return [(root.path / file).read_text().strip() for file in files]

    root.plug_in("gfx90a")
    root.apt(version("1", "$(DH_ROCM_GFX)", "libfoo-dev"), "install", "libfoo-dev", "libbar-dev")
    (root.path / root.resolve("etc/foo.conf")).write_text("mine\n")
    assert contents() == ["gfx90a"] * 6
    # The taker comes first, which is the hard order.
    second = version("2", "same", "libbar-dev")
    root.dpkg("--auto-deconfigure", "--unpack", *sorted(second.glob("*.deb")))
    root.dpkg("--configure", "--pending")
    assert contents() == ["same"] * 4 + ["gfx90a", "same"]
    assert root.resolve("usr/share/db/main") == f"{prefix('gfx90a')}/share/db/main"
    root.apt(version("3", "$(DH_ROCM_GFX)", "libfoo-dev"), "full-upgrade")
    assert contents() == ["gfx90a"] * 6


def test_three_split_stanzas_become_fat(tmp_path, root):
    needs = "libfoo1 (= ${binary:Version}), "
    stanzas = split_stanza("libfoo1") + split_stanza(depends=needs) + split_stanza("foo-tools", depends=needs)
    lists = {"libfoo1": "usr/lib", "libfoo-dev": "usr/include", "foo-tools": "usr/tool"}
    files = {f"debian/{name}.install": paths for name, paths in lists.items()}
    install = "echo $(DH_ROCM_GFX) > $(DESTDIR)/usr/tool; touch $(LIBDIR)/shared"
    # With many parts that depend on libfoo1-common, apt 2.6 is loath to remove it.
    targets = per_target(["gfx900", "gfx906", "gfx908", "gfx90a", "gfx1030"])
    source = Source.new(tmp_path, targets, stanzas, install, files=files)
    root.apt(source.release("1"), "install", "libfoo-dev", "foo-tools")
    root.apt(source.reconfigure("Layout: split", "Layout: fat").release("2"), "full-upgrade")
    assert root.installed() == dict.fromkeys(lists, "2")
