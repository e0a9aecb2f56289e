"""dh_rocm_check on kernels in files of their own: twins, links, Tensile's folders and kpack archives."""

import gzip
import lzma
import os
import struct

import pytest
import zstandard
from support import synthetic
from support.commands import brief, check, run, table, write_tree
from support.packages import FIELD, make_changes, make_deb

BOTH = "--targets=gfx90a gfx1030"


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


def test_a_damaged_file_fails_its_own_column(cc, kernels):
    write_tree(kernels, {"lib/fft_gfx90a.bin": cc.bare("gfx90a").read_bytes()[:600], "lib/k_gfx803.hsaco": ""})
    assert table(BOTH, kernels) == ["NO", "NO", "yes"]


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
