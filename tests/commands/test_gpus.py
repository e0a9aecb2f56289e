"""One table of machines and environments, for "dh-rocm gpus" and for rocm-select. The real runtime confirms it."""

import json
import os
import re
import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path

import pytest
from support import runtime
from support.commands import multiarch, prefix, run, write_tree

from dh_rocm._cli import gpus as gpus_command
from dh_rocm._errors import InputError
from dh_rocm._gpu import machine
from dh_rocm._gpu.targets import Target
from dh_rocm._runtime.stand_in import StandIn

ROCR, HIP, CUDA = "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
# Nodes 1 to 3, each smaller than the one before it. Node N has /dev/dri/renderD(127+N), and a UUID that ends in Nf.
GPUS = ["gfx1100", "gfx90a", "gfx1201"]
ALL_DEVICES = "kfd dri/renderD128 dri/renderD129 dri/renderD130"
MACHINES = [
    # The files in /dev, the environment, and what a program sees.
    (ALL_DEVICES, {}, "gfx1100 gfx90a gfx1201"),
    (ALL_DEVICES, {ROCR: "2,0"}, "gfx1201 gfx1100"),
    (ALL_DEVICES, {ROCR: "1,7,0"}, "gfx90a"),
    (ALL_DEVICES, {ROCR: "1,1,0"}, "gfx90a"),
    (ALL_DEVICES, {ROCR: " 1, 2"}, "gfx90a gfx1201"),
    (ALL_DEVICES, {ROCR: "-1"}, ""),
    (ALL_DEVICES, {ROCR: ""}, ""),
    (ALL_DEVICES, {ROCR: "GPU-000000000000002f,0"}, "gfx90a gfx1100"),
    (ALL_DEVICES, {ROCR: "GPU-0000"}, ""),
    (ALL_DEVICES, {ROCR: "1,2", HIP: "1"}, "gfx1201"),
    (ALL_DEVICES, {HIP: "1,1,0"}, "gfx90a gfx1100"),
    (ALL_DEVICES, {HIP: "1, 2"}, "gfx90a"),
    (ALL_DEVICES, {HIP: "0,01"}, "gfx1100"),
    (ALL_DEVICES, {ROCR: "0,01"}, "gfx1100 gfx90a"),
    (ALL_DEVICES, {CUDA: "1"}, "gfx90a"),
    (ALL_DEVICES, {CUDA: "2,1 "}, "gfx1201"),
    (ALL_DEVICES, {CUDA: "1", HIP: "2"}, "gfx1201"),
    (ALL_DEVICES, {OVERRIDE: "11.0.0", f"{OVERRIDE}_2": "9.0.10"}, "gfx1100 gfx90a gfx1100"),
    ("kfd dri/renderD129", {}, "gfx90a"),
    ("kfd dri/renderD129 dri/renderD130", {ROCR: "1"}, "gfx1201"),
    ("dri/renderD128", {}, ""),
]
# The stand-in puts node N on PCI bus N.
PRINT_NODES = """
import ctypes, sys
hip, count, address = ctypes.CDLL(sys.argv[1]), ctypes.c_int(0), ctypes.create_string_buffer(64)
hip.hipGetDeviceCount(ctypes.byref(count))
for device in range(count.value):
    hip.hipDeviceGetPCIBusId(address, len(address), device)
    print(int(address.value.split(b":")[1], 16))
"""


@pytest.fixture
def computer(root, selector, monkeypatch):
    run("dpkg-deb", "-x", selector, root.path)
    topology = root.plug_in(*GPUS)
    for node in range(1, len(GPUS) + 1):
        with open(topology / f"nodes/{node}/properties", "a") as properties:
            properties.write(f"drm_render_minor {127 + node}\nunique_id {node * 16 + 15}\n")
    monkeypatch.setattr(machine, "_TOPOLOGY", str(topology))
    monkeypatch.setattr(machine, "_DEVICES", str(root.path / "dev"))
    return root


@pytest.mark.parametrize(("devices", "environment", "visible"), MACHINES)
def test_both_see_the_same_gpus(computer, monkeypatch, capsys, devices, environment, visible):
    write_tree(computer.path / "dev", dict.fromkeys(devices.split(), ""))
    shown = computer.select(env=environment).stdout
    monkeypatch.setattr("os.environ", environment)
    gpus_command.run(Namespace(json=True))
    report = json.loads(capsys.readouterr().out)
    assert [gpu["target"] for gpu in report["gpus"]] == visible.split()
    assert sorted(re.findall(r"^GPU: (gfx\w+)", shown, re.MULTILINE)) == sorted(visible.split())
    left_out = [(gpu["hardware"], gpu["reason"].replace(str(computer.path), "")) for gpu in report["unavailable"]]
    assert sorted(re.findall(r"^Left out: (\w+) \((.*)\)$", shown, re.MULTILINE)) == sorted(left_out)


def test_one_forbidden_render_node_takes_every_gpu_away(computer):
    write_tree(computer.path / "dev", dict.fromkeys(ALL_DEVICES.split(), ""))
    (computer.path / "dev/dri/renderD129").chmod(0)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    shown = run(*as_a_user, computer.path / "usr/bin/rocm-select", env={"DPKG_ROOT": computer.path}).stdout
    assert re.findall(r"^Left out: (\w+) \(you may not use /dev/dri/renderD129", shown, re.MULTILINE) == GPUS
    script = (
        "import sys; from dh_rocm._gpu import machine; machine._TOPOLOGY, machine._DEVICES = sys.argv[1:]; "
        "print(machine.read_topology().why_no_gpu)"
    )
    said = run(*as_a_user, sys.executable, "-c", script, machine._TOPOLOGY, machine._DEVICES).stdout
    assert sorted(re.findall(r"(\w+): you may not use \S+renderD129", said)) == sorted(GPUS)


def test_the_runtime_hides_the_same_gpus():
    rows = [row[1:] for row in MACHINES if row[0] == ALL_DEVICES and OVERRIDE not in row[1]]
    seen = []
    with closing(StandIn()) as stand_in:
        variables = stand_in.environment([Target("gfx90a")] * len(GPUS))  # a GPU that every release knows
        for node in range(1, len(GPUS) + 1):
            properties = Path(f"{variables['DH_ROCM_STAND_IN']}/nodes/{node}/properties")
            properties.write_text(re.sub(r"unique_id \d+", f"unique_id {node * 16 + 15}", properties.read_text()))
        for environment, _ in rows:
            nodes = run(sys.executable, "-c", PRINT_NODES, runtime.library(), env=variables | environment).stdout
            seen.append((environment, " ".join(GPUS[int(node) - 1] for node in nodes.split())))
    assert seen == rows


@pytest.mark.parametrize("environment", [{OVERRIDE: "10.3"}, {OVERRIDE: ""}, {f"{OVERRIDE}_2": "gfx90a"}])
def test_both_refuse_a_wrong_override(computer, environment):
    with pytest.raises(InputError) as refusal:
        machine.read_topology(environment)
    assert computer.select(env=environment, status=2).stderr == f"rocm-select: {refusal.value}\n"


@pytest.mark.parametrize(
    ("suite", "gpu", "held", "used"),
    [
        ("trixie", "gfx1031", "gfx1030 gfx1100", "gfx1030"),
        ("trixie", "gfx1031", "gfx1030 gfx1031", "gfx1031"),
        ("trixie", "gfx1012", "gfx1010 gfx1030", "gfx1010"),
        ("trixie", "gfx906", "gfx900", "gfx900"),
        ("trixie", "gfx900", "gfx906", None),
        ("bookworm", "gfx1031", "gfx1030", None),
        ("forky", "gfx1031", "gfx1030", None),
    ],
)
def test_both_know_debian_13s_siblings(computer, suite, gpu, held, used):
    computer.plug_in(gpu)
    files = {f"{prefix(target)}/lib/{multiarch()}/libfoo.so": "" for target in held.split()}
    write_tree(computer.path, files | {"etc/os-release": f"VERSION_CODENAME={suite}\n"})
    prefixes = re.findall(r"rocm-targets/(\w+)", computer.select("env").stdout)
    assert prefixes[:1] == ([used] if used else [])
    (native,) = machine.native_targets([machine.Gpu("1", gpu, gpu)], list(map(Target, held.split())), suite)
    assert native.processor == (used or gpu)
