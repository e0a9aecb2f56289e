"""dh-rocm thin, on folders and packages."""

import json
import os
import resource

import pytest
from support import synthetic
from support.commands import check, inspect, run, snapshot, write_tree
from support.packages import FIELD, make_deb, write_topology
from support.runtime import V4, linked, loaded


@pytest.fixture
def contents(cc):
    return {
        "usr/lib/libfoo.so.1": linked(cc, cc.hip(flags=V4), cc.hip(flags=V4, name="other")),
        "usr/lib/foo/k_gfx90a.hsaco": cc.bare("gfx90a", V4),
        "usr/lib/foo/k_gfx1030.hsaco": cc.bare("gfx1030", V4),
        "usr/share/miopen/db/gfx1030_36.kdb": "data",
        "usr/lib/foo/gfx1030.py": "code",
        "usr/share/gfx1030-results/thesis.tex": "text",
        "usr/share/doc/libfoo1/copyright": "free",
    }


@pytest.fixture
def tree(tmp_path, contents):
    tree = write_tree(tmp_path / "tree", contents)
    (tree / "usr/lib/libfoo.so.1").chmod(0o750)
    os.link(tree / "usr/lib/libfoo.so.1", tree / "usr/lib/twin.so")
    (tree / "usr/lib/libfoo.so").symlink_to("libfoo.so.1")
    return tree


def thin(*arguments, **options):
    return run("dh-rocm", "thin", "--targets", "gfx90a", *arguments, **options)


def test_a_copy_of_a_folder_and_the_same_in_place(tree, tmp_path):
    before = snapshot(tree)
    planned = json.loads(thin("--in-place", "--no-act", "--json", tree).stdout)
    assert " before, " in thin("-o", tmp_path / "copy", tree).stdout.splitlines()[-1]
    assert snapshot(tree) == before
    assert json.loads(thin("--in-place", "--json", tree).stdout) == planned
    after = snapshot(tree)
    assert after == snapshot(tmp_path / "copy")
    assert before.keys() - after.keys() == {"usr/lib/foo/k_gfx1030.hsaco", "usr/share/miopen/db/gfx1030_36.kdb"}
    assert {tuple(file["targets"]) for file in inspect(tree).values()} == {("gfx90a",)}
    assert planned["size_after"] == sum(
        len(entry[1]) for path, entry in after.items() if "twin" not in path and path[-2:] != "so"
    )
    for folder in (tree, tmp_path / "copy"):
        assert loaded(folder) == ["gfx90a"]
        assert (folder / "usr/lib/twin.so").samefile(folder / "usr/lib/libfoo.so.1")
        assert (folder / "usr/lib/twin.so").stat().st_mode == 0o100750


def test_native(tree, tmp_path):
    env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "topology", "gfx1030")}
    run("dh-rocm", "thin", "--targets=native", "--in-place", tree, env=env)
    assert {tuple(file["targets"]) for file in inspect(tree).values()} == {("gfx1030",)}


def test_a_hard_link_elsewhere_keeps_a_file_whole(tree):
    before = snapshot(tree)
    assert "hard link elsewhere" in thin("--in-place", tree / "usr/lib/libfoo.so.1").stdout
    assert snapshot(tree) == before


@pytest.mark.parametrize("fault", ["lacks a target", "is damaged", "File too large"])
def test_after_an_error_nothing_is_written(cc, tree, tmp_path, fault):
    extra = {"lacks a target": cc.library(cc.hip(), cc.hip("gfx1030", name="other")).read_bytes()}
    extra["is damaged"] = (tree / "usr/lib/libfoo.so.1").read_bytes()[:9000]
    write_tree(tree, {"usr/lib/z.so": extra.get(fault, b"")})
    before = snapshot(tmp_path)

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    for destination in (["--in-place"], ["-o", tmp_path / "copy"]):
        said = thin(*destination, tree, status=1, preexec_fn=fill_the_disk).stderr
        assert (fault in said, ".dh-rocm-thin" in said) == (True, False)
        assert snapshot(tmp_path) == before
    thin("--in-place", "-Xz.so", tree)


def code(*kernels):
    return synthetic.code_object(flags=0, kernels=kernels)


@pytest.mark.parametrize(
    ("asked", "files"),
    [
        ("gfx90a", {"k": {"gfx90a": code(), "gfx1030": code(), "gfx1100": code("k")}}),
        ("gfx90a", {"k": {"gfx900": code(), "gfx906": code("k"), "gfx908": code("k"), "gfx90a": code()}}),
        ("gfx1100", {"k": {"gfx900": code("k"), "gfx11-generic": code()}}),
        (
            "gfx1030",
            {
                "k_gfx90a.co": {"gfx90a:xnack+": code("k"), "gfx90a:xnack-": code("k")},
                "k_gfx1030.co": {"gfx1030": code()},
            },
        ),
    ],
)
def test_code_that_stays_must_have_the_kernels_of_code_that_goes(tmp_path, asked, files):
    tree = write_tree(tmp_path / "tree", {name: synthetic.bundle(payloads) for name, payloads in files.items()})
    assert "lacks a target" in run("dh-rocm", "thin", "--targets", asked, "--in-place", tree, status=1).stderr


@pytest.mark.parametrize("damaged", ["gfx900", "gfx90a", "gfx1100"])
def test_damage_is_an_error_in_code_that_goes_too(tmp_path, damaged):
    payloads = {target: code("k") for target in ("gfx900", "gfx90a", "gfx1100")}
    payloads[damaged] = code("k")[:-3]  # its header and section table are whole
    tree = write_tree(tmp_path / "tree", {"k": synthetic.bundle(payloads)})
    assert "is damaged" in run("dh-rocm", "thin", "--targets=gfx90a", "--in-place", tree, status=1).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("tree", "either -o OUTPUT, or --in-place"),
        ("-o tree/usr/copy tree", "inside it"),
        ("-o tree/usr/lib/libfoo.so tree/usr/lib/libfoo.so.1", "is the input"),
        ("-o tree/usr/share tree/usr/lib", "in the way"),
    ],
)
def test_wrong_calls(tree, words, message):
    assert message in thin(*words.split(), cwd=tree.parent, status=2).stderr


def test_a_deb_becomes_a_drop_in(contents, tmp_path, root):
    control = {"DEBIAN/conffiles": "/etc/foo.conf\n", "etc/foo.conf": "x", "DEBIAN/shlibs": "libfoo 1 libfoo1\n"}
    fat = make_deb(tmp_path, "libfoo1", contents | control, f"Provides: foo\n{FIELD}: gfx90a gfx1030\n")
    user = make_deb(tmp_path, "user", {}, "Depends: libfoo1 (= 1)\n")
    thin("-o", tmp_path, fat)
    result = tmp_path / "libfoo1-gfx90a_1_amd64.deb"
    thin("-o", tmp_path / "again.deb", fat)
    assert loaded(tmp_path / "again.deb") == ["gfx90a"]
    assert result.read_bytes() == (tmp_path / "again.deb").read_bytes()
    fields = run("dpkg-deb", "-f", result, "Package", "Provides", "Conflicts", "Replaces", FIELD).stdout
    assert [line.partition(": ")[2] for line in fields.splitlines()] == [
        "libfoo1-gfx90a", "foo, libfoo1 (= 1)", "libfoo1", "libfoo1", "gfx90a"
    ]  # fmt: skip
    assert check("--fail-on=warning", result, fat) == []
    tags = run("lintian", "--show-overrides", "--fail-on=none", "--tags=unknown-field", result).stdout
    assert [line[:2] for line in tags.splitlines() if ": unknown-field" in line] == ["O:"]
    run("dpkg", *root.options, "-i", fat, user)
    run("dpkg", *root.options, "-i", result)
    assert (sorted(root.installed()), root.dpkg("--verify")) == (["libfoo1-gfx90a", "user"], "")
    assert inspect(root.path / "usr")["lib/libfoo.so.1"]["targets"] == ["gfx90a"]
    assert (root.path / "usr/share/doc/libfoo1-gfx90a/copyright").read_text() == "free"
    used = int(run("du", "-sk", "--apparent-size", root.path / "usr/lib/libfoo.so.1").stdout.split()[0])
    assert used < int(run("dpkg-deb", "-f", result, "Installed-Size").stdout) < used + 30
    assert "lacks a target" in run("dh-rocm", "thin", "--targets=gfx1030", "-o", tmp_path, result, status=1).stderr


def test_kernels_that_a_kept_gpu_lacks_draw_a_warning(tmp_path):
    files = {"k": synthetic.bundle({"gfx90a": code("a"), "gfx1030": code("a", "b")})}
    tree = write_tree(tmp_path / "tree", files)
    assert "missing-kernels gfx90a [k]" in thin("-o", tmp_path / "copy", tree).stderr
    assert run("dh-rocm", "thin", "--targets=gfx1030", "--in-place", tree).stderr == ""


def test_an_excluded_file_that_lacks_the_target_draws_a_warning(cc, contents, tmp_path):
    deb = make_deb(tmp_path, "libfoo1", contents | {"usr/lib/old.so": cc.library(cc.hip("gfx906"))})
    assert "missing-target gfx90a [usr/lib/old.so]" in thin("-Xold.so", "-o", tmp_path, deb).stderr
    sound = make_deb(tmp_path, "libfoo2", contents)
    assert thin("-Xlibfoo.so", "-o", tmp_path, sound).stderr == ""


def refusal_under_file_modes(tree):
    """Root gives up its right to ignore them."""
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    return run(*prefix, "dh-rocm", "thin", "--targets=gfx90a", "--in-place", tree, status=1, merge=True).stdout


def test_a_read_only_folder_of_kernels_stops_it_before_any_change(tree):
    (tree / "usr/lib/foo").chmod(0o555)
    before = snapshot(tree)
    assert "usr/lib/foo is read-only" in refusal_under_file_modes(tree)
    assert snapshot(tree) == before


def test_a_file_that_may_not_be_read_gets_its_own_remedy(tree):
    (tree / "usr/lib/foo/gfx1030.py").chmod(0)
    said = refusal_under_file_modes(tree)
    assert "Permission denied" in said
    assert "correct its permissions" in said


def test_a_thin_deb_can_be_thinned_further(contents, tmp_path):
    fat = make_deb(tmp_path, "libfoo1", contents)
    run("dh-rocm", "thin", "--targets=gfx90a gfx1030", "-o", tmp_path / "two.deb", fat)
    thin("-o", tmp_path / "one.deb", tmp_path / "two.deb")
    thin("-o", tmp_path / "direct.deb", fat)
    fields = [run("dpkg-deb", "-f", tmp_path / name).stdout.splitlines() for name in ("one.deb", "direct.deb")]
    assert sorted(fields[0]) == sorted(fields[1])


def test_code_that_the_runtime_would_refuse_is_not_kept_in_silence(cc, tmp_path):
    library = cc.linked_to("libamdhip64.so.5", cc.hip(flags="-mcode-object-version=6"))
    assert "unloadable-device-code gfx90a" in thin("-o", tmp_path / "thin.so", library).stderr


GENERATED = [
    "k/TensileLibrary_Type_SS_gfx1030.dat.zlib",
    "k/TensileLibrary_gfx1030.yaml",
    "aotriton.images/amd-gfx11xx/flash/attn_fwd/F___gfx11xx.aks2",
    "aotriton.images/amd-gfx942/flash/attn_fwd.zip",
    "miopen/db/gfx90878.kdb",
    "miopen/db/gfx906_60.HIP.fdb.txt",
]
WRITTEN_BY_HAND = [
    *(f"k/gemm_gfx1030.{suffix}" for suffix in ("s", "cl", "cu", "dat", "json", "pdf")),
    "k/build-gfx1030",
    "k/gfx1030/notes",
    "aotriton.images/amd-gfx942/README",
    "miopen/db/gfx906_60.udb.txt",
    "mine/gfx908.kdb",
    "mine/TensileLibrary_gfx1030.yaml",
    "k/TensileLibraryGen_gfx1030.yaml",
    "miopen/db/gfx1030_train.model",
]


@pytest.mark.parametrize("kind", ["folder", "deb"])
def test_only_known_code_and_data_go_and_the_rest_is_listed(cc, tmp_path, kind):
    files = {f"k/gemm_{gfx}.hsaco": cc.bare(gfx) for gfx in ("gfx90a", "gfx1030")}
    files |= dict.fromkeys([*GENERATED, *WRITTEN_BY_HAND, "miopen/db/gfx90a68.kdb", "k/gemm_gfx90a.s"], "text")
    source = write_tree(tmp_path / "tree", files) if kind == "folder" else make_deb(tmp_path, "foo", files)
    report = json.loads(thin("--json", "-o", tmp_path / "result", source).stdout)
    assert [file["path"] for file in report["files"]] == sorted([*GENERATED, "k/gemm_gfx1030.hsaco"])
    assert [file["path"] for file in report["left_alone"]] == sorted(WRITTEN_BY_HAND)
    said = thin("--no-act", "-o", tmp_path / "other", source).stdout
    assert all(f"{path} is left alone: it names another GPU" in said for path in WRITTEN_BY_HAND)


def test_a_store_may_be_the_input_and_a_link_goes_only_with_what_it_leads_to(cc, tmp_path):
    folder = write_tree(tmp_path / "miopen/db", {"gfx908.kdb": "data", "mine": "text", "k/gfx908/a": cc.bare("gfx908")})
    write_tree(folder, {"k/gfx90a/a": cc.bare("gfx90a")})
    for link, text in {"gfx906.kdb": "gfx908.kdb", "notes-gfx900": "mine", "k/gfx906": "gfx908"}.items():
        (folder / link).symlink_to(text)
    thin("--in-place", folder)
    assert snapshot(folder).keys() == {"notes-gfx900", "mine", "k/gfx90a/a"}


def test_the_report_names_what_is_kept_and_the_spirv_that_goes(tmp_path):
    payloads = {"gfx11-generic": code(), "gfx90a": code(), b"hip-spirv64-amd-amdhsa--amdgcnspirv": b"\3\2\x23\7" * 9}
    tree = write_tree(tmp_path / "tree", {"k": synthetic.bundle(payloads)})
    env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "topology", "gfx1101")}
    command = ["dh-rocm", "thin", "--targets=native", "--no-act", "--in-place", tree]
    said = run(*command, env=env).stdout
    assert "The targets that stay: gfx1101, as code for gfx11-generic." in said
    assert "k loses its SPIR-V" in said
    report = json.loads(run(*command, "--json", env=env).stdout)
    assert (report["targets"], report["kept"], report["lost_spirv"]) == (["gfx1101"], ["gfx11-generic"], ["k"])


def test_a_link_to_a_folder_keeps_its_files_only_if_it_is_for_a_gpu(cc, tmp_path):
    files = {f"usr/lib/k/{gpu}/k.hsaco": cc.bare(gpu) for gpu in ("gfx908", "gfx90a", "gfx1030")}
    tree = write_tree(tmp_path / "tree", files | {"usr/lib/k/gfx908/TensileLibrary_x_gfx908.dat": "data"})
    (tree / "lib").symlink_to("usr/lib")
    (tree / "current").symlink_to("lib/k/gfx908")
    said = thin("--in-place", tree).stdout
    assert sorted(path.parent.name for path in tree.glob("usr/lib/k/*/*.hsaco")) == ["gfx908", "gfx90a"]
    assert "x_gfx908.dat is left alone" in said
