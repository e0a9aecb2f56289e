"""A source that builds on another source's per-target package, as CP2K does on DBCSR."""

import re
import shutil

import pytest
from support.commands import multiarch, prefix, run
from support.fallbacks import flavour_stanza, foo_source, register_opencl_driver, starts, with_fallbacks
from support.machines import SOURCES, per_target
from support.packages import HIP, ONCE, PER_TARGET, Root, Source, split_stanza, stanza

pytestmark = pytest.mark.xdist_group("chains")

# The library's tuning is in host code, so nothing but its name tells which GPU it is for.
LIBRARY = f"""
all:
	$(if $(DH_ROCM_GFX),{HIP} --offload-arch=$(DH_ROCM_GFX) -c kernel.hip)
	echo 'const char *tuned(void) {{ return "$(DH_ROCM_GFX)$(DH_ROCM_FLAVOUR)"; }}' | gcc -c -x c - -o tuned.o
	ar rcs libtuned.a *.o
install:
	install -D -m644 -t $(DESTDIR)/usr/lib/$(DEB_HOST_MULTIARCH) libtuned.a
"""
# It is static, since dpkg-shlibdeps finds no libc in a throw-away root.
PROGRAM = f"""
KERNEL = $(if $(DH_ROCM_TARGETS),kernel.o)
all:
	env | grep -E '^(CPATH|PKG_CONFIG_PATH|CMAKE_PREFIX_PATH|LD_LIBRARY_PATH)=' | sort
	$(if $(KERNEL),{HIP} $(addprefix --offload-arch=,$(DH_ROCM_TARGETS)) -c kernel.hip)
	gcc -static -DGPU=0 -DF=tuned -DTAG=0 main.c gpu.c $(KERNEL) $(LDFLAGS) -ltuned -o app
install:
	install -D -t $(DESTDIR)/usr/bin app
"""
BUILT_USING = "Static-Built-Using: ${rocm:Static-Built-Using}\n"
ALL_OF_THE_LIBRARY = ("libtuned-dev", "libtuned-dev-opencl", "libtuned-dev-cpu")


def with_install_files(stanzas):
    names = [line.split()[1] for line in stanzas.splitlines() if line.startswith("Package: ")]
    return {f"debian/{name}.install": "usr\n" for name in names}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    stanzas = with_fallbacks("libtuned-dev")
    fields = per_target(["gfx908", "gfx90a", "gfx11-generic"])
    files = {"Makefile": LIBRARY} | with_install_files(stanzas)
    source = Source.new(tmp_path_factory.mktemp("library"), fields, stanzas, files=files)
    return source.edit("debian/control", "Source: foo", "Source: tuned").release("7")


def program(folder, stanzas, fields=PER_TARGET, needs="libtuned-dev"):
    files = SOURCES | {"Makefile": PROGRAM} | with_install_files(stanzas)
    source = Source.new(folder, fields, stanzas, files=files)
    return source.edit("debian/control", "(= 13)", f"(= 13), {needs}")


def program_that_links_nothing(folder, stanzas, fields=PER_TARGET, *, needs):
    return (
        program(folder, stanzas, fields, needs).edit("Makefile", "-DF=tuned", "-DF=gpu").edit("Makefile", "-ltuned", "")
    )


def configure(source, builder, status=0, **settings):
    log = source.run("dh", "build", "--with=rocm", env={"DPKG_ROOT": builder.path, **settings}, status=status)
    return " ".join(log.split())


def test_each_build_of_the_program_holds_the_same_build_of_the_library(tmp_path, library, machine):
    machine.apt(library, "install", *ALL_OF_THE_LIBRARY)
    assert machine.in_use() == {"libtuned-dev": "cpu"}
    stanzas = split_stanza("app", BUILT_USING) + "".join(
        flavour_stanza(f"app-{flavour}", flavour, "app", "", BUILT_USING) for flavour in ("opencl", "serial", "cpu")
    )
    source = program(tmp_path, stanzas, per_target(["gfx908", "gfx90a", "gfx1100"]))
    log = source.build(env={"DPKG_ROOT": machine.path})
    searched = [line for line in log.splitlines() if f"={machine.path}/{prefix('gfx908')}" in line]
    assert [line.partition("=")[0] for line in searched] == ["CMAKE_PREFIX_PATH", "LD_LIBRARY_PATH"]
    assert (
        source.field("app-gfx90a", "Static-Built-Using")
        == source.field("app-cpu", "Static-Built-Using")
        == "tuned (= 7)"
    )
    assert source.field("app", "Static-Built-Using") == ""

    repository = tmp_path / "repository"
    repository.mkdir()
    for deb in source.debs.values():
        shutil.copy(deb, repository)
    for gpus, expected in [
        (["gfx908"], "gfx908"),
        (["gfx90a"], "gfx90a"),
        (["gfx1100"], "gfx11-generic"),
        ([], "opencl"),
    ]:
        user = Root(tmp_path / expected / "root")
        user.plug_in(*gpus)
        register_opencl_driver(user)
        user.apt(repository, "install", "app", "app-opencl", "app-serial", "app-cpu")
        assert starts(user, "usr/bin/app") == expected
    # The library has no flavour named serial, and its CPU build runs anywhere.
    assert starts(user, f"{prefix('serial')}/bin/app") == starts(user, f"{prefix('cpu')}/bin/app") == "cpu"


@pytest.mark.parametrize(
    ("fields", "installed", "problem"),
    [
        (PER_TARGET, ["libtuned-dev-gfx908", "libtuned-dev"], "Install libtuned-dev-gfx90a."),
        (per_target(["gfx1101"]), ["libtuned-dev-gfx908", "libtuned-dev"], "Install libtuned-dev-gfx11-generic."),
        (per_target(["gfx908", "gfx942"]), ["libtuned-dev"], "it is built only for gfx908 gfx90a gfx11-generic."),
        (ONCE, ["libtuned-dev"], "has a libtuned.a for each GPU, and one build for gfx908 gfx90a can use only one"),
        ("X-ROCm-Targets: gfx90a\n", ["libtuned-dev-gfx908", "libtuned-dev"], "Install libtuned-dev-gfx90a."),
    ],
)
def test_a_build_stops_before_it_would_get_another_gpus_library(tmp_path, library, machine, fields, installed, problem):
    machine.apt(library, "install", *installed)
    log = configure(program(tmp_path, stanza("app"), fields), machine, "failure")
    assert problem in log
    assert "gcc" not in log


def test_one_build_may_use_the_one_target_that_serves_all_of_its_own(tmp_path, library, machine):
    machine.apt(library, "install", *ALL_OF_THE_LIBRARY)
    source = program(tmp_path, stanza("app"), "X-ROCm-Targets: gfx1100 gfx1101\n").edit("Makefile", "$(LDFLAGS)", "")
    configure(source, machine)
    assert run(source.path / "app").stdout == "gfx11-generic\n"


def test_a_fallback_stops_and_a_plain_flavour_is_warned(tmp_path, library, machine):
    machine.apt(library, "install", "libtuned-dev")
    source = program(tmp_path, stanza("app") + flavour_stanza("app-cpu", "cpu", "app"))
    lack = "the cpu flavour needs the cpu build of libtuned-dev. Add libtuned-dev-cpu to Build-Depends"
    assert f"error: {lack}" in configure(source, machine, "failure")
    source.reconfigure("X-ROCm-Fallback-For: app\n", "").run("debian/rules", "clean")
    assert f"warning: {lack}" in configure(source, machine, "failure")  # and then there is no library to link


@pytest.mark.parametrize(
    ("needs", "exempt", "stops"),
    [
        ("make", "", False),
        ("libtuned-dev <stage1>", "", False),
        ("libtuned-dev-cpu", "", False),
        ("libtuned-dev", "libtuned-dev/gfx90a", False),
        ("libtuned-dev", "libbar-dev libtuned-dev", False),
        ("libtuned-dev", "libtuned-dev/gfx908", True),
        ("libtuned-dev-gfx90a | libtuned-dev-cpu", "", True),
        ("libtuned-dev-gfx-part:any (>= 1) | make", "", True),
    ],
)
def test_only_what_the_source_needs_can_stop_it(tmp_path, library, machine, needs, exempt, stops):
    machine.apt(library, "install", "libtuned-dev-gfx908", "libtuned-dev", "libtuned-dev-cpu")
    source = program_that_links_nothing(tmp_path, stanza("app"), needs=needs)
    log = configure(source, machine, "failure" if stops else 0, DH_ROCM_ANY_TARGET=exempt)
    assert (" ".join(["DH_ROCM_ANY_TARGET =", *exempt.split(), "libtuned-dev/gfx90a in debian/rules"]) in log) == stops


@pytest.mark.parametrize("fields", [PER_TARGET, ONCE])
def test_the_fallback_alone_does_not_serve_the_gpus_builds(tmp_path, library, machine, fields):
    machine.apt(library, "install", "libtuned-dev-cpu")
    source = program(tmp_path, stanza("app"), fields, needs="libtuned-dev | libtuned-dev-cpu")
    assert "Install libtuned-dev-gfx908." in configure(source, machine, "failure")


def test_a_build_is_warned_of_the_files_that_may_be_another_targets(tmp_path, machine):
    install = """mkdir -p $(DESTDIR)/usr/include; ln -s libfoo.so.1 $(LIBDIR)/libfoo.so
echo '#include "tuning.h"' > $(DESTDIR)/usr/include/foo.h; echo $(BUILD) > $(DESTDIR)/usr/include/tuning.h
$(if $(filter gfx90a,$(BUILD)),,echo $(BUILD) > $(LIBDIR)/libextra.so)
touch $(DESTDIR)/usr/include/$(BUILD).h"""
    library = foo_source(tmp_path / "library", with_fallbacks("whole", ["cpu"]), install)
    machine.apt(library.release("1"), "install", "whole", "whole-cpu")

    def warnings(name, fields):
        source = program_that_links_nothing(tmp_path / name, stanza("app"), fields, needs="whole")
        return re.findall(r"warning: (.*?) If any target's", configure(source, machine))

    lacking = "the gfx90a build of whole has no libextra.so, so whatever looks for that file gets the cpu build's."
    assert warnings("each", PER_TARGET) == [lacking]
    (warning,) = warnings("once", ONCE)
    assert warning.startswith("whole has a tuning.h for each GPU")


def test_a_program_may_leave_all_kernels_to_its_library(tmp_path, machine):
    library = foo_source(tmp_path / "library", with_fallbacks("whole", ()))
    machine.apt(library.release("1"), "install", "whole")
    source = program(tmp_path, stanza("app", depends="${shlibs:Depends}, "), needs="whole")
    source.edit("Makefile", "-DGPU=0 -DF=tuned", """-DGPU='"$(DH_ROCM_GFX)"' -DF=gpu""")
    source.edit("Makefile", "$(KERNEL) $(LDFLAGS) -ltuned", "")
    assert "no-device-code" in source.fails(env={"DPKG_ROOT": machine.path})
    linked = "execute_before_dh_shlibdeps:\n\techo shlibs:Depends=whole >> debian/app.substvars\n"
    source.edit("debian/rules", "%:", f"{linked}%:").build(env={"DPKG_ROOT": machine.path})


def test_a_package_depends_on_its_own_build_of_a_shared_library(tmp_path, machine):
    """dpkg-shlibdeps is made to find the selected target's package, as it does through a run path."""
    stanzas = with_fallbacks("libfoo1", ["cpu"]) + with_fallbacks("foo", ["cpu"])
    machine.apt(foo_source(tmp_path / "library", stanzas).release("1"), "install", "libfoo1", "libfoo1-cpu")
    source = program_that_links_nothing(tmp_path, with_fallbacks("app", ["cpu"]), needs="libfoo1, libfoo1-cpu")
    found = {"app-gfx908": "libfoo1-cpu (>= 1)", "app-cpu": "libfoo1 (>= 1)"}
    hook = "".join(f"\techo 'shlibs:Depends={value}' >> debian/{name}.substvars\n" for name, value in found.items())
    (source.path / "debian/rules").write_text(
        f"{(source.path / 'debian/rules').read_text()}execute_before_dh_shlibdeps:\n{hook}"
    )
    log = source.build(env={"DPKG_ROOT": machine.path, "DH_VERBOSE": 1})
    assert f"-- -l{machine.path}/{prefix('cpu')}/lib/{multiarch()} " in log
    assert source.field("app-gfx908", "Depends") == "libfoo1-gfx908, libfoo1 (>= 1)"
    assert source.field("app-cpu", "Depends") == "libfoo1-cpu (>= 1)"
