"""X-ROCm-Fallback-For: flavours that install beside a per-target package, and stand in for it."""

import json
import re

import pytest
from support.commands import brief, check, multiarch, prefix, run, write_tree
from support.fallbacks import LIBRARIES, flavour_stanza, foo_source, register_opencl_driver, starts, with_fallbacks
from support.packages import Root, as_version, deb_of, make_deb, split_stanza, stanza, with_mishap

EVERYTHING = ("foo", "foo-opencl", "foo-cpu")
together = pytest.mark.xdist_group("fallbacks")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    stanzas = with_fallbacks("libfoo1", depends="rocm-runtime, ") + with_fallbacks("foo")
    source = foo_source(tmp_path_factory.mktemp("fallbacks"), stanzas)
    repository = source.release("1")
    make_deb(repository, "rocm-runtime", {})
    return source, repository, as_version(repository, "2")


@pytest.fixture
def repository(built):
    return built[1]


@pytest.fixture
def selecting(machine, selector):
    run("dpkg", *machine.options, "-i", selector)
    return machine


@together
@pytest.mark.parametrize(
    ("gpus", "has_driver", "installed", "expected"),
    [
        ([], False, EVERYTHING, "cpu"),
        ([], True, EVERYTHING, "opencl"),
        (["gfx90a"], True, EVERYTHING, "gfx90a"),
        (["gfx1100"], False, EVERYTHING, "cpu"),
        (["gfx1100", "gfx908"], True, EVERYTHING, "gfx908"),
        (["gfx90a"], False, ["foo-gfx908", "foo-cpu"], "cpu"),
        ([], False, ["foo-opencl", "foo-gfx90a"], "gfx90a"),
        ([], False, ["foo-opencl"], "opencl"),
    ],
)
def test_a_machine_starts_the_best_build_that_it_can_run(repository, machine, gpus, has_driver, installed, expected):
    machine.plug_in(*gpus)
    if has_driver:
        register_opencl_driver(machine)
    for package in installed:
        machine.apt(repository, "install", package)
    assert starts(machine) == machine.read("usr/share/foo/build") == expected
    assert machine.read("usr/share/foo/kind") == ("hip" if expected.startswith("gfx") else "plain")
    assert machine.read("usr/share/foo/notes") == "same"
    machine.apt(repository, "purge", *machine.installed())
    assert machine.leftovers() == []


@together
@pytest.mark.parametrize(("gpus", "expected"), [([], "cpu"), (["gfx90a"], "gfx90a")])
def test_an_upgrade_keeps_the_build_in_use_even_if_it_fails(built, machine, tmp_path, gpus, expected):
    _, repository, newer = built
    machine.plug_in(*gpus)
    machine.apt(repository, "install", *EVERYTHING)
    broken = with_mishap(deb_of(newer, "foo-cpu"), "a file cannot be unpacked", tmp_path)
    machine.dpkg("--auto-deconfigure", "--install", broken, status=1)
    assert starts(machine) == expected
    machine.apt(newer, "full-upgrade")
    assert (starts(machine), set(machine.installed().values())) == (expected, {"2"})


@together
def test_a_fallback_alone_brings_no_rocm(built, machine):
    source, repository, _ = built
    log = machine.apt(repository, "install", "foo-cpu")
    assert set(machine.installed()) == {"foo-cpu", "foo-common", "libfoo1-cpu"}
    assert " uses " not in log
    assert set(source.files("foo-common")) == {"etc/foo.conf", "usr/share/foo/notes", "usr/share/man/man1/foo.1.gz"}
    assert source.field("foo-cpu", "X-ROCm-Fallback-For") == "foo"
    assert source.field("foo-cpu") == source.field("foo-common") == ""
    assert check("--fail-on", "warning", source.changes) == []
    tags = run("lintian", "--fail-on=none", *source.debs.values()).stdout
    assert not re.findall(r".*(?:unknown-|override|ldconfig|symlink|relation|control-file).*", tags)


@together
def test_the_installation_names_the_package_that_the_machine_needs(repository, machine):
    log = machine.apt(repository, "install", "foo")
    assert "; this machine has no AMD GPU. To use cpu, run: sudo apt install libfoo1-cpu foo-cpu" in log
    machine.plug_in("gfx1100")
    log = machine.apt(repository, "reinstall", "foo-gfx908")
    assert "needs gfx1100. There is no build for it. To use cpu, run: sudo apt install libfoo1-cpu foo-cpu" in log
    machine.apt(repository, "purge", *machine.installed())
    machine.plug_in("gfx90a")
    log = machine.apt(repository, "install", "foo-cpu")
    assert (
        "foo uses cpu; this machine needs gfx90a. To use gfx90a, run: sudo apt install libfoo1-gfx90a foo-gfx90a" in log
    )


@together
def test_rocm_select_follows_the_machine_and_takes_a_flavours_name(repository, selecting):
    machine = selecting
    machine.plug_in("gfx90a")
    machine.apt(repository, "install", *EVERYTHING)
    machine.plug_in()
    assert "foo      gfx90a  (to use cpu, run: sudo rocm-select update)" in machine.select().stdout
    machine.select("update")
    assert machine.select().stdout.endswith("foo      cpu\nlibfoo1  cpu\n")
    register_opencl_driver(machine)
    machine.select("update")
    assert starts(machine) == "opencl"
    machine.plug_in("gfx908")
    assert machine.select("set", "CPU").stdout.endswith("foo      cpu\nlibfoo1  cpu\n")
    machine.select("auto")
    assert starts(machine) == "gfx908"
    machine.plug_in("gfx1100")
    machine.select("update")
    assert "foo      opencl  (it has no build for gfx1100)\n" in machine.select().stdout


@together
def test_a_driver_that_was_removed_does_not_count(repository, selecting, tmp_path):
    files = {
        "etc/OpenCL/vendors/sample.icd": "libsample.so.1\n",
        "DEBIAN/conffiles": "/etc/OpenCL/vendors/sample.icd\n",
    }
    selecting.apt(repository, "install", *EVERYTHING)
    run("dpkg", *selecting.options, "-i", make_deb(tmp_path, "driver", files))
    assert starts(selecting) == "opencl"
    selecting.dpkg("--remove", "driver")
    selecting.select("update")
    assert starts(selecting) == "cpu"


@together
def test_run_takes_a_fallback_where_no_gpu_has_a_build(repository, selecting):
    selecting.plug_in("gfx90a")
    selecting.apt(repository, "install", *EVERYTHING)

    def started(*options):
        result = selecting.select("run", *options, "--", "foo")
        return result.stdout.strip(), result.stderr

    assert started("--target", "cpu") == ("cpu", "")
    assert started("--target", "opencl") == ("opencl", "")
    selecting.plug_in()
    assert started() == ("cpu", "")
    selecting.plug_in("gfx1100")
    assert started() == (
        "cpu",
        "rocm-select: foo is not installed for gfx1100, so the files that serve cpu are used.\n",
    )


@together
@pytest.mark.parametrize(
    ("gpus", "installed", "complaint"),
    [
        (["gfx90a"], ["foo-cpu", "libfoo1-gfx90a"], "gfx90a installed, so those for cpu are used; to use gfx90a"),
        ([], ["foo-gfx90a", "libfoo1-cpu"], "cpu installed; to use cpu, run: sudo apt install foo-cpu"),
    ],
)
def test_env_says_when_a_program_and_its_library_will_differ(repository, selecting, gpus, installed, complaint):
    selecting.plug_in(*gpus)
    selecting.apt(repository, "install", *installed)
    assert selecting.select("env").stderr.startswith(f"rocm-select: foo has no files for {complaint}")


@together
def test_the_check_of_an_installed_fallback(repository, machine):
    def judged(*words):
        settings = {"DPKG_ROOT": machine.path, "DH_ROCM_KFD_TOPOLOGY": machine.path / "sys/class/kfd/kfd/topology"}
        return brief(check("--installed", *words, env=settings))

    machine.plug_in("gfx1100")
    machine.apt(repository, "install", "libfoo1-cpu", "libfoo1-gfx90a")
    assert judged("libfoo1-cpu") == judged() == []
    assert judged("--targets", "gfx908", "libfoo1") == ["wrong-target-selected gfx908"]
    machine.plug_in("gfx90a")
    assert judged("libfoo1") == ["wrong-target-selected gfx90a"]


def test_a_flavour_becomes_a_fallback_and_the_layout_changes(tmp_path, machine):
    plain = flavour_stanza("app-cpu", "cpu", fields="Conflicts: app\n")
    source = foo_source(tmp_path, split_stanza("app", depends=LIBRARIES) + plain)
    first = source.release("1")
    assert "app-cpu" not in source.field("app-common", "Depends")
    source.edit("debian/control", "Conflicts: app\n", "X-ROCm-Fallback-For: app\n")
    assert "Run dh_rocm_control" in source.fails()
    source.run("dh_rocm_control")
    second = source.release("2")
    third = source.reconfigure("X-ROCm-Layout: split", "X-ROCm-Layout: fat").release("3")
    assert {name for name in source.debs if "dbgsym" not in name} == {"app", "app-common", "app-cpu"}

    machine.plug_in("gfx90a")
    machine.apt(first, "install", "app-cpu")
    write_tree(machine.path, {"etc/foo.conf": "edited"})
    machine.apt(second, "full-upgrade")
    assert (starts(machine), machine.installed()) == ("cpu", {"app-cpu": "2", "app-common": "2"})
    machine.apt(second, "install", "app")
    assert starts(machine) == "gfx90a"
    machine.apt(third, "full-upgrade")
    assert (starts(machine), set(machine.installed())) == ("gfx90a", {"app", "app-common", "app-cpu"})
    machine.apt(third, "purge", "app")
    assert (starts(machine), machine.read("etc/foo.conf")) == ("cpu", "edited")
    assert "To use gfx90a, run: sudo apt install app\n" in machine.apt(third, "reinstall", "app-cpu")
    machine.apt(third, "purge", *machine.installed())
    assert machine.leftovers() == []

    other = Root(tmp_path / "other" / "root").with_libc()
    other.apt(first, "install", "app")
    other.apt(third, "full-upgrade")
    other.apt(third, "install", "app-cpu")
    assert (starts(other), other.read("usr/share/foo/notes")) == ("cpu", "same")


def test_files_that_only_some_builds_have(tmp_path, machine):
    install = """mkdir -p $(DESTDIR)/usr/include $(DESTDIR)/usr/lib/udev/rules.d $(DESTDIR)/usr/share/doc/app
echo same > $(DESTDIR)/usr/share/doc/app/manual; echo '#' > $(DESTDIR)/usr/include/$(if $(DH_ROCM_GFX),hip,serial).h
$(if $(DH_ROCM_GFX),echo '#' > $(DESTDIR)/usr/lib/udev/rules.d/60-foo.rules)
$(if $(DH_ROCM_FLAVOUR),cp foo $(DESTDIR)/usr/bin/convert; echo 1 > $(DESTDIR)/etc/threads.conf)"""
    hook = "execute_after_dh_fixperms:\n\tchmod 600 debian/app-cpu/usr/share/foo/notes\n"
    source = foo_source(
        tmp_path, stanza("app", depends=LIBRARIES) + flavour_stanza("app-cpu", "cpu", "app"), install, hook
    )
    repository = source.release("1")
    assert {"usr/lib/udev/rules.d/60-foo.rules", "etc/foo.conf"} < set(source.files("app-common"))
    assert source.files("app-cpu")["etc/threads.conf"] == (0o100644, b"1\n")
    assert source.files("app-cpu")[f"{prefix('cpu')}/share/foo/notes"][0] == 0o100600
    assert source.files("app")[f"{prefix('gfx908')}/share/foo/notes"][0] == 0o100644
    machine.plug_in("gfx908")
    machine.apt(repository, "install", "app", "app-cpu")
    assert (starts(machine), starts(machine, "usr/bin/convert")) == ("gfx908", "cpu")
    assert [path.name for path in (machine.path / "usr/include").iterdir()] == ["hip.h"]
    machine.apt(repository, "purge", "app")
    assert [path.name for path in (machine.path / "usr/include").iterdir()] == ["serial.h"]
    assert machine.read("usr/share/doc/app/manual") == "same"


def test_without_the_gpu_builds_a_fallback_is_a_plain_package(tmp_path):
    stanzas = with_fallbacks("app").replace("X-ROCm-Layout", "Build-Profiles: <!pkg.foo.nohip>\nX-ROCm-Layout")
    source = foo_source(tmp_path, stanzas)
    source.build("-Ppkg.foo.nohip")
    assert {name for name in source.debs if "dbgsym" not in name} == {"app-cpu", "app-opencl"}
    assert f"usr/lib/{multiarch()}/libfoo.so.1" in source.files("app-cpu")
    assert source.field("app-cpu", "Conflicts") == "app-opencl"
    assert "app-common" not in source.field("app-cpu", "Depends")


def test_a_fallback_that_needs_rocm_fails_the_build(tmp_path):
    fallback = flavour_stanza("foo-cpu", "cpu", "foo", depends=f"hipcc, {LIBRARIES}")
    stanzas = with_fallbacks("libfoo1", flavours=()) + with_fallbacks("foo", flavours=()) + fallback
    take_a_kernel = "cp ../builds/*/gfx908/kernel.o $(DESTDIR)/usr/share/foo"
    source = foo_source(tmp_path, stanzas, f"$(if $(DH_ROCM_FLAVOUR),rm -r $(DESTDIR)/usr/lib; {take_a_kernel})")
    log = source.fails()
    assert f"E: foo-cpu: rocm-in-fallback [{prefix('cpu')}/share/foo/kernel.o] This file of a fallback holds" in log
    assert "This fallback depends on hipcc." in log
    assert "This fallback depends on libfoo1, which is for AMD GPUs." in log


def test_two_builds_cannot_offer_one_path_as_an_alternative(tmp_path):
    text = "Name: run\nLink: /usr/bin/run\nAlternative: /usr/bin/foo\nPriority: 30\n"
    files = {"debian/app.alternatives": text, "debian/app-cpu.alternatives": text}
    log = foo_source(tmp_path, with_fallbacks("app", ["cpu"]), files=files).fails()
    assert "app and app-cpu both register /usr/bin/foo as /usr/bin/run" in log


def test_the_check_of_a_deb_knows_a_fallback(tmp_path):
    fields = (
        "X-ROCm-Fallback-For: foo\nDepends: libc6, foo-common, libamdhip64-5 (>= 5), libbar1-cpu | libbar1-gfx908\n"
    )
    result = run("dh_rocm_check", "--json", make_deb(tmp_path, "foo-cpu", {}, fields), status=1)
    assert [each["cause"] for each in json.loads(result.stdout)["findings"]] == [
        "This fallback depends on libamdhip64-5."
    ]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("X-ROCm-Flavour: cpu\n", "", "only a flavour can be a fallback"),
        ("Flavour: cpu\n", "Flavour: cpu\nX-ROCm-Build: once\n", "must work without ROCm"),
        ("Flavour: cpu", "Flavour: gfx906", "cannot be named gfx906"),
        ("Flavour: cpu", "Flavour: opencl", "app-cpu is the opencl fallback for app too"),
        ("X-ROCm-Build: per-target\n", "", "Set X-ROCm-Build: per-target"),
        ("For: app\n", "For: apq\n", "Did you mean app?"),
        ("For: app\n", "For: app-gfx908\n", "is not one of the stanzas that you wrote"),
        ("For: app\n", "For: app-cpu\n", "app-cpu is a flavour"),
        ("Flavour: cpu\n", "Flavour: cpu\nConflicts: app\n", "app-cpu must not refuse app"),
        ("Layout: split\n", "Layout: split\nBreaks: app-opencl\n", "app must not refuse app-opencl"),
    ],
)
def test_a_fallback_that_cannot_work_is_refused(tmp_path, old, new, problem):
    source = foo_source(tmp_path, with_fallbacks("app")).edit("debian/control", old, new)
    assert re.search(rf"debian/control:\d+: .*{re.escape(problem)}", source.run("dh_rocm_control", status=1))
