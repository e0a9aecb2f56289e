"""A program in a prefix finds what it would find from /usr."""

import pytest
from support.commands import brief, check, prefix, run
from support.fallbacks import LIBRARIES, flavour_stanza, foo_source, starts, with_fallbacks
from support.packages import split_stanza, stanza

DATA = """mkdir -p $(DESTDIR)/usr/share/data/deep $(DESTDIR)/usr/share/doc/data
echo table > $(DESTDIR)/usr/share/data/deep/table; echo manual > $(DESTDIR)/usr/share/doc/data/manual"""
DATA_STANZA = stanza("data", architecture="all")
DATA_FILES = {
    "debian/data.install": "usr/share/data\nusr/share/doc\nfoo.h usr/share/foo/examples\n",
    "debian/data.links": "usr/bin/foo usr/bin/nickname\n",
}
WITHOUT_DATA = "etc\nusr/bin\nusr/lib\nusr/share/foo\nusr/share/man\n"


def test_a_prefix_shows_the_data_whether_or_not_that_package_is_built(tmp_path, machine):
    stanzas = with_fallbacks("app", ["cpu"], depends="data, ") + DATA_STANZA
    files = DATA_FILES | {"debian/app.install": WITHOUT_DATA, "debian/app-cpu.install": WITHOUT_DATA}
    source = foo_source(tmp_path, stanzas, DATA, files=files)
    assert "dh_rocm_split: warning" not in source.build("-B")
    on_a_buildd = {name: source.files(name).keys() for name in ("app-gfx90a", "app-cpu")}
    repository = source.release("1")
    assert on_a_buildd == {name: source.files(name).keys() for name in on_a_buildd}
    machine.apt(repository, "install", "app", "app-cpu")
    for target in ("gfx908", "gfx90a", "cpu"):
        assert machine.read(f"{prefix(target)}/bin/../share/data/deep/table") == "table"
        assert machine.read(f"{prefix(target)}/share/foo/examples/foo.h") == "int foo(void);"
        assert starts(machine, f"{prefix(target)}/bin/nickname") == target
        assert not (machine.path / prefix(target) / "share/doc").exists()
    machine.apt(repository, "purge", *machine.installed())
    assert machine.leftovers() == []


def test_one_stanza_ships_the_links_for_all_that_need_the_data(tmp_path):
    needing = f"data, {LIBRARIES}"
    stanzas = stanza("foo", depends=needing) + stanza("libfoo1", depends=needing) + DATA_STANZA
    files = DATA_FILES | {"debian/foo.install": WITHOUT_DATA.replace("usr/lib\n", "")}
    hook = "execute_after_dh_install-indep:\n\ttouch debian/data/usr/share/data/late\n"
    source = foo_source(tmp_path, stanzas, DATA, hook, files)
    log = source.build()
    assert f"{prefix('gfx908')}/share/data/deep/table" in source.files("libfoo1").keys() - source.files("foo").keys()
    assert "foo (<< 1.0)" in source.field("libfoo1", "Replaces")
    assert "warning: /usr/share/data/late is not in data's .install file" in log


@pytest.mark.parametrize("layout", [stanza, split_stanza])
def test_a_prefix_has_the_packages_own_alternatives(tmp_path, machine, layout):
    # In a throw-away root, update-alternatives cannot follow another group's link. So the per-target file is a slave.
    alternatives = "Name: run\nLink: /usr/bin/run\nAlternative: /usr/share/foo/notes\nPriority: 30\nDependents:\n"
    alternatives += " /usr/share/man/man1/run.1.gz run.1.gz /usr/share/man/man1/foo.1.gz\n"
    alternatives += " /usr/games/play play /usr/bin/foo\n"
    stanzas = layout("app", depends=LIBRARIES) + flavour_stanza("app-cpu", "cpu", "app")
    files = {"debian/app.alternatives": alternatives, "debian/app.dirs": "usr/games\n"}
    source = foo_source(tmp_path, stanzas, files=files)
    first = source.release("1")
    scripts = [path for name in ("app", "app-cpu") for path in source.unpacked(name).glob("DEBIAN/p*")]
    run("shellcheck", *scripts)
    machine.apt(first, "install", "app", "app-cpu")
    for target in ("gfx908", "gfx90a", "cpu"):
        assert starts(machine, f"{prefix(target)}/games/play") == target
        assert machine.read(f"{prefix(target)}/bin/run") == "same"
    second = source.edit("debian/app.alternatives", "/usr/bin/run\n", "/usr/bin/start\n").release("2")
    machine.apt(second, "full-upgrade")
    assert sorted(path.name for path in (machine.path / prefix("gfx908") / "bin").iterdir()) == ["foo", "start"]
    machine.apt(second, "purge", *machine.installed())
    assert machine.leftovers() == []


def test_the_installed_check_follows_files_outside_usr(tmp_path, machine):
    install = "mkdir -p $(DESTDIR)/opt/foo $(DESTDIR)/var/lib $(DESTDIR)/scratch; mv $(LIBDIR)/* $(DESTDIR)/scratch\n"
    install += "cp kernel.o $(DESTDIR)/opt/foo; cp kernel.o $(DESTDIR)/var/lib; rm $(DESTDIR)/usr/bin/foo"
    source = foo_source(tmp_path, split_stanza("app"), install, files={"debian/app.install": None})
    machine.apt(source.release("1"), "install", "app")
    settings = {"DPKG_ROOT": machine.path, "DH_ROCM_KFD_TOPOLOGY": machine.plug_in("gfx908"), "COLUMNS": 40}
    assert check("--installed", "app", env=settings) == []
    wrong = check("--installed", "--targets", "gfx90a", "app", env=settings)
    assert {each["path"] for each in wrong} == {"opt/foo/kernel.o", "scratch/libfoo.so.1", "var/lib/kernel.o"}
    many = "gfx803 gfx900 gfx906 gfx908 gfx90a gfx1030 gfx1100"
    report = run("dh_rocm_check", "--installed", "--targets", many, "app", env=settings, status=1).stdout
    table = report.partition("\n\n")[2].splitlines()
    assert [word for line in table[::2] for word in line.split()[1:]] == many.split()
    assert max(map(len, table)) <= 40
    (machine.path / "scratch/libfoo.so.1").unlink()
    (broken,) = check("--installed", "app", env=settings)
    assert (brief([broken]), broken["path"]) == (["wrong-target-selected gfx908"], "scratch/libfoo.so.1")
