"""A build of a library with a store, in each layout."""

import pytest
from support import stores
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
    source = Source.new(tmp_path, ONCE, stanzas, INSTALL, rules, files | {"debian/libblas5.install": "usr\n"})
    if "X-ROCm-Layout" not in stanzas:  # a source with one package installs straight into it
        (source.path / "debian/libblas5.install").unlink()
    assert "missing-kernel-store" not in source.build()
    assert {item["severity"] for item in check(*tmp_path.glob("*.changes"))} <= {"info"}
    for file in source.path.glob(f"{folder}/blas/rocblas/library/*"):
        file.unlink()
    assert "E: libblas5: missing-kernel-store gfx908 gfx90a" in source.build(status="failure")
