"""DH_VERBOSE shows what was run, and why the split did what it did."""

import re

from support.commands import multiarch
from support.machines import FOO_INSTALL, SOURCES
from support.packages import Source

MORE = r"""
cd $(DESTDIR)/usr && touch mode && chmod $(if $(filter gfx908,$(DH_ROCM_GFX)),755,644) mode
cd $(DESTDIR)/usr && ln -s $(DH_ROCM_GFX) link && $(if $(filter gfx90a,$(DH_ROCM_GFX)),touch lone,true)
ln -s libfoo.so.1 $(LIBDIR)/libfoo.so.0"""


def test_each_real_command_and_each_reason(tmp_path):
    rules = "execute_after_dh_auto_build:\n\tdh_rocm_run -- echo 'two words'\n"
    source = Source.new(tmp_path, install=FOO_INSTALL + MORE, rules=rules, files=SOURCES)
    log = source.build(env={"DH_VERBOSE": 1})
    assert re.findall(r"running .*DH_ROCM_GFX=(\w+) .*/usr/bin/dh_auto_build", log) == ["gfx908", "gfx90a"]
    assert len(re.findall(r"running cd \S+ && .*/echo 'two words'\n", log)) == 2
    assert "dh_strip: running /usr/bin/dh_strip" in log
    assert re.search(r"running patchelf --set-rpath \S+ debian/libfoo-dev-gfx90a/\S+/bin/direct\n", log)
    reasons = dict(re.findall(r"libfoo-dev: /usr/(\S+) is per-target: (.*)", log))
    assert reasons["include/config.h"] == "its content differs between targets"
    assert reasons["mode"] == "its mode or owner differs between targets"
    assert reasons["link"] == "it is not the same link for every target"
    assert reasons["lone"] == "it is installed only for gfx90a"
    assert reasons[f"lib/{multiarch()}/libfoo.so.0"] == "it is a link to a per-target file"
    assert "include/foo.h" not in reasons
