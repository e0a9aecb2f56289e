"""This machine's GPUs, as the runtime sees them."""

import pytest
from support.commands import brief, check, write_tree
from support.packages import write_topology

from dh_rocm._gpu import machine


@pytest.fixture
def seen(tmp_path, monkeypatch):
    def targets(processors, variables):
        folder = write_topology(tmp_path / "topology", *processors.split())
        monkeypatch.setattr("os.environ", {"DH_ROCM_KFD_TOPOLOGY": str(folder), **variables})
        return " ".join(str(gpu.target) for gpu in machine.read_topology().gpus)

    return targets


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


def test_a_user_is_told_to_hide_the_gpu_that_has_no_code(cc, tmp_path):
    env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "topology", "gfx1103", "gfx1030")}
    (finding,) = check("--targets=native", cc.hip(), env=env)
    assert finding["remedy"].endswith("export ROCR_VISIBLE_DEVICES=1")
    assert finding["cause"] == "This file cannot run on gfx1103. It holds gfx90a gfx1030."
    assert check("--targets=native", cc.hip(), env=env | {"ROCR_VISIBLE_DEVICES": 1}) == []


def test_a_program_whose_library_is_not_found_will_not_run(cc, tmp_path):
    library = cc.library(cc.hip(), "-Wl,-soname,libkernels.so.1")
    program = cc.c("int main(void) {}", "-Wl,--no-as-needed,--allow-shlib-undefined", library)
    env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "topology", "gfx90a")}
    assert "needs libkernels.so.1" in check("--targets=native", program, env=env)[0]["cause"]
    env["LD_LIBRARY_PATH"] = write_tree(tmp_path / "lib", {"libkernels.so.1": library})
    assert check("--targets=native", program, env=env) == []
    assert brief(check("--targets=gfx908", program, env=env)) == ["missing-target gfx908"]
