import filecmp
import shutil
from functools import partial

from support.commands import REPOSITORY, run
from support.packages import Source, split_stanza

from dh_rocm._gpu.tables import DEFAULT_TARGETS

from .measure import WORK, once, show, side_by_side, unpacked


def scratch():
    shutil.rmtree(WORK / "scratch", ignore_errors=True)
    (WORK / "scratch").mkdir(parents=True)
    return WORK / "scratch"


def split():
    tree = unpacked("librocblas4")
    source = Source.new(scratch(), f"X-ROCm-Targets: {DEFAULT_TARGETS}\n", split_stanza("librocblas4"))
    debian = source.path / "debian"
    copying = once(["cp", "-a", tree, debian / "librocblas4"])
    show("dh_rocm_split of librocblas4, against cp -a", once(["dh_rocm_split"], source.path), copying, "1 x, 128 MB")
    packages = [folder for folder in debian.glob("librocblas4*") if folder.is_dir()]
    placed = [(path.relative_to(folder), path) for folder in packages for path in folder.rglob("*") if path.is_file()]
    originals = sorted(path.relative_to(tree) for path in tree.rglob("*") if path.is_file())
    assert sorted(name for name, _ in placed) == originals
    assert all(filecmp.cmp(tree / name, path, shallow=False) for name, path in placed)
    print(f"{len(originals)} files, each present once and unchanged, in P and {len(packages) - 1} GPU packages")
    scratch()


def fat_build():
    """The same commands compile the same code in both, so the compiler is left out: its noise would hide the rest."""
    code = Source.example("fat", scratch())
    code.edit("debian/rules", "dh $@", "dh $@ --with rocm").edit("debian/control", "dh-sequence-rocm, ", "").build()
    (library,) = code.path.glob("obj-*/libdoubler.so.1")
    sources = []
    for name, option in (("plain", ""), ("rocm", " --with rocm")):
        source = Source(shutil.copytree(REPOSITORY / "examples/fat", WORK / "scratch" / name / "fat"))
        shutil.copy(library, source.path)
        (source.path / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.21)\nproject(doubler NONE)\n"
            "install(FILES libdoubler.so.1 DESTINATION ${CMAKE_INSTALL_LIBDIR})\n"
        )
        source.edit("debian/control", "dh-sequence-rocm, ", "")
        sources.append(
            source.edit(
                "debian/rules",
                "dh $@\n",
                f"dh $@{option}\n" + "override_dh_dwz:\n\tdh_dwz -Xlibdoubler\n" * (not option),
            )
        )
    plain, rocm = side_by_side(
        [partial(once, ["dpkg-buildpackage", "-b", "-d", "-us", "-uc"], s.path) for s in sources], 11
    )
    assert "libdoubler1: loaded for gfx803" in sources[1].build()
    show(f"a small fat build, with loading: {rocm.seconds - plain.seconds:+.2f} s", rocm, plain, "1.33 x")


def dbcsr():
    _in_chroot("trixie", "tests/bench/dbcsr")


def load():
    _in_chroot("sid", "tests/bench/load")


def _in_chroot(suite, script):
    output = run(REPOSITORY / ".ci/in-chroot", suite, "", script, merge=True).stdout
    print(output.partition("Results:\n")[2].partition("\nI: ")[0])
