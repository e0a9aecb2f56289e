"""dh_rocm_check --load, on the real runtime."""

import gzip
import os
import signal
import subprocess
import time

import pytest
from support import runtime, synthetic
from support.commands import brief, check, environment, run, snapshot, write_tree
from support.compilers import BARE, KERNEL
from support.packages import FIELD, make_changes, make_deb, write_topology
from support.runtime import V4, faulty, linked, load, loaded

import dh_rocm
from dh_rocm._gpu.targets import Target
from dh_rocm._runtime import loader
from dh_rocm._runtime.stand_in import LIBRARY, StandIn

BOTH = ["gfx90a", "gfx1030"]
UNLOADABLE = "unloadable-device-code"
STAND_IN = os.path.join(os.path.dirname(dh_rocm.__file__), "_runtime/stand_in.c")


@pytest.mark.parametrize("compiler", ["gcc", "clang-22"])
def test_the_stand_in_compiles_without_a_warning(tmp_path, compiler):
    write_tree(tmp_path, {"drm/drm.h": "#include <linux/types.h>\n"})
    flags = ["-O2", "-D_FORTIFY_SOURCE=2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-idirafter", tmp_path]
    assert run(compiler, *flags, STAND_IN, "-o", tmp_path / "library").stderr == ""


def test_each_form_of_code_is_loaded(cc, tmp_path):
    first, second = cc.hip(flags=V4), cc.hip(flags=V4, name="other")
    run("ar", "rcs", tmp_path / "static.a", cc.c("char odd;", "-c"), first, second)
    files = {
        "lib/libfoo.so": linked(cc, first, second),
        "lib/libfoo.a": tmp_path / "static.a",
        "lib/foo.o": first,
        "lib/foo.hipfb": cc.hip(flags=f"{V4} --cuda-device-only"),
        "lib/new-driver.so": linked(cc, cc.hip(flags=f"{V4} --offload-new-driver")),
        **{f"lib/k_{gpu}.hsaco": cc.bare(gpu, V4) for gpu in BOTH},
        **{f"lib/z_{gpu}.co.gz": gzip.compress(cc.bare(gpu, V4).read_bytes()) for gpu in BOTH},
    }
    tree = write_tree(tmp_path / "tree", files)
    before = snapshot(tree)
    deb = make_deb(tmp_path, "foo", files, f"{FIELD}: gfx90a gfx1030\n")
    for place in (tree, deb, make_changes(tmp_path, deb), tree / "lib/foo.hipfb"):
        report = load(place)
        assert (report["findings"], report["packages"][0]["loaded"]) == ([], BOTH)
        assert report["runtimes"] == [runtime.name()]
    assert snapshot(tree) == before


def test_each_half_of_a_feature_is_loaded_on_its_own_gpu(cc):
    halves = "gfx906:sramecc+ gfx906:sramecc- gfx90a:xnack+ gfx90a:xnack-"
    assert loaded("--targets=gfx906 gfx90a", linked(cc, cc.hip(halves, V4))) == ["gfx906", "gfx90a"]


def test_device_variables_are_loaded(cc):
    text = KERNEL + "__attribute__((device, used)) int table[4] = {1, 2, 3, 4};\n"
    assert loaded(linked(cc, cc.source(text, flags=V4))) == BOTH


def test_none_of_the_inputs_code_runs_and_its_libraries_are_not_needed(cc, tmp_path):
    marker = f'#include <stdio.h>\n__attribute__((constructor)) void mark() {{ fopen("{tmp_path}/ran", "w"); }}'
    library = cc.linked_to("libabsent.so.1", cc.hip(flags=V4), cc.c(marker, "-c"), "-Wl,--no-as-needed", "-lamdhip64")
    own = cc.c(marker, "-shared")
    tree = write_tree(tmp_path / "tree", {"libfoo.so": library, "libnuma.so.1": own, "ctypes.py": "raise SystemExit"})
    assert "loaded for gfx90a gfx1030" in run("dh_rocm_check", "--load", ".", cwd=tree).stdout
    write_tree(tree, {os.path.basename(runtime.library()): own})
    (finding,) = load(tree)["findings"]
    assert "comes with a HIP runtime of its own" in finding["cause"]
    assert not (tmp_path / "ran").exists()


def without_its_metadata(code):
    """The tables pass it, since its note is there. Only the runtime reads that."""
    return code.replace(b"amdhsa.kernels", b"amdhsa.kernelz")


def test_a_refusal_names_the_file_the_gpu_the_version_and_the_runtimes_words(cc, tmp_path):
    files = {f"k_{gpu}.hsaco": cc.bare(gpu, V4).read_bytes() for gpu in BOTH}
    files["k_gfx1030.hsaco"] = without_its_metadata(files["k_gfx1030.hsaco"])
    assert check(write_tree(tmp_path, files)) == []
    report = load(tmp_path)
    (finding,) = report["findings"]
    assert (brief([finding]), finding["path"]) == ([f"{UNLOADABLE} gfx1030"], "k_gfx1030.hsaco")
    assert finding["cause"].startswith(f"{runtime.name()} ")
    assert "Cannot find Symbol with name: kernel" in finding["cause"]
    assert (report["packages"][0]["covered"], report["packages"][0]["loaded"]) == (["gfx90a"], ["gfx90a"])


def test_each_kernel_is_looked_up(cc, tmp_path):
    code = cc.source(KERNEL + 'extern "C" __attribute__((global)) void second() {}', "gfx1030", f"{BARE} {V4}")
    # The name of its function, and not that of its descriptor.
    write_tree(tmp_path, {"k.hsaco": code.read_bytes().replace(b"\0second\0", b"\0secone\0")})
    (finding,) = load(tmp_path)["findings"]
    assert "loads it without some kernels: 1 of 2, such as second." in finding["cause"]


def test_the_report_tells_loaded_from_only_read(cc, tmp_path):
    write_tree(tmp_path, {"k_gfx90a.o": cc.hip("gfx90a", "-fgpu-rdc"), "k_gfx1030.o": cc.hip("gfx1030", V4)})
    lines = run("dh_rocm_check", "--load", tmp_path).stdout.splitlines()
    assert lines[0] == f"W: {tmp_path}: not-loaded gfx90a [k_gfx90a.o]"
    assert lines[-2:] == [
        f"Judged by {runtime.name()} on stand-in GPUs. No kernel was executed.",
        f"{tmp_path}: loaded for gfx1030; only read for gfx90a",
    ]
    run("dh_rocm_check", "--load", "--fail-on=warning", tmp_path, status=1)
    assert "loaded" not in run("dh_rocm_check", tmp_path).stdout.replace(str(tmp_path), "")


def test_the_users_variables_and_cache_play_no_part(cc, tmp_path):
    env = {
        "HSA_OVERRIDE_GFX_VERSION": "9.0.0",
        "ROCR_VISIBLE_DEVICES": "7",
        "HIP_VISIBLE_DEVICES": "",
        "HSA_XNACK": "1",
        "HOME": write_tree(tmp_path / "home", {}),
        "XDG_CACHE_HOME": tmp_path / "home/cache",
        "AMD_COMGR_CACHE_DIR": tmp_path / "home/comgr",
        "TMPDIR": write_tree(tmp_path / "with a space", {}),
        "CPATH": write_tree(tmp_path / "headers", {"stdio.h": "#error"}),
    }
    flags = "--offload-compress" if runtime.version() >= (6,) else V4
    assert loaded("--targets=gfx90a:xnack-", linked(cc, cc.hip("gfx90a:xnack-", flags)), env=env) == ["gfx90a:xnack-"]
    assert list(env["HOME"].iterdir()) == list(env["TMPDIR"].iterdir()) == []


def test_no_real_gpu_is_opened_and_no_network_is_used(cc, tmp_path):
    trace = ["strace", "-f", "-qq", "-e", "trace=%file,%network", "-o", tmp_path / "trace"]
    assert "loaded for" in run(*trace, "dh_rocm_check", "--load", linked(cc, cc.hip(flags=V4))).stdout
    calls = (tmp_path / "trace").read_text()
    assert "/topology/nodes/1/properties" in calls
    assert [word for word in ('"/dev/kfd', '"/dev/dri', "/kfd/kfd/", "AF_INET") if word in calls] == []


def test_the_runtime_is_not_started_without_the_stand_in(cc, monkeypatch):
    stand_in = StandIn()
    os.unlink(f"{stand_in.folder}/{LIBRARY}")
    (outcomes,) = loader.load_all(stand_in, work_of(runtime.library(), cc.bare("gfx1030", V4))).values()
    stand_in.close()
    assert "dh_rocm_stand_in" in str(outcomes[0])


def work_of(library, *files):
    loads = [loader.Load(str(file), 0, file.stat().st_size, frozenset([b"kernel"]), 0, False) for file in files]
    return {loader.Machine(str(library), Target("gfx1030")): loads}


def marked(cc, word):
    """A sound code object, in whose first page the faulty runtime finds a word."""
    return cc.hip("gfx1030", f"{BARE} {V4}", name=word)


def test_a_crash_is_a_finding_on_that_file_and_the_rest_are_judged(cc, tmp_path):
    words = ("a_sound", "b_crashes", "c_sound", "d_refused", "e_flaky", "f_exhausts", "g_refused")
    tree = write_tree(tmp_path / "tree", {f"{word}.co": marked(cc, word) for word in words})
    findings = load(tree, env=faulty(cc, tmp_path / "runtime"))["findings"]
    assert {each["path"]: each["cause"].removeprefix(runtime.name()) for each in findings} == {
        "b_crashes.co": " crashes on it with SIGSEGV.",
        "d_refused.co": " refuses it with hipErrorInvalidImage: words of the runtime.",
        "g_refused.co": " refuses it with hipErrorInvalidImage: words of the runtime.",
        "f_exhausts.co": "This file was only read, since the runtime's process could not go on: hipErrorOutOfMemory.",
    }


def test_a_hang_is_a_finding_too(cc, tmp_path, monkeypatch):
    faulty(cc, tmp_path)
    monkeypatch.setattr(loader, "_SECONDS", 5)
    stand_in = StandIn()
    work = work_of(tmp_path / "libamdhip64.so", marked(cc, "hangs"), cc.bare("gfx1030", V4))
    ((hang, sound),) = loader.load_all(stand_in, work).values()
    stand_in.close()
    assert (hang.summary, sound) == ("hangs on it", None)


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_signal_ends_a_hang_at_once_and_leaves_nothing(cc, tmp_path, send, number):
    tree = write_tree(tmp_path / "tree", {f"{number}.co": marked(cc, "hangs") for number in range(9)})
    temporary = write_tree(tmp_path / "tmp", {})
    env = environment() | {"LD_LIBRARY_PATH": str(faulty(cc, tmp_path / "runtime")["LD_LIBRARY_PATH"])}
    command = ["env", "--default-signal", f"TMPDIR={temporary}", "dh_rocm_check", "--load", tree]
    with subprocess.Popen(command, env=env, start_new_session=True, stderr=subprocess.PIPE) as process:
        while not list(temporary.glob("*/*/topology")):
            assert process.poll() is None
            time.sleep(0.05)
        time.sleep(1)
        send(process.pid, number)
        assert (process.wait(20), process.stderr.read(), list(temporary.iterdir())) == (128 + number, b"", [])


def stored_as_compressed(plain):
    """With no compression at all, so that the faulty runtime needs no zlib: it finds the bundle at the end."""
    packed = synthetic.compressed(plain.ljust(runtime.PLAIN_SIZE, b"\0"), method="zlib", level=0)
    assert packed[-4 - runtime.PLAIN_SIZE :].startswith(plain)
    return packed


def test_a_fault_that_turning_the_cache_off_cures(cc, tmp_path):
    bundles = [cc.hip("gfx1030", f"{V4} --cuda-device-only", name=name).read_bytes() for name in ("one", "two")]
    tree = write_tree(
        tmp_path / "tree", {"1.co": stored_as_compressed(bundles[0]), "2.co": stored_as_compressed(bundles[1])}
    )
    finding = load(tree, env=faulty(cc, tmp_path / "runtime"))["findings"][0]
    assert (finding["path"], "It loads with AMD_COMGR_CACHE=0" in finding["cause"]) == ("2.co", True)
    assert "without --offload-compress" in finding["remedy"]


def test_compressed_bundles_on_the_installed_comgr(cc):
    """Whether it has the fault is found out here with two libraries that have different kernels."""
    one, two = (linked(cc, cc.hip("gfx1030", f"{V4} --offload-compress", name=name)) for name in ("one", "two"))
    alone, together = load(one)["findings"], load(one, two)["findings"]
    if runtime.version() < (6,):
        assert brief(together) == brief(alone) * 2 == [f"{UNLOADABLE} gfx1030"] * 2
    elif together:
        assert brief(alone) == ["unsafe-compression gfx1030"]
        assert (together[0]["path"], "AMD_COMGR_CACHE=0" in together[0]["cause"]) == (str(two), True)
    else:
        assert alone == []
    assert bool(together) or runtime.version()[:2] != (6, 4), "comgr is mended: bring docs/loading.md up to date"


@pytest.mark.parametrize(
    ("definition", "word", "reason"),
    [
        ("-DDOES_NOT_START", "sound", "does not start on a stand-in for this GPU: SIGABRT. no such driver"),
        ("-DHAS_NO_KERNELS", "refused", "cannot load even its own kernels"),
        ("-DSOUND", "exhausts", "hipErrorOutOfMemory"),
    ],
)
def test_a_fault_of_ours_is_no_error(cc, tmp_path, definition, word, reason):
    report = load(marked(cc, word), env=faulty(cc, tmp_path, definition))
    (finding,) = report["findings"]
    assert (brief([finding]), finding["severity"], reason in finding["cause"]) == (
        ["not-loaded gfx1030"],
        "warning",
        True,
    )
    assert (report["packages"][0]["covered"], report["packages"][0]["loaded"]) == (["gfx1030"], [])


@pytest.mark.parametrize(
    ("script", "reason"), [(None, "needs a C compiler"), ("echo 'x.c: error: y' >&2; exit 1", "error: y")]
)
def test_without_a_compiler(cc, tmp_path, script, reason):
    if script:
        (write_tree(tmp_path, {"cc": f"#!/bin/sh\n{script}\n"}) / "cc").chmod(0o755)
    command = run("sh", "-c", "command -v dh_rocm_check").stdout.strip()
    report = run(command, "--load", cc.bare("gfx1030", V4), env={"PATH": tmp_path}).stdout
    assert ("not-loaded gfx1030" in report, reason in report) == (True, True)


def test_code_for_another_runtime_is_left_to_the_tables(cc, tmp_path):
    major = runtime.version()[0]
    newer = cc.linked_to(f"libamdhip64.so.{major + 5}", cc.hip())
    (finding,) = load(newer)["findings"]
    assert (finding["tag"], "which is not installed" in finding["cause"]) == ("not-loaded", True)
    fields = f"{FIELD}: gfx90a gfx1030\nDepends: libamdhip64-{major} (>= {major}.99)\n"
    (finding,) = load(make_deb(tmp_path, "foo", {"lib.so": linked(cc, cc.hip(flags=V4))}, fields))["findings"]
    assert f"depends on HIP {major}.99 or later" in finding["cause"]


def test_a_gpu_that_the_runtime_does_not_know_spoils_no_other(cc):
    report = load(linked(cc, cc.hip("gfx909 gfx1030", V4)))
    assert brief(report["findings"]) == ["runtime-lacks-gpu gfx909", "not-loaded gfx909"]
    assert report["packages"][0]["loaded"] == ["gfx1030"]


def test_this_machines_gpu_and_a_programs_libraries(cc, tmp_path):
    broken = without_its_metadata(linked(cc, cc.hip(flags=V4), "-Wl,-soname,libfoo.so").read_bytes())
    write_tree(tmp_path, {"libfoo.so": broken, "main.c": "int main() {}"})
    run("gcc", "main.c", "-Wl,--no-as-needed,-rpath,$ORIGIN", "libfoo.so", "-o", "program", cwd=tmp_path)
    env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "kfd", "gfx1030")}
    assert check("--targets=native", tmp_path / "program", env=env) == []
    (finding,) = load("--targets=native", tmp_path / "program", env=env)["findings"]
    assert (brief([finding]), finding["path"]) == ([f"{UNLOADABLE} gfx1030"], str(tmp_path / "libfoo.so"))


def test_an_installed_library():
    assert "gfx1030" in loaded("--installed", "--targets=gfx1030", "librocrand1")
