"""X-ROCm-Layout: thin, in real builds."""

import pytest
from support.commands import brief, check, inspect, multiarch, run
from support.machines import SOURCES
from support.packages import ONCE, Source, make_changes, split_stanza, stanza

pytestmark = pytest.mark.xdist_group("thin")
THIN = "X-ROCm-Layout: thin\n"
TARGETS = "X-ROCm-Targets: gfx906 gfx908 gfx90a\n"
LIBRARY = f"usr/lib/{multiarch()}/libfoo.so.1"
INSTALL = r"""rm -r $(LIBDIR)/libfoo.a $(DESTDIR)/usr/include; mkdir -p $(DESTDIR)/usr/bin $(DESTDIR)/etc $(LIBDIR)/foo
gcc -g -fPIC -shared -DGPU=0 -Wl,-soname,libfoo.so.1 kernel.o gpu.c -o $(LIBDIR)/libfoo.so.1
gcc -DF=gpu -DTAG=0 -DGPU=0 main.c kernel.o gpu.c -Wl,--no-as-needed $(LIBDIR)/libfoo.so.1 -o $(DESTDIR)/usr/bin/tool
touch $(DESTDIR)/etc/foo.conf $(LIBDIR)/foo/tune_gfx908.s
mkdir -p $(LIBDIR)/miopen/db; for gfx in gfx908 gfx90a; do echo data > $(LIBDIR)/miopen/db/$$gfx.kdb; done"""
FILES = SOURCES | {
    "debian/libfoo1.install": "usr/lib\netc\n",
    "debian/libfoo1.postinst": "#!/bin/sh\nset -e\necho the maintainer says hello\n#DEBHELPER#\n",
    "debian/libfoo1.symbols": "libfoo.so.1 libfoo1 #MINVER#\n gpu@Base 0.5\n kernel@Base 0.5\n",
    "debian/foo-tools.install": "usr/bin\n",
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    stanzas = (
        stanza("libfoo1", f"{THIN}X-ROCm-Targets: gfx908 gfx90a\n", "${shlibs:Depends}, ")
        + stanza("foo-tools", THIN, "${shlibs:Depends}, ")
        + stanza("user", depends="libfoo1 (= ${binary:Version}), ")
    )
    source = Source.new(tmp_path_factory.mktemp("thin"), TARGETS, stanzas, INSTALL, files=FILES)
    source.repository = source.release("1")
    return source


def test_each_is_a_copy_of_its_parent_with_one_gpus_code(source):
    assert [name for name in source.debs if "libfoo" in name] == [
        "libfoo1-dbgsym", "libfoo1-gfx908", "libfoo1-gfx90a", "libfoo1"
    ]  # fmt: skip
    fat, thin = source.unpacked("libfoo1"), source.unpacked("libfoo1-gfx90a")
    assert source.files("libfoo1").keys() - source.files("libfoo1-gfx90a").keys() == {
        f"usr/lib/{multiarch()}/miopen/db/gfx908.kdb"
    }
    assert inspect(fat)[LIBRARY]["targets"] == ["gfx906", "gfx908", "gfx90a"]
    assert (inspect(thin)[LIBRARY]["targets"], source.field("libfoo1-gfx90a")) == (["gfx90a"], "gfx90a")
    for name in ("postinst", "triggers", "conffiles", "shlibs", "symbols"):
        assert (thin / "DEBIAN" / name).read_text() == (fat / "DEBIAN" / name).read_text()
    run("md5sum", "--check", "DEBIAN/md5sums", cwd=thin)
    assert source.field("libfoo1-gfx90a", "Depends") == source.field("libfoo1", "Depends")
    debug = source.unpacked("libfoo1-dbgsym") / "usr/lib/debug"
    lookup = ["-iex", f"set debug-file-directory {debug}", "-ex", "info line gpu"]
    assert "gpu.c" in run("gdb", "-batch", *lookup, thin / LIBRARY).stdout


def test_apt_swaps_them_under_a_reverse_dependency(source, machine, selector):
    def after(name):
        machine.apt(source.repository, "install", name)
        assert machine.dpkg("--verify") == ""
        return sorted(machine.installed().keys() - {"user"})

    assert after("user") == ["libfoo1"]
    assert after("libfoo1-gfx908") == ["libfoo1-gfx908"]
    assert after("foo-tools-gfx90a") == ["foo-tools-gfx90a", "libfoo1-gfx90a"]
    (finding,) = check("--installed", "--targets=gfx908", "libfoo1", env={"DPKG_ROOT": machine.path})
    assert (finding["tag"], "libfoo1-gfx908" in finding["remedy"]) == ("wrong-target-selected", True)
    run("dpkg-deb", "-x", selector, machine.path)
    machine.plug_in("gfx908")
    shown = machine.select().stdout
    assert "libfoo1    gfx90a  (to use gfx908, run: sudo apt install libfoo1-gfx908" in shown
    assert after("foo-tools-gfx906") == ["foo-tools-gfx906", "libfoo1"]
    assert "user" in machine.installed()


def test_each_is_judged_alone(source, tmp_path):
    assert check("--fail-on=warning", "--targets=gfx906 gfx908 gfx90a", source.changes) == []
    assert brief(check("--targets=gfx908", source.debs["libfoo1-gfx90a"])) == ["missing-target gfx908"]
    tree = source.unpacked("libfoo1-gfx90a")
    (tree / LIBRARY).write_bytes((source.unpacked("libfoo1-gfx908") / LIBRARY).read_bytes())
    run("dpkg-deb", "--build", tree, tmp_path / "swapped.deb")
    (tmp_path / "fat.deb").write_bytes(source.debs["libfoo1"].read_bytes())
    (finding,) = check(make_changes(tmp_path, tmp_path / "fat.deb", tmp_path / "swapped.deb"))
    assert (finding["package"], brief([finding])) == ("libfoo1-gfx90a", ["missing-target gfx90a"])


def test_a_second_build_is_the_same(source):
    source.build()
    assert all(deb.read_bytes() == (source.repository / deb.name).read_bytes() for deb in source.debs.values())


def test_warnings_and_a_narrowed_build(tmp_path):
    stanzas = split_stanza("libfoo1") + stanza("foo-tools", THIN)
    files = {name: text for name, text in FILES.items() if "symbols" not in name}
    install = INSTALL + "\nhead -c 500000 /dev/zero > $(DESTDIR)/usr/bin/ballast"
    rules = "execute_after_dh_gencontrol:\n\ttouch debian/foo-tools/usr/late\n"
    source = Source.new(tmp_path, TARGETS, stanzas, install, rules, files)
    log = source.build(env={"ROCM_TARGET_ARCH_FIXED": "gfx908 gfx90a"})
    assert f"libfoo1 keeps {LIBRARY} whole" in log
    assert "thinning foo-tools saves at most" in log
    assert "usr/late changed in foo-tools after its thin copies were made" in log
    assert [name for name in source.debs if "tools-gfx" in name] == ["foo-tools-gfx908", "foo-tools-gfx90a"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (ONCE, ONCE + "X-ROCm-Build: per-target\n", "For per-target builds, use split"),
        (THIN, THIN + "X-ROCm-Targets: gfx1030\n", "the source is not built for gfx1030"),
        (THIN, "X-ROCm-Targets: gfx908\n", "unless this one is thin"),
    ],
)
def test_fields_that_do_not_go_together(tmp_path, old, new, message):
    source = Source.new(tmp_path, ONCE, stanza("libfoo1", THIN)).edit("debian/control", old, new)
    assert message in source.run("dh_rocm_control", status=1)
