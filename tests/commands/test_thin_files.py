"""The rewriter, on the output of real linkers."""

import json
import os
import re
import struct

import pytest
from support import runtime, synthetic
from support.commands import inspect, run, write_tree
from support.compilers import NEWEST
from support.runtime import V4
from support.thin import Linker, units

from dh_rocm._errors import size_text
from dh_rocm._formats.window import Window
from dh_rocm._gpu.targets import Target
from dh_rocm._rewrite.bundles import Wanted
from dh_rocm._rewrite.file import rewrite_of
from dh_rocm._rewrite.image import SECTION, Image
from dh_rocm._rewrite.pieces import StaysWhole

pytestmark = pytest.mark.xdist_group("linker")
GPU = "gfx90a:sramecc+:xnack-"


@pytest.fixture(scope="module")
def linker(cc, tmp_path_factory):
    made = Linker(cc, tmp_path_factory.mktemp("linker"))
    yield made
    made.stand_in.close()


def thin(file, folder, targets="gfx90a"):
    output = folder / f"{file.name}.{targets.replace(' ', '+')}"
    assert "stays whole" not in run("dh-rocm", "thin", "--targets", targets, "-o", output, file).stdout
    return output


def held(file):
    return inspect("--deep", file)[str(file)]["common_targets"]


@pytest.mark.parametrize("kind", ["-shared", "-pie", "-no-pie"])
@pytest.mark.parametrize(
    "flags",
    [
        "-fuse-ld=bfd",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=lld -Wl,--no-rosegment",
        "-fuse-ld=bfd -Wl,-z,norelro,-z,max-page-size=65536",
        "-fuse-ld=lld -Wl,-z,pack-relative-relocs",
    ],
)
def test_the_runtime_finds_each_kernel_and_the_host_code_runs(linker, tmp_path, flags, kind):
    fat = linker.link(kind, flags)
    result = thin(fat, tmp_path)
    expected = linker.behaviour(fat, kind, GPU)
    assert expected[:3] == ["kernel"] * 3
    assert held(result) == ["gfx90a:xnack+", "gfx90a:xnack-"]
    assert result.stat().st_size < fat.stat().st_size - 6 * 55_000
    run("strip", result, "-o", tmp_path / "stripped")
    for file in (result, tmp_path / "stripped"):
        *code, rights, caught = linker.behaviour(file, kind, GPU)
        assert (code, caught) == (expected[:3], "caught")
        assert set(rights) <= set(expected[3]) | {"-"}
    assert linker.behaviour(result, kind, "gfx90a:sramecc+:xnack+")[:3] == ["kernel"] * 3
    # Some releases abort, and others return an error.
    assert "kernel" not in linker.behaviour(result, kind, "gfx1030", status=None)


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=lld"])
def test_other_tools_accept_it(linker, tmp_path, flags):
    fat, stripped, debug = linker.link("-shared", flags), tmp_path / "stripped", tmp_path / "debug"
    expected = ["kernel"] * 3
    run("objcopy", "--only-keep-debug", fat, debug)
    run("objcopy", "--strip-unneeded", f"--add-gnu-debuglink={debug}", fat, stripped)
    result = thin(thin(stripped, tmp_path, "gfx90a gfx1030"), tmp_path)
    assert "host.cpp" in run("gdb", "-batch", "-ex", "info line work", result).stdout
    folder = write_tree(tmp_path / "lib", {"libfat.so.1.0": result})
    run("ldconfig", "-n", folder)
    assert (folder / "libfat.so.1").is_symlink()
    for file in (result, stripped):
        run("patchelf", "--add-rpath", "/a/rather/long/path", file)
    assert linker.behaviour(result, "-shared", GPU)[:3] == expected
    assert linker.behaviour(thin(stripped, tmp_path), "-shared", GPU)[:3] == expected


def test_relocatable_device_code(cc, linker, tmp_path):
    objects = units(cc, tmp_path, "gfx90a gfx1030", "-fgpu-rdc", count=2)
    options = ["-fgpu-rdc", "--hip-link", "-no-hip-rt", "-nogpulib", "--offload-arch=gfx90a", "--offload-arch=gfx1030"]
    fat = cc.make(
        f"clang++-{NEWEST}",
        *options,
        "-shared",
        "-Wl,-soname,libfat.so.1",
        *objects,
        linker.host,
        V4,
        "-lamdhip64",
    )
    result = thin(fat, tmp_path, "gfx1030")
    assert held(result) == ["gfx1030"]
    assert linker.behaviour(result, "-shared", "gfx1030")[:2] == ["kernel"] * 2


@pytest.mark.parametrize("triple", ["aarch64-linux-gnu", "powerpc64le-linux-gnu"])
def test_other_architectures(cc, tmp_path, triple):
    objects = units(cc, tmp_path, "gfx90a gfx1030", f"--target={triple}")
    fat = cc.make("ld.lld", "-shared", *objects)
    result = thin(fat, tmp_path)
    assert (held(result), result.stat().st_size < fat.stat().st_size - 120_000) == (["gfx90a"], True)
    # LLVM's own reading of the relocations and the segments must lead to three bundles.
    table = [line.split() for line in run(f"llvm-readelf-{NEWEST}", "-rlW", result).stdout.splitlines()]
    loads = [(int(row[2], 16), int(row[1], 16), int(row[4], 16)) for row in table if row[:1] == ["LOAD"]]
    addends = {int(row[-1], 16) for row in table if len(row) == 4 and row[2].endswith("RELATIVE")}
    offsets = [offset + each - start for each in addends for start, offset, size in loads if 0 <= each - start < size]
    assert [result.read_bytes()[offset:].startswith(synthetic.BUNDLE_MAGIC) for offset in offsets].count(True) == 3


def test_compressed_bundles_stay_compressed_and_plain_ones_plain(cc, linker, tmp_path):
    packed = units(cc, tmp_path, "gfx90a gfx1030", "--offload-compress")
    fat = linker.link("-shared", objects=[packed[0], linker.units[1], packed[2]])
    result = thin(fat, tmp_path, "gfx1030")
    assert (held(result), result.read_bytes().count(b"CCOB")) == (["gfx1030"], 2)

    def unbundled(file):
        loose = write_tree(tmp_path, {"last": file.read_bytes()[file.read_bytes().rindex(b"CCOB") :]}) / "last"
        loose.write_bytes(loose.read_bytes()[: struct.unpack_from("<Q", loose.read_bytes(), 8)[0]])
        options = ["--unbundle", "--type=o", "--targets=hipv4-amdgcn-amd-amdhsa--gfx1030", f"--input={loose}"]
        run(f"clang-offload-bundler-{NEWEST}", *options, f"--output={tmp_path}/code")
        return (tmp_path / "code").read_bytes()

    assert unbundled(result) == unbundled(fat)
    if runtime.version() >= (6,):  # older releases read no compressed bundle
        assert linker.behaviour(result, "-shared", "gfx1030")[:3] == ["kernel"] * 3


@pytest.mark.parametrize(("version", "method"), [(1, "zlib"), (2, "zstd"), (3, "zlib")])
def test_a_loose_bundle_keeps_its_version_and_method(cc, tmp_path, version, method):
    plain = cc.hip("gfx90a gfx1030", "--cuda-device-only").read_bytes()
    fat = write_tree(tmp_path, {"fat": synthetic.compressed(plain, version, method)}) / "fat"
    result = thin(fat, tmp_path)
    assert (held(result), result.read_bytes()[:8]) == (["gfx90a"], fat.read_bytes()[:8])


@pytest.mark.parametrize(
    ("asked", "kept"),
    [
        ("gfx1100", ["gfx1100", "gfx11-generic"]),  # nothing shows which runtime will choose
        ("gfx1101", ["gfx11-generic"]),
        ("gfx906", ["gfx906:xnack-", "gfx9-generic"]),
        ("gfx90a:xnack+", ["gfx90a:xnack+"]),
    ],
)
def test_a_gpu_keeps_what_the_runtime_would_pick(cc, tmp_path, asked, kept):
    fat = cc.hip("gfx1100 gfx11-generic gfx906:xnack- gfx9-generic gfx90a:xnack+ gfx90a:xnack-", "--cuda-device-only")
    assert held(thin(fat, tmp_path, asked)) == kept


def test_what_is_not_understood_stays_whole(cc, linker, tmp_path):
    pointer = cc.c("extern char __hip_fatbin[]; char *inside = __hip_fatbin + 100;", "-c")
    named = cc.c('__attribute__((section(".hip_fatbin"))) const char __hip_fatbin[0];', "-c")
    run("ar", "rcs", tmp_path / "static.a", cc.hip())
    files = {
        tmp_path / "static.a": "static library",
        cc.hip(): "not linked yet",
        cc.hip(flags="--offload-new-driver -fgpu-rdc"): "offload images",
        linker.link("-shared", objects=[named, *linker.units, pointer]): "inside a bundle",
        linker.link("-shared", "-Wl,--emit-relocs"): "relocation table",
        cc.make_copy(linker.link("-shared"), "--strip-sections", tool=f"llvm-objcopy-{NEWEST}"): "no ELF section table",
    }
    for file, reason in files.items():
        assert reason in run("dh-rocm", "thin", "--targets", "gfx1030", "-o", tmp_path / "copy", file).stdout
        assert (tmp_path / "copy").read_bytes() == file.read_bytes()


@pytest.mark.parametrize("fault", ["a pointer", "a byte of host code"])
def test_a_result_that_is_wrong_does_not_verify(linker, tmp_path, fault):
    with rewrite_of(Window.of_bytes(linker.link("-shared").read_bytes()), Wanted([Target("gfx1030")])) as rewrite:
        if fault == "a pointer":
            patches = rewrite.pieces.patches
            rewrite.pieces.patches = {offset: data for offset, data in patches.items() if len(data) > 16}
        else:
            chunks = rewrite.pieces.chunks
            rewrite.pieces.chunks = lambda: (chunk.replace(b"caught", b"cought") for chunk in chunks())
        with open(tmp_path / "thin", "w+b") as file, pytest.raises(StaysWhole, match="did not verify"):
            rewrite.write_to(file.fileno())


@pytest.mark.parametrize(
    ("soname", "flags", "kept"),
    [
        ("libamdhip64.so.6.4", "", ["gfx10-3-generic"]),
        ("libamdhip64.so.6.4", "--offload-compress", ["gfx1030"]),
        ("libamdhip64.so.6", "", ["gfx1030", "gfx10-3-generic"]),
        ("libamdhip64.so.7", "", ["gfx1030"]),
    ],
)
def test_each_runtimes_choice_between_generic_and_own_code_is_kept(cc, tmp_path, soname, flags, kept):
    fat = cc.linked_to(soname, *units(cc, tmp_path, "gfx1030 gfx10-3-generic gfx90a", flags, count=1))
    assert held(thin(fat, tmp_path, "gfx1030")) == kept


@pytest.mark.parametrize("flags", ["-fuse-ld=lld -rdynamic", "-fuse-ld=lld", "-fuse-ld=bfd -Wl,-z,norelro -rdynamic"])
def test_a_program_at_a_fixed_address_survives_a_later_patchelf(cc, linker, tmp_path, flags):
    exported = cc.c("".join(f"int exported{number};" for number in range(100)), "-c")
    result = thin(linker.link("-no-pie", flags, [*linker.units, exported]), tmp_path)
    run("patchelf", "--set-rpath", "$ORIGIN/a/rather/long/path", result)
    assert linker.behaviour(result, "-no-pie", GPU)[:3] == ["kernel"] * 3


def test_a_file_that_does_not_verify_or_shrink_stays_whole_and_the_rest_is_thinned(cc, linker, tmp_path):
    calls = "RegisterFatBinary RegisterFunction RegisterVar UnregisterFatBinary PopCallConfiguration"
    runtime = "".join(f"void __hip{name}() {{}}" for name in calls.split()) + "void hipLaunchKernel() {}"
    static = cc.make("gcc", "-static", "-fuse-ld=lld", *linker.units, cc.c(runtime + "int main() {}", "-c"))
    patched = linker.link("-no-pie", "-fuse-ld=lld")
    tree = write_tree(tmp_path / "tree", {"static": static, "patched": patched, "lib.so": linker.link("-shared")})
    # A section that straddles two segments, as patchelf 0.14 leaves one.
    data = bytearray(patched.read_bytes())
    image = Image(Window.of_bytes(bytes(data)))
    size_field = image.header.sections_offset + image.index_of(b".eh_frame") * SECTION.size + 32
    struct.pack_into("<Q", data, size_field, image.sections[image.index_of(b".eh_frame")].size + 64)
    (tree / "patched").write_bytes(data)
    reports = []
    for words in (["--no-act", "--in-place"], ["-o", tmp_path / "copy"], ["--in-place"]):
        reports.append(json.loads(run("dh-rocm", "thin", "--targets=gfx90a", "--json", *words, tree).stdout)["files"])
    assert reports[0] == reports[1] == reports[2]
    library, unverified, uncut = reports[0]
    assert (library["action"], unverified["action"], uncut["action"]) == ("thinned", "whole", "whole")
    assert ("did not verify" in unverified["reason"], "would not shrink" in uncut["reason"]) == (True, True)
    for folder in (tree, tmp_path / "copy"):
        assert ((folder / "patched").read_bytes(), (folder / "static").read_bytes()) == (data, static.read_bytes())
        assert sorted(path.name for path in folder.iterdir()) == ["lib.so", "patched", "static"]


def promised(path):
    """What inspect says that thinning for gfx90a saves."""
    (line,) = [line for line in run("dh-rocm", "inspect", path).stdout.splitlines() if re.match(" *gfx90a +#", line)]
    return "".join(re.findall(r"thin saves ([\d.]+ \w+)", line))


@pytest.mark.parametrize("how", ["folder", "tarball"])
def test_inspect_promises_what_thin_delivers(cc, linker, tmp_path, how):
    files = {
        "lib.so": linker.link("-shared"),
        "relocs.so": linker.link("-shared", "-Wl,--emit-relocs"),
        "miopen/db/gfx1030.kdb": "data" * 20_000,
        "notes-gfx1030": "text" * 30_000,
    }
    tree = write_tree(tmp_path / "tree", files)
    os.link(tree / "lib.so", tree / "twin.so")

    def given():
        run("tar", "-cf", tmp_path / "tree.tar", "-C", tree, ".")
        return tree if how == "folder" else tmp_path / "tree.tar"

    report = json.loads(run("dh-rocm", "thin", "--targets=gfx90a", "--json", "-o", tmp_path / "out", given()).stdout)
    assert promised(given()) == size_text(report["size_before"] - report["size_after"])
    write_tree(tree, {"other.so": cc.library(cc.hip("gfx1030"))})  # thin would now refuse
    assert promised(given()) == ""


def test_inspect_promises_nothing_of_compressed_bundles(cc, linker, tmp_path):
    fat = linker.link("-shared", objects=units(cc, tmp_path, "gfx90a gfx1030", "--offload-compress", count=1))
    assert (promised(fat), "--no-act measures it" in run("dh-rocm", "inspect", fat).stdout) == ("", True)
