"""Builds that fail or are killed, and what "dpkg-buildpackage -nc" then does."""

import pytest
from support.commands import check, prefix, snapshot
from support.packages import Source

from dh_rocm._build.workspace import Workspace

TABLE = "mkdir -p $(DESTDIR)/usr/share && echo $(DH_ROCM_GFX) > $(DESTDIR)/usr/share/table"


def assert_each_target_has_its_own(source):
    for target in ("gfx908", "gfx90a"):
        assert source.files(f"libfoo-dev-{target}")[f"{prefix(target)}/share/table"][1] == f"{target}\n".encode()
    assert check(source.changes) == []


@pytest.mark.parametrize(
    ("step", "accident"),
    [("build", "kill -KILL 0"), ("install", "kill -INT 0; sleep 5"), ("install", "echo > /dev/full")],
)
def test_a_second_run_carries_on(tmp_path, step, accident):
    once = f"if [ $(DH_ROCM_GFX) = gfx90a ] && mkdir {tmp_path}/happened; then {accident}; fi"
    source = Source.new(tmp_path, install=f"{TABLE}\n{once}" if step == "install" else TABLE)
    if step == "build":
        source.edit("Makefile", "\tar rcs", f"\t{once}\n\tar rcs")
    pristine = snapshot(source.path)
    source.fails(start_new_session=True)
    if step == "install":
        assert "dh_auto_install did not finish" in source.run("dh_rocm_split", status=1)
    source.build("-nc")
    assert_each_target_has_its_own(source)
    source.run("debian/rules", "clean")
    assert snapshot(source.path) == pristine


def test_a_changed_target_list_needs_a_clean_and_a_changed_layout_does_not(tmp_path):
    source = Source.new(tmp_path, install=TABLE)
    source.build()
    source.reconfigure("Layout: split", "Layout: fat").build("-nc")
    assert list(source.debs) == ["libfoo-dev"]
    assert "gfx90a_" not in source.changes.read_text()
    assert "Run 'debian/rules clean'" in source.reconfigure("gfx908 gfx90a", "gfx90a gfx942").fails("-nc")
    source.build()
    assert source.field("libfoo-dev") == "gfx90a gfx942"


def test_a_split_that_stopped_halfway_is_not_packaged(tmp_path):
    rules = "execute_before_dh_rocm_split:\n"
    rules += f"\tif mkdir {tmp_path}/happened; then ln -s absent/x debian/libfoo-dev-gfx90a.prerm.debhelper; fi\n"
    source = Source.new(tmp_path, install=TABLE, rules=rules)
    assert "No such file or directory" in source.fails()
    for command in ("dh_rocm_split", "dh_rocm_check"):
        assert "dh_rocm_split did not finish" in source.run(command, status=1)
    source.build("-nc")
    assert_each_target_has_its_own(source)


def test_a_build_folder_is_never_taken_for_another_targets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "obj").mkdir()
    (tmp_path / "obj/from-a-hook").touch()
    workspace = Workspace("obj")
    workspace.prepare(["a", "b"])
    workspace.enter("b")
    (tmp_path / "obj/built-for-b").touch()
    workspace.prepare(["a", "b"])
    workspace.enter("a")
    assert {path.name for path in tmp_path.glob("obj/[!.]*")} == {"from-a-hook"}
    workspace.enter("b")
    (tmp_path / "debian").rename(tmp_path / "removed-by-dh-clean")
    workspace.prepare(["a", "b"])
    workspace.enter("a")
    assert list(tmp_path.glob("obj/[!.]*")) == []
