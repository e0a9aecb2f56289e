"""This machine's GPUs, as the runtime sees them."""

import pytest
from support.commands import brief, check, write_tree
from support.packages import write_topology

from dh_rocm._gpu import machine


@pytest.fixture
def seen(tmp_path, monkeypatch):
    def targets(processors, variables, properties=""):
        folder = write_topology(tmp_path / "topology", *processors.split(), properties=properties)
        monkeypatch.setattr("os.environ", {"DH_ROCM_KFD_TOPOLOGY": str(folder), **variables})
        return " ".join(str(gpu.target) for gpu in machine.read_topology().gpus)

    return targets


@pytest.mark.parametrize(
    ("variables", "targets"),
    [
        ({"ROCR_VISIBLE_DEVICES": "2,0"}, "gfx1201 gfx1100"),
        ({"ROCR_VISIBLE_DEVICES": "1,7,0"}, "gfx1036"),
        ({"ROCR_VISIBLE_DEVICES": ""}, ""),
        ({"ROCR_VISIBLE_DEVICES": "1,2", "HIP_VISIBLE_DEVICES": "1"}, "gfx1201"),
        ({"CUDA_VISIBLE_DEVICES": "0"}, "gfx1100"),
        ({"HSA_OVERRIDE_GFX_VERSION": "11.0.0", "HSA_OVERRIDE_GFX_VERSION_2": "10.3.0"}, "gfx1100 gfx1030 gfx1100"),
    ],
)
def test_the_environment_hides_and_renames_gpus(seen, variables, targets):
    assert seen("gfx1100 gfx1036 gfx1201", variables) == targets


def test_a_gpu_may_be_named_by_its_uuid(seen):
    assert seen("gfx1100", {"ROCR_VISIBLE_DEVICES": "GPU-00000000000000ff"}, "unique_id 255\n") == "gfx1100"
    assert seen("gfx1100", {"ROCR_VISIBLE_DEVICES": "GPU-1"}, "unique_id 255\n") == ""


@pytest.mark.parametrize(
    ("variables", "targets"),
    [
        ({}, "gfx906 gfx90a gfx90c:xnack+ gfx1010"),
        ({"HSA_XNACK": "1"}, "gfx906 gfx90a:xnack+ gfx90c:xnack+ gfx1010"),
        ({"HSA_XNACK": "0"}, "gfx906 gfx90a gfx90c gfx1010"),
    ],
)
def test_xnack_is_what_the_kernel_grants(seen, variables, targets):
    assert seen("gfx906 gfx90a gfx90c gfx1010", variables) == targets


def test_sramecc_is_the_cards(cc, tmp_path):
    code = cc.hip("gfx906:sramecc-")
    for capability, findings in ((0x4000000, ["missing-target gfx906:sramecc+"]), (0, [])):
        folder = write_topology(tmp_path / "topology", "gfx906", properties=f"capability {capability}\n")
        assert brief(check("--targets=native", code, env={"DH_ROCM_KFD_TOPOLOGY": folder})) == findings


def test_a_gpu_needs_its_device_files(seen, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_TOPOLOGY", str(tmp_path / "topology"))
    monkeypatch.setattr(machine, "_DEVICES", str(write_tree(tmp_path / "dev", {"kfd": ""})))
    assert seen("gfx1100", {}, "drm_render_minor 128\n") == ""
    assert "renderD128; in a container" in machine.read_topology().why_no_gpu
    write_tree(tmp_path / "dev", {"dri/renderD128": ""})
    assert seen("gfx1100", {}, "drm_render_minor 128\n") == "gfx1100"


def test_a_user_is_told_to_hide_the_gpu_that_has_no_code(cc, tmp_path):
    env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "topology", "gfx1103", "gfx1030")}
    (finding,) = check("--targets=native", cc.hip(), env=env)
    assert finding["remedy"].endswith("export ROCR_VISIBLE_DEVICES=1")
    assert finding["cause"] == "It holds gfx90a gfx1030."
    assert check("--targets=native", cc.hip(), env=env | {"ROCR_VISIBLE_DEVICES": 1}) == []


def test_a_program_whose_library_is_not_found_will_not_run(cc, tmp_path):
    library = cc.library(cc.hip(), "-Wl,-soname,libkernels.so.1")
    program = cc.c("int main(void) {}", "-Wl,--no-as-needed,--allow-shlib-undefined", library)
    env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "topology", "gfx90a")}
    assert "needs libkernels.so.1" in check("--targets=native", program, env=env)[0]["cause"]
    env["LD_LIBRARY_PATH"] = write_tree(tmp_path / "lib", {"libkernels.so.1": library})
    assert check("--targets=native", program, env=env) == []
    assert brief(check("--targets=gfx908", program, env=env)) == ["missing-target gfx908"]
