"""Builds whose kernels are outside their libraries: in a store, in each layout, or in an archive."""

import pytest
from support import stores
from support.archives import zipped
from support.commands import check, multiarch
from support.packages import ONCE, Source, split_stanza, stanza

GPUS = ("gfx908", "gfx90a")
INSTALL = "rm -r $(DESTDIR)/usr; cp -a tree/. $(DESTDIR)"


@pytest.mark.parametrize(
    "stanzas",
    [stanza("libblas5"), stanza("libblas5", "X-ROCm-Layout: thin\n"), split_stanza("libblas5")],
    ids=["fat", "thin", "split"],
)
def test_it_builds_with_its_store_and_not_without(cc, tmp_path, stanzas):
    folder = f"tree/usr/lib/{multiarch()}"
    files = {f"{folder}/blas/librocblas.so.5": stores.library(cc, "rocblas", targets=" ".join(GPUS))}
    files |= stores.tensile(cc, f"{folder}/blas/rocblas/library", *GPUS)
    rules = "override_dh_shlibdeps:\n"
    source = Source.new(tmp_path, ONCE, stanzas, INSTALL, rules, files)
    assert "missing-kernel-store" not in source.build()
    assert {item["severity"] for item in check(*tmp_path.glob("*.changes"))} <= {"info"}
    for file in source.path.glob(f"{folder}/blas/rocblas/library/*"):
        file.unlink()
    assert "E: libblas5: missing-kernel-store gfx908 gfx90a" in source.build(status="failure")


def test_a_build_does_not_blame_the_backend_for_code_in_an_archive(cc, tmp_path):
    files = {"tree/usr/lib/foo/kernels.zip": zipped({"k": cc.hip(" ".join(GPUS))})}
    log = " ".join(Source.new(tmp_path, ONCE, stanza("libfoo1"), INSTALL, files=files).build(status="failure").split())
    assert ("such as usr/lib/foo/kernels.zip are not read" in log, "silently off" in log) == (True, False)
