"""A library that loads its kernels from a store is judged together with that store."""

import json
import shutil
import zlib

import pytest
from support import stores, synthetic
from support.archives import zipped
from support.commands import brief, check, prefix, run, table, write_tree
from support.packages import FIELD, make_changes, make_deb, write_topology
from support.stores import library, tensile

BOTH = "--targets=gfx90a gfx1030"
DECLARED = f"{FIELD}: gfx90a gfx1030\n"
MISSING = "missing-kernel-store gfx90a gfx1030"
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"


def faults(*arguments, **options):
    return brief(item for item in check(*arguments, **options) if item["tag"] not in ("host-only", "unexpected-target"))


@pytest.mark.parametrize(
    ("name", "strings", "folder", "is_opened"),
    [
        ("rocblas", [], "lib/rocblas/library", True),
        ("rocblas", [], "lib/rocblas/library/{gpu}", True),
        ("rocblas", ["/rocblas/4.4.1/library"], "lib/rocblas/4.4.1/library", True),
        ("rocblas", ["/rocblas/4.4.1/library"], "lib/rocblas/4.4.0/library", False),
        ("rocblas", ["/../rocblas/library"], "rocblas/library", True),
        ("rocblas", [], "rocblas/library", False),
        ("rocblas", [], "lib/hipblaslt/library", False),
        ("hipblaslt", [], "lib/hipblaslt/library/{gpu}", True),
        ("hipblaslt", [], "share/hipblaslt/library", False),
        ("hipsparselt", [], "lib/hipsparselt/library", True),
        ("hipsparselt", [], "lib/hipsparselt", False),
    ],
)
def test_the_store_must_be_where_the_library_looks(cc, tmp_path, name, strings, folder, is_opened):
    own = library(cc, name, [*stores.TENSILE_STRINGS, *strings])
    tree = write_tree(tmp_path / "tree", {f"lib/lib{name}.so.5": own, **tensile(cc, folder)})
    deb = make_deb(
        tmp_path, "foo", {path.relative_to(tree): path for path in tree.rglob("*.*") if path.is_file()}, DECLARED
    )
    for given in (tree, deb, tree / f"lib/lib{name}.so.5"):
        assert faults(BOTH, given) == ([] if is_opened else [MISSING])
    assert table(BOTH, tree) == (["yes", "yes"] if is_opened else ["NO", "NO"])


@pytest.mark.parametrize("soname", ["librocblas.so.5", "librocblas-0a1b2c3d.so.5.0", "other.so"])
def test_an_empty_store_fails_with_or_without_targets(cc, tmp_path, soname):
    name = "librocblas.so" if soname == "other.so" else "renamed"
    for targets, tag in (("gfx90a gfx1030", MISSING), ("", "missing-kernel-store")):
        files = {name: library(cc, "rocblas", targets=targets, soname=soname), "rocblas/library/README": "text"}
        (found,) = [item for item in check(write_tree(tmp_path, files)) if item["severity"] == "error"]
        assert (brief([found]), found["path"], "it aborts" in found["cause"]) == ([tag], name, True)


def test_an_empty_folder_hides_the_one_that_is_tried_next(cc, tmp_path):
    own = library(cc, "rocblas", [*stores.TENSILE_STRINGS, "/rocblas/2.47.0/library"])
    write_tree(tmp_path, {"librocblas.so.5": own, **tensile(cc, "rocblas/library")})
    assert faults(BOTH, tmp_path) == []
    (tmp_path / "rocblas/library/gfx1030").mkdir()
    assert faults(BOTH, tmp_path) == ["missing-kernel-store gfx1030"]
    (tmp_path / "rocblas/2.47.0/library").mkdir(parents=True)
    assert faults(BOTH, tmp_path) == [MISSING]


def test_a_rocblas_without_tensile_needs_no_store(cc, tmp_path):
    assert check(BOTH, write_tree(tmp_path, {"librocblas.so.5": library(cc, "rocblas", [])})) == []


@pytest.mark.parametrize(
    ("index", "content", "is_sound"),
    [
        ("TensileLibrary_gfx1030.dat", b"\x80", True),
        ("TensileLibrary.dat", b"\x80", True),
        ("TensileLibrary_gfx1030.yaml", "solutions: []", True),
        ("TensileLibrary_lazy_gfx1030.dat.zlib", zlib.compress(synthetic.tensile_index()), True),
        ("TensileLibrary_lazy_gfx1030.dat.zlib", zlib.compress(synthetic.tensile_index())[:-2], False),
        ("TensileLibrary_lazy_gfx1030.dat.zlib", zlib.compress(bytes(20 << 20)), False),
        ("TensileLibrary_lazy_gfx10-3-generic.dat", synthetic.tensile_index(), False),
        ("TensileLibrary_lazy_gfx1030.dat.orig", synthetic.tensile_index(), False),
        ("TensileLibrary.dat", POINTER, False),
        ("TensileLibrary.dat", "<html>Not found</html>", False),
        ("TensileLibrary.dat", synthetic.tensile_index(*map(str, range(9999))), True),
        ("TensileLibrary.dat", synthetic.tensile_index(*map(str, range(9999)))[:-1], False),
        ("TensileLibrary_gfx1030.dat.zlib", zlib.compress(b"\x80"), True),
        ("TensileLibrary_gfx1030.dat.zlib", zlib.compress(b"\x81"), False),
        ("TensileLibrary_gfx1030.dat", "", False),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("T") else "",
)
def test_the_index_has_a_name_that_is_opened_and_holds_data(cc, tmp_path, index, content, is_sound):
    files = {"librocblas.so.5": library(cc, "rocblas", targets="gfx1030"), f"rocblas/library/{index}": content}
    write_tree(tmp_path, files | {"rocblas/library/Kernels.so-000-gfx1030.hsaco": cc.bare("gfx1030")})
    assert faults("--targets=gfx1030", tmp_path)[:1] == ([] if is_sound else ["missing-kernel-store gfx1030"])


def test_a_generic_target_needs_each_of_its_gpus_and_an_index_needs_code(cc, tmp_path):
    files = {"libhipblaslt.so.1": library(cc, "hipblaslt", targets="")}
    write_tree(tmp_path, files | tensile(cc, "hipblaslt/library", "gfx12-generic", "gfx1200"))
    assert "missing-kernel-store gfx12-generic" in faults("--targets=gfx12-generic", tmp_path)
    write_tree(tmp_path, {"hipblaslt/library/TensileLibrary.dat": b"\x80"})
    (found,) = [item for item in check("--targets=gfx1201", tmp_path) if item["tag"] == "missing-kernel-store"]
    assert "finds no *gfx1201*co" in found["cause"]


def test_tensiles_folders_with_no_known_library(cc, tmp_path):
    generic = write_tree(tmp_path / "generic", tensile(cc, "library", "gfx11-generic"))
    assert faults("--targets=gfx1100", generic) == ["missing-tensile-index gfx1100"]
    eager = {f"TensileLibrary_{gpu}.co": cc.bare(gpu) for gpu in stores.GPUS} | {"TensileLibrary_gfx90a.dat": b"\x80"}
    assert faults(BOTH, write_tree(tmp_path / "eager", eager)) == ["missing-tensile-index gfx1030"]
    assert faults(BOTH, write_tree(tmp_path / "eager", {"TensileLibrary.dat": b"\x80"})) == []
    shared = {"libblas.so": cc.library(cc.hip()), "blas/TensileLibrary_Type_SS_fallback.dat": "data"}
    assert faults(BOTH, write_tree(tmp_path / "shared", shared)) == ["missing-tensile-file gfx90a gfx1030"]
    index = zlib.compress(synthetic.tensile_index("TensileLibrary_gone_gfx90a"))
    deflated = {"gfx90a/TensileLibrary_lazy_gfx90a.dat.zlib": index, "gfx90a/k_gfx90a.co": cc.bare("gfx90a")}
    assert faults(write_tree(tmp_path / "deflated", deflated)) == ["missing-tensile-file gfx90a"]


def test_links_lead_to_a_store_and_one_outside_the_folder_is_not_checked(cc, tmp_path):
    tree = write_tree(tmp_path / "tree", {"lib/librocblas.so.5": library(cc, "rocblas"), **tensile(cc, "data/library")})
    (tree / "lib/rocblas").symlink_to("../data")
    assert faults(BOTH, tree) == faults(BOTH, "-Xdata", tree) == faults(BOTH, tree / "lib/librocblas.so.5") == []
    assert faults(BOTH, tree / "lib") == ["parts-not-checked gfx90a gfx1030"]
    shutil.rmtree(tree / "data")
    assert faults(BOTH, tree / "lib") == faults(BOTH, tree) == [MISSING]


@pytest.mark.parametrize(
    ("depends", "holder"),
    [
        ("Depends: blas-kernels (= 1)", "blas-kernels"),
        ("Recommends: librocblas-data", "librocblas-data"),
        ("Depends: libc6 (>= 2), libhipblaslt1", ""),
    ],
)
def test_a_store_in_another_package(cc, tmp_path, depends, holder):
    lib = make_deb(tmp_path, "libblas5", {"usr/lib/librocblas.so.5": library(cc, "rocblas")}, f"{DECLARED}{depends}\n")
    assert faults(lib) == (["parts-not-checked gfx90a gfx1030"] if holder else [MISSING])
    for gpus, lacking in ((stores.GPUS, []), (["gfx90a"], ["missing-kernel-store gfx1030"])):
        files = tensile(cc, "usr/lib/rocblas/library", *gpus)
        data = make_deb(tmp_path, holder or "unrelated", files, f"{FIELD}: {' '.join(gpus)}\n")
        assert faults(lib, data) == faults(make_changes(tmp_path, lib, data)) == (lacking if holder else [MISSING])


@pytest.mark.parametrize("in_prefix", ["nothing", "the store", "both"])
def test_a_split_package_has_its_store_in_the_parts(cc, tmp_path, in_prefix):
    def part(gpu, is_emptied=False):
        top = "usr" if in_prefix == "nothing" else prefix(gpu)
        files = {} if is_emptied else tensile(cc, f"{top}/lib/rocblas/library", gpu)
        if in_prefix == "both":
            files[f"{top}/lib/librocblas.so.5"] = library(cc, "rocblas", targets=gpu)
        return make_deb(tmp_path, f"librocblas5-{gpu}", files, f"{FIELD}: {gpu}\n")

    files = {} if in_prefix == "both" else {"usr/lib/librocblas.so.5": library(cc, "rocblas")}
    depends = "Depends: librocblas5-gfx90a (= 1), librocblas5-gfx1030 (= 1)\n"
    parent = make_deb(tmp_path, "librocblas5", files, DECLARED + depends)
    assert faults(parent) == ["parts-not-checked gfx90a gfx1030"]
    assert faults(parent, part("gfx90a")) == ["parts-not-checked gfx1030"]
    assert faults(parent, part("gfx90a"), part("gfx1030")) == []
    assert "missing-kernel-store gfx1030" in faults(parent, part("gfx90a"), part("gfx1030", is_emptied=True))


@pytest.mark.parametrize("name", ["rocblas", "hipblaslt"])
def test_a_program_is_judged_with_the_store_whoever_owns_it(cc, tmp_path, name):
    own = library(cc, name, targets="gfx90a gfx1030" if name == "rocblas" else "")
    runtime = cc.c("int stub;", "-shared", "-Wl,-soname,libamdhip64.so.7")
    files = {f"lib{name}.so.5": own, "libamdhip64.so.7": runtime, "program": stores.program(cc, own)}
    tree = write_tree(tmp_path / "tree", files | tensile(cc, f"{name}/library", "gfx1030"))

    def on(gpu, **variables):
        env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "kfd", gpu), "LD_LIBRARY_PATH": tree, **variables}
        result = run("dh_rocm_check", "--json", "--targets=native", tree / "program", env=env, status=None)
        report = json.loads(result.stdout)
        assert report["packages"][0]["covered"].count(gpu) == (not result.returncode)
        return brief(item for item in report["findings"] if item["tag"] == "missing-kernel-store")

    assert (on("gfx1030"), on("gfx90a")) == ([], ["missing-kernel-store gfx90a"])
    (tree / name).rename(tmp_path / "moved")
    assert on("gfx1030") == ["missing-kernel-store gfx1030"]
    assert on("gfx1030", **{f"{name.upper()}_TENSILE_LIBPATH": tmp_path / "moved/library"}) == []


def test_an_installed_library_takes_its_store_from_the_disk(cc, tmp_path, root):
    own = library(cc, "rocblas")
    root.dpkg("-i", make_deb(tmp_path, "librocblas5", {"usr/lib/librocblas.so.5": own}, DECLARED))
    write_tree(root.path, {"usr/bin/program": stores.program(cc, own)})

    def found():
        ways = (["--installed", "librocblas5"], [root.path / "usr/bin/program"])
        results = [faults(BOTH, *words, env={"DPKG_ROOT": root.path}) for words in ways]
        return [MISSING in result for result in results]

    assert found() == [True, True]
    write_tree(root.path, tensile(cc, "opt/kernels/library"))
    (root.path / "usr/lib/rocblas").symlink_to("/opt/kernels")
    assert found() == [False, False]


def test_aotriton_warns_of_a_gpu_without_its_folder(cc, tmp_path):
    files = {"libaotriton_v2.so": library(cc, "aotriton_v2", ["aotriton.images"], targets="")}
    for pack in ("gfx90a", "gfx11xx", "gfx120x"):
        files[f"aotriton.images/amd-{pack}/flash/attn_fwd/F___{pack}.aks2"] = b"AKS2\0\1"
    write_tree(tmp_path, files | {"aotriton.images/amd-gfx942/.keep": ""})
    assert faults("--targets=gfx90a gfx1101 gfx1151 gfx1201", tmp_path) == faults(tmp_path) == []
    (found, _) = check("--targets=gfx90a gfx942 gfx1030", tmp_path)
    assert (brief([found]), found["severity"]) == (["missing-kernel-store gfx942 gfx1030"], "warning")
    write_tree(tmp_path, {"aotriton.images/amd-gfx90a/flash/attn_bwd/F___gfx90a.aks2": ""})
    assert faults("--targets=gfx90a", tmp_path) == ["missing-kernel-store gfx90a"]


def test_miopen_needs_no_database_but_one_that_is_there_must_be_real(cc, tmp_path):
    write_tree(tmp_path, {"lib/libMIOpen.so.1": library(cc, "MIOpen", ["share/miopen/db"])})
    assert check(tmp_path) == []
    write_tree(tmp_path, {"share/miopen/db/gfx90a68.kdb": POINTER, "share/miopen/db/gfx1030_36.HIP.fdb.txt": ""})
    for given in (tmp_path, tmp_path / "lib/libMIOpen.so.1"):
        (found,) = check(given)
        assert (brief([found]), found["severity"]) == (["missing-kernel-store gfx90a"], "warning")
        assert found["path"].endswith("db/gfx90a68.kdb")
    assert faults("--targets=gfx1030", tmp_path) == []


def test_thinning_warns_of_a_store_that_is_missing(cc, tmp_path):
    tree = write_tree(tmp_path / "tree", {"librocblas.so.5": library(cc, "rocblas")})
    assert (
        "missing-kernel-store gfx90a" in run("dh-rocm", "thin", "--targets=gfx90a", "-o", tmp_path / "a", tree).stderr
    )
    write_tree(tree, tensile(cc, "rocblas/library"))
    for given in (tree / "librocblas.so.5", tree):
        assert run("dh-rocm", "thin", "--targets=gfx90a", "--in-place", given).stderr == ""
    assert check("--targets=gfx90a", tree) == []
    assert not list(tree.rglob("*gfx1030*"))


@pytest.fixture
def kpack_host(cc, tmp_path):
    write_tree(tmp_path, {"ref": synthetic.kpack_reference("lib", "../.kpack/p_@GFXARCH@.kpack")})
    sections = ["--remove-section=.hip_fatbin", f"--add-section=.rocm_kpack_ref={tmp_path}/ref"]
    return cc.make_copy(cc.library(cc.hip(), "-Wl,-soname,libp.so"), *sections)


@pytest.mark.parametrize(
    ("name", "held", "is_opened"),
    [
        ("p_gfx1100", "gfx1100", True),
        ("p_gfx1100", "gfx11-generic", True),
        ("p_gfx11-generic", "gfx11-generic", True),
        ("p_gfx110X", "gfx1100", False),
        ("p_gfx1101", "gfx1100", False),
        ("other_gfx1100", "gfx1100", False),
    ],
)
def test_kpack_opens_only_the_names_that_the_host_file_gives(cc, tmp_path, kpack_host, name, held, is_opened):
    files = {"lib/libp.so": kpack_host, f".kpack/{name}.kpack": synthetic.kpack("lib#0", held)}
    tree = write_tree(tmp_path / "tree", files | {"lib/program": stores.program(cc, kpack_host)})
    for given in (tree, tree / "lib/libp.so", tree / "lib/program"):
        assert ("missing-target gfx1100" in faults("--targets=gfx1100", given)) != is_opened


def test_a_wheels_kernels_may_be_in_a_wheel_that_it_names(cc, tmp_path, kpack_host):
    metadata = 'Name: host\nVersion: 1\nRequires-Dist: Host.Device_gfx90a==1; extra == "gfx90a"\n\ntext'
    files = {"lib/libp.so": kpack_host, "lib/librocblas.so.5": library(cc, "rocblas")}
    host = write_tree(tmp_path / "host", files | {"host-1.dist-info/METADATA": metadata})
    expected = ["missing-target gfx1030", "missing-kernel-store gfx1030", "kpack-device-code"]
    assert faults(BOTH, host) == [*expected, *["parts-not-checked gfx90a"] * 2]
    files = {
        ".kpack/p_gfx90a.kpack": synthetic.kpack("lib#0", "gfx90a"),
        **tensile(cc, "lib/rocblas/library", "gfx90a"),
    }
    device = write_tree(tmp_path / "device", files | {"d-1.dist-info/METADATA": "Name: host-device-gfx90a\n"})
    assert faults("--targets=gfx90a", host, device) == ["kpack-device-code"]


def test_each_wheel_of_a_folder_counts_as_given(cc, tmp_path):
    def wheel(name, files, requires=""):
        metadata = f"Name: {name}\nVersion: 1\nRequires-Dist: {requires}\n"
        write_tree(tmp_path, {f"{name}.whl": zipped(files | {f"{name}-1.dist-info/METADATA": metadata})})

    wheel("foo", {"librocblas.so.5": library(cc, "rocblas")}, "pytest==1; extra == 'test'")
    assert faults(tmp_path) == [MISSING]
    wheel("foo", {"librocblas.so.5": library(cc, "rocblas")}, "foo-kernels==1")
    assert faults(tmp_path) == ["parts-not-checked gfx90a gfx1030"]
    wheel("foo_kernels", {})
    assert faults(tmp_path) == [MISSING]


@pytest.mark.parametrize(("own", "other"), [("foo-1.data/platlib/", ""), ("", "foo-1.data/purelib/")])
def test_a_wheels_platlib_is_installed_beside_its_other_files(cc, tmp_path, own, other):
    files = {f"{own}foo/librocblas.so.5": library(cc, "rocblas"), **tensile(cc, f"{other}foo/rocblas/library")}
    assert faults(write_tree(tmp_path, {"foo.whl": zipped(files)}) / "foo.whl") == []


def test_a_store_without_its_library_is_judged_by_its_names(tmp_path):
    files = {"aotriton.images/amd-gfx120x/flash/attn_fwd.aks2": b"AKS2\0", "miopen/db/gfx90a68.kdb": b"SQLite\0"}
    path = write_tree(tmp_path, {"images.zip": zipped(files)}) / "images.zip"
    assert faults("--targets=gfx90a gfx1201", path) == []
    assert faults("--targets=gfx942 gfx1201", path) == ["missing-target gfx942"]
    said = run("dh-rocm", "inspect", path).stdout
    assert ("gfx90a gfx1200 gfx1201" in said, "no device code" in said) == (True, False)
