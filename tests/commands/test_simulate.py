"""dh-rocm simulate, with real programs on the real runtime."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support import runtime
from support.commands import environment, run, write_tree
from support.compilers import KERNEL
from support.runtime import V4, linked

PROGRAM = r"""
#include <hip/hip_runtime.h>
#include <stdio.h>
__global__ void launched(int *cell) { *cell = 7; }
#if defined LOST && !defined __HIP_DEVICE_COMPILE__
__global__ void lost(int *) {}
#endif
int main(int count, char **) {
    int gpus = 0, *cell;
    if (hipGetDeviceCount(&gpus) || !gpus) return 9;
    for (int gpu = 0; gpu < gpus; gpu++) {
        hipDeviceProp_t properties;
        if (hipSetDevice(gpu) || hipGetDeviceProperties(&properties, gpu) || hipMallocManaged(&cell, 4)) return 8;
        *cell = 1;
        for (int round = 0; round < 20000; round++) launched<<<1, 1>>>(cell); /* more than a queue holds */
        int status = hipGetLastError() || hipDeviceSynchronize();
        printf("%s status %d cell %d\n", properties.gcnArchName, status, *cell);
    }
#if defined LOST && !defined __HIP_DEVICE_COMPILE__
    if (count > 1) lost<<<1, 1>>>(cell);
#endif
    return count > 1 ? 7 : 0;
}
"""
pytestmark = pytest.mark.xdist_group("simulate")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = write_tree(tmp_path_factory.mktemp("programs"), {"program.hip": PROGRAM})
    for name, flags in {"sound": [], "lost": ["-DLOST"]}.items():
        targets = ["--offload-arch=gfx90a", "--offload-arch=gfx1030"]
        run("hipcc", "-w", *targets, *flags, "program.hip", "-o", name, cwd=folder, env={"HIP_PLATFORM": "amd"})
    return folder


def simulate(targets, *command, **options):
    return run("dh-rocm", "simulate", "--targets", targets, "--", *command, **options)


def test_a_program_launches_its_kernels_and_none_is_executed(programs):
    env = {"HSA_OVERRIDE_GFX_VERSION": "9.0.0", "ROCR_VISIBLE_DEVICES": "5", "HIP_VISIBLE_DEVICES": "5"}
    result = simulate("gfx1030 gfx90a:xnack+", programs / "sound", env=env)
    assert result.stdout == "gfx1030 status 0 cell 1\ngfx90a:sramecc+:xnack+ status 0 cell 1\n"
    assert "accepted and not executed" in result.stderr
    assert "HSA_OVERRIDE_GFX_VERSION is left out" in result.stderr
    assert "each registered kernel has code (1 in all)" in result.stderr
    assert simulate("gfx90a:sramecc-", programs / "sound", "x", status=7).stdout.startswith("gfx90a:sramecc-:xnack- ")


def test_a_kernel_without_code_is_named_whether_or_not_it_is_launched(programs):
    for words, status in (([], 1), (["launch"], "failure")):
        report = simulate("gfx1030", programs / "lost", *words, status=status).stderr
        assert f"{programs}/lost registers 1 kernel with no code that loads on gfx1030." in report
        assert report.endswith("\n   _Z4lostPi\n")


def test_a_gpu_without_code(programs):
    report = simulate("gfx908", "sh", "-c", f"{programs}/sound || true", status=1).stderr
    assert "no code that loads on gfx908. It has code for gfx90a gfx1030.\n   _Z8launchedPi\n" in report


def test_the_usual_override_is_named_and_can_be_tried(cc, programs):
    if runtime.version()[:2] != (5, 7):  # Debian 13 needs none
        assert "HSA_OVERRIDE_GFX_VERSION=10.3.0" in simulate("gfx1031", programs / "sound", status="failure").stderr
    result = simulate("gfx1031", "env", "HSA_OVERRIDE_GFX_VERSION=10.3.0", programs / "sound")
    assert result.stdout == "gfx1030 status 0 cell 1\n"


def test_a_process_is_judged_by_the_gpus_that_it_sees(programs):
    result = simulate("gfx908 gfx1030", "env", "ROCR_VISIBLE_DEVICES=1", programs / "sound")
    assert result.stdout == "gfx1030 status 0 cell 1\n"
    hidden = simulate("gfx908", "env", "ROCR_VISIBLE_DEVICES=1", programs / "sound", status=9)
    assert "were not checked, since each GPU was hidden" in hidden.stderr


def test_an_override_is_read_as_the_runtime_reads_it(programs):
    result = simulate("gfx908", "env", "HSA_OVERRIDE_GFX_VERSION_1=9.0.10", programs / "sound", status=None)
    has_launched = "status 0" in result.stdout
    assert (has_launched, "each registered kernel has code" in result.stderr) == (runtime.version() >= (6,),) * 2
    for value in ("", "10.3"):
        result = simulate("gfx1030", "env", f"HSA_OVERRIDE_GFX_VERSION={value}", programs / "sound", status=9)
        assert f"not checked, since HSA_OVERRIDE_GFX_VERSION is '{value}'" in result.stderr


def test_a_gpu_that_the_runtime_does_not_know(programs):
    unknown = f"{runtime.name()} does not know gfx1250"
    assert unknown in simulate("gfx1250", programs / "sound", status=9).stderr
    assert unknown in simulate("gfx1250", "sh", "-c", f"{programs}/sound || true", status=1).stderr
    assert unknown in simulate("gfx1250", "true").stderr
    result = simulate("gfx1250 gfx1030", programs / "sound")
    assert (result.stdout, unknown in result.stderr) == ("gfx1030 status 0 cell 1\n", True)


def test_libraries_that_a_child_process_opens_privately(cc, tmp_path):
    guarded = (
        KERNEL
        + '#if !__HIP_DEVICE_COMPILE__ || __gfx90a__\nextern "C" __attribute__((global)) void rare() {}\n#endif\n'
    )
    library = linked(cc, cc.hip(flags=V4, name="other"), cc.source(guarded, flags=V4))
    script = f"import ctypes, os; os.chdir('{library.parent}'); ctypes.CDLL('./{library.name}'); os._exit(0)"
    command = ["sh", "-c", '"$0" -c "$1" & wait', sys.executable, script]
    assert "(3 in all)" in simulate("gfx90a", *command).stderr
    assert simulate("gfx1030", *command, status=1).stderr.endswith("\n   rare\n")


def test_a_program_that_is_gone_is_not_passed_in_silence(programs, tmp_path):
    script = f"cp {programs}/lost a.out && ./a.out && cp {programs}/sound a.out"
    report = simulate("gfx1030", "sh", "-c", script, cwd=tmp_path).stderr
    assert f"the kernels of {tmp_path}/a.out were not checked" in report
    assert "each registered kernel" not in report


def test_other_tools_see_the_stand_in_gpus():
    gpus = json.loads(simulate("gfx908,gfx1030", "dh-rocm", "gpus", "--json").stdout)["gpus"]
    assert [gpu["target"] for gpu in gpus] == ["gfx908", "gfx1030"]
    assert "amdgcn-amd-amdhsa--gfx1030" in simulate("gfx1030", "rocminfo").stdout


def test_below_another_simulation_and_with_the_users_xnack(programs):
    inner = ["env", "HSA_XNACK=1", "dh-rocm", "simulate", "--targets=gfx90a", "--", programs / "sound"]
    result = simulate("gfx908", *inner)
    assert (result.stdout, "(1 in all)" in result.stderr) == ("gfx90a:sramecc+:xnack+ status 0 cell 1\n", True)


def test_a_program_with_addresssanitizer_starts(cc):
    simulate("gfx1030", cc.c("int main(void) { return 3; }", "-fsanitize=address"), status=3)


def test_no_real_gpu_is_opened(programs, tmp_path):
    script = f"{programs}/sound && ! cat /dev/dri/card0"
    trace = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", "trace=open,openat", "-o", tmp_path / "trace"]
    run(*trace, "dh-rocm", "simulate", "--targets=gfx1030", "--", "sh", "-c", script)
    calls = (tmp_path / "trace").read_text()
    assert "/topology/nodes/1/properties" in calls
    assert [word for word in ('"/dev/kfd', '"/dev/dri', "/kfd/kfd/") if word in calls] == []


def test_the_command_gets_its_own_input_arguments_and_files(tmp_path):
    script = 'cat > new; cat new; stat -c %a new; printf "[%s]" "$@"; yes | head -n 1'
    result = simulate("gfx1030", "sh", "-c", script, "sh", "--", "a b", input="text\n", cwd=tmp_path, umask=0o027)
    assert result.stdout == "text\n640\n[--][a b]y\n"
    assert "Broken pipe" not in result.stderr


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1"])
@pytest.mark.parametrize("is_caught", [True, False])
def test_signals_pass_through(tmp_path, name, is_caught):
    number = signal.Signals[f"SIG{name}"]
    script = f"trap 'kill $!; exit 5' {name}; sleep 60 & echo ready; wait" if is_caught else "echo ready; exec sleep 60"
    command = ["env", "--default-signal", "dh-rocm", "simulate", "--targets=gfx1030", "--", "sh", "-c", script]
    with subprocess.Popen(command, env=environment() | {"TMPDIR": str(tmp_path)}, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == (5 if is_caught else -number)
    assert os.listdir(tmp_path) == []


def test_a_command_that_is_killed_by_its_own_signal():
    simulate("gfx1030", "sh", "-c", "kill -ABRT $$", status=-signal.SIGABRT)
    simulate("gfx1030", "sh", "-c", "kill -KILL $$", status=-signal.SIGKILL)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--", "true"], 2, "--targets is needed"),
        (["--targets=gfx11-generic", "--", "true"], 2, "Name one, such as gfx1100"),
        (["--targets=gfx90a:xnack+ gfx908:xnack-", "--", "true"], 2, "Run the command twice"),
        (["--targets=gfx9O6", "--", "true"], 2, "Did you mean gfx906"),
        (["--targets=gfx90a", "--", "no-such-program"], 127, "cannot run no-such-program"),
        (["--targets=gfx90a", "--", "/etc/passwd"], 126, "Permission denied"),
    ],
)
def test_a_wrong_call(words, status, message):
    assert message in run("dh-rocm", "simulate", *words, status=status).stderr
