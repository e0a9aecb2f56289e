import json
import os
import pty
import re
import subprocess
import sys
import zlib

import pytest
import zstandard
from support import synthetic
from support.commands import environment, inspect, run, snapshot, write_tree
from support.compilers import KERNEL
from support.packages import make_changes, make_deb

import dh_rocm
from dh_rocm._cli import terminal
from dh_rocm._formats.model import Effort
from dh_rocm._inventory.inputs import read_inputs


@pytest.mark.parametrize("compression", ["xz", "zstd", "gzip", "none"])
def test_debs_of_each_compression(cc, tmp_path, compression):
    large = synthetic.host_elf(bytes(9 << 20) + synthetic.bundle({"gfx90a": synthetic.code_object()}))
    files = {"usr/lib/libfoo.so.1": cc.library(cc.hip()), "usr/lib/large.o": large, "usr/share/text": "gfx90a"}
    # At level 0, xz makes several blocks of this, which are decompressed side by side.
    deb = make_deb(tmp_path, "libfoo1", files, options=[f"-Z{compression}", *(["-z0"] if compression == "xz" else [])])
    before = snapshot(tmp_path)
    assert {path: (file["package"], file["targets"]) for path, file in inspect(deb).items()} == {
        "usr/lib/large.o": ("libfoo1", ["gfx90a"]),
        "usr/lib/libfoo.so.1": ("libfoo1", ["gfx90a", "gfx1030"]),
    }
    assert snapshot(tmp_path) == before


def test_content_decides_and_not_the_suffix(cc, tmp_path):
    deb = make_deb(tmp_path, "foo", {"notes.txt": cc.hip()})
    changes = make_changes(tmp_path, deb).rename(tmp_path / "upload")
    assert (
        list(inspect(changes)) == list(inspect(tmp_path)) == list(inspect(deb.rename(tmp_path / "x"))) == ["notes.txt"]
    )


def test_json_and_the_python_api_say_the_same(cc):
    path = cc.library(cc.hip(), cc.hip("gfx90a", name="other"))
    report = json.loads(run("dh-rocm", "inspect", path, "--json").stdout)
    (file,) = report["files"]
    assert report["schema"] == 1
    assert (file["path"], file["targets"], file["common_targets"], file["error"]) == (
        str(path),
        ["gfx90a", "gfx1030"],
        ["gfx90a"],
        None,
    )
    assert [vars(each) for each in dh_rocm.inspect(path)] == [file]


def test_the_python_api_raises_for_what_it_cannot_open(tmp_path):
    with pytest.raises(dh_rocm.InputError, match="No such file"):
        dh_rocm.inspect(tmp_path / "absent")


def test_text_shows_gaps_bars_and_savings_and_folds_many_files(cc, tmp_path):
    files = {f"kernels/k{n}_{target}.co": cc.bare(target) for n in range(500) for target in ("gfx90a", "gfx1030")}
    files["libfoo.so"] = cc.library(cc.hip(flags="-g"), cc.hip("gfx90a", name="other"))
    lines = run("dh-rocm", "inspect", write_tree(tmp_path, files)).stdout.splitlines()
    assert len(lines) < 12
    assert "    gfx1030 in only 1 of 2 units" in lines
    assert "  kernels/*gfx*  (1000 files, each for some of these)" in lines
    assert sum("####" in line and "saves" in line for line in lines) == 2
    assert lines[-1].endswith("of the code is debug information")


@pytest.mark.parametrize(("extra", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(cc, extra, is_coloured):
    reader, writer = pty.openpty()
    env = {name: value for name, value in environment().items() if name != "NO_COLOR"} | {"TERM": "xterm"} | extra
    subprocess.run(["dh-rocm", "inspect", cc.hip()], stdout=writer, env=env, check=True)
    assert (b"\x1b[" in os.read(reader, 1 << 16)) == is_coloured
    assert "\x1b" not in run("dh-rocm", "inspect", cc.hip()).stdout


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_only_on_a_terminal(cc, tmp_path, monkeypatch, capsys, is_terminal):
    deb = make_deb(tmp_path, "foo", {"a.o": cc.hip()})
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "_PROGRESS_DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with terminal.progress() as progress:
        read_inputs([str(deb)], Effort(), progress)
    assert capsys.readouterr().err.endswith("reading foo: a.o\r\x1b[K") == is_terminal


def test_reading_plain_files_imports_nothing_heavy_and_runs_no_program(cc):
    result = run("dh-rocm", "inspect", "--json", cc.hip(), env={"PYTHONPROFILEIMPORTTIME": 1})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "dh_rocm._formats.bundle" in imported
    assert not imported & {"debian", "jinja2", "sh", "subprocess", "zstandard", "msgpack", "tarfile"}


@pytest.mark.parametrize(
    "arguments", [[], ["inspct"], ["inspect"], ["inspect", "--jsn", "."], ["inspect", "/nonexistent"]]
)
def test_a_wrong_call_exits_2(arguments):
    assert "error" in run("dh-rocm", *arguments, status=2).stderr


def test_the_saving_names_its_layout(cc, tmp_path):
    def layouts(files):
        (line,) = [
            line
            for line in run("dh-rocm", "inspect", write_tree(tmp_path, files)).stdout.splitlines()
            if "gfx90a   #" in line
        ]
        return re.findall(r"(a split|thin|a per-target build) saves", line)

    assert layouts({"k_gfx90a.co": cc.bare("gfx90a"), "k_gfx1030.co": cc.bare("gfx1030")}) == ["a split"]
    large = cc.source(KERNEL + "__attribute__((device, used)) int table[10000] = {1};")
    assert layouts({"lib.so": cc.library(large)}) == ["a split", "thin"]
    assert layouts({"lib.o": cc.hip()}) == ["a split", "thin", "a per-target build"]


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


def test_a_run_path_may_be_longer_than_any_name(cc):
    run_path = ":".join(f"$ORIGIN/../solib/{number}" for number in range(1000))
    library = cc.linked_to("libamdhip64.so.5", cc.hip(), f"-Wl,-rpath,{run_path}")
    assert inspect(library)[str(library)]["targets"] == ["gfx90a", "gfx1030"]
