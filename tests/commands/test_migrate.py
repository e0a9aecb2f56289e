"""dh-rocm migrate. tests/builds/test_adoption.py builds what it writes."""

import re
from itertools import permutations, product

import pytest
from support.commands import run, snapshot, write_tree
from support.packages import MAINTAINER, stanza

from dh_rocm._control.document import parse_document
from dh_rocm._control.update import with_clause, without_clause
from dh_rocm._gpu.tables import DEFAULT_TARGETS
from dh_rocm._layout import relations

DEFAULT = DEFAULT_TARGETS.replace(" ", ";")
CHANGELOG = f"foo (1) unstable; urgency=low\n\n  * Test.\n\n -- {MAINTAINER}  Thu, 01 Jan 2026 00:00:00 +0000\n"
DH = "%:\n\tdh $@\n"
CONFIGURE = "\noverride_dh_auto_configure:\n\tdh_auto_configure -- "
TESTS = "\noverride_dh_auto_test:\n"


def control(build_depends="debhelper-compat (= 13), hipcc", fields=""):
    return f"Source: foo\nBuild-Depends: {build_depends}\n{fields}{stanza()}"


def gate(command):
    return f'\tif [ -r /dev/kfd ]; then {command}; else echo "W: no GPU; skipped"; fi\n'


class Migrated:
    """Runs the command twice, and holds it to its promise that the second run changes nothing."""

    def __init__(self, folder, rules, files=None):
        self.original = f"#!/usr/bin/make -f\n{rules}"
        tree = {"debian/rules": self.original, "debian/control": control(), "debian/changelog": CHANGELOG}
        write_tree(folder, tree | {"CMakeLists.txt": ""} | (files or {}))
        self.said = " ".join(run("dh-rocm", "migrate", cwd=folder).stdout.split())
        after = snapshot(folder)
        assert run("dh-rocm", "migrate", cwd=folder).stdout.startswith("There is nothing to change.")
        assert snapshot(folder) == after
        self.rules = (folder / "debian/rules").read_text().removeprefix("#!/usr/bin/make -f\n")
        self.control = (folder / "debian/control").read_bytes().decode()
        self.fields = " ".join(re.findall(r"^X-ROCm-.*", self.control, re.MULTILINE))
        self.left = [self.line(int(number)) for number in re.findall(r"debian/rules:(\d+):", self.said)]

    def line(self, number):
        return self.rules.split("\n")[number - 2]


def test_a_package_like_the_teams(tmp_path):
    rules = f"""\
export CXX=hipcc
export DEB_BUILD_MAINT_OPTIONS = hardening=+all optimize=-lto
#export AMD_LOG_LEVEL=4

# keep these from the device code
CXXFLAGS := $(subst -fstack-protector-strong,-Xarch_host -fstack-protector-strong,$(CXXFLAGS))
CXXFLAGS := $(subst -fcf-protection,-Xarch_host -fcf-protection,$(CXXFLAGS))

CMAKE_FLAGS = \\
\t-DCMAKE_BUILD_TYPE=Release \\
\t-DAMDGPU_TARGETS="{DEFAULT};gfx942" \\
\t-DBUILD_TESTS=ON

{DH}{CONFIGURE}$(CMAKE_FLAGS)

# the slow ones are left out
override_dh_auto_test-arch:
ifeq (,$(filter nocheck,$(DEB_BUILD_OPTIONS)))
\tset -e \\
\t; if [ -r /dev/kfd ] \\
\t; then LD_LIBRARY_PATH=obj-$(DEB_HOST_MULTIARCH)/library \\
\t    obj-$(DEB_HOST_GNU_TYPE)/staging/foo-test --filter="*quick*:-*slow*" \\
\t; else echo "W: no GPU." \\
\t;      echo "W: tests skipped." \\
\t; fi
endif

# strip cannot read code objects
override_dh_strip-arch:
\tdh_strip --exclude=.hsaco -X.co

# see bug 1016936
override_dh_dwz:
\t:

override_dh_gencontrol:
\tdh_gencontrol -- -Vrocm:GPU-Architecture="$(shell rocm-target-arch --sep ' ')"
"""
    depends = "debhelper-compat (= 13),\n  cmake,\n# for the list\n  pkg-rocm-tools (>= 0.9),\n  hipcc"
    result = Migrated(tmp_path, rules, {"debian/control": control(depends)})
    assert result.rules == (
        "export CXX=hipcc\nexport DEB_BUILD_MAINT_OPTIONS = hardening=+all\n#export AMD_LOG_LEVEL=4\n\n"
        f"CMAKE_FLAGS = \\\n\t-DCMAKE_BUILD_TYPE=Release \\\n\t-DBUILD_TESTS=ON\n\n{DH}{CONFIGURE}$(CMAKE_FLAGS)\n\n"
        "# the slow ones are left out\noverride_dh_auto_test-arch:\n"
        "\tdh_rocm_run --needs-gpu -- env LD_LIBRARY_PATH=library staging/foo-test \\\n"
        '\t\t--filter="*quick*:-*slow*"\n'
    )
    depends = "debhelper-compat (= 13),\n  dh-sequence-rocm,\n  cmake,\n  hipcc"
    assert result.control == control(depends, "X-ROCm-Targets: default gfx942\n")
    assert "Left for you" not in result.said


@pytest.mark.parametrize(
    ("before", "after", "targets"),
    [
        (f'{DH}{CONFIGURE}-DGPU_TARGETS="{DEFAULT}"\n', DH, ""),
        (f"{DH}{CONFIGURE}'-DGPU_TARGETS:STRING={DEFAULT[7:]}' -DA=1\n", f"{DH}{CONFIGURE}-DA=1\n", "default !gfx803"),
        (f"{DH}{CONFIGURE}-DA=1 \\\n\t\t-DGPU_TARGETS=gfx90a\\;gfx1030\n", f"{DH}{CONFIGURE}-DA=1\n", "gfx90a gfx1030"),
        (f"{DH}{CONFIGURE}-DGPU_TARGETS=\"`rocm-target-arch --sep ';'`\"\n", DH, ""),
        (f"{DH}{CONFIGURE}-DGPU_TARGETS=gfx90a -DAMDGPU_TARGETS=gfx90a\n", DH, "gfx90a"),
        (
            f'# Our GPUs\nG = gfx90a:xnack-\nA = 1\n{DH}{CONFIGURE}-DGPU_TARGETS="$(G)"\n',
            f"A = 1\n{DH}",
            "gfx90a:xnack-",
        ),
        (f"export HCC_AMDGPU_TARGET = gfx90a,gfx1030\n{DH}", DH, "gfx90a gfx1030"),
        (
            "ifndef ROCM_TARGET_ARCH_FIXED\nexport ROCM_TARGET_ARCH_FIXED=gfx908 gfx11-generic\nendif\n"
            f"{DH}{CONFIGURE}-DGPU_TARGETS=\"$(shell rocm-target-arch --sep ';')\"\n",
            DH,
            "gfx908 gfx11-generic",
        ),
        (
            f"F = -DA=1\nifneq (,$(filter $(DEB_HOST_ARCH),amd64 arm64 ppc64el))\n"
            f"F += -DGPU_TARGETS=gfx90a\nendif\n{DH}{CONFIGURE}$(F)\n",
            f"F = -DA=1\n{DH}{CONFIGURE}$(F)\n",
            "gfx90a",
        ),
        (
            f"G = gfx90a\n{DH}{CONFIGURE}-DGPU_TARGETS=$(G)\n\n"
            "override_dh_gencontrol:\n\tdh_gencontrol -- -Vrocm:GPU-Architecture=$(G) -Vother=1\n",
            f"{DH}\noverride_dh_gencontrol:\n\tdh_gencontrol -- -Vother=1\n",
            "gfx90a",
        ),
    ],
)
def test_the_package_keeps_its_gpus(tmp_path, before, after, targets):
    result = Migrated(tmp_path, before)
    assert (result.rules, result.fields, result.left) == (after, f"X-ROCm-Targets: {targets}" if targets else "", [])


@pytest.mark.parametrize(
    ("rules", "advice"),
    [
        (f"{DH}{CONFIGURE}-DGPU_TARGETS=gfx90a -DAMDGPU_TARGETS=gfx1030\n", "Then delete this option"),
        (f"{DH}{CONFIGURE}-DGPU_TARGETS=all\n", "Name the GPUs in X-ROCm-Targets"),
        (f'{DH}{CONFIGURE}-DGPU_TARGETS="$(shell rocm-target-arch --reduce)"\n', "Name the GPUs"),
        (f"{DH}{CONFIGURE}-DGPU_TARGETS=gfx90a -DOWN_LIST=gfx90a\n", "X-ROCm-Targets: gfx90a"),
        (f"{DH}{CONFIGURE}-DWITH_ARCH=gfx90a\n", "{targets} in X-ROCm-Configure"),
        (f"G = gfx90a\nG += gfx1030\n{DH}{CONFIGURE}-DGPU_TARGETS=$(G)\n", "X-ROCm-Targets"),
        (f"G = $(H)\nH = $(G)\n{DH}{CONFIGURE}-DGPU_TARGETS=$(G)\n", "X-ROCm-Targets"),
        (f"G = gfx90a\n{DH}{CONFIGURE}-DGPU_TARGETS=$(G)\n\techo $(G) > list\n", "X-ROCm-Targets"),
        (f"F = -DGPU_TARGETS=gfx90a\nF = -DA=1\n{DH}{CONFIGURE}$(F)\n", "X-ROCm-Targets"),
        (f"{DH}\noverride_dh_strip:\n\tdh_strip --exclude .hsaco -Xco\n", "Delete this argument"),
        (f"ifeq ($(DEB_HOST_ARCH),arm64)\nF = -DGPU_TARGETS=gfx90a\nendif\n{DH}{CONFIGURE}$(F)\n", "X-ROCm-Targets"),
        (f"ifdef ALL\nF = -DGPU_TARGETS=`rocm-target-arch`\nendif\n{DH}{CONFIGURE}$(F)\n", "X-ROCm-Targets"),
        (f"{DH}\noverride_dh_auto_configure-indep:\n\tdh_auto_configure -- -DGPU_TARGETS=gfx900\n", "X-ROCm-Targets"),
        (f"{DH}\noverride_dh_auto_configure:\n\tDH_ROCM=off dh_auto_configure -- -DGPU_TARGETS=gfx90a\n", "{targets}"),
        (f"{DH}\noverride_dh_auto_configure:\n\t./install.sh -DGPU_TARGETS=gfx90a\n", "$$DH_ROCM_TARGETS"),
        (f"export ROCM_TARGET_ARCH_FIXED = gfx90a\n{DH}", "X-ROCm-Targets: gfx90a"),
        (
            f"export ROCM_TARGET_ARCH_FIXED = gfx90a\n{DH}{CONFIGURE}-DGPU_TARGETS=`rocm-target-arch`\n\tdebian/tune\n",
            "X-ROCm-Targets: gfx90a",
        ),
        (f"{DH}\n# The tool is written in Go.\noverride_dh_dwz:\n\tdh_dwz -Xtool\n", "DWARF 5"),
        (DH + TESTS + gate("obj-*/test input.yaml"), "is not in the build folder"),
        (f"export G = gfx90a\n{DH}{CONFIGURE}-DGPU_TARGETS=$(G)\n", "X-ROCm-Targets"),
        (f"ifdef ROCM_QUICK\nF = -DGPU_TARGETS=gfx90a\nendif\n{DH}{CONFIGURE}$(F)\n", "X-ROCm-Targets"),
        (f"F = -DGPU_TARGETS=gfx90a\n{DH}{CONFIGURE}$(F)\n\tcmake -B other $(F)\n", "X-ROCm-Targets"),
        (f"%:\n\tdh $@ -Smeson\n{CONFIGURE}-DGPU_TARGETS=gfx90a\n", "{targets} in X-ROCm-Configure"),
        (f"include debian/more.mk\n{DH}{CONFIGURE}-DGPU_TARGETS=gfx90a\n", "That file was not read"),
        (f"{DH}\noverride_dh_auto_build:\n\tfor g in gfx908 gfx90a; do make G=$$g; done\n", "X-ROCm-Build: per-target"),
        (f"{DH}{CONFIGURE}-DCPU=ON\n\tdh_auto_configure -B hip -- -DHIP=ON\n", "X-ROCm-Flavour"),
        (f"CXXFLAGS += -Xarch_host -mavx2\n{DH}", "Delete this if it does no more"),
        (
            f"CXXFLAGS := $(subst -fcf-protection,-Xarch_host -fcf-protection,$(CXXFLAGS))\n"
            f'{DH}{CONFIGURE}-DCMAKE_HIP_FLAGS="$(CXXFLAGS)"\n',
            "Delete this if",
        ),
        (f"export DEB_BUILD_MAINT_OPTIONS = optimize=-lto\n{DH}\noverride_dh_auto_build:\n\t$(MAKE)\n", "directly"),
        (f"{DH}{CONFIGURE}-DCMAKE_HIP_COMPILER=/opt/rocm/bin/amdclang++\n", "the clang that hipcc runs"),
        (f"{DH}\noverride_dh_dwz:\n\tdh_dwz --no-dwz-multifile\n", "DWARF 5"),
        (f"{DH}\noverride_dh_dwz override_dh_auto_test:\n", "DWARF 5"),
        (DH + TESTS + gate("./run-tests"), "is not in the build folder"),
        (DH + TESTS + gate("obj-*/test --data tests/data"), "is not in the build folder"),
        (DH + TESTS + gate("obj-*/test $(ARGUMENTS)"), "is not in the build folder"),
        (DH + TESTS + gate("obj-*/one && obj-*/two"), "more than one plain command"),
        (DH + TESTS + gate("dh_auto_test") + "\tdh_auto_test -- ARGS=-Lcpu\n", "Another dh_auto_test"),
        (f"{DH}{TESTS}\tif [ -r /dev/kfd ]; then dh_auto_test; else obj-*/cpu-test; fi\n", "more than one"),
        (f"{DH}{TESTS}ifneq (,$(wildcard /dev/kfd))\n\tdh_auto_test\nendif\n", "X-ROCm-Tests: needs-gpu"),
    ],
)
def test_what_is_not_understood_is_left_alone_and_listed(tmp_path, rules, advice):
    result = Migrated(tmp_path, rules)
    assert (result.rules, result.fields) == (rules, "")
    assert result.left
    assert advice in result.said


def test_a_list_that_differs_from_the_field_stays(tmp_path):
    rules = f"{DH}{CONFIGURE}-DA=1 \\\n\t\t-DGPU_TARGETS=gfx90a\n"
    result = Migrated(tmp_path, rules, {"debian/control": control(fields="X-ROCm-Targets: gfx1030\n")})
    assert (result.rules, result.fields, result.left) == (
        rules,
        "X-ROCm-Targets: gfx1030",
        ["\t\t-DGPU_TARGETS=gfx90a"],
    )


@pytest.mark.parametrize(
    ("before", "after", "fields"),
    [
        (DH + TESTS + gate("dh_auto_test"), DH, "X-ROCm-Tests: needs-gpu"),
        (DH + TESTS + gate("dh_auto_test -j1 --"), f"{DH}{TESTS}\tdh_auto_test -j1\n", "X-ROCm-Tests: needs-gpu"),
        (DH + TESTS + gate("obj-*/test /abs"), f"{DH}{TESTS}\tdh_rocm_run --needs-gpu -- ./test /abs\n", ""),
        (
            f"%:\n\tdh $@ -Bout\n{TESTS}{gate('out/bin/test out')}",
            f"%:\n\tdh $@ -Bout\n{TESTS}\tdh_rocm_run --needs-gpu -- bin/test .\n",
            "",
        ),
        (f"# LTO breaks it\nexport DEB_BUILD_MAINT_OPTIONS=optimize=-lto\nA = 1\n{DH}", f"A = 1\n{DH}", ""),
        (f"# Copyright\nexport DEB_BUILD_MAINT_OPTIONS=optimize=-lto\n\n{DH}", f"# Copyright\n\n{DH}", ""),
        (f"A = 1\n# ROCm\nexport HIPCXX=clang++-17\nB = 2\n{DH}", f"A = 1\n# ROCm\nB = 2\n{DH}", ""),
        (f"A = 1\n#export B=1\nexport HIPCXX=clang++\n\n{DH}", f"A = 1\n#export B=1\n\n{DH}", ""),
        (f"{DH}{CONFIGURE}-DCMAKE_HIP_COMPILER=clang++-17\n", DH, ""),
        (
            f"{DH}\noverride_dh_strip:\n\tdh_strip -X.hsaco -X.cfg\n",
            f"{DH}\noverride_dh_strip:\n\tdh_strip -X.cfg\n",
            "",
        ),
        (
            f"{DH}\nifdef X\noverride_dh_dwz:\n\t# It cannot read clang's.\n\tdh_dwz -Xlibfoo\nendif\n\nA = 1\n",
            f"{DH}\nA = 1\n",
            "",
        ),
        (f"{DH}\noverride_dh_dwz: ;\n.PHONY: own override_dh_dwz\n", f"{DH}\n.PHONY: own\n", ""),
        # Without its recipe, the line that is left would be an override that skips the step.
        (
            f"{DH}\noverride_dh_strip: A = 1\noverride_dh_strip:\n\tdh_strip -X.hsaco\n",
            f"{DH}\noverride_dh_strip: A = 1\noverride_dh_strip:\n\tdh_strip\n",
            "",
        ),
        (f"{DH}# -DGPU_TARGETS=gfx90a and /dev/kfd\n", f"{DH}# -DGPU_TARGETS=gfx90a and /dev/kfd\n", ""),
    ],
)
def test_the_other_edits(tmp_path, before, after, fields):
    result = Migrated(tmp_path, before)
    assert (result.rules, result.fields, result.left) == (after, fields, [])


def test_what_also_holds_without_rocm_stays(tmp_path):
    rules = f"export DEB_BUILD_MAINT_OPTIONS = optimize=-lto\n{DH}{TESTS}{gate('dh_auto_test')}\noverride_dh_dwz:\n"
    limits = "[amd64 arm64] <!pkg.foo.norocm>"
    arch = f"Build-Depends-Arch: hipcc (>= 5) {limits}"
    result = Migrated(tmp_path, rules, {"debian/control": control("debhelper-compat (= 13)", f"{arch}\n")})
    assert (result.rules, len(result.left)) == (rules, 3)
    assert f"{arch}, dh-sequence-rocm {limits}\n" in result.control


def test_the_other_files_are_listed(tmp_path):
    files = {
        "debian/control": control() + stanza("foo-gfx90a"),
        "debian/control.in": control(),
        "debian/foo.lintian-overrides": "# Kernels.\nfoo: unstripped-binary-or-object [usr/lib/foo/*.hsaco]\n",
    }
    said = Migrated(tmp_path, DH, files).said
    assert "debian/control:10: Package: foo-gfx90a Keep one stanza for all GPUs" in said
    assert "debian/control.in:1:" in said
    assert "debian/foo.lintian-overrides:2:" in said
    assert "run 'dh_rocm_control --from'" in said


def test_a_declared_list_is_not_taken_for_the_builds(tmp_path):
    result = Migrated(tmp_path, f"{DH}\noverride_dh_gencontrol:\n\tdh_gencontrol -- -Vrocm:GPU-Architecture=gfx906\n")
    assert (result.rules, result.fields) == (DH, "")
    assert "names no GPUs" in result.said


def test_no_act_prints_the_diff_and_every_other_byte_stays(tmp_path):
    start = b"#!/usr/bin/make -f\n# Caf\xe9  \n%:\n\tdh $@\n"
    crlf = control("debhelper-compat (= 13),\n hipcc", "Maintainer: Zo\u00eb\n").replace("\n", "\r\n")
    write_tree(tmp_path, {"debian/rules": start + b"override_dh_dwz:", "debian/control": crlf})
    (tmp_path / "debian/rules").chmod(0o755)
    before = snapshot(tmp_path)
    assert "\n-override_dh_dwz:\n" in run("dh-rocm", "migrate", "--no-act", cwd=tmp_path).stdout
    assert snapshot(tmp_path) == before
    run("dh-rocm", "migrate", cwd=tmp_path, env={"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0})
    assert snapshot(tmp_path)["debian/rules"] == (before["debian/rules"][0], start)
    assert (tmp_path / "debian/control").read_bytes().decode() == crlf.replace(" hipcc", " dh-sequence-rocm,\r\n hipcc")


@pytest.mark.parametrize(
    ("files", "status", "says"),
    [
        ({"debian/rules": DH}, 2, "top of a source package"),
        ({"debian/control": control()}, 2, "top of a source package"),
        ({"debian/rules": "build:\n\tmake\n", "debian/control": control()}, 1, "does not run 'dh $@'"),
        ({"debian/rules": DH, "debian/control": control("cmake")}, 1, "uses ROCm"),
        ({"debian/rules": DH.replace("\n", "\r\n"), "debian/control": control()}, 1, "carriage return"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, files, status, says):
    before = snapshot(write_tree(tmp_path, files))
    assert says in run("dh-rocm", "migrate", cwd=tmp_path, status=status).stderr
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("start", [" ", "", "\n "])
@pytest.mark.parametrize("end", ["", ","])
def test_a_clause_comes_and_goes_in_any_style(start, end):
    styles = [", ", ",", ",\n ", ",\n\t", "\n , ", ",\n# one, two\n "]
    for count in (1, 2, 3):
        for clauses in permutations(["debhelper-compat (= 13)", "gone (>= 1)", "aa | bb [amd64]"], count):
            for separators in product(styles, repeat=count - 1):
                field = start + "".join(map("".join, zip(clauses, (*separators, end), strict=True)))
                document = parse_document(f"Source: foo\nBuild-Depends:{field}\nLast: 1\n")
                document = with_clause(document, "Build-Depends", "dh-new")
                if "gone (>= 1)" in clauses:
                    document = without_clause(document, "Build-Depends", "gone (>= 1)")
                value = document.stanzas[0].get("Build-Depends")
                assert sorted(relations.clauses(value)) == sorted({*clauses, "dh-new"} - {"gone (>= 1)"}), field
                assert not re.search(r"(^|,)\s*,", value.strip()), field
                assert document.text.endswith("\nLast: 1\n"), field
