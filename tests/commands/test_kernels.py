"""The check proves kernels, and not labels."""

import os

import pytest
from support import synthetic
from support.commands import brief, check, run, table, write_tree
from support.compilers import BARE, KERNEL, NEWEST
from support.packages import FIELD, make_deb

BOTH = "--targets=gfx90a gfx1030"
GUARDED = (
    KERNEL.replace(
        'extern "C" __attribute__((global))',
        '#if !__HIP_DEVICE_COMPILE__ || __gfx90a__\nextern "C" __attribute__((global))',
    )
    + "#endif\n"
)


def test_no_kernel_is_an_error_and_fewer_are_a_warning(cc, tmp_path):
    hollow = cc.source(GUARDED)
    assert (brief(check(hollow)), table(hollow)) == (["missing-target gfx1030"], ["yes", "NO"])
    (finding,) = check(cc.source(GUARDED + 'extern "C" __attribute__((global)) void all() {}'))
    assert (brief([finding]), "1, such as only." in finding["cause"]) == (["missing-kernels gfx1030"], True)
    assert check(cc.source("__attribute__((device, used)) int variable;")) == []
    assert (
        "lacks a target"
        in run("dh-rocm", "thin", "--targets=gfx1030", "--in-place", cc.library(hollow), status=1).stderr
    )


# As in hipCUB: the host registers sum<64>, and gfx1030 gets sum<32>.
BY_WAVE_SIZE = f"""{KERNEL}
#ifdef __GFX10__
#define WAVE 32
#else
#define WAVE 64
#endif
namespace v2 {{ template <int N> __attribute__((global)) void sum(int *cell) {{ *cell = N; }} }}
template __attribute__((global)) void v2::sum<WAVE>(int *);
"""


@pytest.fixture(params=["object", "archive", "library", "stripped and hidden"])
def host_file(request, cc, tmp_path):
    def make(text, targets):
        hidden = "-Xarch_host -fvisibility=hidden" if request.param == "stripped and hidden" else ""
        code, other = cc.source(text, targets, hidden), cc.hip(targets, name="other")
        if request.param == "archive":
            run("ar", "rcs", tmp_path / f"{code.stem}.a", other, code)
            return tmp_path / f"{code.stem}.a"
        return code if request.param == "object" else cc.library(other, code, *["-s"] * bool(hidden))

    return make


def test_kernels_are_held_against_what_the_host_registers(host_file):
    assert check(host_file(BY_WAVE_SIZE, "gfx90a")) == []
    for targets in ("gfx90a gfx1030", "gfx1030"):
        (finding,) = check(host_file(BY_WAVE_SIZE, targets))
        assert brief([finding]) == ["missing-kernels gfx1030"]
        assert "registers kernels that have no code for gfx1030: 1, such as _ZN2v23sumILi64EE" in finding["cause"]


@pytest.mark.parametrize("linkage", ['extern "C"', "", "static"])
def test_a_kernel_that_only_one_side_has(cc, linkage):
    def library(condition, targets):
        kernel = f"{linkage} __attribute__((global, used)) void extra(int *) {{}}"
        return cc.library(cc.source(f"{KERNEL}#if {condition}\n{kernel}\n#endif\n", targets))

    assert check(library("__gfx1030__", "gfx90a gfx1030")) == []
    (finding,) = check(library("!__HIP_DEVICE_COMPILE__", "gfx90a"))
    assert (brief([finding]), "extra" in finding["cause"]) == (["missing-kernels gfx90a"], True)


def test_a_build_for_one_target_that_has_none_of_its_kernels(cc):
    assert brief(check(cc.source(GUARDED, "gfx1030"))) == ["missing-target gfx1030"]


def test_other_mangled_strings_are_not_taken_for_kernels(cc):
    names = '"_Z3sumILi8EEvPi", "_ZN2v24sumsILi8EEEvPi", "_ZN2v23sumILi8EEEvPi", "_ZN9", "_Z"'
    text = f"{BY_WAVE_SIZE}const char *looked_up[] = {{{names}}};\n"
    text += "namespace v2 { __attribute__((device, used)) int table; }\n"
    assert check(cc.library(cc.source(text, "gfx90a"))) == []


def test_a_generic_target_does_not_rescue_a_hollow_code_object(tmp_path):
    code = {"gfx1030": synthetic.code_object(0x36), "gfx10-3-generic": synthetic.code_object(0x53, kernels=["k"])}
    write_tree(tmp_path, {"k.hipfb": synthetic.bundle(code)})
    assert brief(check("--targets=gfx1030 gfx1031", tmp_path)) == ["missing-target gfx1030"]


def test_a_loose_twin_without_kernels(cc, tmp_path):
    files = {f"k_{gfx}.co": cc.source(GUARDED, gfx, BARE) for gfx in ("gfx90a", "gfx1030")}
    assert brief(check(write_tree(tmp_path / "tree", files))) == ["missing-target gfx1030"]
    renamed = {f"{number}_{name}": file for number, (name, file) in enumerate(files.items())}
    assert brief(check(write_tree(tmp_path / "other", renamed))) == ["missing-target gfx1030"]


def test_a_code_object_must_be_loadable(cc, tmp_path):
    def opencl(triple):
        return cc.c(
            "kernel void k() {}", "-x", "cl", "-nogpulib", f"--target={triple}", "-mcpu=gfx90a", "-c", compiler="clang"
        )

    good = cc.bare("gfx90a").read_bytes()
    text = int(run("readelf", "-SW", cc.bare("gfx90a")).stdout.partition(" .text ")[2].split()[2], 16)
    files = {
        "unlinked.hsaco": (opencl("amdgcn-amd-amdhsa"), "never linked"),
        "mesa.hsaco": (cc.make("ld.lld", "-shared", opencl("amdgcn-mesa-mesa3d")), "HSA ABI"),
        "zeroed.hsaco": (good[:64].ljust(len(good), b"\0"), "section names"),
        "no-text.hsaco": (good[:text] + bytes(512) + good[text + 512 :], "zeros where"),
        "header.hsaco": (good[:40] + bytes(8) + good[48:60] + bytes(4), "no section table"),
        "no-note.hsaco": (cc.make_copy(cc.bare("gfx90a"), "-R.note", tool=f"llvm-objcopy-{NEWEST}"), "no metadata"),
    }
    for name, (content, cause) in files.items():
        file = write_tree(tmp_path, {name: content}) / name
        assert (cause in check("--targets=gfx90a", file)[0]["cause"], table("--targets=gfx90a", file)) == (
            True,
            ["NO"],
        ), name
    run("ar", "rcs", tmp_path / "device.a", opencl("amdgcn-amd-amdhsa"))
    assert check(tmp_path / "device.a", opencl("amdgcn-amd-amdhsa")) == []


@pytest.mark.parametrize(
    ("declaration", "use"),
    [("int elsewhere", "elsewhere"), ("int elsewhere(int)", "elsewhere(3)")],
    ids=["variable", "function"],
)
def test_an_undefined_device_symbol_is_named(cc, declaration, use):
    text = (
        f'{KERNEL}extern "C" __attribute__((device, weak, visibility("default"))) {declaration};\n'
        f'extern "C" __attribute__((global)) void reads(int *cell) {{ *cell = {use}; }}\n'
    )
    for file in (cc.library(cc.source(text, "gfx1030")), cc.source(text, "gfx1030", BARE)):
        (finding,) = check(file)
        assert brief([finding]) == ["unloadable-device-code gfx1030"]
        assert finding["cause"].endswith("does not define: elsewhere.")
    assert check(cc.source(text, "gfx1030", "-fgpu-rdc")) == []


@pytest.mark.parametrize("fault", ["", "wrong", "empty", "damaged"])
def test_large_compressed_bundles_are_read_whole(cc, tmp_path, fault):
    first = cc.bare("gfx90a").read_bytes() + os.urandom(300_000)
    second = {"wrong": first, "empty": b""}.get(fault, cc.bare("gfx1030").read_bytes() + os.urandom(9000))
    data = synthetic.compressed(synthetic.bundle({"gfx90a": first, "gfx1030": second}), 3)
    if fault == "damaged":
        data = data[:-5000] + bytes(100) + data[-4900:]
    sound = synthetic.compressed(synthetic.bundle({"gfx90a": first, "gfx1030": cc.bare("gfx1030").read_bytes()}))
    files = {"one.hipfb": data, "many.o": synthetic.host_elf(sound * 3 + data + sound), "sound.hipfb": sound}
    for place in (write_tree(tmp_path / "tree", files), make_deb(tmp_path, "foo", files, f"{FIELD}: gfx90a\n")):
        assert {item["path"] for item in check(BOTH, place)} == ({"one.hipfb", "many.o"} if fault else set())
        assert bool(check(BOTH, "--quick", place)) == (fault == "empty")
