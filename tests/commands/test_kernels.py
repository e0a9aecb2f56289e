"""The check proves kernels, and not labels."""

import gzip
import lzma
import os
import struct
import zlib

import pytest
import zstandard
from support import synthetic
from support.commands import brief, check, inspect, run, write_tree
from support.compilers import BARE, KERNEL, NEWEST
from support.packages import FIELD, make_changes, make_deb

BOTH = "--targets=gfx90a gfx1030"
GUARDED = (
    KERNEL.replace(
        'extern "C" __attribute__((global))',
        '#if !__HIP_DEVICE_COMPILE__ || __gfx90a__\nextern "C" __attribute__((global))',
    )
    + "#endif\n"
)


def table(*arguments):
    result = run("dh_rocm_check", *arguments, status=None)
    cells = result.stdout.splitlines()[-1].split()[1:]
    assert ("NO" in cells) == bool(result.returncode)
    return cells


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
        assert "registers kernels that have no code for these targets: 1, such as _ZN2v23sumILi64EE" in finding["cause"]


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


@pytest.fixture
def kernels(cc, tmp_path):
    files = {f"lib/{name}_{gfx}.bin": cc.bare(gfx) for name in ("gemm", "fft") for gfx in ("gfx90a", "gfx1030")}
    return write_tree(tmp_path / "tree", files)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (bytes(4096), "zeros"),
        (b"error: out of memory\n", "text"),
        (b"version https://git-lfs.github.com/spec/v1\n", "never fetched"),
        (gzip.compress(b"", mtime=0), "no format"),
        ("gone", "leads nowhere"),
        ("/build/foo/k.bin", "leads nowhere"),
    ],
)
def test_a_broken_kernel_file_is_an_error(kernels, tmp_path, content, cause):
    broken = kernels / "lib/fft_gfx1030.bin"
    broken.unlink()
    if isinstance(content, str):
        broken.symlink_to(content)
    else:
        broken.write_bytes(content)
    write_tree(kernels, {"DEBIAN/control": f"Package: foo\nVersion: 1\nArchitecture: all\n{FIELD}: gfx90a gfx1030\n"})
    run("dpkg-deb", "--build", kernels, tmp_path / "foo.deb")
    for place in (kernels, tmp_path / "foo.deb"):
        (finding,) = check(place)
        assert (brief([finding]), cause in finding["cause"]) == (["unreadable-device-code gfx1030"], True)
        assert table(place) == ["yes", "NO"]


def test_a_file_that_one_target_lacks_is_a_warning(cc, kernels):
    (kernels / "lib/fft_gfx1030.bin").unlink()
    assert brief(check(kernels)) == ["missing-kernels gfx1030"]
    (kernels / "lib/fft_gfx1030.bin").symlink_to("fft_gfx90a.bin")
    assert brief(check(kernels)) == ["missing-target gfx1030"]
    (kernels / "lib/fft_gfx1030.bin").unlink()
    (kernels / "lib/fft_gfx1030.bin").symlink_to("gemm_gfx1030.bin")
    assert check(kernels) == []
    write_tree(kernels, {"lib/fft_gfx90a.bin": cc.bare("gfx90a:xnack+")})
    assert brief(check(kernels)) == ["missing-kernels gfx90a"]


@pytest.mark.parametrize(
    "files",
    [
        {"gfx90a/k-xnack+.co": "gfx90a:xnack+", "gfx90a/k-xnack-.co": "gfx90a:xnack-", "gfx1030/k.co": "gfx1030"},
        {"gfx90a/xnack+/k.co": "gfx90a:xnack+", "gfx90a/xnack-/k.co": "gfx90a:xnack-", "gfx1030/k.co": "gfx1030"},
        {"cdna2/k_gfx90a.co": "gfx90a", "rdna2/k_gfx1030.co": "gfx1030"},
        {"gfx90a/5d41402a.co": "gfx90a", "gfx1030/7d793037.co": "gfx1030"},
        {"k_gfx90a.co": "gfx90a", "k_gfx10-3-generic.co": "gfx10-3-generic"},
    ],
)
def test_sound_layouts(cc, tmp_path, files):
    assert check(BOTH, write_tree(tmp_path, {path: cc.bare(target) for path, target in files.items()})) == []


@pytest.mark.parametrize(
    "pack",
    [gzip.compress, lzma.compress, zstandard.ZstdCompressor(write_checksum=True).compress],
    ids=["gz", "xz", "zst"],
)
def test_compressed_kernel_files_are_read(cc, tmp_path, pack):
    files = {f"k_{gfx}.fatbin.z": pack(cc.hip(gfx, "--cuda-device-only").read_bytes()) for gfx in ("gfx90a", "gfx1030")}
    deb = make_deb(tmp_path, "foo", files | {"notes.gz": pack(b"text")}, f"{FIELD}: gfx90a gfx1030 gfx1100\n")
    assert brief(check(deb)) == ["missing-target gfx1100"]
    files["k_gfx90a.fatbin.z"] = files["k_gfx90a.fatbin.z"][:-2]
    assert "unreadable-device-code" in brief(check(write_tree(tmp_path / "cut", files)))[0]


@pytest.mark.parametrize(
    ("removed", "findings"),
    [
        ("", []),
        ("TensileLibrary_own_gfx90a.dat", ["missing-tensile-file gfx90a"]),
        ("TensileLibrary_own_gfx90a.co", ["missing-tensile-file gfx90a"]),
        ("TensileLibrary_fallback_gfx90a-xnack-.hsaco", ["missing-tensile-file gfx90a"]),
        ("TensileLibrary_fallback.dat", ["missing-tensile-file gfx1030", "missing-tensile-file gfx90a"]),
    ],
)
def test_a_tensile_index_decides(cc, tmp_path, removed, findings):
    files = {
        "TensileLibrary_lazy_gfx90a.dat": synthetic.tensile_index(
            "TensileLibrary_fallback", "TensileLibrary_own_gfx90a"
        ),
        "TensileLibrary_lazy_gfx1030.dat": synthetic.tensile_index("TensileLibrary_fallback"),
        "TensileLibrary_fallback.dat": "data",
        "TensileLibrary_fallback_gfx1030.hsaco": cc.bare("gfx1030"),
        "TensileLibrary_fallback_gfx90a-xnack+.hsaco": cc.bare("gfx90a:xnack+"),
        "TensileLibrary_fallback_gfx90a-xnack-.hsaco": cc.bare("gfx90a:xnack-"),
        "TensileLibrary_own_gfx90a.dat": "data",
        "TensileLibrary_own_gfx90a.co": cc.bare("gfx90a"),
    }
    files.pop(removed, None)
    assert brief(check(BOTH, write_tree(tmp_path, files))) == findings


def test_tensiles_data_needs_code_and_a_whole_index(cc, tmp_path):
    write_tree(tmp_path, {"library/TensileLibrary_gfx90a.dat": "data", "lib.so": cc.library(cc.hip("gfx90a"))})
    assert brief(check(tmp_path)) == ["missing-tensile-file gfx90a"]
    write_tree(tmp_path, {"library/TensileLibrary_lazy_gfx90a.dat": synthetic.tensile_index("a")[:-3]})
    assert "index is empty or corrupt" in check(tmp_path)[0]["cause"]
    (tmp_path / "library/TensileLibrary_lazy_gfx90a.dat").unlink()
    (tmp_path / "library/TensileLibrary_lazy_gfx90a.dat").symlink_to("gone")
    assert "leads nowhere" in check(tmp_path)[0]["cause"]


def test_a_part_must_serve_the_gpu_in_its_name(cc, tmp_path):
    swapped = {"gfx90a": "gfx1030", "gfx1030": "gfx90a"}
    debs = [
        make_deb(
            tmp_path,
            f"foo-{own}",
            {f"usr/lib/ma/rocm-targets/{own}/k_{other}.co": cc.bare(other)},
            f"{FIELD}: {other}\n",
        )
        for own, other in swapped.items()
    ]
    assert brief(check(make_changes(tmp_path, *debs))) == ["missing-target gfx1030", "missing-target gfx90a"]
    assert set(brief(check(debs[0]))) == {"missing-target gfx90a"}


def test_kpack_archives_cover_each_unit(cc, tmp_path):
    records = b"".join(b"HIPK" + struct.pack("<12xQ", number) for number in range(2))
    write_tree(tmp_path, {"ref": synthetic.kpack_reference("lib", "p_@GFXARCH@.kpack"), "records": records})
    sections = [
        f"--add-section=.rocm_kpack_ref={tmp_path}/ref",
        f"--update-section=.hipFatBinSegment={tmp_path}/records",
    ]
    host = cc.make_copy(cc.library(cc.hip(), cc.hip(name="b")), "--remove-section=.hip_fatbin", *sections)
    tree = write_tree(
        tmp_path / "tree", {"lib": host, "p_gfx90a:xnack-.kpack": synthetic.kpack("lib#1", "gfx90a:xnack-")}
    )
    assert "holds its units 0." in check("--targets=gfx90a", tree)[0]["cause"]
    write_tree(tree, {"p_gfx90a.kpack": synthetic.kpack("lib#0 lib#1", "gfx90a")})
    assert brief(check("--targets=gfx90a", tree / "lib")) == ["kpack-device-code"]
    (tree / "p_gfx90a.kpack").rename(write_tree(tree / "elsewhere", {}) / "p_gfx90a.kpack")
    assert "missing-target gfx90a" in brief(check("--targets=gfx90a", tree))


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


def test_an_executable_stack(cc):
    assert brief(check(cc.library(cc.hip(), "-Wl,-z,execstack"))) == ["executable-stack"]


def test_relocatable_halves_cannot_be_linked_for_the_plain_name(cc):
    halves = "gfx90a:xnack+ gfx90a:xnack-"
    assert brief(check("--targets=gfx90a", cc.hip(halves, "-fgpu-rdc"))) == ["half-covered-target gfx90a"]
    assert check(f"--targets={halves}", cc.hip(halves, "-fgpu-rdc")) == []


def test_the_table_agrees_with_the_status(cc, tmp_path):
    spirv = cc.hip("amdgcnspirv", "-use-spirv-backend")
    assert (table("--targets=amdgcnspirv", spirv), table("--targets=gfx90a", spirv)) == (["yes"], ["NO"])
    assert table(cc.linked_to("libamdhip64.so.5", cc.hip())) == ["NO", "NO"]
    files = {"a.o": cc.hip("gfx90a"), "usr/share/dh-rocm/overrides/foo": "missing-target"}
    assert table(BOTH, write_tree(tmp_path, files)) == ["yes", "(no)"]


def test_a_damaged_file_fails_its_own_column(cc, kernels):
    write_tree(kernels, {"lib/fft_gfx90a.bin": cc.bare("gfx90a").read_bytes()[:600], "lib/k_gfx803.hsaco": ""})
    assert table(BOTH, kernels) == ["NO", "NO", "yes"]


def test_a_folder_of_packages_and_an_exclusion(cc, tmp_path):
    make_deb(write_tree(tmp_path / "out", {}), "good", {"a.co": cc.bare("gfx90a")}, f"{FIELD}: gfx90a\n")
    assert check("--targets=gfx90a", tmp_path / "out") == []
    cut = make_deb(write_tree(tmp_path / "samples", {}), "cut", {"a.co": cc.bare("gfx90a").read_bytes()[:600]})
    assert brief(check("-Xsamples", cut)) == ["unreadable-device-code"]


def test_closed_output(cc):
    assert run("sh", "-c", f"dh_rocm_check --targets=gfx908 {cc.hip()} >&-", status=1).stderr == ""


def test_what_llvm_24_writes(cc, tmp_path):
    code = {"gfx90a": cc.bare("gfx90a").read_bytes()}
    strict = cc.bare("gfx90a").read_bytes().replace(b"amdgcn-amd-amdhsa--gfx90a", b"amdgpu1-amd-amdhsa--gfx99")
    files = {
        "plain": synthetic.offload_binary(code, 3),
        "zstd": synthetic.offload_binary(code, 3, zstandard.compress),
        "zlib": synthetic.offload_binary(code, 3, zlib.compress),
        "flags": cc.module_with_flags(xnack=0, sramecc=1),
        "notes": strict[:48] + b"\xfe" + strict[49:],
        "version 3": synthetic.code_object(0x12F)[:8] + b"\x01" + synthetic.code_object(0x12F)[9:],
    }
    found = {path: file["targets"] for path, file in inspect(write_tree(tmp_path, files)).items()}
    assert found == {name: ["gfx90a"] for name in ("plain", "zstd", "zlib")} | {
        "flags": ["gfx90a:sramecc+:xnack-"],
        "notes": ["gfx99"],
        "version 3": ["gfx906:sramecc-:xnack+"],
    }


@pytest.mark.parametrize("soname", ["libmigraphx_c.so.3", "librpp.so.1", "libamdhip64-0a1b2c3d.so.6"])
def test_more_of_rocms_libraries(cc, tmp_path, soname):
    library = cc.linked_to(soname, cc.caller_of("hipInit"))
    assert brief(check(make_deb(tmp_path, "foo", {"a": library}, f"{FIELD}: gfx90a\n"))) == ["host-only"]


@pytest.mark.parametrize(
    ("function", "verdict"),
    [
        ("hipMalloc", "host-only"),
        ("hiprtcCompileProgram", "host-only"),
        ("_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_t", "host-only"),
        ("chipSelect", "no-device-code gfx90a"),
        ("__gnu_h2f_ieee", "no-device-code gfx90a"),
    ],
)
def test_a_link_to_the_hip_runtime_counts_only_with_a_call(cc, tmp_path, function, verdict):
    library = cc.library(cc.caller_of(function), "-Wl,--no-as-needed", "-lamdhip64")
    assert brief(check(make_deb(tmp_path, "foo", {"a": library}, f"{FIELD}: gfx90a\n"))) == [verdict]
    assert brief(check("--targets=gfx90a", library)) == [verdict]


@pytest.mark.parametrize(("length", "tags"), [(40, []), (41, ["unreadable-device-code"])])
def test_links_to_a_kernel_are_followed_as_far_as_linux_would(cc, tmp_path, length, tags):
    write_tree(tmp_path, {"0": cc.bare("gfx90a")})
    for number in range(1, length):
        (tmp_path / str(number)).symlink_to(str(number - 1))
    (tmp_path / "k.hsaco").symlink_to(str(length - 1))
    assert (tmp_path / "k.hsaco").exists() == (not tags)
    assert brief(check(tmp_path)) == tags


@pytest.mark.parametrize(
    ("path", "is_link"), [("{}/k.hsaco", False), ("k_{}.hsaco", False), ("{}/libk.so", False), ("{}/k.hsaco", True)]
)
def test_a_path_promises_its_target_even_if_no_file_holds_it(cc, tmp_path, path, is_link):
    code = cc.library(cc.hip("gfx906")) if path.endswith(".so") else cc.bare("gfx906")
    write_tree(tmp_path, {path.format("gfx906"): code, path.format("gfx90a"): code})
    if is_link:
        wrong = tmp_path / path.format("gfx90a")
        wrong.unlink()
        wrong.symlink_to(os.path.relpath(tmp_path / path.format("gfx906"), wrong.parent))
    assert "missing-target gfx90a" in brief(check(tmp_path))
    assert table(tmp_path) == ["yes", "NO"]


def test_generic_code_keeps_the_promise_of_a_members_name(cc, tmp_path):
    write_tree(tmp_path, {"k_gfx1100.hsaco": cc.bare("gfx11-generic")})
    assert table(tmp_path) == ["yes"]
