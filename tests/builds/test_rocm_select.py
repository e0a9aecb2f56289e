"""rocm-select, and "dh_rocm_check --installed", on a machine with per-target packages."""

import fcntl
import shutil
from pathlib import Path

import pytest
from support.commands import brief, check, multiarch, prefix, run, write_tree
from support.machines import PROGRAMS
from support.packages import Root

pytestmark = pytest.mark.xdist_group("archive")


@pytest.fixture(scope="module")
def prepared(archive, selector, tmp_path_factory):
    root = Root(tmp_path_factory.mktemp("prepared") / "root").with_libc()
    root.apt(archive, "install", "foo-tools-gfx908", "libfoo1-gfx90a", "foo-tools-gfx90a", "libfoo-dev-gfx908")
    root.apt(archive, "install", "libbar-dev", "libfoo-dev")
    run("dpkg", *root.options, "-i", selector)
    # The loader is the host's, so the root needs only a libc to find.
    write_tree(root.path / "usr/lib", {"libc.so.6": next(iter(_host_files("libc.so.6")))})
    for loader in _host_files("ld*.so.[0-9]"):
        write_tree(root.path / "usr/lib", {loader.name: loader})
    return root.path


def _host_files(pattern):
    return Path("/usr/lib", multiarch()).glob(pattern)


@pytest.fixture
def machine(prepared, root):
    shutil.copytree(prepared, root.path, symlinks=True, dirs_exist_ok=True)
    return root


def installed(machine, *words):
    settings = {"DPKG_ROOT": machine.path, "DH_ROCM_KFD_TOPOLOGY": machine.path / "sys/class/kfd/kfd/topology"}
    return check(*words, env=settings)


def test_an_image_built_with_no_gpu_is_set_right(machine):
    machine.plug_in("gfx90a")
    assert "libbar-dev  gfx908  (to use gfx90a, run: sudo rocm-select update)" in machine.select().stdout
    machine.select("update")
    assert machine.in_use() == dict.fromkeys(machine.in_use(), "gfx90a") | {"libfoo-dev": "gfx908"}
    shown = machine.select().stdout
    assert shown.startswith("GPU: gfx90a Instinct MI210 and MI250\nChoice: automatic\n")
    assert "libfoo-dev  gfx908  (to use gfx90a, run: sudo apt install libfoo-dev-gfx90a)\n" in shown
    assert "libfoo1     gfx90a\n" in shown
    machine.plug_in("gfx942")
    assert "libbar-dev  gfx90a  (it has no build for gfx942)" in machine.select().stdout


def test_set_and_auto(machine):
    machine.plug_in("gfx908")
    assert "Choice: gfx90a" in machine.select("set", "GFX90a").stdout
    assert machine.in_use()["libfoo1"] == "gfx90a"
    assert "'gfx90x' is not an AMD GPU target" in machine.select("set", "gfx90x", status=2).stderr
    assert (machine.path / "etc/rocm-targets/preferred").read_text() == "gfx90a\n"
    machine.alternatives("--set", f"libbar-dev-{multiarch()}", f"/{prefix('gfx1100')}")
    assert "libbar-dev  gfx1100  (chosen by hand" in machine.select("auto").stdout
    assert machine.in_use() == dict.fromkeys(machine.in_use(), "gfx908") | {"libbar-dev": "gfx1100"}


def test_nothing_changes_while_dpkg_is_busy(machine, tmp_path):
    machine.plug_in("gfx90a")
    spy = write_tree(tmp_path / "bin", {"update-alternatives": f"#!/bin/sh\ntouch {tmp_path}/called\n"})
    (spy / "update-alternatives").chmod(0o755)
    with open(machine.path / "var/lib/dpkg/lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        for words, status in ((["update"], 1), ([], 0), (["env"], 0)):
            machine.select(*words, status=status, env={"PATH": f"{spy}:/usr/sbin:/usr/bin"})
    assert (machine.in_use()["libfoo1"], (tmp_path / "called").exists()) == ("gfx908", False)
    machine.select("update")
    assert machine.in_use()["libfoo1"] == "gfx90a"


def test_one_command_or_shell(machine):
    for program in PROGRAMS:
        assert machine.select("run", "--target", "gfx90a", "--", program).stdout == "gfx90a\n"
    result = machine.select("run", "--target=gfx90a", "/usr/bin/direct")
    assert (result.stdout, result.stderr.count("sudo apt install libfoo-dev-gfx90a\n")) == ("gfx90a\n", 1)
    assert (
        machine.select("run", "--target", "gfx908", "sh", "-c", "echo $root$target", env={"target": "mine"}).stdout
        == "mine\n"
    )
    assert "no AMD GPU is in sight" in machine.select("run", "true", status=1).stderr
    assert "no installed package has files for gfx942" in machine.select("env", "gfx942", status=1).stderr
    machine.plug_in("gfx908", "gfx90a")
    assert machine.select("run", "direct", env={"ROCR_VISIBLE_DEVICES": "1"}).stdout == "gfx90a\n"
    machine.plug_in("gfx90a")
    tool = machine.path / "usr/bin/rocm-select"
    script = f'eval "$({tool} env gfx908)"; eval "$({tool} env)"; indirect; echo "$LD_LIBRARY_PATH"'
    shell = run("sh", "-c", script, env={"DPKG_ROOT": machine.path, "LD_LIBRARY_PATH": "/it's mine"})
    libraries = f"{machine.path}/{prefix('gfx90a')}/lib"
    assert shell.stdout == f"gfx90a\n{libraries}/{multiarch()}:{libraries}:/it's mine\n"


def test_run_leaves_a_program_only_the_gpus_that_it_has_code_for(machine):
    def seen(*options, **env):
        script = "echo $(direct) ${ROCR_VISIBLE_DEVICES-all} ${HIP_VISIBLE_DEVICES-all}"
        result = machine.select("run", *options, "sh", "-c", script, env=env)
        return result.stdout.strip(), [line for line in result.stderr.splitlines() if "libfoo-dev" not in line]

    machine.plug_in("gfx90a", "gfx90a")
    assert seen() == ("gfx90a all all", [])
    machine.plug_in("gfx908", "gfx1036", "gfx90a")
    hiding = "rocm-select: hiding {}, which cannot run the code for {}."
    assert seen() == ("gfx908 0 all", [hiding.format("gfx1036 and gfx90a", "gfx908")])
    assert seen("--target=gfx90a", HIP_VISIBLE_DEVICES="1,2") == ("gfx90a 2 0", [hiding.format("gfx1036", "gfx90a")])
    nothing_fits = ["rocm-select: no GPU here can run the code for gfx90a."]
    assert seen("--target=gfx90a", ROCR_VISIBLE_DEVICES="0") == ("gfx90a 0 all", nothing_fits)
    assert "To hide them: export ROCR_VISIBLE_DEVICES=2\n" in machine.select("env", "gfx90a").stderr


@pytest.mark.parametrize("program", ["direct", "/usr/bin/direct"])
def test_run_takes_the_gpu_that_the_program_is_installed_for(machine, program):
    machine.dpkg("--remove", "foo-tools-gfx90a")
    machine.plug_in("gfx90a", "gfx908")
    result = machine.select("run", program)
    assert result.stdout == "gfx908\n"
    assert result.stderr.splitlines() == [
        f"rocm-select: {program} is not installed for gfx90a, so the files that serve gfx908 are used.",
        "rocm-select: hiding gfx90a, which cannot run the code for gfx908.",
    ]


def test_installed_packages_are_checked_through_their_ordinary_paths(machine):
    machine.plug_in()
    assert installed(machine, "--installed") == []
    machine.plug_in("gfx90a")
    (finding,) = installed(machine, "--installed", "libfoo1")
    assert (brief([finding]), finding["path"]) == (
        ["wrong-target-selected gfx90a"],
        f"usr/lib/{multiarch()}/libfoo.so.1",
    )
    assert "sudo rocm-select set gfx90a" in finding["remedy"]
    assert "Upstream" not in finding["cause"]
    machine.select("update")
    (finding,) = installed(machine, "--installed")
    assert finding["remedy"].endswith("sudo apt install libfoo-dev-gfx90a")
    (finding,) = installed(machine, "--installed", "--targets", "gfx942", "libbar-dev")
    assert (finding["tag"], "has no build for gfx942" in finding["remedy"]) == ("missing-target", True)
    (machine.path / f"usr/lib/{multiarch()}/libbar.a").unlink()
    assert "leads nowhere" in installed(machine, "--installed", "libbar-dev")[0]["cause"]
    (machine.path / f"usr/lib/{multiarch()}/libfoo.so.1").unlink()
    assert "leads nowhere" in installed(machine, "--installed", "libfoo1")[0]["cause"]
    (machine.path / prefix("gfx90a") / f"lib/{multiarch()}/libfoo.so.1").unlink()
    assert "needs libfoo.so.1" in installed(machine, "--installed", "foo-tools")[0]["cause"]
    unknown = run("dh_rocm_check", "--installed", "libfoo", env={"DPKG_ROOT": machine.path}, status=2)
    assert "libfoo is not an installed package. Did you mean libfoo1?" in unknown.stderr


@pytest.mark.parametrize("program", ["same-for-all", "indirect", "private"])
def test_a_program_is_judged_by_the_libraries_that_it_would_load(machine, program):
    machine.plug_in("gfx90a")
    ordinary = machine.path / "usr/bin" / program
    assert brief(installed(machine, "--targets", "native", ordinary)) == ["wrong-target-selected gfx90a"]
    assert installed(machine, "--targets", "gfx908", ordinary) == []
    assert installed(machine, "--targets", "native", machine.path / prefix("gfx90a") / "bin" / program) == []
