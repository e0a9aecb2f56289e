"""Each form, from real compilers, held against what LLVM's own tools find in it."""

import os
import re

import pytest
from support import synthetic
from support.commands import inspect, run, write_tree
from support.compilers import BARE, NEWEST, hipcc_clang, tool_path

import dh_rocm

BOTH = ["gfx90a", "gfx1030"]
OPENMP = "int twice(int x) {\n#pragma omp target map(tofrom: x)\nx *= 2;\nreturn x; }\n"


@pytest.fixture(params=["hipcc's clang", "newest clang"])
def version(request):
    return NEWEST if request.param == "newest clang" else hipcc_clang()


def read(path, **options):
    (report,) = dh_rocm.inspect(path, **options)
    assert report.error is None
    return report


def llvm(*command):
    return run(*command, env=tool_path(NEWEST)).stdout


def listed_by_bundler(path):
    ids = llvm("clang-offload-bundler", "--list", "--type=o", f"--input={path}")
    return set(re.findall(r"-(gfx\S+|amdgcnspirv)$", ids, re.MULTILINE))


def fatbin_of(path, tmp_path):
    llvm("llvm-objcopy", f"--dump-section=.hip_fatbin={tmp_path}/fatbin", path, tmp_path / "copy")
    return tmp_path / "fatbin"


@pytest.mark.parametrize(
    ("targets", "flags"),
    [
        ("gfx90a gfx1030", ""),
        ("gfx90a:xnack+:sramecc- gfx90a:xnack-:sramecc+ gfx908:xnack-", ""),
        ("gfx90a gfx1030", "--offload-new-driver"),
        ("gfx906 gfx90a:xnack-", "-mcode-object-version=4"),
    ],
)
def test_fat_binary(cc, tmp_path, version, targets, flags):
    path = cc.hip(targets, flags, version=version)
    report = read(path)
    assert set(report.targets) == listed_by_bundler(fatbin_of(path, tmp_path))
    assert len(report.common_targets) == len(targets.split())


@pytest.mark.parametrize(
    ("targets", "flags", "env"),
    [
        ("gfx90a gfx1030", "--offload-compress", {"COMPRESSED_BUNDLE_FORMAT_VERSION": "2"}),
        ("gfx90a gfx1030", "--offload-compress", {"COMPRESSED_BUNDLE_FORMAT_VERSION": "3"}),
        ("gfx9-4-generic gfx10-3-generic gfx11-generic", "", None),
        ("gfx1030 amdgcnspirv", "-use-spirv-backend", None),
        (
            " ".join(f"gfx{n}" for n in (*range(1030, 1037), *range(1010, 1014), *range(1100, 1104), 900, 906, 908)),
            "",
            None,
        ),
    ],
)
def test_fat_binary_of_the_newest_clang(cc, tmp_path, targets, flags, env):
    path = cc.hip(targets, flags, env=env)
    assert set(read(path).targets) == set(targets.split()) == listed_by_bundler(fatbin_of(path, tmp_path))


@pytest.mark.parametrize("flags", ["-fgpu-rdc", "--cuda-device-only"])
def test_relocatable_code_and_loose_bundles(cc, version, flags):
    path = cc.hip(flags=flags, version=version)
    assert set(read(path).targets) == listed_by_bundler(path) == set(BOTH)


def test_relocatable_code_with_lto(cc):
    path = cc.hip(flags="-fgpu-rdc -flto")
    assert set(read(path).targets) == listed_by_bundler(path) == set(BOTH)


def test_offloading_section(cc):
    hip = cc.hip(flags="--offload-new-driver -fgpu-rdc")
    architectures = [f"--offload-arch={target}" for target in BOTH]
    openmp = cc.c(OPENMP, "-fopenmp=libomp", "-nogpulib", "-nogpuinc", *architectures, "-c", compiler="clang")
    for path in (hip, openmp):
        listed = re.findall(r"^arch +(\S+)", llvm("llvm-objdump", "--offloading", path), re.MULTILINE)
        assert set(read(path).common_targets) == set(listed) == set(BOTH)


def test_offloading_records_are_grouped_into_units(cc):
    flags = "--offload-new-driver -fgpu-rdc"
    report = read(cc.make("ld", "-r", cc.hip(flags=flags), cc.hip("gfx90a", flags, "other")))
    assert (report.targets, report.common_targets, report.units) == (BOTH, ["gfx90a"], 2)


@pytest.mark.parametrize("flags", ["-flto", "-flto=thin"])
def test_bundle_inside_host_bitcode(cc, version, flags):
    path = cc.hip(flags=flags, version=version)
    listed = re.findall(r"amdhsa--(gfx[0-9a-f]+)", llvm("llvm-dis", path, "-o", "-"))
    assert set(read(path).targets) == set(listed) == set(BOTH)


@pytest.mark.parametrize("flags", ["-flto --offload-compress", "-flto --offload-new-driver -fgpu-rdc"])
def test_other_containers_inside_host_bitcode(cc, flags):
    assert read(cc.hip(flags=flags)).common_targets == BOTH


def test_device_bitcode(cc, version):
    path = cc.hip("gfx90a:xnack-", f"{BARE} -emit-llvm", version=version)
    assert '"target-cpu"="gfx90a"' in llvm("llvm-dis", path, "-o", "-")
    assert read(path).targets == ["gfx90a:xnack-"]


@pytest.mark.parametrize("target", ["gfx1030", "gfx90a", "gfx90a:sramecc-:xnack+", "gfx11-generic"])
def test_bare_code_object(cc, target):
    path = cc.bare(target)
    assert read(path).targets == re.findall(r"amdhsa--([\w:+-]+)", llvm("llvm-readelf", "--notes", path)) == [target]


def test_a_processor_that_is_not_in_the_table_is_named_by_its_notes(cc, tmp_path):
    data = bytearray(cc.bare("gfx1030").read_bytes().replace(b"gfx1030", b"gfx1390"))
    data[48] = 0xEE
    assert read(write_tree(tmp_path, {"new": bytes(data)}) / "new").targets == ["gfx1390"]


@pytest.mark.parametrize("linker", ["-fuse-ld=bfd", "-fuse-ld=lld"])
def test_every_bundle_of_a_library_counts(cc, linker):
    objects = [cc.hip(), cc.hip(flags="--offload-compress", name="b"), cc.hip("gfx90a", "--offload-new-driver", "c")]
    report = read(cc.library(linker, *objects))
    assert (report.targets, report.common_targets, report.units) == (BOTH, ["gfx90a"], 3)


@pytest.mark.parametrize("archiver", [["ar", "rcs"], ["ar", "rcsT"], ["llvm-ar", "--format=bsd", "rcs"]])
def test_archives(cc, tmp_path, archiver):
    members = {"a_member_with_a_long_name.o": cc.hip(), "b.o": cc.hip("gfx90a", "-flto"), "c.o": cc.c("int x;", "-c")}
    write_tree(tmp_path, members)
    run(*archiver, "lib", *members, cwd=tmp_path, env=tool_path(NEWEST))
    for report in (vars(read(tmp_path / "lib")), inspect(tmp_path)["lib"]):
        assert (report["targets"], report["common_targets"]) == (BOTH, ["gfx90a"])


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_each_compressed_version_and_method(cc, tmp_path, version, method):
    one = synthetic.compressed(cc.hip(flags="--cuda-device-only").read_bytes(), version, method)
    write_tree(tmp_path, {"one": one, "two": one + b"\0\0\0" + one})
    assert set(read(tmp_path / "one").targets) == listed_by_bundler(tmp_path / "one")
    assert (read(tmp_path / "two").units, read(tmp_path / "two").common_targets) == (2, BOTH)


@pytest.mark.parametrize("version", [1, 2])
def test_compressed_data_that_spells_the_magic(tmp_path, version):
    data = synthetic.compressed(
        synthetic.bundle({"gfx90a": synthetic.code_object() + b"CCOB\2\0\1\0"}), version, "zlib", 0
    )
    assert data.count(b"CCOB") == 2
    assert read(write_tree(tmp_path, {"file": data}) / "file").units == 1


def test_a_large_compressed_bundle_is_verified_only_on_request(tmp_path):
    raw = synthetic.bundle(
        {"gfx90a": synthetic.code_object() + os.urandom(6 << 20), "gfx1030": synthetic.code_object(0x36)}
    )
    data = bytearray(synthetic.compressed(raw))
    assert read(write_tree(tmp_path, {"file": bytes(data)}) / "file", deep=True).targets == BOTH
    data[3 << 20] ^= 1
    assert read(write_tree(tmp_path, {"file": bytes(data)}) / "file").targets == BOTH
    assert "checksum" in inspect("--deep", tmp_path, status=1)["file"]["error"]


@pytest.mark.parametrize(
    ("entry_id", "targets", "foreign"),
    [
        (b"hip-amdgcn-amd-amdhsa-gfx90a", ["gfx90a"], []),
        (b"openmp-amdgcn-amd-amdhsa--gfx90a", ["gfx90a"], []),
        (b"hipv4-amdgcn-amd-amdhsa-unknown-gfx90a:xnack-:sramecc+", ["gfx90a:sramecc+:xnack-"], []),
        (b"hip-nvptx64-nvidia-cuda--sm_80", [], ["nvptx64-nvidia-cuda--sm_80"]),
    ],
)
def test_spellings_of_entry_ids(tmp_path, entry_id, targets, foreign):
    data = synthetic.bundle({b"host-x86_64-unknown-linux": b"", entry_id: synthetic.code_object()})
    report = read(write_tree(tmp_path, {"file": data}) / "file")
    assert (report.targets, report.foreign) == (targets, foreign)


def test_offload_binary_2_and_kpack(cc, tmp_path):
    images = {target: cc.bare(target).read_bytes() for target in BOTH}
    write_tree(tmp_path, {"a": synthetic.offload_binary(images), "b": synthetic.kpack("lib", *BOTH)})
    assert read(tmp_path / "a").common_targets == read(tmp_path / "b").common_targets == BOTH


def test_files_without_device_code(cc, tmp_path):
    magic = 'const char *magic = "__CLANG_OFFLOAD_BUNDLE__ hipv4-amdgcn-amd-amdhsa--gfx90a CCOB";'
    files = {
        "constants.so": cc.c(magic, "-shared"),
        "lto.o": cc.c(magic, "-flto", "-c", compiler="clang"),
        "32-bit big-endian.o": cc.c("int x;", "--target=powerpc-linux-gnu", "-c", compiler="clang"),
        "device library.bc": cc.c(
            "int x;", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-emit-llvm", "-c", compiler="clang"
        ),
        "text.hsaco": "CCOBOL is not a language\n",
        "empty.a": "!<arch>\n",
        "empty": "",
    }
    write_tree(tmp_path, files)
    run("objcopy", "--only-keep-debug", cc.library(cc.hip(flags="-g")), tmp_path / "debug")
    assert dh_rocm.inspect(tmp_path) == []
