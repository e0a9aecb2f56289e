"""Run by "make real-trees". It needs about 20 GB in build/bench."""

import os
import shutil
import sys

from bench.building import scratch
from bench.measure import download, unpacked, wheel
from bench.reading import WHEELS
from support.commands import check, inspect, run
from support.packages import Source, split_stanza

from dh_rocm._gpu.tables import DEFAULT_TARGETS

ROCBLAS = {"librocblas0": "trixie", "librocblas4": "sid"}
GPU = "gfx1030"
QUICKLY = {"DPKG_DEB_COMPRESSOR_TYPE": "none", "DEB_BUILD_OPTIONS": "nostrip"}
# The library is finished already, and its runtime is another suite's.
RULES = "override_dh_shlibdeps override_dh_makeshlibs:\noverride_dh_rocm_check:\n\tdh_rocm_check --no-load\n"


def errors(*given):
    return sorted({item["tag"] for item in check(*given) if item["severity"] == "error"})


def emptied(deb):
    """The same package, with no file in its store."""
    tree, result = deb.with_suffix(".tree"), deb.with_suffix(".emptied.deb")
    run("dpkg-deb", "-R", deb, tree)
    for file in tree.glob("usr/lib/*/rocblas/*/library/*"):
        file.unlink()
    run("dpkg-deb", "--build", tree, result, env=QUICKLY)
    return tree, result


def passes_only_with_its_store(label, deb, *others):
    assert errors(deb, *others) == [], label
    tree, empty = emptied(deb)
    found = errors(empty, *others)
    assert "missing-kernel-store" in found, label
    assert others or "missing-kernel-store" in errors(tree), label
    print(f"{label}: passes; emptied: {' '.join(found)}", flush=True)
    shutil.rmtree(tree)
    empty.unlink()


def rocblas(name, suite):
    folder, tree = scratch(), unpacked(name, suite)
    whole = folder / "whole.deb"
    os.link(download(name, suite), whole)
    assert errors(tree) == errors(next(tree.glob("usr/lib/*/librocblas.so.*.*"))) == []
    passes_only_with_its_store(f"{name}, whole", whole)
    run("dh-rocm", "thin", f"--targets={GPU}", "-o", folder / "thin.deb", whole)
    passes_only_with_its_store(f"{name}, thin", folder / "thin.deb")
    install = f"rm -r $(DESTDIR)/usr/lib $(DESTDIR)/usr/include; cp -a {tree}/usr/lib $(DESTDIR)/usr"
    source = Source.new(folder / "split", f"X-ROCm-Targets: {DEFAULT_TARGETS}\n", split_stanza(name), install, RULES)
    source.build(env=QUICKLY)
    debs = sorted(source.path.parent.glob("*.deb"), key=lambda deb: GPU not in deb.name)
    shutil.rmtree(source.path)
    passes_only_with_its_store(f"{name}, split into {len(debs)} packages", *debs)


def packed_and_unpacked(packed):
    folder = scratch()
    run(sys.executable, "-m", "zipfile", "-e", packed, folder / "unpacked")
    for command in (["dh-rocm", "inspect"], ["dh-rocm", "inspect", "--json"], ["dh_rocm_check", "--json"]):
        said = [run(*command, path).stdout.replace(str(path), "") for path in (packed, folder / "unpacked")]
        assert said[0] == said[1], command
    summary = run("dh-rocm", "thin", "--targets=gfx908", "-o", folder, packed).stdout.splitlines()[-1]
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder / "site", folder / packed.name)
    assert {tuple(file["targets"]) for file in inspect(folder / "site").values()} == {("gfx908",)}
    assert errors("--targets=gfx908", folder / "site") == []
    print(f"{packed.name}: the same packed and unpacked. pip installs its thin copy: {summary.rpartition(': ')[2]}")


for project in WHEELS:
    packed_and_unpacked(wheel(project))
for package, own_suite in ROCBLAS.items():
    rocblas(package, own_suite)
scratch()
