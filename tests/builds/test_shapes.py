"""Each shape of package, mostly as its example has it."""

import re

from support.commands import brief, check, inspect, multiarch, prefix, run, write_tree
from support.compilers import BARE, KERNEL, NEWEST
from support.packages import FIELD, ONCE, PER_TARGET, Source, make_deb, split_stanza, stanza

from dh_rocm._build import flags

LIB = f"usr/lib/{multiarch()}"


def test_one_fat_build_needs_no_configuration(tmp_path):
    source = Source.example("fat", tmp_path)
    source.build(env={"ROCM_TARGET_ARCH_FIXED": "gfx908 gfx1030"})
    assert (source.field("libdoubler1"), source.field("doubler-doc")) == ("gfx908 gfx1030", "")
    assert check(source.changes) == []
    (debug_file,) = source.unpacked("libdoubler1-dbgsym").rglob("*.debug")
    assert ".debug_info" in run("readelf", "-SW", debug_file).stdout
    run("lintian", "--fail-on", "error,warning", *source.debs.values())


def test_hardening_reaches_the_host_and_gcc_never_sees_clangs_flags(tmp_path):
    files = {
        "kernel.hip": KERNEL + 'extern "C" void use(char *); void host() { char text[64]; use(text); }\n',
        "part.c": "int c;\n",
        "part.cpp": "int cxx;\n",
        "part.f90": "subroutine fortran\nend subroutine\n",
    }
    install = "$(CC) $(CFLAGS) -c part.c && $(CXX) $(CXXFLAGS) -c part.cpp && gfortran $(FFLAGS) -c part.f90"
    source = Source.new(tmp_path, ONCE, stanza(), install=install, files=files)
    source.edit("Makefile", "$(HIPFLAGS)", "$(HIPFLAGS) -Werror")
    log = source.build(env={"DEB_CXXFLAGS_APPEND": "-fcf-protection", "DEB_BUILD_MAINT_OPTIONS": "optimize=+lto"})
    assert "__stack_chk_fail" in run("nm", source.path / "kernel.o").stdout
    assert "-Xarch_host -fcf-protection" in log
    assert "-flto" not in log
    assert check(source.changes) == []


def test_hipcc_with_flags_meant_for_gcc_and_a_g_of_its_own(tmp_path):
    source = Source.new(tmp_path, ONCE, stanza(), files={"kernel.hip": "__attribute__((global)) void kernel() {}"})
    source.edit("Makefile", "$(HIP) $(OFFLOAD)", "hipcc -x hip -include hip/hip_runtime.h $(CXXFLAGS) -Werror -g")
    source.build(env={"DEB_CXXFLAGS_APPEND": "-fcf-protection"})
    assert check("--targets=gfx908 gfx90a", source.changes) == []


def test_mending_flags_twice_changes_nothing():
    once = flags.for_clang(
        "-g -fcf-protection -Xarch_host -fstack-protector-strong -flto=thin", keep_device_debug_info=False
    )
    assert " -g -Xarch_host -fcf-protection -Xarch_host -fstack-protector-strong -flto=thin -Xarch_device -g0 " in once
    assert flags.for_clang(once, keep_device_debug_info=False) == once


def test_device_debug_information_can_be_kept_and_its_warning_overridden(tmp_path):
    source = Source.new(tmp_path, ONCE, stanza())
    assert "W: libfoo-dev: device-debug-info" in source.build(env={"DH_ROCM_DEVICE_DEBUG": 1})
    write_tree(source.path, {"debian/libfoo-dev.rocm-overrides": "device-debug-inf\n"})
    assert "rocm-overrides:1: 'device-debug-inf' is not a tag. Did you mean device-debug-info?" in source.fails("-nc")
    write_tree(source.path, {"debian/libfoo-dev.rocm-overrides": "# For the debugger\ndevice-debug-info usr/lib/*\n"})
    assert "N: 1 overridden" in source.build("-nc", env={"DH_ROCM_DEVICE_DEBUG": 1})
    assert check(source.debs["libfoo-dev"]) == []


def test_the_targets_are_passed_in_each_way_unless_the_maintainer_does(tmp_path):
    cmake = """cmake_minimum_required(VERSION 3.21)
project(foo NONE)
message("[${CMAKE_HIP_ARCHITECTURES}|${GPU_TARGETS}|${AMDGPU_TARGETS}|${GMX_HIP_TARGET_ARCH}|$ENV{PYTORCH_ROCM_ARCH}|$ENV{HIP_PLATFORM}]")
"""
    rules = (
        "override_dh_auto_configure:\n\techo seen by rules: $(DH_ROCM_TARGETS)\n\tdh_auto_configure -Ba\n"
        "\tPYTORCH_ROCM_ARCH=mine dh_auto_configure -Bb -- -DAMDGPU_TARGETS=own\n\tDH_ROCM=off dh_auto_configure -Bc\n"
    )
    source = Source.new(tmp_path, ONCE, stanza(), rules=rules, files={"Makefile": None, "CMakeLists.txt": cmake})
    log = source.fails()
    both = "gfx908;gfx90a"
    assert re.findall(r"\[\S*\|\S*\]", log) == [
        f"[{both}|{both}|{both}|gfx908,gfx90a|{both}|amd]",
        "[||own||mine|amd]",
        "[|||||]",
    ]
    assert "seen by rules: gfx908 gfx90a" in log
    assert "E: libfoo-dev: no-device-code gfx908 gfx90a" in log
    assert "HIP backend was silently off" in log


def test_loose_kernels(tmp_path):
    source = Source.example("loose-kernels", tmp_path)
    source.build()
    names = {package: sorted(path.rpartition("/")[2] for path in source.files(package)) for package in source.debs}
    assert names == {
        "tiles-kernels": ["tile_fallback.dat"],
        "tiles-kernels-gfx-all": [],
        "tiles-kernels-gfx1030": ["TensileLibrary_lazy_gfx1030.dat", "tile_gfx1030.hsaco"],
        "tiles-kernels-gfx90a": [
            "TensileLibrary_lazy_gfx90a.dat",
            "tile_gfx90a-xnack+.hsaco",
            "tile_gfx90a-xnack-.hsaco",
        ],
    }
    shipped = source.files("tiles-kernels-gfx1030")[f"{LIB}/tiles/tile_gfx1030.hsaco"][1]
    assert shipped == (source.path / "tile_gfx1030.hsaco").read_bytes()
    assert source.field("tiles-kernels-gfx90a", "Depends") == "tiles-kernels (= 1.0)"
    assert check(source.changes) == []
    run("lintian", "--fail-on", "error,warning", *source.debs.values())


def test_a_split_does_not_hide_an_unnamed_file_that_serves_one_target(tmp_path):
    install = f"$(HIP) --offload-arch=gfx908 {BARE} -c kernel.hip -o $(LIBDIR)/transform.hsaco"
    source = Source.new(tmp_path, ONCE, install=install)
    assert f"missing-target gfx90a [{LIB}/transform.hsaco]" in source.fails()
    sibling = install.replace("gfx908", "gfx90a").replace("transform", "other")
    source.edit("Makefile", install, f"{install}; {sibling}").build()
    assert list(source.files("libfoo-dev-gfx90a")) == [f"{LIB}/other.hsaco"]


def test_strip_and_dwz_leave_what_they_would_damage(tmp_path):
    install = f"""$(HIP) -g -gdwarf-4 --offload-arch=gfx908 {BARE} -c kernel.hip -o k_gfx908.so
$(HIP) -g --offload-arch=gfx90a {BARE} -c kernel.hip -o k_gfx90a
$(HIP) $(OFFLOAD) -flto -c kernel.hip -o lto.o && llvm-ar-{NEWEST} rcsD liblto.a lto.o
$(CC) -shared kernel.o -Wl,--build-id -o plugin.so
install -t $(LIBDIR) k_gfx908.so k_gfx90a liblto.a plugin.so"""
    source = Source.new(tmp_path, ONCE, stanza(), install=install, rules="override_dh_strip:\n\tdh_strip -Xother\n")
    source.edit(
        "debian/rules", "\tdh_strip -Xother\n", "\tdh_strip -Xother\nexecute_after_dh_shlibdeps:\n\tdh_dwz\n"
    ).build()
    files = source.files("libfoo-dev")
    for name in ("k_gfx908.so", "k_gfx90a"):
        assert files[f"{LIB}/{name}"][1] == (source.path / name).read_bytes()
    assert files[f"{LIB}/liblto.a"][1][8:10] == b"/ "
    assert len(files[f"{LIB}/plugin.so"][1]) < (source.path / "plugin.so").stat().st_size


def test_per_target_shared_libraries_and_programs(tmp_path, root):
    source = Source.example("shared-libs", tmp_path)
    source.build()
    control = source.unpacked("libstencil1-gfx90a") / "DEBIAN"
    assert (control / "shlibs").read_text() == "libstencil 1 libstencil1 (>= 1.0)\n"
    assert (control / "symbols").read_text().startswith("libstencil.so.1 libstencil1 #MINVER#\n")
    assert "ldconfig" in (control / "triggers").read_text()
    assert "libstencil1" not in source.field("libstencil1-gfx90a", "Depends")
    assert source.field("libstencil1-gfx90a", "Multi-Arch") == "same"
    assert "libstencil1-gfx90a-dbgsym" in source.debs
    for package in ("libstencil-dev-gfx90a", "stencil-tools-gfx90a"):
        assert "libstencil1-gfx90a (= 1.0)" in source.field(package, "Depends")
    run("lintian", "--fail-on", "error,warning", *source.debs.values())

    root.dpkg("-i", *source.debs.values())
    assert root.resolve(f"{LIB}/libstencil.so") == f"{prefix('gfx908')}/lib/{multiarch()}/libstencil.so.1.0.0"
    assert run(root.path / prefix("gfx90a") / "bin/stencil-info").stdout == "program gfx90a, library gfx90a\n"

    libraries = root.path / prefix("gfx90a") / "lib" / multiarch()
    user = write_tree(
        tmp_path / "user",
        {
            "debian/control": "Source: user\n" + stanza("user"),
            "main.c": "int stencil(); int main() { return stencil(); }",
        },
    )
    run("gcc", "main.c", f"-L{libraries}", "-lstencil", cwd=user)
    depends = run(
        "dpkg-shlibdeps", "-O", f"-S{control.parent}", f"-l/{prefix('gfx90a')}/lib/{multiarch()}", "a.out", cwd=user
    )
    assert "libstencil1 (>= 1.0)" in depends.stdout


def test_a_changed_symbol_fails_as_in_any_library(tmp_path):
    install = "$(CC) -shared kernel.o -Wl,-soname,libfoo.so.1 -o $(LIBDIR)/libfoo.so.1"
    files = {"debian/libfoo1.symbols": "libfoo.so.1 libfoo1 #MINVER#\n gone@Base 0.9\n"}
    assert (
        "symbols or patterns disappeared"
        in Source.new(tmp_path, stanzas=split_stanza("libfoo1"), install=install, files=files).fails()
    )


def test_a_host_only_package_gets_its_dependencies_targets(tmp_path):
    source = Source.example("host-only", tmp_path)
    source.edit(
        "debian/control", "Rules-Requires-Root: no\n", "Rules-Requires-Root: no\nX-ROCm-Targets: gfx90a gfx810\n"
    )
    assert "W: libnoise-rocm1: dependency-lacks-target gfx810" in source.build()
    (rocrand,) = inspect(f"/{LIB}/librocrand.so").values()
    assert set(source.field("libnoise-rocm1").split()) == {target.split(":")[0] for target in rocrand["targets"]}
    assert brief(check(source.changes)) == ["host-only"]


def test_a_host_only_field_is_what_the_dependencies_have_in_common(cc, tmp_path, root):
    libraries = {"rocblas": "gfx908 gfx90a gfx1030", "hipfft": "gfx90a gfx1030 gfx1100"}
    for name, targets in libraries.items():
        files = {f"stubs/lib{name}.so.9": cc.c("int stub;", "-shared", f"-Wl,-soname,lib{name}.so.9")}
        root.dpkg("-i", make_deb(tmp_path, f"lib{name}9", files, f"{FIELD}: {targets}\n"))
    stubs = root.path / "stubs"
    makefile = f"all:\n\tgcc -shared -Wl,--no-as-needed {stubs}/* -o plugin.so\n"
    makefile += "install:\n\tinstall -D -t $(DESTDIR)/usr/lib plugin.so\n"
    files = {"Makefile": makefile, "debian/shlibs.local": "librocblas 9 librocblas9\nlibhipfft 9 libhipfft9\n"}
    rules = f"override_dh_shlibdeps:\n\tdh_shlibdeps -l{stubs}\n"
    rules += f"override_dh_rocm_check:\n\tDPKG_ADMINDIR={root.path}/var/lib/dpkg dh_rocm_check\n"
    source = Source.new(tmp_path, ONCE, stanza("foo", depends="${shlibs:Depends}, "), rules=rules, files=files)
    assert "dependency-lacks-target gfx908\n   This package links to libhipfft9" in source.build()
    assert source.field("foo") == "gfx90a gfx1030"


def test_flavours_with_autoconf(tmp_path):
    source = Source.example("flavours", tmp_path)
    assert "[3/3] build the cpu flavour" in source.build()
    assert set(source.files("libscale-dev")) == {"usr/include/scale.h", f"{LIB}/libscale.a"}
    assert (inspect(source.debs["libscale-dev"]), source.field("libscale-dev")) == ({}, "")
    assert source.field("libscale-rocm-dev-gfx908") == "gfx908"
    assert source.field("libscale-rocm-dev-common", "Conflicts") == "libscale-dev"
    run("lintian", "--fail-on", "error,warning", *source.debs.values())
    log = source.reconfigure("Conflicts: libscale-rocm-dev\n", "").fails("-nc")
    assert "E: libscale-dev: file-conflict [usr/include/scale.h]" in log
    assert f"file-conflict [{LIB}/libscale.a] libscale-dev and libscale-rocm-dev-gfx908 both ship this path" in log


def flavoured(tmp_path, fields, cpu_install):
    stanzas = stanza() + stanza(
        "libfoo-cpu-dev", "X-ROCm-Flavour: cpu\nX-ROCm-Configure: HIP=./cpu\nConflicts: libfoo-dev\n"
    )
    files = {
        "cpu": "#!/bin/sh\nenv | grep -E '^(HIPFLAGS|HIP_PLATFORM|DH_ROCM_TARGETS)=' && exit 1\necho > kernel.o\n",
        "debian/libfoo-dev.install": "usr/lib\n",
        "debian/libfoo-cpu-dev.install": cpu_install,
        "debian/foo-headers.install": "usr/include\n",
    }
    source = Source.new(tmp_path, fields, stanzas + stanza("foo-headers", architecture="all"), files=files)
    (source.path / "cpu").chmod(0o755)
    return source


def test_a_flavour_gets_no_hip_settings_and_its_own_dh_missing(tmp_path):
    source = flavoured(tmp_path, ONCE, "usr/lib\n")
    source.edit("debian/rules", "rocm\n", "rocm\noverride_dh_install:\n\tdh_install cpu usr/share\n").build()
    assert (source.field("libfoo-dev"), source.field("libfoo-cpu-dev")) == ("gfx908 gfx90a", "")
    assert [name for name in source.debs if "usr/share/cpu" in source.files(name)] == ["libfoo-dev"]
    log = source.edit("debian/libfoo-cpu-dev.install", "usr/lib", "foo.h usr/share/foo").fails("-nc")
    assert "libfoo.a exists in debian/tmp but is not installed" in log
    assert "from the cpu flavour" in log


def test_an_architecture_without_rocm_builds_the_rest(tmp_path):
    source = flavoured(tmp_path, PER_TARGET, "usr/lib\n").reconfigure(stanza(), split_stanza().replace("any", "amd64"))
    log = source.build("--host-arch=i386", env={"DEB_BUILD_OPTIONS": "nocheck nostrip"})
    assert set(source.debs) == {"libfoo-cpu-dev", "foo-headers"}
    assert "gfx" not in log.replace("-gfx", "")


def test_a_build_profile_can_turn_rocm_off(tmp_path):
    stanzas = split_stanza(fields="Build-Profiles: <!pkg.foo.norocm>\n") + stanza("foo-tools")
    makefile = 'all:\n\ttest -z "$(HIPFLAGS)"\ncheck:\n\tfalse\n'
    source = Source.new(tmp_path, stanzas=stanzas, files={"Makefile": makefile})
    assert "HIP's flags are left out" in source.build("-Ppkg.foo.norocm,nocheck")
    assert set(source.debs) == {"foo-tools"}


def test_builds_are_reproducible_whole_or_in_halves(tmp_path):
    files = {"debian/libfoo-dev.install": "usr/lib\n", "debian/foo-headers.install": "usr/include\n"}
    source = Source.new(tmp_path, stanzas=split_stanza() + stanza("foo-headers", architecture="all"), files=files)

    def built(*options):
        source.build(*options)
        return {name: path.read_bytes() for name, path in source.debs.items()}

    whole = built()
    assert built() == whole
    indep = built("-A")
    assert list(indep) == ["foo-headers"]
    assert indep | built("-B") == whole


def test_compat_14_from_build_depends_arch_with_a_declared_field(tmp_path):
    declared = "XB-X-ROCm-GPU-Architecture: ${rocm:GPU-Architecture}\n"
    source = Source.new(tmp_path, PER_TARGET + "Build-Depends-Arch: dh-sequence-rocm\n", split_stanza(fields=declared))
    source.edit("debian/rules", " --with rocm", "")
    source.build(env={"DH_COMPAT": 14})  # the one way to ask for it that every debhelper accepts
    assert source.field("libfoo-dev") == "gfx908 gfx90a"
    assert check(source.changes) == []
