"""Builds that are left out, and steps that would go wrong in silence."""

import re

import pytest
from support.commands import check, environment, run, write_tree
from support.fallbacks import flavour_stanza, foo_source
from support.packages import ONCE, PER_TARGET, Source, split_stanza, stanza

DATA = stanza("data", architecture="all")


def builds_in(log):
    return re.findall(r"^dh_auto_build: \[\d+/\d+\] build (.*)", log, re.MULTILINE)


def test_the_architecture_all_packages_take_one_build(tmp_path):
    stanzas = split_stanza("app") + flavour_stanza("app-cpu", "cpu", "app") + DATA
    install = "install -D -m644 foo.h $(DESTDIR)/var/lib/foo/table"
    source = foo_source(tmp_path, stanzas, install, files={"debian/data.install": "var\n"})
    assert builds_in(source.build("-A")) == ["gfx908"]
    assert (list(source.debs), list(source.files("data"))) == (["data"], ["var/lib/foo/table"])
    alone = source.debs["data"].read_bytes()
    # Debian Policy lets the other targets of debian/rules follow, with no clean between.
    assert builds_in(source.build("-B", "-nc")) == ["gfx908", "gfx90a", "the cpu flavour"]
    source.build()
    assert source.debs["data"].read_bytes() == alone


def test_that_one_build_is_the_flavour_that_has_the_files(tmp_path):
    stanzas = stanza("app") + stanza("data", "X-ROCm-Flavour: docs\n", architecture="all")
    files = {"debian/data.install": "usr/share/foo/build usr/share/data\n", "debian/not-installed": "*\n"}
    source = foo_source(tmp_path, stanzas, files=files)
    assert builds_in(source.build("-A")) == ["the docs flavour"]
    assert source.files("data")["usr/share/data/build"][1] == b"docs\n"


def test_one_gpus_code_in_an_architecture_all_package_still_fails(tmp_path):
    source = foo_source(tmp_path, stanza("app") + DATA, files={"debian/data.install": "usr/lib\n"})
    assert "E: data: missing-target gfx90a" in source.fails("-A")


@pytest.mark.parametrize(
    ("fields", "rules", "lost"),
    [
        ("X-ROCm-Configure: -DUSE_HIP=ON\n", "", "-DUSE_HIP=ON"),
        ("", "override_dh_auto_configure:\n\tdh_auto_configure -- HIP=1\n", "HIP=1"),
        ("X-ROCm-Configure: HIP=1\n", "", None),
    ],
)
def test_a_configure_step_that_does_nothing_is_reported(tmp_path, fields, rules, lost):
    source = Source.new(tmp_path, ONCE + fields, stanza(), rules=rules, files={"CMakeLists.txt": ""})
    warnings = re.findall("warning: nothing was configured.*", source.run("debian/rules", "build", status=None))
    found = "since debhelper has found the makefile build system, which has no such step."
    expected = f"warning: nothing was configured with {lost}, {found} To use cmake, write 'dh $@ -Scmake'."
    assert warnings == ([expected] if lost else [])


@pytest.mark.parametrize("fields", [ONCE, PER_TARGET])
def test_a_file_below_the_build_folder_stops_the_build(tmp_path, fields):
    source = Source.new(tmp_path, fields, stanza(), "install -D -t $(DESTDIR)$(CURDIR)/lib libfoo.a")
    assert re.search(rf"libfoo-dev would install {source.path}\S*/lib/libfoo.a, which is below", source.fails())


def test_a_list_with_commas_reaches_clang_21_as_an_option_for_each_gpu(tmp_path):
    """Debian 12 has no clang 21, so another shows the arguments that it would get."""
    write_tree(tmp_path, {"bin/clang-21": ""}).joinpath("bin/clang-21").chmod(0o755)
    source = Source.new(tmp_path, "X-ROCm-Targets: gfx90a:xnack+ gfx908\n", stanza())
    source.edit("Makefile", "$(addprefix --offload-arch=,$(DH_ROCM_TARGETS))", "-v --offload-arch=gfx908,gfx90a:xnack+")
    log = source.build(env={"PATH": f"{environment()['PATH']}:{tmp_path}/bin"})
    (config_file,) = re.findall("^Configuration file: (.*)", log, re.MULTILINE)
    assert run("cat", config_file).stdout == "--offload-arch=gfx90a:xnack+\n--offload-arch=gfx908\n"
    assert source.field("libfoo-dev") == "gfx908 gfx90a:xnack+"


def test_the_check_says_when_only_the_first_target_is_there(tmp_path):
    source = Source.new(tmp_path, ONCE, stanza())
    source.run("make", "DH_ROCM_TARGETS=gfx908")
    (first,) = check("--targets", "gfx908 gfx90a gfx1030", source.path / "kernel.o")
    assert "It holds gfx908. That is only the first of the 3 targets." in first["cause"]
    assert "clang 21" in first["cause"]
    (middle,) = check("--targets", "gfx906 gfx908 gfx90a", source.path / "kernel.o")
    assert "first" not in middle["cause"]
