"""A program that would load two HIP runtimes."""

import os
import subprocess

import pytest
from support import runtime
from support.commands import check, write_tree
from support.packages import ONCE, Source, make_deb, stanza
from support.stores import program


def stub(cc, soname, *needs):
    return cc.c("int stub;", "-shared", f"-Wl,-soname,{soname}", "-Wl,--no-as-needed", *needs)


def causes(*given):
    return [item["cause"] for item in check(*given) if item["tag"] == "two-runtimes"]


@pytest.mark.parametrize(
    ("bundled", "link", "count"),
    [
        ("libamdhip64.so.6", None, 1),
        ("libamdhip64.so.7", None, 2),
        ("libamdhip64.so", None, 2),
        ("libamdhip64.so", os.symlink, 1),
        ("libamdhip64.so", os.link, 1),
        ("libamdhip64-0a1b2c3d.so.6.4", None, 2),
    ],
)
def test_the_warning_agrees_with_the_loader_and_names_both(cc, tmp_path, bundled, link, count):
    system, own = stub(cc, "libamdhip64.so.6"), stub(cc, bundled)
    ops = stub(cc, "libops.so", own, "-Wl,-rpath,$ORIGIN")
    files = {
        "bin/program": program(cc, system, ops, run_path="$ORIGIN/../lib:$ORIGIN/../bundle"),
        "lib/libamdhip64.so.6": system,
        "bundle/libops.so": ops,
    }
    tree = write_tree(tmp_path / "tree", files if link else files | {f"bundle/{bundled}": own})
    if link:
        link(
            "../lib/libamdhip64.so.6" if link is os.symlink else tree / "lib/libamdhip64.so.6",
            tree / "bundle" / bundled,
        )
    listing = subprocess.run(["ldd", tree / "bin/program"], capture_output=True, text=True, check=True).stdout
    assert listing.count("libamdhip64") == 2 * count  # each line has the name and the path
    for given in (tree / "bin/program", tree):
        found = causes(given)
        assert len(found) == count - 1
        assert all("lib/libamdhip64.so.6 (for program)" in each for each in found)
        assert all(f"bundle/{bundled} (for libops.so)" in each for each in found)


def test_packages_that_are_given_together_and_runtimes_that_are_not_given(cc, tmp_path):
    ops = stub(cc, "libops.so", stub(cc, "libamdhip64.so.7"))
    user = make_deb(tmp_path, "user", {"usr/bin/program": program(cc, stub(cc, "libamdhip64.so.6"), ops)})
    assert causes(user) == []
    copies = "libamdhip64.so.6 (for program) and libamdhip64.so.7 (for libops.so)"
    expected = f"This program would load more than one HIP runtime: {copies}."
    assert causes(user, make_deb(tmp_path, "libops", {"usr/lib/libops.so": ops})) == [expected]


def test_variants_side_by_side_are_sound(cc, tmp_path):
    for version in "67":
        hip = stub(cc, f"libamdhip64.so.{version}")
        ops = stub(cc, "libops.so", hip)
        write_tree(tmp_path / version, {"libops.so": ops, "program": program(cc, hip, ops, run_path="/nowhere")})
    assert causes(tmp_path) == []


def test_a_build_sees_the_runtime_of_an_installed_library(cc, tmp_path):
    files = {"program": program(cc, stub(cc, "libamdhip64.so.99"), "-lrocrand")}
    install = "install -D -t $(DESTDIR)/usr/bin program"
    log = Source.new(tmp_path, ONCE, stanza(), install, "override_dh_shlibdeps:\n", files).build()
    assert "two-runtimes [usr/bin/program]" in log
    assert f"libamdhip64.so.{runtime.version()[0]} (for librocrand" in " ".join(log.split())
