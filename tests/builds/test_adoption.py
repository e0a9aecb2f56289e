"""What the packages of Debian's ROCm team need."""

import os
import re
import signal

import pytest
from support.commands import inspect, run, write_tree
from support.compilers import NEWEST
from support.packages import ONCE, PER_TARGET, Source, split_stanza, stanza, write_topology

from dh_rocm._build.flags import driver_edits
from dh_rocm._build.plan import Build
from dh_rocm._build.settings import build_environment
from dh_rocm._control import selection
from dh_rocm._control.config import parse_config
from dh_rocm._control.document import parse_document
from dh_rocm._errors import Error


def team_list(folder, targets):
    """An environment in which rocm-target-arch prints these."""
    write_tree(folder, {"bin/rocm-target-arch": f"#!/bin/sh\necho {targets}\n"})
    (folder / "bin/rocm-target-arch").chmod(0o755)
    return {"PATH": f"{folder}/bin:{run('printenv', 'PATH').stdout.strip()}"}


@pytest.mark.parametrize("fields", [ONCE, PER_TARGET])
def test_upstream_starts_with_the_signals_and_locale_that_it_would_have(tmp_path, fields):
    makefile = 'all:\n\t@grep SigIgn /proc/self/status; echo "locale [$$LC_CTYPE]"; echo "$(ODD)" | od -An -tx1\n'
    rules = os.fsdecode(b"override_dh_auto_build:\n\tdh_auto_build -- ODD=\xff\n")
    source = Source.new(tmp_path, fields, stanza(), files={"Makefile": makefile})
    with open(source.path / "debian/rules", "ab") as file:
        file.write(os.fsencode(rules))
    log = source.run("env", "-u", "LC_ALL", "-u", "LANG", "-u", "LC_CTYPE", "debian/rules", "build")
    masks = [int(mask, 16) for mask in re.findall(r"SigIgn:\s*(\w+)", log)]
    assert {mask & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1) for mask in masks} == {0}
    assert (set(re.findall(r"locale \[(.*)\]", log)), " ff 0a" in log) == ({""}, True)


@pytest.mark.parametrize("has_old_clang", [False, True])
def test_a_plain_clang_call_still_works(tmp_path, has_old_clang):
    edits = driver_edits("", keep_device_debug_info=False, has_old_clang=has_old_clang)
    write_tree(tmp_path, {"f.c": "int f;"})
    run(f"clang-{NEWEST}", "-Werror", "-c", "--", "f.c", cwd=tmp_path, env={"CCC_OVERRIDE_OPTIONS": edits})
    assert ("no-unused-arguments" in edits) != has_old_clang


@pytest.fixture
def targets(tmp_path, monkeypatch):
    def resolve(field, fixed="", suite="trixie", host="ID=debian\nVERSION_CODENAME=trixie\n"):
        texts = {"debian/changelog": f"foo (1) {suite}; urgency=low\n", "/etc/os-release": host}
        monkeypatch.setattr(selection.files, "read", texts.get)
        monkeypatch.setattr("os.environ", {"PATH": str(tmp_path), "ROCM_TARGET_ARCH_FIXED": fixed})
        text = f"Source: foo\nX-ROCm-Targets: {field}\n{stanza()}"
        return str(selection.build_targets(parse_config(parse_document(text)))).replace("gfx", "")

    return resolve


@pytest.mark.parametrize(
    ("field", "fixed", "expected"),
    [
        ("default !gfx803 !gfx900 gfx1201", "", "906 908 90a 1010 1030 1100 1101 1102 1201"),
        ("!gfx803, !gfx900, !gfx1101, !gfx1102", "", "906 908 90a 1010 1030 1100"),
        ("default gfx90a:xnack+ gfx90a:xnack-", "gfx90a", "90a:xnack+ 90a:xnack-"),
        ("default !gfx90a gfx90a:xnack+ gfx90a:xnack-", "gfx90a", "90a:xnack+ 90a:xnack-"),
        ("gfx908 gfx90a:xnack+ !gfx90a", "", "908"),
        ("default gfx900=Vega", "gfx900 gfx906", "900=Vega 906"),
        ("gfx90a gfx11-generic", "gfx1100", "11-generic"),
        ("gfx9-generic:xnack- gfx9-generic:xnack+", "gfx906:xnack+", "9-generic:xnack+"),
        ("gfx1100 gfx11-generic", "gfx1100", "1100"),
    ],
)
def test_target_lists(targets, field, fixed, expected):
    assert targets(field, fixed) == expected


@pytest.mark.parametrize(
    ("field", "fixed", "message"),
    [
        ("gfx900 gfx900:xnack-", "", "clang cannot build gfx900 and gfx900:xnack- together"),
        ("default", "gfx90a:xnack+ gfx90a:sramecc+", "clang cannot build"),
        ("gfx90a:xnack- gfx906", "gfx90a:xnack+", "not among this package's targets"),
        ("gfx9-generic:xnack-", "gfx906:xnack+", "not among this package's targets"),
        ("gfx90a !gfx90a", "", "no target is left"),
        ("default !gfx9O6", "", "Did you mean gfx906"),
    ],
)
def test_lists_that_are_refused(targets, field, fixed, message):
    with pytest.raises(Error, match=re.escape(message)):
        targets(field, fixed)


@pytest.mark.parametrize(
    ("suite", "host", "ends"),
    [
        ("bookworm-backports", "ID=debian\nVERSION_CODENAME=trixie", "803 1030"),
        ("UNRELEASED", "ID=debian\nVERSION_CODENAME=trixie", "803 1102"),
        ("unstable", "ID=debian\nVERSION_CODENAME=bookworm", "803 1030"),
        ("unstable", "ID=ubuntu", "908 1201"),
        ("resolute", "ID=debian", "908 1201"),
        ("experimental", "ID=debian", "803 1201"),
    ],
)
def test_the_fallback_goes_by_the_changelog(targets, suite, host, ends):
    first, *_, last = targets("default", suite=suite, host=host).split()
    assert f"{first} {last}" == ends


def test_a_new_team_list_does_not_stop_a_rebuild(tmp_path):
    stanzas = split_stanza() + stanza("foo-thin", "X-ROCm-Layout: thin\n")
    source = Source.new(tmp_path, "", stanzas, files={"debian/libfoo-dev.install": "usr\n"})
    source.run("dh_rocm_control", env=team_list(tmp_path, "gfx906 gfx908 gfx90a"))
    changed = team_list(tmp_path, "gfx908 gfx90a gfx1030")
    assert "dh_rocm_control would change the packages" in source.build(env=changed)
    assert {name.rpartition("-gfx")[2] for name in source.debs if "-gfx" in name} == {"908", "90a", "-all"}
    assert "out of date" in source.run("dh_rocm_control", "--check", env=changed, status=1)
    assert "out of date" in source.edit(
        "debian/control", "Package: libfoo-dev\n", "Package: libfoo-dev\nSuggests: x\nSection: libs\n"
    ).fails(env=changed)


def test_a_header_only_library_with_its_tests_and_without(tmp_path):
    source = Source.example("header-only", tmp_path).edit("debian/rules", "dh $@", "dh $@ --with rocm")
    narrow = {"ROCM_TARGET_ARCH_FIXED": "gfx90a"}
    assert "skipping the tests for gfx90a: this machine has no AMD GPU" in source.build(
        env=narrow | {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "topology")}
    )
    assert source.field("libtripler-tests") == "gfx90a"
    program = source.unpacked("libtripler-tests") / "usr/libexec/tripler/tripler-test"
    source.run("dh-rocm", "simulate", "--targets=gfx90a", "--", program, "--launch-only")
    source.run("dh-rocm", "simulate", "--targets=gfx90a", "--", program, status=1)  # no kernel is executed
    log = source.build("-Pnocheck", env=narrow | {"DEB_BUILD_OPTIONS": "nocheck"})
    assert (list(source.debs), "-DGPU_TARGETS=gfx90a" in log) == (["libtripler-dev"], True)


@pytest.mark.parametrize("install", ["gcc -x c -c /dev/null -o $(LIBDIR)/libfoo.a", "rm $(LIBDIR)/libfoo.a"])
def test_without_its_tests_a_library_whose_backend_was_off_still_fails(tmp_path, install):
    stanzas = stanza() + stanza("foo-tests", "Build-Profiles: <!nocheck>\n")
    if install.startswith("rm"):
        stanzas += stanza("libfoo1")
    source = Source.new(tmp_path, ONCE, stanzas, install, files={"debian/libfoo-dev.install": "usr\n"})
    assert "no-device-code" in source.fails("-Pnocheck")


@pytest.mark.parametrize(
    ("header", "uses_hip"),
    [
        ("#include <rocprim/rocprim.hpp>", True),
        ('#  include "rocblas/rocblas.h"', True),
        ("template <class T> __device__ T same(T x) { return x; }", True),
        ("#include <chip/chip.h>", False),
    ],
)
def test_headers_with_no_tests_must_use_hip(tmp_path, header, uses_hip):
    files = {"Makefile": None, "foo.h": header, "debian/libfoo-dev.install": "foo.h usr/include\n"}
    source = Source.new(tmp_path, ONCE, stanza(), files=files)
    source.run("dh_install")
    assert ("no-device-code" in source.run("dh_rocm_check", status=0 if uses_hip else 1)) != uses_hip


def test_a_backend_that_is_off_fails_although_hipcc_links_the_runtime(tmp_path):
    source = Source.example("fat", tmp_path).edit("debian/rules", "dh $@", "dh $@ --with rocm")
    (source.path / "doubler.cpp").write_text("int doubled(int value) { return 2 * value; }\n")
    assert "E: libdoubler1: no-device-code gfx90a" in source.fails(env={"ROCM_TARGET_ARCH_FIXED": "gfx90a"})


def test_configure_arguments_that_reach_nothing_draw_a_warning(cc, tmp_path):
    files = {"Makefile": None, "a.o": cc.hip("gfx908 gfx90a"), "debian/libfoo-dev.install": "a.o usr/lib\n"}
    source = Source.new(tmp_path, ONCE + "X-ROCm-Configure: -DA=1\n", stanza(), files=files)
    assert "X-ROCm-Configure reached no build system" in source.build()


def test_a_flavour_is_checked_and_can_be_a_hip_build(tmp_path):
    flavour = "X-ROCm-Flavour: mpi\nX-ROCm-Configure: SEEN=plain\nConflicts: libfoo-dev\n"
    lists = {"debian/libfoo-dev.install": "usr\n", "debian/libfoo-mpi-dev.install": "usr\n"}
    install = '@echo "$(DH_ROCM_FLAVOUR) saw $(SEEN) and $(CXX)."'
    source = Source.new(
        tmp_path, ONCE, stanza() + stanza("libfoo-mpi-dev", flavour), install, "export CXX = hipcc\n", lists
    )
    log = source.fails()
    assert "E: libfoo-mpi-dev: missing-target gfx908 gfx90a" in log
    assert "mpi saw plain and g++." in log
    log = source.edit("debian/control", "SEEN=plain\n", "SEEN={targets:,}\nX-ROCm-Build: once\n").build()
    assert "mpi saw gfx908,gfx90a and hipcc." in log
    assert source.field("libfoo-mpi-dev") == "gfx908 gfx90a"
    assert [file["targets"] for file in inspect(source.debs["libfoo-mpi-dev"]).values()] == [["gfx908", "gfx90a"]]


def test_tests_and_commands_run_for_the_builds_that_this_machine_can_run(tmp_path):
    rules = (
        "execute_after_dh_auto_test:\n"
        "\tdh_rocm_run -- sh -c 'echo always $$DH_ROCM_GFX $$(ls *.a) \"$$@\"' sh -- -x\n"
        "\tdh_rocm_run --needs-gpu -- sh -c 'echo gated $$DH_ROCM_GFX on $$ROCR_VISIBLE_DEVICES'\n"
    )
    source = Source.new(tmp_path, PER_TARGET + "X-ROCm-Tests: needs-gpu\n", rules=rules)
    source.edit("Makefile", "clean:", "check:\n\t@echo tested $(DH_ROCM_GFX)\nclean:")
    env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "topology", "gfx1036", "gfx90a")}
    log = source.run("debian/rules", "build", env=env)
    assert re.findall(r"^(?:tested|always|gated) .*", log, re.MULTILINE) == [
        "tested gfx90a",
        "always gfx908 libfoo.a -- -x",
        "always gfx90a libfoo.a -- -x",
        "gated gfx90a on 1",
    ]
    assert "skipping the tests for gfx908: this machine has gfx1036 gfx90a" in log
    assert "nocheck" in source.run(
        "dh_rocm_run", "--needs-gpu", "--", "false", env=env | {"DEB_BUILD_OPTIONS": "nocheck"}
    )
    assert "would run gfx90a: echo hi\n" in source.run("dh_rocm_run", "--no-act", "--", "echo", "hi")
    assert "failed for gfx908" in source.run("dh_rocm_run", "--", "false", status=1)


def test_a_cpu_flavour_loses_hipcc_and_its_options():
    exported = {"CXX": "hipcc", "CXXFLAGS": "-O2 --offload-compress -Xarch_host -fcf-protection -Xarch_device -g0"}
    environment = build_environment(Build((), flavour="cpu"), exported, [])
    assert environment == {"CXXFLAGS": "-O2 -fcf-protection", "DH_ROCM_FLAVOUR": "cpu"}


def test_a_migrated_package_builds_for_the_same_gpus_and_gates_its_tests(tmp_path):
    source = Source.example("fat", tmp_path)
    rules = (
        "#!/usr/bin/make -f\nexport CXX = hipcc\nexport DEB_BUILD_MAINT_OPTIONS = hardening=+all optimize=-lto\n"
        "%:\n\tdh $@\n"
        'override_dh_auto_configure:\n\tdh_auto_configure -- -DGPU_TARGETS="gfx908;gfx1030"\n'
        "execute_after_dh_auto_build:\n\tinstall -D /bin/echo obj-$(DEB_HOST_GNU_TYPE)/staging/test\n"
        "override_dh_auto_test:\n\tif [ -r /dev/kfd ]; then obj-$(DEB_HOST_GNU_TYPE)/staging/test it has run; fi\n"
        "override_dh_dwz:\n"
    )
    write_tree(source.path, {"debian/rules": rules})
    assert "Left for you" not in source.run("dh-rocm", "migrate")
    log = source.build(env={"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "kfd", "gfx1030")})
    assert "\nit has run\n" in log
    assert source.field("libdoubler1") == "gfx908 gfx1030"
