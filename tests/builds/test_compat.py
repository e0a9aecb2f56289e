"""Compat 14 is as good as 13. Debian 12's debhelper has only a part of it, so make test-suites shows the most."""

import pytest
from support.commands import prefix, run
from support.packages import FIELD, ONCE, Source, split_stanza, stanza

TOOL = "mkdir $(DESTDIR)/usr/bin && printf '#!/bin/sh\\necho $(DH_ROCM_GFX)\\n' > $(DESTDIR)/usr/bin/tool"


@pytest.mark.parametrize("level", [13, 14])
def test_alternatives_variables_and_commands(tmp_path, root, level):
    files = {
        "debian/libfoo-dev.install": "usr\n",
        "debian/libfoo-dev.alternatives": "Name: any\nLink: /usr/bin/any\nAlternative: /usr/bin/tool\nPriority: 5\n",
    }
    rules = "execute_after_dh_install:\n\techo my:Provides=virtual >> debian/libfoo-dev.substvars\n"
    fields = "Provides: ${my:Provides}\nCommands: ${misc:Commands}\n" if level == 13 else ""
    source = Source.new(tmp_path, stanzas=split_stanza(fields=fields), install=TOOL, rules=rules, files=files)
    if level == 14:
        source.edit("debian/control", "(= 13)", "(= 14)")
        source.reconfigure("${rocm:Depends}, ${misc:Depends}\nDescription: sample", "make\nDescription: sample")
    log = source.build()
    assert "substitution variable ${misc:Depends} used, but is not defined" not in log
    assert "libfoo-dev-gfx-all (= 1.0) | " in source.field("libfoo-dev", "Depends")
    providers = [name for name in source.debs if "virtual" in source.field(name, "Provides")]
    debhelper = run("dpkg-query", "-W", "-f=${Version}", "debhelper").stdout
    applies_variables = run("dpkg", "--compare-versions", debhelper, "ge", "13.15", status=None).returncode == 0
    assert providers == (["libfoo-dev"] if level == 13 or applies_variables else [])
    assert "misc:Commands?=tool" in (source.path / "debian/libfoo-dev-gfx90a.substvars").read_text()
    assert (
        "--install /usr/bin/any any /usr/bin/tool 5" in (source.unpacked("libfoo-dev") / "DEBIAN/postinst").read_text()
    )
    root.dpkg("-i", source.debs["libfoo-dev-common"], source.debs["libfoo-dev-gfx90a"])
    assert root.resolve("usr/bin/tool") == f"{prefix('gfx90a')}/bin/tool"


def test_the_maintainer_hears_that_generated_stanzas_need_named_files(tmp_path):
    source = Source.new(tmp_path, stanzas=stanza(depends="${rocm:Depends}, "), files={"debian/install": "usr\n"})
    source.edit("debian/control", "(= 13)", "(= 14)").edit("debian/control", "any\n", "any\nX-ROCm-Layout: split\n")
    assert "Rename debian/install to debian/libfoo-dev.install" in source.run("dh_rocm_control")
    (source.path / "debian/install").rename(source.path / "debian/libfoo-dev.install")
    assert source.run("dh_rocm_control") == ""


def test_a_packages_own_field_and_lintian_override_still_fit(tmp_path):
    files = {"debian/libfoo-dev.lintian-overrides": "unknown-field X-Rocm-Gpu-Architecture\n"}
    install = "$(CC) -g -shared -Wl,--build-id -x c /dev/null -o $(LIBDIR)/plugin.so"
    stanzas = stanza(fields=f"XB-{FIELD}: ${{rocm:GPU-Architecture}}\n")
    source = Source.new(tmp_path, ONCE, stanzas, install=install, files=files)
    source.build()
    assert "\nX-Rocm-Gpu-Architecture: gfx908 gfx90a\n" in run("dpkg-deb", "-f", source.debs["libfoo-dev"]).stdout
    assert source.field("libfoo-dev-dbgsym") == ""
    tags = run("lintian", "-I", "--show-overrides", "--fail-on=none", *source.debs.values()).stdout
    assert [line[:2] for line in tags.splitlines() if ": unknown-field" in line] == ["O:"]
    assert "mismatched-override" not in tags


def test_thin_stanzas_draw_no_warning_at_compat_14(tmp_path):
    install = "gcc -shared kernel.o -o $(LIBDIR)/plugin.so"
    files = {"debian/libfoo-dev.install": "usr\n"}
    source = Source.new(tmp_path, ONCE, stanza(fields="X-ROCm-Layout: thin\n"), install=install, files=files)
    source.edit("debian/control", "(= 13)", "(= 14)")
    source.edit("debian/control", "Depends: ${misc:Depends}\n", "")
    assert "used, but is not defined" not in source.build()
    assert "libfoo-dev-gfx90a" in source.debs
