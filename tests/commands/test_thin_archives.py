"""dh-rocm thin, on wheels, zip files and tarballs."""

import json
import os
import sys
import zipfile

import pytest
from support import stores, synthetic
from support.archives import RECORD, WHEEL, record_line, wheel, zipped
from support.commands import check, inspect, run, snapshot, write_tree
from support.runtime import V4, linked, loaded

from dh_rocm._errors import Error
from dh_rocm._formats.model import Effort
from dh_rocm._gpu.targets import Target
from dh_rocm._inventory.inputs import read_one
from dh_rocm._thin import archives
from dh_rocm._thin.selection import select


def thin(*arguments, **options):
    return run("dh-rocm", "thin", "--targets=gfx90a", *arguments, **options)


@pytest.fixture
def files(cc):
    return {"pkg/_ext.so": linked(cc, cc.hip(flags=V4)), "pkg/a, ü.py": "", **stores.tensile(cc, "pkg/library")}


def test_a_thin_wheel_has_a_true_record_and_pip_installs_it(cc, tmp_path):
    files = {"pkg/_ext.so": linked(cc, cc.hip(flags=V4)), "pkg/a, ü.py": "", f"{RECORD}.jws": "signature"}
    files |= {f"pkg/k_{gpu}.hsaco": cc.bare(gpu, V4) for gpu in stores.GPUS}
    fat, result = write_tree(tmp_path, {WHEEL: wheel(files)}) / WHEEL, write_tree(tmp_path / "out", {}) / WHEEL
    planned = thin("--no-act", "--json", "-o", result.parent, fat).stdout
    assert not result.exists()
    assert thin("--json", "-o", result.parent, fat).stdout == planned
    assert [file["action"] for file in json.loads(planned)["files"]] == ["removed", "thinned", "removed"]
    with zipfile.ZipFile(result) as archive:
        rows = [record_line(name, archive.read(name)) for name in archive.namelist() if name != RECORD]
        assert archive.read(RECORD).decode().splitlines() == [*rows, f"{RECORD},,"]
    assert len(rows) == 5
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", tmp_path / "site", result)
    assert loaded(tmp_path / "site") == ["gfx90a"]
    thin("--in-place", fat)
    assert fat.read_bytes() == result.read_bytes()


@pytest.mark.parametrize("option", ["--no-auto-compress", "--gzip", "--xz", "--zstd", "--bzip2"])
def test_a_thin_tarball_unpacks_to_the_thin_folder(files, tmp_path, option):
    tree = write_tree(tmp_path / "tree", files | {f"{'long/' * 40}name": "text"})
    (tree / "pkg/_ext.so").chmod(0o750)
    os.link(tree / "pkg/_ext.so", tree / "pkg/twin.so")
    (tree / "pkg/link").symlink_to("_ext.so")
    run("tar", option, "-cf", tmp_path / "fat", "-C", tree, ".")
    thin("-o", tmp_path / "thin", tmp_path / "fat")
    thin("--in-place", tree)
    unpacked = write_tree(tmp_path / "unpacked", {})
    run("tar", option, "-xpf", tmp_path / "thin", "-C", unpacked)
    assert snapshot(unpacked) == snapshot(tree)
    assert (unpacked / "pkg/twin.so").samefile(unpacked / "pkg/_ext.so")
    assert {tuple(file["targets"]) for file in inspect(tmp_path / "thin").values()} == {("gfx90a",)}


def test_a_zip_file_keeps_its_modes_times_and_folders(files, tmp_path):
    script = zipfile.ZipInfo("run", (2020, 2, 3, 4, 5, 6))
    script.external_attr = 0o100755 << 16
    path = write_tree(tmp_path, {"a.zip": zipped(files | {script: "#!/bin/sh", "empty/": ""})}) / "a.zip"
    path.chmod(0o640)

    def listing():
        with zipfile.ZipFile(path) as archive:
            return [(each.filename, each.date_time, each.external_attr) for each in archive.infolist()]

    before = listing()
    thin("--in-place", path)
    assert listing() == [entry for entry in before if "gfx1030" not in entry[0]]
    assert (path.stat().st_mode, os.listdir(tmp_path)) == (0o100640, ["a.zip"])
    assert "missing-target" in [item["tag"] for item in check("--targets=gfx1030", path)]


def test_archives_that_are_not_thinned_are_named(cc, files, tmp_path):
    tree = write_tree(tmp_path / "tree", files | {WHEEL: wheel(files)})
    assert f"{WHEEL} is left alone: it is an archive" in thin("--in-place", tree).stdout
    twice = write_tree(tmp_path, {"twice.tar": synthetic.tar({"k": b"", "./k": cc.hip().read_bytes()})}) / "twice.tar"
    assert "holds k twice. Unpack it" in thin("--in-place", twice, status=1).stderr


def test_gnu_tars_incremental_archives_are_read_and_never_damaged(files, tmp_path):
    tree = write_tree(tmp_path / "tree", files)
    run("tar", "--incremental", "-cf", tmp_path / "whole.tar", "-C", tree, "pkg")
    run("tar", "--incremental", "-cf", tmp_path / "files.tar", "-C", tree, *files)
    assert inspect(tmp_path / "whole.tar") == inspect(tmp_path / "files.tar") == inspect(tree)
    before = snapshot(tmp_path)
    assert "incremental" in thin("--in-place", tmp_path / "whole.tar", status=1).stderr
    assert snapshot(tmp_path) == before
    thin("--in-place", tmp_path / "files.tar")
    assert "pkg/_ext.so" in run("tar", "-tf", tmp_path / "files.tar").stdout.splitlines()


def test_an_archive_that_does_not_read_back_replaces_nothing(files, tmp_path, monkeypatch):
    path = write_tree(tmp_path, {"a.zip": zipped(files)}) / "a.zip"
    before, package = snapshot(tmp_path), read_one(str(path), Effort(kernels=True))
    monkeypatch.setattr(archives, "_add", lambda *_: [])
    with pytest.raises(Error, match="did not verify"):
        archives.ThinZip(package, select(package, [Target("gfx90a")], lambda _: False, ""), None).replace()
    assert snapshot(tmp_path) == before


def test_a_zip_files_script_and_extra_fields_stay_and_a_name_is_never_changed(files, tmp_path):
    app = write_tree(tmp_path / "app", files | {"__main__.py": "print('ran')"})
    run(sys.executable, "-m", "zipapp", app, "-p", sys.executable, "-o", tmp_path / "fat")
    thin("-o", tmp_path / "thin", tmp_path / "fat")
    assert (run(tmp_path / "thin").stdout, inspect(tmp_path / "thin")["pkg/_ext.so"]["targets"]) == (
        "ran\n",
        ["gfx90a"],
    )
    owned = zipfile.ZipInfo("latX")
    owned.extra = b"ux\7\0\1\2\xd2\4\2\xd2\4"
    data = zipped(files | {owned: "text"})
    write_tree(tmp_path, {"owned.zip": data, "latin.zip": data.replace(b"latX", b"lat\xe9")})
    thin("--in-place", tmp_path / "owned.zip")
    with zipfile.ZipFile(tmp_path / "owned.zip") as archive:
        assert archive.getinfo("latX").extra == owned.extra
    assert "not in UTF-8. Unpack it" in thin("--in-place", tmp_path / "latin.zip", status=1).stderr
