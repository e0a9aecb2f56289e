"""dh_rocm_split and dh_rocm_check as debhelper commands."""

import pytest
from support import synthetic
from support.commands import multiarch, snapshot, write_tree
from support.packages import ONCE, Source, split_stanza, stanza


@pytest.fixture
def unsplit(cc, tmp_path):
    source = Source.new(
        tmp_path,
        ONCE,
        split_stanza("foo") + split_stanza("bar", "Conflicts: foo\n") + stanza("doc", architecture="all"),
    )
    files = {
        f"usr/lib/{multiarch()}/{name}\n_{gfx}.co": cc.bare(gfx) for name in ("a", "b") for gfx in ("gfx908", "gfx90a")
    }
    for tree in ("foo", "bar", "elsewhere"):
        write_tree(source.path / "debian" / tree, files)
    return source


@pytest.mark.parametrize(
    ("options", "env", "left"),
    [
        ([], {}, [0, 0, 4]),
        (["-a", "-O--buildsystem=cmake"], {}, [0, 0, 4]),
        (["-i"], {}, [4, 4, 4]),
        (["-pfoo"], {}, [0, 4, 4]),
        (["-N", "foo"], {}, [4, 0, 4]),
        ([], {"DH_OPTIONS": "-Nbar"}, [0, 4, 4]),
        (["-X/a"], {}, [2, 2, 4]),
        (["--package=foo", "-Pdebian/elsewhere"], {}, [4, 4, 0]),
        (["--no-act"], {}, [4, 4, 4]),
    ],
)
def test_debhelpers_shared_options(unsplit, options, env, left):
    unsplit.run("dh_rocm_split", *options, env=env)
    assert [len(snapshot(unsplit.path / "debian" / tree)) for tree in ("foo", "bar", "elsewhere")] == left


def test_verbose_quiet_and_no_act(unsplit):
    before = snapshot(unsplit.path)
    plan = unsplit.run("dh_rocm_split", "--no-act", env={"DH_VERBOSE": 1})
    assert rf"a\n_gfx90a.co -> debian/foo-gfx90a/usr/lib/{multiarch()}/a\n_gfx90a.co" in plan
    assert r"a\n_gfx90a.co is per-target: its code serves only gfx90a" in plan
    assert "foo: set ${rocm:Depends} to 'foo-gfx-all (= ${binary:Version}) | foo-gfx908" in plan
    assert "yes" in unsplit.run("dh_rocm_check", "--no-act")
    assert snapshot(unsplit.path) == before
    assert unsplit.run("dh_rocm_split", env={"DH_QUIET": 1}) == unsplit.run("dh_rocm_check", env={"DH_QUIET": 1}) == ""
    assert "split already: foo bar" in unsplit.run("dh_rocm_split", "--no-act", "-v")
    assert "unknown package" in unsplit.run("dh_rocm_check", "-pabsent", status=2)
    write_tree(unsplit.path / "debian/foo", {"broken": synthetic.BUNDLE_MAGIC})
    unsplit.run("dh_rocm_check", status=1)
    unsplit.run("dh_rocm_check", "-Xbroken")
    unsplit.run("dh_rocm_check", "-Nfoo")
