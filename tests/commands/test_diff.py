"""dh-rocm diff"""

import json

import pytest
from support.archives import wheel
from support.commands import prefix, run, write_tree
from support.packages import FIELD, make_changes, make_deb
from support.stores import library, tensile

BOTH = "gfx90a gfx1030"


def compared(*arguments):
    """The report. The exit status must agree with it."""
    result = run("dh-rocm", "diff", "--json", *arguments, status=None)
    report = json.loads(result.stdout)
    assert result.returncode == bool(report["lost"])
    return report


def lost(*arguments):
    return [" ".join([loss["package"], *loss["targets"]]) for loss in compared(*arguments)["lost"]]


@pytest.fixture
def deb(tmp_path):
    def make(version, name, files, fields=""):
        return make_deb(write_tree(tmp_path / version, {}), name, files, fields)

    return make


def upload(*debs):
    return make_changes(debs[0].parent, *debs)


def test_the_text_shows_each_gpu_that_differs(cc, deb):
    def built(targets):
        # Otherwise clang names a symbol after a hash of its options, whose length changes the size.
        return cc.library(cc.hip(targets, "-cuid=fixed"))

    old = deb("old", "libfoo1", {"usr/lib/libfoo.so.1.0": built("gfx90a gfx1011 gfx1030")})
    new = deb("new", "libfoo2t64", {"usr/lib/libfoo.so.2.0": built("gfx90a gfx1030 gfx1100")})
    lines = run("dh-rocm", "diff", old, new, status=1).stdout.splitlines()
    assert [line.split()[:4] for line in lines[:3]] == [
        ["GPU", "before", "after", "kernels"],
        ["gfx1011", "yes", "no", "-1"],
        ["gfx1100", "no", "yes", "+1"],
    ]
    assert lines[1].endswith(" kB -> 0 B")
    assert lines[4] == "E: libfoo2t64 [usr/lib/libfoo.so.2.0]: lost gfx1011"
    assert run("dh-rocm", "diff", old, old, merge=True).stdout == ""
    assert lost("--targets", BOTH, old, new) == []


@pytest.mark.parametrize(
    ("before", "after", "gone"),
    [
        ("gfx1100 gfx1101", "gfx11-generic", ""),
        ("gfx12-generic", "gfx1200 gfx1201", ""),
        ("gfx12-generic", "gfx1200", "gfx1201"),
        ("gfx90a", "gfx90a:xnack+ gfx90a:xnack-", ""),
        ("gfx90a", "gfx90a:xnack-", "gfx90a:xnack+"),
        ("gfx90a:xnack-", "gfx90a:xnack+", "gfx90a:xnack-"),
        ("gfx90a:xnack-", "gfx90a", ""),
    ],
)
def test_targets_are_compared_as_the_gpus_that_they_serve(cc, before, after, gone):
    report = compared(cc.hip(before), cc.hip(after))
    assert " ".join(target for loss in report["lost"] for target in loss["targets"]) == gone
    assert [gpu["gpu"] for gpu in report["gpus"] if gpu["kernels_lost"]] == (["gfx1201"] if gone == "gfx1201" else [])


def test_lost_kernels_are_reported_and_do_not_fail(cc, deb):
    kept, moved, dropped, added = (cc.hip(name=name) for name in ("kept", "moved", "dropped", "added"))
    old = deb("old", "foo", {"liba.so.1": cc.library(kept, moved, dropped), "libb.so.1": cc.library(kept)})
    new = deb("new", "foo", {"liba.so.2": cc.library(kept), "libb.so.1": cc.library(kept, moved, added)})
    for gpu in compared(old, new)["gpus"]:
        assert gpu["kernels_lost"] == [{"package": "foo", "path": "liba.so.2", "names": ["dropped"]}]
        assert gpu["kernels_gained"] == [{"package": "foo", "path": "libb.so.1", "names": ["added"]}]
    assert f"W: foo [liba.so.2]: lost the kernel dropped for {BOTH}\n" in run("dh-rocm", "diff", old, new).stdout


def test_kernels_that_cannot_be_named_are_not_called_lost(cc):
    report = compared(cc.hip(), cc.hip(flags="-fgpu-rdc"))
    assert [(gpu["after"], gpu["kernels_lost"]) for gpu in report["gpus"]] == [("yes", [])] * 2


def test_one_package_of_an_upload_loses_a_gpu_that_another_keeps(cc, deb):
    old = upload(deb("old", "libfoo1", {"libfoo.so.1": cc.hip()}), deb("old", "tests", {"test": cc.hip()}))
    successors = {
        "libfoo1": "libfoo.so.1",
        "libfoo2d": "libfoo.so.2debian1",
        "moved": "opt/libfoo.so.1",
        "renamed": "libbar.so.1",
    }
    for name, path in successors.items():
        new = upload(deb(name, name, {path: cc.hip("gfx90a")}), deb(name, "tests", {"test": cc.hip()}))
        assert lost(old, new) == [f"{name} gfx1030"]
        assert lost(old.parent, new) == [f"{name} gfx1030"]


@pytest.mark.parametrize(("core", "losses"), [("gfx90a", ["core gfx1030"]), (BOTH, [])])
@pytest.mark.parametrize("keeps_code", [False, True])
def test_code_in_a_new_dependency_counts(cc, deb, core, losses, keeps_code):
    old = upload(deb("old", "libfoo1", {"libfoo.so.1": cc.hip()}), deb("old", "tests", {"test": cc.hip()}))
    own = cc.hip() if keeps_code else cc.linked_to("librocfft.so.0")
    new = upload(
        deb("new", "libfoo1", {"libfoo.so.1": own}, f"Depends: core\n{FIELD}: {BOTH}\n"),
        deb("new", "core", {"kernels.o": cc.hip(core)}),
        deb("new", "tests", {"test": cc.hip()}),
    )
    assert (lost(old, new), lost(new, new)) == (losses, [])


@pytest.mark.parametrize(
    ("leftover", "current", "losses"), [("gfx90a", BOTH, ["libfoo3 gfx1030"]), (BOTH, "gfx90a", [])]
)
def test_an_older_soname_that_the_archive_still_has_is_left_out(cc, deb, leftover, current, losses):
    deb("old", "libfoo1", {"libfoo.so.1": cc.hip(leftover)}, "Source: foo (9)\n")
    old = deb("old", "libfoo2", {"libfoo.so.2": cc.hip(current)}, "Source: foo (10)\n").parent
    assert lost(old, deb("new", "libfoo3", {"libfoo.so.3": cc.hip("gfx90a")})) == losses


def test_two_sonames_that_were_both_current_have_the_same_heir(cc, deb):
    tests = {"test": cc.hip()}
    for version, first, second in (("one", BOTH, "gfx90a"), ("two", "gfx90a", BOTH)):
        libraries = (
            deb(version, "libfoo1", {"f.so.1": cc.hip(first)}),
            deb(version, "libfoo2", {"f.so.2": cc.hip(second)}),
        )
        new = upload(deb("new", "libfoo3", {"f.so.3": cc.hip("gfx90a")}), deb("new", "tests", tests))
        assert lost(upload(*libraries, deb(version, "tests", tests)), new) == ["libfoo3 gfx1030"]


def test_a_package_that_goes_away_loses_only_what_no_other_serves(cc, deb):
    library_only = upload(deb("new", "libfoo1", {"libfoo.so.1": cc.hip()}))
    for targets, losses in (("gfx90a", []), ("gfx90a gfx1100", ["tests gfx1100"])):
        debs = deb(targets, "libfoo1", {"libfoo.so.1": cc.hip()}), deb(targets, "tests", {"test": cc.hip(targets)})
        assert lost(upload(*debs), library_only) == losses


def test_a_package_whose_backend_is_now_off_has_lost_every_gpu(cc, deb):
    old = upload(deb("old", "libfoo1", {"libfoo.so.1": cc.hip()}), deb("old", "tests", {"test": cc.hip()}))
    for name in ("libfoo1", "libfoo-rocm1"):
        for library_without_code in (cc.c("int host;", "-shared"), cc.linked_to("librocfft.so.0")):
            plain = deb(name, name, {"libfoo.so.1": library_without_code}, f"Replaces: libfoo1\n{FIELD}: {BOTH}\n")
            assert lost(old, upload(plain, deb(name, "tests", {"test": cc.hip()}))) == [f"{name} {BOTH}"]


def test_a_dependency_that_always_had_code_does_not_make_up_for_it(cc, deb):
    def version(name, own):
        return upload(deb(name, "foo", {"foo.so": own}, "Depends: core\n"), deb(name, "core", {"core.o": cc.hip()}))

    assert lost(version("old", cc.hip()), version("new", cc.linked_to("librocfft.so.0"))) == [f"foo {BOTH}"]


def test_a_new_file_that_lacks_a_gpu_loses_it_unless_that_is_overridden(cc, deb):
    old = deb("old", "foo", {"a.o": cc.hip()})
    files = {"a.o": cc.hip(), "b.o": cc.hip("gfx90a")}
    assert lost(old, deb("new", "foo", files)) == ["foo gfx1030"]
    assert lost("-X", "b.o", old, deb("new", "foo", files)) == []
    assert lost(old, deb("new", "foo", files | {"usr/share/dh-rocm/overrides/foo": "missing-target b.o\n"})) == []


def test_a_gpu_that_was_only_partly_served(cc, deb):
    """The main file loses it, which counts. A stray file for another GPU goes, which does not."""
    stray = {"stray.o": cc.hip("gfx906")}
    old = deb("old", "foo", {"main.o": cc.hip(), **stray})
    assert lost(old, deb("new", "foo", {"main.o": cc.hip("gfx90a"), **stray})) == ["foo gfx1030"]
    assert lost(old, deb("new", "foo", {"main.o": cc.hip()})) == []
    assert compared(old, old)["gpus"] == []


def test_a_store_that_loses_a_gpu(cc, deb):
    def rocblas(version, *gpus, **changed):
        store = tensile(cc, "usr/lib/rocblas/library", *gpus) if gpus else {}
        files = {
            path: changed.get(path.rpartition(".")[2], data) if "gfx1030" in path else data
            for path, data in store.items()
        }
        return deb(version, "librocblas5", {"usr/lib/librocblas.so.5": library(cc, "rocblas"), **files})

    old = rocblas("old", *BOTH.split())
    assert lost(old, rocblas("one", "gfx90a")) == ["librocblas5 gfx1030"]
    assert lost(old, rocblas("hollow", *BOTH.split(), hsaco="")) == ["librocblas5 gfx1030"]
    assert lost(old, rocblas("none")) == [f"librocblas5 {BOTH}"]


def test_a_host_only_package_goes_by_its_field(cc, deb):
    files = {"libfoo.so.1": cc.linked_to("librocfft.so.0")}
    old, new = (deb(gpus, "libfoo1", files, f"{FIELD}: {gpus}\n") for gpus in (BOTH, "gfx90a"))
    assert (lost(old, new), lost(new, old)) == (["libfoo1 gfx1030"], [])


@pytest.mark.parametrize("only", [(), ("--targets", "gfx1030")])
@pytest.mark.parametrize(
    ("before", "after", "is_lost"),
    [
        ("undeclared", "declares less", False),  # as after a move to the add-on
        ("undeclared", "holds less", True),
        ("declares less", "holds less", False),
        ("declares both", "declares less", True),
        ("uses no GPU", "declares less", True),
        ("not needed", "declares less", True),
    ],
)
def test_a_host_only_dependency_loses_only_what_it_is_known_to_have_served(cc, deb, before, after, is_lost, only):
    host = cc.linked_to("librocfft.so.0")
    libraries = {
        "undeclared": (host, ""),
        "not needed": (host, ""),
        "declares less": (host, f"{FIELD}: gfx90a\n"),
        "declares both": (host, f"{FIELD}: {BOTH}\n"),
        "holds less": (cc.hip("gfx90a"), ""),
        "uses no GPU": (cc.c("int host;", "-shared"), ""),
    }

    def version(folder, name, kind):
        file, fields = libraries[kind]
        depends = "" if kind == "not needed" else f"Depends: {name}\n"
        return upload(deb(folder, name, {"libfoo.so": file}, fields), deb(folder, "tests", {"test": cc.hip()}, depends))

    losses = lost(*only, version("old", "libfoo1", before), version("new", "libfoo2", after))
    assert losses == (["libfoo2 gfx1030"] if is_lost else [])


def test_a_change_of_layout_loses_nothing_but_a_missing_part_does(cc, deb):
    def split(version, *gpus):
        parts = [
            deb(version, f"foo-{gpu}", {f"{prefix(gpu)}/lib/libfoo.a": cc.hip(gpu)}, f"{FIELD}: {gpu}\n")
            for gpu in gpus
        ]
        fields = f"Depends: {' | '.join(part.stem for part in parts)}\n{FIELD}: {' '.join(gpus)}\n"
        return upload(deb(version, "foo", {}, fields), *parts)

    def thin(version, name, *gpus):
        fields = f"Provides: {name}\nConflicts: {name}\n"
        copies = [deb(version, f"{name}-{gpu}", {"usr/lib/libfoo.a": cc.hip(gpu)}, fields) for gpu in gpus]
        return upload(deb(version, name, {"usr/lib/libfoo.a": cc.hip()}), *copies)

    layouts = [thin("fat", "foo"), thin("thin", "foo", "gfx90a", "gfx1030"), thin("soname", "foo2", "gfx90a")]
    layouts.append(split("split", "gfx90a", "gfx1030"))
    for old in layouts:
        for new in layouts:
            report = compared(old, new)
            assert report["lost"] == []
            assert not any(gpu["kernels_lost"] or gpu["kernels_gained"] for gpu in report["gpus"])
        assert lost(old, split("fewer", "gfx90a"))[0] == "foo gfx1030"
    assert lost(layouts[-1].with_name("foo.deb"), split("fewer", "gfx90a").with_name("foo.deb")) == ["foo gfx1030"]
    incomplete = split("incomplete", "gfx90a", "gfx1030").parent
    (incomplete / "foo-gfx1030.deb").unlink()
    assert (lost(layouts[-1], incomplete), lost(incomplete, incomplete)) == (["foo gfx1030"], [])


def test_a_folder_against_a_wheel(cc, tmp_path):
    old = write_tree(tmp_path / "old", {"foo/_ext.cpython-311-x86_64-linux-gnu.so": cc.hip()})
    new = write_tree(tmp_path, {"foo-2.whl": wheel({"foo/_ext.cpython-313-x86_64-linux-gnu.so": cc.hip("gfx90a")})})
    assert lost(old, new / "foo-2.whl") == [f"{new}/foo-2.whl gfx1030"]


def test_what_cannot_be_read_is_never_a_pass(cc, deb, tmp_path):
    sound = deb("sound", "foo", {"a.o": cc.hip()})
    damaged = deb("damaged", "foo", {"a.o": cc.hip().read_bytes()[:-900]})
    cut = write_tree(tmp_path, {"cut.deb": sound.read_bytes()[:-200]}) / "cut.deb"
    for pair in ((sound, damaged), (damaged, sound), (cut, sound), (sound, cut)):
        assert "is unreadable" in run("dh-rocm", "diff", *pair, status=2).stderr
    assert "cannot open" in run("dh-rocm", "diff", tmp_path / "absent.deb", sound, status=2).stderr
    both = write_tree(tmp_path / "both", {"one.deb": sound, "two.deb": sound})
    assert "has foo more than once" in run("dh-rocm", "diff", both, sound, status=2).stderr
    packed = deb("packed", "foo", {"a.o": cc.hip(), "usr/lib/more.zip": wheel({"b.o": cc.hip()})})
    assert "usr/lib/more.zip differs" in run("dh-rocm", "diff", packed, sound).stderr
    assert run("dh-rocm", "diff", packed, packed, merge=True).stdout == ""
