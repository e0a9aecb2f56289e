"""Which target the ordinary paths lead to, under the real apt and dpkg."""

import random

import pytest
from support.commands import multiarch, prefix, run, write_tree
from support.machines import BAR_TARGETS, FOO_TARGETS, PROGRAMS
from support.packages import Source, deb_of, split_stanza

pytestmark = pytest.mark.xdist_group("archive")
STANZAS = ["libfoo1", "libfoo-dev", "foo-tools"]


def advice(log):
    return [line.strip() for line in log.splitlines() if " uses gfx" in line]


@pytest.mark.parametrize(
    ("gpus", "of_foo", "of_bar"),
    [
        (["gfx90a"], "gfx90a", "gfx90a"),
        (["gfx1036", "gfx1100"], "gfx11-generic", "gfx1100"),
        (["gfx1036"], "gfx1036", "gfx1036"),
        ([], "gfx908", "gfx908"),
    ],
)
def test_a_plain_install_serves_the_gpu(archive, machine, gpus, of_foo, of_bar):
    machine.plug_in(*gpus)
    assert advice(machine.apt(archive, "install", *STANZAS)) == []
    log = machine.apt(archive, "install", "libbar-dev")
    in_use = machine.in_use()
    if of_bar in BAR_TARGETS:
        assert (in_use.pop("libbar-dev"), advice(log)) == (of_bar, [])
    else:
        state = f"libbar-dev uses {in_use.pop('libbar-dev')}"
        assert advice(log) == [f"{state}; this machine needs gfx1036. There is no build for it."]
    assert in_use == dict.fromkeys(STANZAS, of_foo)


def test_with_no_gpu_later_packages_follow_the_first(archive, machine):
    machine.apt(archive, "install", "libfoo1-gfx90a")
    machine.apt(archive, "install", "libfoo-dev", "libbar-dev")
    assert machine.in_use() == dict.fromkeys(["libfoo1", "libfoo-dev", "libbar-dev"], "gfx90a")


def test_an_install_says_what_is_missing(archive, machine):
    machine.apt(archive, "install", "libfoo1")
    assert advice(machine.apt(archive, "install", "libfoo-dev-gfx90a")) == [
        "libfoo1 uses gfx908, libfoo-dev uses gfx90a. To use gfx908, run: sudo apt install libfoo-dev-gfx908"
    ]
    assert advice(machine.apt(archive, "install", "libfoo-dev-gfx908")) == []
    assert set(machine.in_use().values()) == {"gfx908"}
    machine.plug_in("gfx1036")
    assert advice(machine.apt(archive, "install", "foo-tools-gfx908")) == [
        "libfoo1 uses gfx1036, foo-tools uses gfx908, libfoo-dev uses gfx908; this machine needs gfx1036. "
        "To use gfx1036, run: sudo apt install foo-tools-gfx1036 libfoo-dev-gfx1036"
    ]


def test_a_new_package_follows_a_library_that_was_chosen_by_hand(archive, machine):
    machine.apt(archive, "install", "libfoo1")
    machine.alternatives("--set", f"libfoo1-{multiarch()}", f"/{prefix('gfx90a')}")
    assert advice(machine.apt(archive, "install", "libfoo-dev")) == []
    assert set(machine.in_use().values()) == {"gfx90a"}


def test_the_line_tells_an_unsupported_card_and_a_mistyped_preference(archive, machine):
    machine.plug_in("gfx1201", "gfx1036")
    assert advice(machine.apt(archive, "install", "libfoo1-gfx908")) == [
        "libfoo1 uses gfx908; this machine needs gfx1201. There is no build for it. "
        "To use gfx1036, run: sudo apt install libfoo1-gfx1036"
    ]
    write_tree(machine.path, {"etc/rocm-targets/preferred": "gfx999"})
    assert "/etc/rocm-targets/preferred names gfx999" in machine.apt(archive, "install", "libbar-dev")


def test_the_administrator_wins(archive, machine):
    machine.plug_in("gfx1036")
    write_tree(machine.path, {"etc/rocm-targets/preferred": "# for the cluster\r\nGFX90A\r\n"})
    machine.apt(archive, "install", "libfoo-dev")
    assert set(machine.in_use().values()) == {"gfx90a"}
    machine.alternatives("--set", f"libfoo1-{multiarch()}", f"/{prefix('gfx908')}")
    (line,) = advice(machine.apt(archive, "reinstall", "libfoo1-gfx908", "libfoo1-gfx90a"))
    assert line.endswith(f"To use gfx908, run: sudo update-alternatives --config libfoo-dev-{multiarch()}")
    assert machine.in_use() == {"libfoo1": "gfx908", "libfoo-dev": "gfx90a"}


@pytest.mark.parametrize("damage", [b"", b"gfx9 08", b"\xff\0$(false)"])
def test_a_damaged_preference_is_reported_and_fails_no_install(archive, machine, damage):
    machine.plug_in("gfx90a")
    write_tree(machine.path, {"etc/rocm-targets/preferred": damage})
    assert "preferred: it must hold one name" in machine.apt(archive, "install", "libbar-dev")
    assert machine.in_use() == {"libbar-dev": "gfx90a"}


def test_another_sources_group_is_left_alone_while_it_is_right(archive, machine):
    machine.plug_in("gfx90a")
    machine.apt(archive, "install", "libbar-dev")
    record = machine.path / f"var/lib/dpkg/alternatives/libbar-dev-{multiarch()}"
    before = record.stat().st_mtime_ns
    machine.apt(archive, "install", "libfoo1")
    assert record.stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("gpus", "wanted"), [([], []), (["gfx1036", "gfx1100"], ["gfx1100", "gfx11-generic", "gfx1036"])]
)
def test_random_operations(archive, machine, gpus, wanted):
    machine.plug_in(*gpus)
    parts = [f"{name}-{target}" for name in STANZAS for target in FOO_TARGETS]
    chance = random.Random(len(gpus))
    for _ in range(25):
        before, present = machine.in_use(), sorted(machine.installed())
        verb = chance.choice(["install", "install", "reinstall", "remove", "purge"]) if present else "install"
        candidates = [*parts, *parts, *STANZAS, "libbar-dev", "libbar-dev"] if verb == "install" else present
        names = chance.choices(candidates, k=chance.randint(1, 2))
        if verb in ("remove", "purge") and "\nE: " in machine.apt(archive, "--simulate", verb, *names, status=None):
            continue  # apt's resolver gives up on a few
        log = machine.apt(archive, verb, *names)
        in_use, installed = machine.in_use(), machine.installed()
        held = {name: [target for target in FOO_TARGETS if f"{name}-{target}" in installed] for name in STANZAS}
        held["libbar-dev"] = BAR_TARGETS if "libbar-dev" in installed else []
        assert in_use.keys() == {name for name, targets in held.items() if targets}, (verb, names)
        for name, target in in_use.items():
            assert target == next((each for each in wanted if each in held[name]), target), (verb, names)
            library = in_use.get("libfoo1") if name in STANZAS else None
            assert library not in held[name] or target == library, (verb, names)
            if not gpus and before.get(name) in held[name] and target != before[name]:
                assert name != "libfoo1" and name in STANZAS, "only to agree with the library may a target change"
        if verb == "install" and installed.keys() - set(present) & set(parts):
            of_foo = {in_use[name] for name in STANZAS if name in in_use}
            is_wrong = len(of_foo) > 1 or (gpus and of_foo != {"gfx11-generic"})
            assert len(advice(log)) == bool(is_wrong), log
    machine.apt(archive, "purge", "*foo*", "libbar-dev")
    assert machine.leftovers() == []


def test_a_part_brings_its_own_targets_library_and_its_programs_load_that(archive, machine):
    machine.apt(archive, "install", "foo-tools-gfx908")
    machine.apt(archive, "install", "foo-tools-gfx90a")
    assert {name for name in machine.installed() if name.startswith("libfoo1-gfx")} == {
        "libfoo1-gfx908",
        "libfoo1-gfx90a",
    }
    for program in PROGRAMS:
        for target in ("gfx908", "gfx90a"):
            assert run(machine.path / prefix(target) / "bin" / program).stdout == f"{target}\n", program
    assert not (machine.path / "usr/bin/same-for-all").is_symlink()


def test_the_scripts_are_short_pass_shellcheck_and_need_no_other_package(archive, tmp_path):
    for name in ("libfoo1", "libfoo1-gfx90a", "libfoo1-common", "libbar-dev"):
        deb = deb_of(archive, name)
        run("dpkg-deb", "-e", deb, tmp_path / name)
        scripts = list((tmp_path / name).glob("p[or]*"))
        run("shellcheck", *scripts)
        lines = [line.strip() for script in scripts for line in script.read_text().splitlines()]
        code = [line for line in lines if line and not line.startswith("#")]
        assert len(code) <= 40
        assert [line for line in code if "awk" in line] == []
        is_recommended = "rocm-select" in run("dpkg-deb", "-f", deb, "Recommends").stdout
        assert is_recommended == (name in ("libfoo1-gfx90a", "libbar-dev"))
        assert "rocm-select" not in run("dpkg-deb", "-f", deb, "Depends").stdout


def text_family(folder, fields="", depends=""):
    """libfoo-dev, split, with one per-target file in the multiarch folder and no machine code."""
    install = "rm $(LIBDIR)/libfoo.a; echo $(DH_ROCM_GFX) > $(LIBDIR)/libfoo.txt"
    files = {"debian/libfoo-dev.rocm-overrides": "no-device-code\n"}
    return Source.new(folder, stanzas=split_stanza(fields=fields, depends=depends), install=install, files=files)


def test_a_stanza_that_depends_on_rocm_select_ships_no_helper(tmp_path, root, selector):
    source = text_family(tmp_path, depends="rocm-select, ")
    source.build()
    assert list((source.unpacked("libfoo-dev-gfx90a") / "DEBIAN").glob("rocm-*")) == []
    assert "rocm-select (>= 0.3)" in source.field("libfoo-dev-gfx90a", "Depends")
    root.plug_in("gfx90a")
    run("dpkg", *root.options, "--install", *source.debs.values(), selector)  # the helper comes last
    assert root.read(f"usr/lib/{multiarch()}/libfoo.txt") == "gfx90a"
    run("dpkg", *root.options, "--purge", "rocm-select", *source.debs)
    assert root.leftovers() == []


def test_two_architectures_install_together(tmp_path, root):
    foreign = "ppc64el" if multiarch().startswith("aarch64") else "arm64"
    folders = [multiarch(), run("dpkg-architecture", f"-a{foreign}", "-qDEB_HOST_MULTIARCH").stdout.strip()]
    debs = []
    for options in ([], [f"-a{foreign}"]):
        source = text_family(tmp_path / str(len(debs)), fields="Multi-Arch: same\n")
        source.build(*options)
        debs += source.debs.values()
    root.dpkg("--add-architecture", foreign)
    root.plug_in("gfx90a")
    run("dpkg", *root.options, "--install", *debs)
    assert [root.read(f"usr/lib/{folder}/libfoo.txt") for folder in folders] == ["gfx90a", "gfx90a"]
    root.dpkg("--purge", f"libfoo-dev-gfx90a:{foreign}")
    assert [root.read(f"usr/lib/{folder}/libfoo.txt") for folder in folders] == ["gfx90a", "gfx908"]
    (line,) = advice(root.dpkg("--install", *(deb for deb in debs if deb.name.endswith(f"gfx908_1.0_{foreign}.deb"))))
    assert line.endswith(f"sudo apt install libfoo-dev-gfx90a:{foreign}")
    root.dpkg("--purge", *(f"{name}:{architecture}" for name, _, architecture in (deb.stem.split("_") for deb in debs)))
    assert root.leftovers() == []
