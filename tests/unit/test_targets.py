import ctypes
import ctypes.util
import json
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import synthetic
from support.commands import REPOSITORY, brief, check, run, write_tree
from support.compilers import NEWEST

from dh_rocm._gpu import tables
from dh_rocm._gpu.file_names import processors_in
from dh_rocm._gpu.machine import Gpu, native_targets
from dh_rocm._gpu.target_list import TargetListError, parse_target_list
from dh_rocm._gpu.targets import KNOWN_PROCESSORS, Target, gpu_modes, has_feature, parse_id, runs_on, spelled


@st.composite
def targets(draw, processors):
    processor = draw(st.sampled_from(sorted(processors)))
    sramecc, xnack = (
        draw(st.sampled_from(["", "+", "-"])) if has_feature(processor, name) else "" for name in ("sramecc", "xnack")
    )
    return Target(processor, sramecc, xnack)


@given(st.lists(targets(KNOWN_PROCESSORS), min_size=1, max_size=6, unique=True), st.data())
def test_a_list_means_the_same_however_it_is_typed(listed, data):
    separators = st.sampled_from([" ", ",", ";", ";;", ", ", "\n ", "\t", "\\;", '" "'])
    text = ""
    for target in listed + data.draw(st.lists(st.sampled_from(listed), max_size=2)):
        processor, *features = str(target).split(":")
        word = ":".join([processor, *data.draw(st.permutations(features))])
        text += data.draw(st.sampled_from([word, word.upper(), f"'{word}'"])) + data.draw(separators)
    assert list(parse_target_list(text).targets) == listed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gfx9O6", "Did you mean gfx906?"),
        ("gfx90", "is not an AMD GPU target"),
        ("90a", "Did you mean gfx90a?"),
        ("sm_80", "NVIDIA"),
        ("gfx1030:xnack+", "gfx1030 has no xnack feature"),
        ("gfx90a:xnack", "Did you mean xnack"),
        ("gfx90a-xnack+", "Did you mean gfx90a:xnack+?"),
        ("gfx90a:xnack+:xnack-", "on and off"),
        ("gfx90a:xnack+=Mi210 gfx90a:xnack-=Mi250", "two names, Mi210 and Mi250"),
        ("gfx90a=$(reboot)", "needs upstream's name"),
        (" ;; ", "names no target"),
    ],
)
def test_a_wrong_list_gets_the_cause_and_the_nearest_spelling(text, message):
    with pytest.raises(TargetListError, match=re.escape(message)):
        parse_target_list(text)


def test_a_well_formed_new_name_is_accepted_with_a_warning():
    listed = parse_target_list("gfx14-5-generic gfx1450-strict gfx90a")
    assert len(listed.targets) == 3
    assert [warning.split()[0] for warning in listed.warnings] == ["gfx14-5-generic", "gfx1450-strict"]


def test_debians_order():
    ordered = ["gfx803", "gfx908", "gfx90a", "gfx942", "gfx1010", "gfx1100", "gfx11-generic", "gfx1200"]
    assert spelled(map(parse_id, sorted(ordered))) == ordered


@pytest.mark.parametrize(
    ("name", "processors"),
    [
        ("k_gfx90a.co", {"gfx90a"}),
        ("k_gfx90c.co", {"gfx90c"}),
        ("k-gfx11-generic.co", {"gfx11-generic"}),
        ("k_gfx1100.dat", {"gfx1100"}),
        ("Kernels.so-000-gfx90a-xnack+.hsaco", {"gfx90a"}),
        ("gfx90878.db", {"gfx908"}),
        ("amd-gfx110x", {"gfx1100", "gfx1101", "gfx1102", "gfx1103"}),
        ("libSDL_gfx.so", set()),
        ("libgfx2d.so", set()),
    ],
)
def test_a_name_is_read_whole(name, processors):
    assert processors_in(name) == processors


AFTER_LLVM_22 = r"gfx(1154|117.|1250-strict|1310|(11-7|12-5|13)-generic)"


@pytest.mark.parametrize(
    "header",
    [
        '  X(0x7f, EF_AMDGPU_MACH_AMDGCN_GFX14_GENERIC, "gfx14-generic")',
        "EF_AMDGPU_MACH_AMDGCN_GFX90A = 0x03f,\nEF_AMDGPU_MACH_AMDGCN_GFX14_GENERIC = 0x07f,",
    ],
)
def test_a_new_llvms_header_shows_what_the_tables_lack(tmp_path, header):
    script = REPOSITORY / "tests/system/llvm_tables.py"
    result = run(sys.executable, script, write_tree(tmp_path, {"ELF.h": header}) / "ELF.h", status=1)
    assert result.stdout.splitlines()[0] == "PROCESSOR_BY_MACH lacks 0x7f: gfx14-generic"


def test_the_tables_agree_with_llvm(cc, tmp_path):
    (tmp_path / "empty.s").touch()
    for mach, processor in tables.PROCESSOR_BY_MACH.items():
        if processor in ("gfx940", "gfx941") or re.fullmatch(AFTER_LLVM_22, processor):  # those two left with LLVM 20
            continue
        options = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={processor}", "-filetype=obj", tmp_path / "empty.s"]
        flags = int.from_bytes(cc.make(f"llvm-mc-{NEWEST}", *options).read_bytes()[48:52], "little")
        features = (has_feature(processor, "xnack"), has_feature(processor, "sramecc"))
        assert (flags & 0xFF, bool(flags & 0x300), bool(flags & 0xC00)) == (mach, *features), processor


class _Lookup(ctypes.Structure):
    _fields_ = (("isa", ctypes.c_char_p), ("size", ctypes.c_size_t), ("offset", ctypes.c_uint64))


def runtime_finds(bundle, gpu):
    comgr = ctypes.CDLL(ctypes.util.find_library("amd_comgr"))
    data, fat_binary = ctypes.c_uint64(), 0x10
    lookup = _Lookup(f"amdgcn-amd-amdhsa--{gpu}".encode(), 0, 0)
    assert comgr.amd_comgr_create_data(fat_binary, ctypes.byref(data)) == 0
    assert comgr.amd_comgr_set_data(data, ctypes.c_size_t(len(bundle)), bundle) == 0
    assert comgr.amd_comgr_lookup_code_object(data, ctypes.byref(lookup), ctypes.c_size_t(1)) == 0
    comgr.amd_comgr_release_data(data)
    return lookup.size > 0


@given(st.lists(targets(["gfx900", "gfx906", "gfx90a", "gfx1010", "gfx1030"]), min_size=1, max_size=5, unique=True))
def test_feature_rules_agree_with_the_runtimes_own_look_up(held):
    bundle = synthetic.bundle({str(target): synthetic.code_object() for target in held})
    for processor in ("gfx900", "gfx906", "gfx908", "gfx90a", "gfx1010", "gfx1030"):
        for gpu in gpu_modes(Target(processor)):
            assert any(runs_on(code, gpu) for code in held) == runtime_finds(bundle, gpu), gpu


def topology(folder, *versions):
    files = {f"nodes/{n}/properties": f"simd_count 0\ngfx_target_version {v}\n" for n, v in enumerate(versions)}
    return {"DH_ROCM_KFD_TOPOLOGY": write_tree(folder / "topology", files)}


def test_gpus_come_from_the_topology(tmp_path):
    env = topology(tmp_path, 0, 90010, 90402, 110501)
    (tmp_path / "topology/nodes/7").mkdir()
    result = run("dh-rocm", "gpus", env=env)
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["gfx90a", "gfx942", "gfx1151"]
    assert "node 7 cannot be read" in result.stderr
    report = json.loads(run("dh-rocm", "gpus", "--json", env=env | {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}).stdout)
    assert report["gpus"][0] == {"node": 1, "target": "gfx1030", "hardware": "gfx90a"}


def test_no_gpu_is_said_plainly(cc, tmp_path):
    env = topology(tmp_path, 0)
    assert "no AMD GPU" in run("dh-rocm", "gpus", env=env).stdout
    assert "no AMD GPU" in run("dh_rocm_check", "--targets", "native", cc.hip(), env=env, status=2).stderr


def test_native_asks_for_this_machines_gpus(cc, tmp_path):
    env = topology(tmp_path, 0, 90010)
    assert check("--targets=native", cc.hip(), env=env) == []
    assert brief(check("--targets=native", cc.hip("gfx908"), env=env)) == ["missing-target gfx90a"]
    assert check("--targets=native", cc.hip("gfx90a:xnack+"), env=env | {"HSA_XNACK": 1}) == []


def test_only_debian_13_falls_back_on_a_siblings_code():
    gpus, held = [Gpu("1", "gfx1031", "gfx1031")], [Target("gfx1030")]
    assert native_targets(gpus, held, "trixie") == held
    assert native_targets(gpus, held, "sid") == [Target("gfx1031")]
    assert native_targets([Gpu("1", "gfx1030", "gfx1030")], [Target("gfx1032")], "trixie") == [Target("gfx1032")]
    assert native_targets([Gpu("1", "gfx900", "gfx900")], [Target("gfx906")], "trixie") == [Target("gfx900")]
