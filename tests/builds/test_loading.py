"""A build has the installed runtime load its code, with nothing turned on."""

import pytest
from support import runtime
from support.packages import ONCE, PER_TARGET, Source, split_stanza, stanza
from support.runtime import V4

SHARED = "rm $(LIBDIR)/libfoo.a; mkdir $(LIBDIR)/foo; gcc -shared kernel.o -lamdhip64 -o $(LIBDIR)/foo/plugin.so"
SPOIL = "\nsed -i s/amdhsa.kernels/amdhsa.kernelz/g $(LIBDIR)/foo/plugin.so"
NO_LOAD = "override_dh_rocm_check:\n\tdh_rocm_check --no-load\n"


def source_of(folder, fields=ONCE, stanzas=None, install=SHARED, rules=""):
    source = Source.new(folder, fields, stanzas or stanza("foo"), install, rules)
    return source.edit("Makefile", "$(HIPFLAGS)", f"$(HIPFLAGS) {V4}")


def test_loading_is_the_default_and_changes_no_byte(tmp_path):
    source = source_of(tmp_path)
    log = source.build("--rules-requires-root")  # under fakeroot, for anyone but root
    assert f"Judged by {runtime.name()} on stand-in GPUs. No kernel was executed.\nfoo: loaded for gfx908 gfx90a" in log
    with_loading = source.debs["foo"].read_bytes()
    assert "loaded" not in source.edit("debian/rules", "--with rocm\n", f"--with rocm\n{NO_LOAD}").build()
    assert source.debs["foo"].read_bytes() == with_loading


def test_what_only_the_runtime_sees_stops_the_build(tmp_path):
    log = source_of(tmp_path, install=SHARED + SPOIL).fails()
    assert "E: foo: unloadable-device-code gfx908 gfx90a" in log


@pytest.mark.parametrize(
    ("fields", "stanzas", "lines"),
    [
        (PER_TARGET, split_stanza("foo"), ["foo: loaded for gfx908 gfx90a"]),
        (
            ONCE,
            stanza("foo", "X-ROCm-Layout: thin\n"),
            ["foo-gfx908: loaded for gfx908", "foo-gfx90a: loaded for gfx90a"],
        ),
    ],
    ids=["split", "thin"],
)
def test_each_layout_is_loaded(tmp_path, fields, stanzas, lines):
    assert set(lines) <= set(source_of(tmp_path, fields, stanzas).build().splitlines())


def test_a_static_library_is_loaded_if_its_package_brings_the_runtime(tmp_path):
    source = source_of(tmp_path, install="")
    assert "I: foo: not-loaded gfx908 gfx90a" in source.build()
    source.edit("debian/control", "Depends: ${misc", "Depends: libamdhip64-dev, ${misc")
    assert "foo: loaded for gfx908 gfx90a" in source.run("dh_rocm_check")
    assert "loaded" not in source.run("dh_rocm_check", "--quick")


def test_a_runtime_that_does_not_start_fails_no_build(cc, tmp_path):
    source = source_of(tmp_path)
    source.build()
    env = runtime.faulty(cc, tmp_path / "runtime", "-DDOES_NOT_START")
    assert "I: foo: not-loaded gfx908 gfx90a" in source.run("dh_rocm_check", "--fail-on=warning", env=env)
    source.run("dh_rocm_check", "--load", "--fail-on=warning", env=env, status=1)
