"""The split itself, on trees that no compiler is needed for."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import synthetic
from support.commands import snapshot, write_tree
from support.splitting import PROCESSORS, differing, install, source, split

from dh_rocm._errors import Error
from dh_rocm._formats.model import Effort
from dh_rocm._inventory.folder import read_folder
from dh_rocm._layout.paths import conffile_of, in_prefix, prefix_of
from dh_rocm._merge.stand_ins import StandIns
from dh_rocm._split.layouts.loose_files import assign

NAMES = ["a", "b c", "-d", "e\nf", "g*[x]", os.fsdecode(b"\xff"), "libh.so.1", "$(i)'"]
PATHS = st.tuples(st.sampled_from(["usr/bin", "usr/lib/ma", "usr/share/x y", "etc"]), st.sampled_from(NAMES)).map(
    "/".join
)
ENTRIES = st.one_of(
    st.tuples(st.sampled_from([0o100644, 0o100755]), st.sampled_from([b"", b"one", b"two"])), st.sampled_from(NAMES)
)
BY_PROCESSOR = st.one_of(
    ENTRIES.map(lambda entry: dict.fromkeys(PROCESSORS, entry)),
    st.dictionaries(st.sampled_from(PROCESSORS), ENTRIES, min_size=1),
)


def _leads_to_per_target(path, files, installed):
    target = f"{os.path.dirname(path)}/{files[path][PROCESSORS[0]]}"
    return target in files and target not in installed


@given(st.dictionaries(PATHS, BY_PROCESSOR, min_size=1), st.booleans())
def test_every_file_ends_up_once_for_each_target_unchanged(files, is_fat):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        install(files)
        split(source(is_fat))
        trees = [snapshot(tree) for tree in Path("debian").glob("pkg*")]
        trees = [{path: entry for path, entry in tree.items() if not path.startswith("DEBIAN/")} for tree in trees]
        installed = {path: entry for tree in trees for path, entry in tree.items()}
    assert len(installed) == sum(map(len, trees))
    for path, entries in files.items():
        is_shared = len(entries) == len(PROCESSORS) and len(set(entries.values())) == 1
        is_link = any(isinstance(entry, str) for entry in entries.values())
        assert (path in installed) == is_shared or (
            is_shared and is_link and _leads_to_per_target(path, files, installed)
        )
        for processor in PROCESSORS:
            own = installed.get(in_prefix(path, prefix_of("ma", processor)))
            if own == f"/{conffile_of(path, processor)}":
                own = installed[own[1:]]
            wanted = entries.get(processor)
            if is_shared and path not in installed:  # a link, which goes wherever its file is
                target = in_prefix(f"{os.path.dirname(path)}/{wanted}", prefix_of("ma", processor))
                assert own == (wanted if target in installed else None)
            elif isinstance(wanted, str) and path not in installed:
                assert os.path.basename(own) == wanted
            elif path in installed:
                assert installed[path] == wanted
                assert own is None or isinstance(own, str)
            else:
                assert own == wanted


def test_a_moved_stand_in_is_found_by_its_bytes_or_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    differing = {processor: (0o100644, processor.encode()) for processor in PROCESSORS}
    other = differing | {"gfx90a": (0o100644, b"other")}
    install({"usr/a": differing, "usr/b": other, "usr/shared": dict.fromkeys(PROCESSORS, differing["gfx906"])})
    stand_ins = StandIns(source())
    write_tree(
        tmp_path / "debian/pkg", {"opt/b": "gfx906", "opt/shared": "gfx906", "opt/renamed": "gfx906", "opt/new": "new"}
    )
    assert stand_ins.find("debian/pkg", "opt/b").path == "usr/b"
    assert stand_ins.find("debian/pkg", "opt/shared") is stand_ins.find("debian/pkg", "opt/new") is None
    with pytest.raises(Error, match="equals several files"):
        stand_ins.find("debian/pkg", "opt/renamed")


def test_a_folder_for_one_target_and_a_file_for_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Error, match="usr/x is a folder in the build for gfx908"):
        install({"usr/x": {"gfx906": (0o100644, b"")}, "usr/x/y": {"gfx908": (0o100644, b"")}})


def test_only_headers_that_reach_a_per_target_one_are_copied(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    headers = {
        "outer.h": b'#include "sub/inner.h"\n',
        "sub/inner.h": b'# include "../config.h"\n',
        "computed.h": b"#include WHICH_HEADER\n",
        "plain.h": b"#include <config.h>\n",
    }
    files = {f"usr/include/{name}": dict.fromkeys(PROCESSORS, (0o100644, text)) for name, text in headers.items()}
    files["usr/include/config.h"] = {processor: (0o100644, processor.encode()) for processor in PROCESSORS}
    install(files)
    split(source(is_fat=True))
    own = snapshot(tmp_path / "debian/pkg/usr/lib/ma/rocm-targets/gfx908/include")
    assert [name for name, entry in own.items() if isinstance(entry, str)] == ["plain.h"]


def test_loose_files_go_by_content_and_data_by_name(cc, tmp_path):
    owners = {
        "x_fallback.dat": ("", None),
        "x_fallback_gfx90a.hsaco": (cc.bare("gfx90a"), "gfx90a"),
        "k_gfx90a-xnack+.hsaco": (cc.bare("gfx90a:xnack+"), "gfx90a"),
        "k_gfx90a-xnack-.hsaco": (cc.bare("gfx90a:xnack-"), "gfx90a"),
        "unnamed.bin": (synthetic.compressed(synthetic.bundle({"gfx90a": synthetic.code_object()})), "gfx90a"),
        "gfx90878.db": ("", "gfx908"),
        "gfx1100/table.dat": ("", "gfx1100"),
        "amd-gfx11xx/table.dat": ("", None),
        "k_gfx11-generic.hsaco": (cc.bare("gfx11-generic"), None),
        "two_gfx90a.co": (cc.hip("gfx90a gfx908", "--cuda-device-only"), None),
        "table_gfx942.dat": ("", None),
        "libSDL_gfx.so": (cc.c("int x;", "-shared"), None),
        "libfoo.so": (cc.library(cc.hip("gfx90a")), None),
    }
    write_tree(tmp_path, {name: content for name, (content, _) in owners.items()})
    (tmp_path / "alias").symlink_to("unnamed.bin")
    processors = ["gfx908", "gfx90a", "gfx1100", "gfx1101"]
    found = assign(read_folder(str(tmp_path), Effort()).files, processors, stays=lambda path: False)
    assert found == {name: owner for name, (_, owner) in owners.items() if owner} | {"alias": "gfx90a"}


@pytest.mark.parametrize(
    ("links", "owners"),
    [
        ({}, {"db/gfx908/tuning": "gfx908"}),
        ({"db/gfx908.link": "gfx908/tuning"}, {"db/gfx908/tuning": "gfx908", "db/gfx908.link": "gfx908"}),
        ({"db/gfx90a": "gfx908"}, {"db/gfx90a": "gfx90a"}),
        ({"db/gfx908.link": "gfx908/tuning", "gfx90a.link": "db/gfx908.link"}, {"gfx90a.link": "gfx90a"}),
        ({"gfx9xx.link": "db/gfx908/tuning"}, {}),
        ({"fallback": "db/gfx908/tuning"}, {}),
    ],
)
def test_a_loose_file_stays_with_everyone_whose_link_needs_it(tmp_path, links, owners):
    write_tree(tmp_path, {"db/gfx908/tuning": "data"})
    for path, text in links.items():
        (tmp_path / path).symlink_to(text)
    found = read_folder(str(tmp_path), Effort()).files
    assert assign(found, ["gfx908", "gfx90a"], stays=lambda path: False) == owners


def test_a_link_to_one_targets_file_goes_to_that_part(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    install({f"usr/share/k_{processor}": {processor: (0o100644, b"k")} for processor in PROCESSORS})
    os.symlink("k_gfx90a", "debian/pkg/usr/share/alias")
    split(source())
    holders = [tree.name for tree in Path("debian").glob("pkg*") if any("alias" in path for path in snapshot(tree))]
    assert holders == ["pkg-gfx90a"]


def test_a_change_of_mode_that_cannot_be_repeated_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    install({"usr/share/a": differing(0o100600) | {"gfx906": (0o100644, b"open")}})
    os.chmod("debian/pkg/usr/share/a", 0o664)
    with pytest.raises(Error, match="the mode of debian/pkg/usr/share/a differs between targets"):
        split(source())
