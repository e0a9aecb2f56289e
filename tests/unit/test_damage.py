"""Damaged and hostile files: unreadable is never 'no device code', and nothing hangs or leaves its input."""

import lzma
import os
import random
import struct
import tarfile
from pathlib import Path

import pytest
from fuzz.targets import TARGETS, seeds
from support import synthetic
from support.commands import brief, check, inspect, run, write_tree
from support.packages import make_changes, make_deb

from dh_rocm._formats.any_file import read_contents
from dh_rocm._formats.model import Effort
from dh_rocm._formats.window import Window

GOOD = synthetic.bundle({"gfx90a": synthetic.code_object()})
REGRESSIONS = Path(__file__).parents[1] / "fuzz/regressions"


def contents_of(data):
    return read_contents(Window.of_bytes(data), Effort(debug_info=True))


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-fgpu-rdc",
        "-flto",
        "--cuda-device-only",
        "--cuda-device-only --offload-compress",
        "--offload-new-driver -fgpu-rdc",
    ],
)
def test_a_cut_never_changes_the_answer_in_silence(cc, flags):
    data = cc.hip(flags=flags).read_bytes()
    whole = contents_of(data).targets
    for length in [*range(8, 80), *range(80, len(data), 61)]:
        contents = contents_of(data[:length])
        assert contents.error or contents.targets == whole, length


def test_random_damage_is_noticed_and_raises_nothing(cc):
    generator = random.Random(7)
    for name, inputs in seeds(cc).items():
        refusals = 0
        for data in inputs:
            is_sound = TARGETS[name](data) == "read"  # a thin archive lacks its members here
            for _ in range(60):
                damaged = bytearray(data)
                for _ in range(generator.randint(1, 4)):
                    damaged[int(generator.random() ** 3 * len(damaged))] = generator.choice([0, 1, 0x7F, 0xFF])
                refusals += TARGETS[name](bytes(damaged)) == "refused" and is_sound
        assert refusals > 5 * len(inputs), name  # many bytes, such as padding, mean nothing


@pytest.mark.parametrize("path", sorted(REGRESSIONS.iterdir()), ids=lambda path: path.name)
def test_inputs_that_once_went_wrong(path):
    assert TARGETS[path.name.partition("-")[0]](path.read_bytes()) == "refused"


def nested(depth):
    return synthetic.archive([("inner/", nested(depth - 1))]) if depth else GOOD


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (synthetic.compressed(GOOD, version=9), "version 9 is not known"),
        (synthetic.compressed(GOOD, 3, raw_size=1 << 40), "past the limit"),
        (synthetic.compressed(GOOD + bytes(50 << 20), raw_size=len(GOOD)), "more than its header says"),
        (synthetic.compressed(synthetic.compressed(GOOD)), "does not start with a bundle's magic"),
        (synthetic.BUNDLE_MAGIC + struct.pack("<Q", 1 << 60), "past the limit"),
        (synthetic.bundle({"gfx90a": b"not code"}), "neither an AMDGPU code object nor bitcode"),
        (synthetic.bundle({"gfx90a:xnack": synthetic.code_object()}), "where a target ID belongs"),
        (synthetic.host_elf(GOOD + b"\0\0junk"), "something other than a bundle"),
        (synthetic.host_elf(bytes(100)), "only zeros"),
        (synthetic.host_elf(GOOD, declared_size=1 << 50), "cut short"),
        (synthetic.code_object(flags=0xEE), "processor number 0xee"),
        (synthetic.kpack("lib", "gfx90a")[:-3], "corrupt"),
        (b"\x10\xff\x10\xad" + struct.pack("<IQQQ", 1, 0, 32, 40), "smaller than its own header"),
        (nested(20), "nesting"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(tmp_path, data, message):
    (finding, *_) = check(write_tree(tmp_path, {"file": data}))
    assert finding["tag"] == "unreadable-device-code"
    assert message.lower() in finding["cause"].lower()
    assert message in inspect(tmp_path, status=1)["file"]["error"]


def test_tables_that_point_at_the_same_bytes_again_and_again():
    one = synthetic.host_elf(synthetic.bundle({b"hip-nvptx64-nvidia-cuda--sm_80": bytes(100_000)}))
    table = one[64:192] + one[192:256] * 1000
    data = one[:40] + struct.pack("<Q", len(one)) + one[48:60] + struct.pack("<H", 1002) + one[62:] + table
    assert "what its tables refer to" in contents_of(data).error


def test_a_bundle_that_was_zeroed_is_not_padding(cc):
    data = cc.library(cc.hip("gfx90a", name="first"), cc.hip()).read_bytes()
    start, end = data.index(synthetic.BUNDLE_MAGIC), data.rindex(synthetic.BUNDLE_MAGIC)
    assert "registered" in contents_of(data[:start] + bytes(end - start) + data[end:]).error


def test_kernels_in_a_file_without_sections_are_not_overlooked(cc):
    data = cc.library(cc.hip()).read_bytes()
    assert "no ELF section table" in contents_of(data[:40] + bytes(8) + data[48:]).error


def test_links_and_special_files_lead_nowhere(cc, tmp_path):
    write_tree(tmp_path, {"outside/code.o": cc.hip(), "input/readme": ""})
    (tmp_path / "input/file").symlink_to("../outside/code.o")
    (tmp_path / "input/folder").symlink_to("../outside")
    (tmp_path / "input/loop").symlink_to(".")
    os.mkfifo(tmp_path / "input/fifo")
    assert inspect(tmp_path / "input") == {}
    assert "not a regular file" in run("dh-rocm", "inspect", tmp_path / "input/fifo", status=2).stderr
    assert "not a regular file" in run("dh_rocm_check", "/dev/zero", status=2).stderr


@pytest.mark.parametrize("member", ["../outside/code.o", "{}/outside/code.o"])
def test_a_thin_archive_cannot_leave_a_package(cc, tmp_path, member):
    write_tree(tmp_path, {"outside/code.o": cc.hip(), "input/readme": ""})
    run("ar", "rcT", "thin.a", member.format(tmp_path), cwd=tmp_path / "input")
    for path in (tmp_path / "input", make_deb(tmp_path, "thin", {"thin.a": tmp_path / "input/thin.a"})):
        report = inspect(path, status=1)["thin.a"]
        assert (report["targets"], "not a file of this input" in report["error"]) == ([], True)


def test_tar_members_are_never_written(tmp_path):
    members = {"../escape": GOOD, f"{tmp_path}/absolute": GOOD, "./link": (tarfile.LNKTYPE, "../escape")}
    folder = write_tree(tmp_path / "inner", {"hostile.deb": synthetic.deb(synthetic.tar(members))})
    assert len(run("dh-rocm", "inspect", "--json", "hostile.deb", cwd=folder).stdout.split("gfx90a")) > 3
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["hostile.deb", "inner"]


def test_changes_entries_stay_in_their_folder(tmp_path):
    deb = make_deb(tmp_path, "outside", {"code": GOOD})
    (tmp_path / "upload").mkdir()
    changes = make_changes(tmp_path / "upload", deb)
    (tmp_path / "upload/outside.deb").symlink_to(deb)
    assert "not a regular file" in run("dh_rocm_check", changes, status=2).stderr
    changes.write_text(changes.read_text().replace("outside.deb", "../outside.deb"))
    assert "outside its folder" in run("dh_rocm_check", changes, status=2).stderr


@pytest.mark.parametrize("damage", ["tar header", "tar end", "xz data", "xz end", "ar end"])
def test_a_damaged_deb_does_not_pass(tmp_path, damage):
    data = synthetic.tar({"./a": b"text", "./b": GOOD})
    packed = lzma.compress(data)
    deb = {
        "tar header": synthetic.deb(data[:1024] + b"x" * 512 + data[1536:]),
        "tar end": synthetic.deb(data[:1024]),
        "xz data": synthetic.deb(packed[:90] + b"xx" + packed[92:], "data.tar.xz"),
        "xz end": synthetic.deb(packed[:-20], "data.tar.xz"),
        "ar end": synthetic.deb(data)[:-100],
    }[damage]
    assert "unreadable-device-code" in brief(check(write_tree(tmp_path, {"bad.deb": deb}) / "bad.deb"))


@pytest.mark.parametrize(
    "data", [b"", b"<html>Not found</html>", synthetic.deb(b"")[:200], b"!<arch>\n", b"!<arch>\ndeb"]
)
def test_something_else_under_a_debs_name_is_refused(tmp_path, data):
    assert "cannot open" in run("dh_rocm_check", write_tree(tmp_path, {"x.deb": data}) / "x.deb", status=2).stderr


def test_names_cannot_reach_the_terminal(tmp_path):
    name = os.fsdecode(b"-a \x1b[2J\n*\xff\xc2\x9b")
    write_tree(tmp_path, {name: GOOD})
    for output in (
        run("dh-rocm", "inspect", tmp_path),
        run("dh_rocm_check", "--targets=gfx908", "--", name, cwd=tmp_path, status=1),
    ):
        assert r"-a \x1b[2J\n*\xff\x9b" in output.stdout
        assert "\x1b" not in output.stdout
    assert list(inspect(tmp_path)) == [name]
