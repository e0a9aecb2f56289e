"""inspect and the check, on wheels, zip files and tarballs."""

import gzip
import json
import lzma
import resource
import struct
import sys
import tarfile
import zipfile
import zlib

import pytest
import zstandard
from support import stores, synthetic
from support.archives import WHEEL, wheel, zipped
from support.commands import brief, check, inspect, run, write_tree
from support.packages import FIELD, make_deb
from support.runtime import V4, linked, loaded

import dh_rocm

GOOD = synthetic.bundle({"gfx90a": synthetic.code_object()})
PACKERS = {
    "zip": f"{sys.executable} -m zipfile -c {{}} *",
    "tar": "tar -cf {} .",
    **{name: f"tar --{name} --format=posix -cf {{}} *" for name in ("gzip", "xz", "zstd", "bzip2")},
}


def packed(tree, how):
    """Its name has no suffix, since the bytes decide."""
    run("sh", "-c", PACKERS[how].format(tree.with_name("packed")), cwd=tree)
    return tree.with_name("packed")


def reports(path, *options):
    commands = (["dh-rocm", "inspect"], ["dh-rocm", "inspect", "--json"], ["dh_rocm_check", "--json", *options])
    return [run(*command, path, status=None).stdout.replace(str(path), "INPUT") for command in commands]


@pytest.mark.parametrize("how", PACKERS)
def test_the_reports_are_the_same_packed_and_unpacked(cc, tmp_path, how):
    files = {
        "lib/librocblas.so.5": stores.library(cc, "rocblas"),
        "lib/large.o": synthetic.host_elf(bytes(5 << 20) + GOOD),
        "lib/k_gfx90a.hsaco.gz": gzip.compress(cc.bare("gfx90a").read_bytes()),
        "data/ünï.tar.gz": gzip.compress(synthetic.tar({"a": b"text"})),
        "usr/share/dh-rocm/overrides/own": "missing-target lib/large.o",
    }
    tree = write_tree(tmp_path / "tree", files | stores.tensile(cc, "lib/rocblas/library", "gfx90a"))
    found = reports(packed(tree, how), "--targets=gfx90a gfx1030")
    assert found == reports(tree, "--targets=gfx90a gfx1030")
    assert {"missing-kernel-store gfx1030", "unread-archive"} < set(brief(json.loads(found[2])["findings"]))
    assert len(dh_rocm.inspect(tmp_path / "packed")) == 5


@pytest.mark.parametrize("how", ["zip", "gzip"])
def test_the_runtime_loads_their_members(cc, tmp_path, how):
    tree = write_tree(tmp_path / "tree", {"libfoo.so": linked(cc, cc.hip(flags=V4))})
    assert loaded(packed(tree, how)) == ["gfx90a", "gfx1030"]


def test_a_zip_files_links_are_links(cc, tmp_path):
    link = zipfile.ZipInfo("k_gfx1030.hsaco")
    link.external_attr = 0o120777 << 16
    write_tree(tmp_path, {"a.zip": zipped({"k_gfx90a.hsaco": cc.bare("gfx90a"), link: "k_gfx90a.hsaco"})})
    assert "This link is named for gfx1030, and leads to code for gfx90a." in [
        item["cause"] for item in check(tmp_path / "a.zip")
    ]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_of_two_members_with_one_name_the_later_is_judged(tmp_path):
    other = synthetic.compressed(synthetic.bundle({"gfx1030": synthetic.code_object(flags=0x36)}))
    write_tree(
        tmp_path, {"a.zip": zipped({"k": other, "./k": GOOD}), "a.tar": synthetic.tar({"k": other, "./k": GOOD})}
    )
    assert check("--targets=gfx90a", tmp_path / "a.zip", tmp_path / "a.tar") == []


def damaged_archives():
    files = {"a": GOOD, "notes": b"some text " * 20_000, "z": GOOD}
    plain, tar = zipped(files, zipfile.ZIP_STORED), synthetic.tar(files)
    return {
        "empty.whl": b"",
        "page.whl": b"<html>Not found</html>",
        "cut.whl": plain[:-30],
        "flipped.zip": plain.replace(b"some text", b"same text", 1),
        "last.zip": plain[: plain.rindex(b"gfx90a")] + b"gfx908" + plain[plain.rindex(b"gfx90a") + 6 :],
        "encrypted.zip": plain.replace(b"PK\1\2\x14\3\x14\0\0", b"PK\1\2\x14\3\x14\0\1"),
        "bzip2.zip": zipped(files, zipfile.ZIP_BZIP2),
        "page.tar.gz": b"<html>Not found</html>",
        "cut.tar": tar[:50_000],
        "cut.tar.gz": gzip.compress(tar)[:-4],
        "cut.tar.xz": lzma.compress(tar)[:-4],
        "cut.tar.zst": zstandard.ZstdCompressor(write_checksum=True).compress(tar)[:-2],
        "two.tar": tar + tar,
    }


@pytest.mark.parametrize("name", damaged_archives())
def test_a_damaged_one_is_an_error_with_a_remedy(tmp_path, name):
    path = write_tree(tmp_path, {name: damaged_archives()[name]}) / name
    said = run("dh_rocm_check", "--targets=gfx90a", path, status="failure", merge=True).stdout
    assert "Download it again" in said
    for command in (["inspect"], ["thin", "--targets=gfx90a", "-o", tmp_path / "thin"]):
        said += run("dh-rocm", *command, path, status="failure", merge=True).stdout
    assert "no device code" not in said.lower().replace("-", " ")
    assert not (tmp_path / "thin").exists()


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a", b"\xed\xab\xee\xdb" + bytes(100), "RPM package"),
        ("a", b"7z\xbc\xaf\x27\x1c" + bytes(100), "7-Zip archive"),
        ("a", gzip.compress(b"0707010" + bytes(200)), "compressed cpio archive"),
        ("lib.so.gz", gzip.compress(synthetic.host_elf(GOOD)), "compressed ELF file"),
        ("a", gzip.compress(gzip.compress(synthetic.tar({"k": GOOD}))), "compressed twice"),
        ("a.run", b"#!/bin/sh\n", "installer"),
        ("image.tar", synthetic.tar({"blobs/0f": synthetic.tar({"k": GOOD}), "index.json": b"{}"}), "docker export"),
        ("a.conda", zipped({"pkg.tar.zst": zstandard.compress(synthetic.tar({"k": GOOD}))}), "other archives"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_that_is_not_read_is_refused_with_the_remedy(tmp_path, name, data, words):
    write_tree(tmp_path, {name: data})
    for command in ("dh_rocm_check", "dh-rocm inspect", "dh-rocm thin --targets=gfx90a --in-place"):
        result = run(*command.split(), tmp_path / name, status=2)
        assert (result.stdout, words in result.stderr, "Unpack it" in result.stderr) == ("", True, True)


def test_an_archive_inside_the_input_is_named_and_never_counts_as_no_code(tmp_path):
    inner = {"opt/kernels.tar.xz": lzma.compress(synthetic.tar({"k": GOOD}))}
    tree = write_tree(tmp_path / "tree", inner)
    assert brief(check(tree)) == ["unread-archive"]
    assert brief(check("--targets=gfx90a", tree)) == ["unreadable-device-code gfx90a", "unread-archive"]
    assert "opt/kernels.tar.xz  (tarball, not read)" in run("dh-rocm", "inspect", tree).stdout
    assert check(make_deb(tmp_path, "unrelated", inner)) == []
    (found,) = check(make_deb(tmp_path, "declared", inner, f"{FIELD}: gfx90a\n"))
    assert ("opt/kernels.tar.xz" in found["cause"], "backend" in found["cause"]) == (True, False)


def test_a_zip_file_may_follow_a_script_or_a_program(cc, tmp_path):
    starts = {"app": b"#!/usr/bin/python3\n", "long": b"text\n" * 500, "program": cc.c("int main() {}").read_bytes()}
    write_tree(tmp_path, {name: start + zipped({"k": GOOD}) for name, start in starts.items()})
    assert list(inspect(tmp_path / "app")) == list(inspect(tmp_path / "long")) == ["k"]
    assert brief(check("--targets=gfx90a", tmp_path / "program")) == ["unreadable-device-code gfx90a", "unread-archive"]
    assert check(tmp_path)[0]["paths"] == ["app", "program"]


def test_a_folder_of_wheels_is_read_as_a_folder_of_debs_is(tmp_path):
    sources = gzip.compress(synthetic.tar({"setup.py": b""}))
    write_tree(tmp_path, {WHEEL: wheel({"k": GOOD}), "pip.whl": wheel({"pip.py": ""}), "pkg-1.tar.gz": sources})
    assert (list(inspect(tmp_path)), brief(check("--targets=gfx90a", tmp_path))) == (["k"], ["unread-archive"])
    assert check("--targets=gfx1030", tmp_path)[0]["package"] == str(tmp_path / WHEEL)
    write_tree(tmp_path, {"pip.whl": "<html>"})
    assert "unreadable-device-code" in brief(check(tmp_path))


def capped(path, status):
    """The check, with little memory and little room for temporary files."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20,) * 2)

    return run("dh_rocm_check", path, cwd=path.parent, status=status, merge=True, preexec_fn=cap).stdout


def zip_of_zeros(size, stated, copies=1):
    """One deflated run of zeros, to which the table points `copies` times."""
    compressor = zlib.compressobj(wbits=-15)
    block = compressor.compress(bytes(1 << 20)) + compressor.flush(zlib.Z_FULL_FLUSH)
    data = block * (size >> 20) + compressor.flush()
    common = struct.pack("<HHHHHIIIHH", 20, 0, 8, 0, 0, 0, len(data), stated, 1, 0)
    local, table = b"PK\3\4" + common + b"a" + data, (b"PK\1\2\x14\0" + common + bytes(14) + b"a") * copies
    return local + table + struct.pack("<4s4xHHIIH", b"PK\5\6", 1, 1, len(table), len(local), 0)


def tar_of_zeros(size, compress):
    member = tarfile.TarInfo("large")
    member.size = size
    return compress(member.tobuf(tarfile.GNU_FORMAT) + b"\x7fELF") + compress(bytes(1 << 24)) * (size >> 24)


def tar_of_names():
    names = {f"{number}/{'a' * 4000}": b"" for number in range(1000)}
    return zstandard.compress(synthetic.tar(names).rstrip(b"\0").ljust(1000 * 5120, b"\0")) * 100


def wide_zstd(data):
    compressor = zstandard.ZstdCompressor(compression_params=zstandard.ZstdCompressionParameters(window_log=31))
    stream = compressor.compressobj()
    return stream.compress(data) + stream.flush()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: zip_of_zeros(3 << 30, stated=3 << 30), "unpacked size"),
        (lambda: zip_of_zeros(3 << 30, stated=100), "corrupt"),
        (lambda: zip_of_zeros(1 << 20, stated=1 << 20, copies=500), "overlap"),
        (lambda: zip_of_zeros(0, stated=0, copies=600_000), "number of its members"),
        (lambda: tar_of_zeros(40 << 30, zstandard.compress), "unpacked size"),
        (lambda: tar_of_zeros(4 << 30, gzip.compress), "unpacked size"),
        (tar_of_names, "all the names"),
        (lambda: wide_zstd(synthetic.tar({"k": GOOD})), "too much memory"),
    ],
)
def test_one_that_unpacks_to_far_more_is_refused_under_a_cap_on_memory(tmp_path, make, words):
    assert words in " ".join(capped(write_tree(tmp_path, {"bomb": make()}) / "bomb", "failure").split())


def test_a_large_member_is_streamed(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("weights", "w") as member:
            member.writelines([bytes(1 << 20)] * 500)
        archive.writestr("k", GOOD)
    assert "yes" in capped(tmp_path / "a.zip", 0)


@pytest.mark.parametrize("pack", [zipped, synthetic.tar])
def test_paths_that_leave_it_are_only_names(tmp_path, pack):
    members = {"../escape": GOOD, f"{tmp_path}/absolute": GOOD}
    folder = write_tree(tmp_path / "inner", {"hostile": pack(members)})
    assert len(inspect(folder / "hostile")) == 2
    assert "yes" in capped(folder / "hostile", 0)
    run("dh-rocm", "thin", "--targets=gfx90a", "--in-place", "hostile", cwd=folder)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["hostile", "inner"]
