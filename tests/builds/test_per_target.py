"""Per-target builds, from dpkg-buildpackage to installed packages."""

import os
import shutil

import pytest
from support.commands import check, inspect, multiarch, prefix, run, snapshot, write_tree
from support.packages import FIELD, PER_TARGET, Source, make_changes, split_stanza, stanza

TARGETS = ["gfx906", "gfx908", "gfx90a"]
LIB = f"usr/lib/{multiarch()}"
CONSUMER = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.21)\nproject(consumer C CXX)\nfind_package(blocksum REQUIRED)\n"
    "add_executable(consumer main.cpp)\ntarget_link_libraries(consumer blocksum)\n",
    "main.cpp": "#include <blocksum.h>\n"
    "int main(int count, char **) { return count > 1 ? blocksum(0, 0) : BLOCKSUM_TILE; }\n",
}


@pytest.fixture(scope="module", params=["split", "fat"])
def blocksum(request, tmp_path_factory):
    source = Source.example("blocksum", tmp_path_factory.mktemp(request.param))
    source.reconfigure("Layout: split", f"Layout: {request.param}")
    source.layout, source.pristine = request.param, snapshot(source.path)
    source.log = source.build()
    return source


@pytest.mark.xdist_group("blocksum")
class TestBlocksum:
    def test_each_step_runs_once_a_target(self, blocksum):
        progress = [line for line in blocksum.log.splitlines() if line.startswith("dh_auto_") and "/3]" in line]
        assert len(progress) == 12
        assert progress[4] == "dh_auto_build: [2/3] build gfx908 (Mi100)"

    def test_packages_and_measured_fields(self, blocksum):
        fields = {name: blocksum.field(name) for name in blocksum.debs}
        everything = " ".join(TARGETS)
        parts = {f"libblocksum-dev-{target}": target for target in TARGETS}
        parts |= {"libblocksum-dev-common": "", "libblocksum-dev-gfx-all": everything}
        assert fields == {"libblocksum-dev": everything} | (parts if blocksum.layout == "split" else {})
        assert check(blocksum.changes) == []

    @pytest.mark.parametrize("target", TARGETS)
    def test_an_upload_without_one_targets_files_fails(self, blocksum, target, tmp_path):
        if blocksum.layout == "split":
            kept = {f"{name}.deb": deb for name, deb in blocksum.debs.items() if not name.endswith(target)}
            write_tree(tmp_path, kept)
        else:
            tree = blocksum.unpacked("libblocksum-dev")
            shutil.rmtree(tree / prefix(target))
            run("dpkg-deb", "--root-owner-group", "--build", tree, tmp_path / "libblocksum-dev.deb")
        (finding,) = check(make_changes(tmp_path, *tmp_path.iterdir()))
        assert (finding["tag"], finding["targets"]) == ("missing-target", [target])

    def test_shared_files_are_kept_once(self, blocksum):
        holder = "libblocksum-dev-common" if blocksum.layout == "split" else "libblocksum-dev"
        ordinary = {path for path, value in blocksum.files(holder).items() if "rocm-targets" not in f"{path}{value}"}
        assert ordinary == {
            "usr/include/blocksum.h",
            f"{LIB}/cmake/blocksum/blocksum-config.cmake",
            f"{LIB}/cmake/blocksum/blocksum-config-none.cmake",
            f"{LIB}/pkgconfig/blocksum.pc",
        }

    def test_a_consumer_gets_its_targets_library_and_headers(self, blocksum, root, tmp_path):
        root.dpkg("-i", *blocksum.debs.values())
        write_tree(tmp_path / "consumer", CONSUMER)
        for target, tile in (("gfx908", 32), ("gfx90a", 64)):
            place = root.path / prefix(target)
            run("cmake", "-S", "consumer", "-B", target, f"-DCMAKE_PREFIX_PATH={place}", cwd=tmp_path)
            run("cmake", "--build", target, cwd=tmp_path)
            assert check("--targets", target, tmp_path / target / "consumer") == []
            run(tmp_path / target / "consumer", status=tile)
            flags = run(
                "pkg-config",
                "--cflags",
                "--libs",
                "blocksum",
                env={"PKG_CONFIG_PATH": f"{place}/lib/{multiarch()}/pkgconfig"},
            )
            assert flags.stdout.split()[:2] == [
                f"-I/{prefix(target)}/include",
                f"-L/{prefix(target)}/lib/{multiarch()}",
            ]
            (report,) = inspect(root.path / LIB / f"libblocksum.{target}.a").values()
            assert report["targets"] == [target]

    def test_the_ordinary_paths_follow_one_choice_that_upgrades_keep(self, blocksum, root):
        def selected():
            return {
                root.resolve(path).split("/")[4] for path in (f"{LIB}/libblocksum.a", "usr/include/blocksum_tuning.h")
            }

        root.dpkg("-i", *blocksum.debs.values())
        assert selected() == {"gfx906"}
        root.alternatives("--set", f"libblocksum-dev-{multiarch()}", f"/{prefix('gfx90a')}")
        root.dpkg("-i", *reversed(blocksum.debs.values()))
        assert selected() == {"gfx90a"}
        root.dpkg("--unpack", *blocksum.debs.values())
        for name in blocksum.debs:
            root.dpkg("--purge", name)
        assert root.leftovers() == []

    def test_lintian_has_nothing_to_say(self, blocksum):
        run("lintian", "--fail-on", "error,warning", *blocksum.debs.values())

    def test_clean_restores_the_source(self, blocksum):
        blocksum.run("debian/rules", "clean")
        assert snapshot(blocksum.path) == blocksum.pristine


@pytest.mark.parametrize("absent", ["libfoo-dev-common", "libfoo-dev-gfx-all"])
def test_an_upload_without_a_generated_package_fails(tmp_path, absent):
    source = Source.new(tmp_path)
    source.build()
    (finding,) = check(make_changes(tmp_path, *(deb for name, deb in source.debs.items() if name != absent)))
    assert (finding["tag"], finding["cause"]) == ("missing-target", f"The upload lacks {absent}.")


def test_an_upstream_that_ignores_its_option_fails(tmp_path):
    log = Source.example("ignored-option", tmp_path).fails()
    assert f"E: libignored-dev: missing-target gfx908 gfx90a [{LIB}/libignored.a]" in log
    assert "upstream probably ignored the GPU option" in log


def test_a_stale_control_file_stops_the_build_before_it_compiles(tmp_path):
    source = Source.new(tmp_path).edit("debian/control", "gfx908 gfx90a", "gfx908 gfx942")
    before = (source.path / "debian/control").read_bytes()
    log = source.fails()
    assert "+Package: libfoo-dev-gfx942" in log
    assert "Run dh_rocm_control" in log
    assert "kernel.hip" not in log
    assert (source.path / "debian/control").read_bytes() == before


def test_modes_links_hooks_and_moved_files(tmp_path, root):
    install = """
mkdir -p $(DESTDIR)/usr/bin $(DESTDIR)/usr/share/foo/empty $(DESTDIR)/etc
echo $(DH_ROCM_NAME) > $(DESTDIR)/usr/bin/tool && chmod 755 $(DESTDIR)/usr/bin/tool
cd $(DESTDIR)/usr/share/foo && echo $(DH_ROCM_GFX) | tee -- table unwanted "$$(printf -- '-a b*#PACKAGE#$$(x)\\377')"
cd $(DESTDIR)/usr/share/foo && echo only > only-$(DH_ROCM_NAME) && ln -s table link && ln -s only-$(DH_ROCM_NAME) own
echo $(DH_ROCM_GFX) > $(DESTDIR)/etc/foo.conf && cp generated $(DESTDIR)/usr/share/foo
""".lstrip()
    rules = """
execute_before_dh_auto_build:
	echo late > generated
execute_after_dh_auto_install:
	rm debian/tmp/usr/share/foo/unwanted
"""
    files = {"debian/libfoo-dev.install": "etc\nusr/include\nusr/lib\nusr/share\nusr/bin/tool usr/libexec\n"}
    source = Source.new(tmp_path, PER_TARGET.replace("a\n", "a=Mi250\n", 1), install=install, rules=rules, files=files)
    source.build()
    own = {
        path.removeprefix(f"{prefix('gfx90a')}/"): value for path, value in source.files("libfoo-dev-gfx90a").items()
    }
    odd = os.fsdecode(b"share/foo/-a b*#PACKAGE#$(x)\xff")
    assert own["libexec/tool"] == (0o100755, b"Mi250\n")
    assert own["share/foo/table"] == own[odd] == (0o100644, b"gfx90a\n")
    assert own["etc/foo.conf"] == "/etc/rocm-targets/gfx90a/foo.conf"
    assert (own["share/foo/link"], own["share/foo/own"]) == ("table", "only-Mi250")
    assert not {"share/foo/unwanted", "share/foo/only-gfx908"} & set(own)
    assert set(source.files("libfoo-dev-common")) == {
        "usr/include/foo.h",
        "usr/share/foo/link",
        "usr/share/foo/generated",
    }
    assert source.files("libfoo-dev") == {}
    root.dpkg("-i", source.debs["libfoo-dev-common"], source.debs["libfoo-dev-gfx90a"])
    assert root.resolve(f"usr/{odd}") == f"{prefix('gfx90a')}/{odd}"
    assert root.resolve("usr/share/foo/link") == f"{prefix('gfx90a')}/share/foo/table"
    assert (root.path / "usr/share/foo/empty").is_dir()
    root.dpkg("--purge", "libfoo-dev-common", "libfoo-dev-gfx90a")
    assert root.leftovers() == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"install": "touch $(DESTDIR)/only-$(DH_ROCM_GFX)", "files": {"debian/install": "usr\n"}},
            "only-gfx90a exists in debian/tmp but is not installed",
        ),
        ({"install": "test $(DH_ROCM_GFX) = gfx908"}, "the install step failed for gfx90a"),
        (
            {"rules": "execute_after_dh_auto_install:\n\techo >> $(wildcard debian/libfoo-dev/usr/lib/*/*.a)\n"},
            "execute_after_dh_rocm_split",
        ),
        ({"rules": "override_dh_auto_install:\n"}, "An override of dh_auto_install must call it"),
        ({"rules": "override_dh_auto_configure:\n\tdh_auto_configure -Bbuild\n"}, "A plain Makefile takes no -B"),
        (
            {"rules": "override_dh_auto_configure:\n\tdh_auto_configure -Sant\n"},
            "ant build system cannot be built per target",
        ),
        ({"stanzas": stanza("foo-data", architecture="all")}, "foo-data is Architecture: all, but"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_work_is_refused(tmp_path, change, message):
    assert message in Source.new(tmp_path, **change).fails()


def test_overrides_build_folder_and_ninja(tmp_path):
    cmake = """
cmake_minimum_required(VERSION 3.21)
project(foo NONE)
enable_testing()
add_custom_target(code ALL make -f ${PROJECT_SOURCE_DIR}/rules.mk DH_ROCM_TARGETS=${GPU_TARGETS})
configure_file(kernel.hip kernel.hip COPYONLY)
file(WRITE ${PROJECT_BINARY_DIR}/settings "${MINE} ${NAME} ${PROJECT_BINARY_DIR}")
file(WRITE ${PROJECT_BINARY_DIR}/not-installed "${NAME}")
install(FILES ${PROJECT_BINARY_DIR}/libfoo.a ${PROJECT_BINARY_DIR}/settings TYPE DATA)
"""
    rules = "override_dh_auto_configure:\n\tdh_auto_configure -- -DMINE=kept\n"
    rules += "execute_after_dh_auto_build:\n\ttest -f out/libfoo.a\n"
    files = {"src/CMakeLists.txt": cmake, "debian/install": "usr\nout/not-installed usr/share\n"}
    source = Source.new(tmp_path, PER_TARGET + "X-ROCm-Configure: -DNAME={gfx} -DMINE=lost\n", rules=rules, files=files)
    (source.path / "Makefile").rename(source.path / "src/rules.mk")
    (source.path / "kernel.hip").rename(source.path / "src/kernel.hip")
    source.edit("debian/rules", "--with rocm", "--with rocm -Scmake+ninja -Bout -Dsrc").build()
    for target in ("gfx908", "gfx90a"):
        own = source.files(f"libfoo-dev-{target}")
        assert own[f"{prefix(target)}/share/settings"][1].decode() == f"kept {target} {source.path}/out"
        assert own[f"{prefix(target)}/share/not-installed"][1].decode() == target
    assert "libfoo-dev-common" not in source.debs
    assert source.field("libfoo-dev-gfx90a", "Depends") == ""


def test_narrowing_builds_fewer_packages(tmp_path):
    source = Source.new(tmp_path, "X-ROCm-Targets: gfx908 gfx90a:xnack+ gfx90a:xnack-\nX-ROCm-Build: per-target\n")
    assert "can only narrow" in source.fails(env={"ROCM_TARGET_ARCH_FIXED": "gfx1030"})
    assert "[1/1] build gfx90a:xnack+ gfx90a:xnack-" in source.build(env={"ROCM_TARGET_ARCH_FIXED": "GFX90A;"})
    assert set(source.debs) == {"libfoo-dev", "libfoo-dev-common", "libfoo-dev-gfx90a", "libfoo-dev-gfx-all"}
    assert source.field("libfoo-dev", "Depends") == "libfoo-dev-gfx-all (= 1.0) | libfoo-dev-gfx90a (= 1.0)"
    assert source.field("libfoo-dev-gfx-all", "Depends") == "libfoo-dev-gfx90a (= 1.0)"
    assert source.field("libfoo-dev-gfx90a", FIELD) == "gfx90a"


def test_multi_arch_same_is_dropped_where_architectures_would_claim_one_link(tmp_path):
    install = "echo $(DH_ROCM_GFX) > $(DESTDIR)/usr/include/config.h"
    source = Source.new(tmp_path, stanzas=split_stanza(fields="Multi-Arch: same\n"), install=install)
    source.build()
    assert [source.field(f"libfoo-dev-{part}", "Multi-Arch") for part in ("common", "gfx90a")] == ["same", "no"]


def test_builds_that_differ_in_nothing_fail(tmp_path):
    install = "echo 'int hipInit(int); int f(void) { return hipInit(0); }' | gcc -x c -c - -o $(LIBDIR)/libfoo.a"
    assert "identical-builds gfx908 gfx90a" in Source.new(tmp_path, install=install).fails()


def test_a_library_that_one_targets_build_lacks_is_a_warning(tmp_path):
    install = "[ $(DH_ROCM_GFX) != gfx908 ] || cp libfoo.a $(LIBDIR)/libfft.a"
    assert "W: libfoo-dev: missing-kernels gfx90a" in Source.new(tmp_path, install=install).build()
