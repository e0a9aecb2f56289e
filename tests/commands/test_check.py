"""dh_rocm_check on files, folders and packages."""

import json

import pytest
from support import synthetic
from support.commands import brief, check, run, table, write_tree
from support.packages import FIELD, make_changes, make_deb

BOTH = "--targets=gfx90a gfx1030"


def test_an_ignored_option_is_explained(cc):
    path = cc.hip("gfx906")
    assert brief(check("--targets", "gfx90a", path)) == ["missing-target gfx90a", "unexpected-target gfx906"]
    lines = run("dh_rocm_check", "--targets", "gfx90a", path, status=1).stdout.splitlines()
    assert lines[0] == f"E: {path}: missing-target gfx90a [{path}]"
    assert "compiler's default" in lines[1]
    assert lines[-1].split()[1:] == ["yes", "NO"]


def test_the_union_does_not_hide_one_units_gap(cc):
    library = cc.library(cc.hip(), cc.hip(name="b"), cc.hip("gfx90a", name="c"))
    (finding,) = check(library)
    assert (finding["tag"], finding["targets"]) == ("missing-target", ["gfx1030"])
    assert "1 of its 3 translation units" in finding["cause"]


@pytest.mark.parametrize(
    ("held", "expected", "findings"),
    [
        ("gfx90a:xnack+", "gfx90a", ["missing-target gfx90a"]),
        ("gfx90a:xnack+ gfx90a:xnack-", "gfx90a", []),
        ("gfx90a", "gfx90a", []),
        ("gfx90a", "gfx90a:xnack+ gfx90a:xnack-", []),
        ("gfx90a:xnack+", "gfx90a:xnack+", []),
        ("gfx90a:xnack-", "gfx90a", ["half-covered-target gfx90a"]),
        ("gfx90a:sramecc+", "gfx90a", ["half-covered-target gfx90a"]),
        ("gfx90a:xnack-", "gfx90a:xnack+", ["missing-target gfx90a:xnack+", "unexpected-target gfx90a:xnack-"]),
        ("gfx11-generic", "gfx1100 gfx1151", []),
        ("gfx9-generic", "gfx906 gfx908", ["missing-target gfx908"]),
        ("gfx1100", "gfx1100 gfx11-generic", ["missing-target gfx11-generic"]),
    ],
)
def test_coverage_follows_the_runtime(cc, held, expected, findings):
    assert brief(check(f"--targets={expected}", cc.hip(held))) == findings


def test_spirv_covers_nothing(cc):
    findings = check(BOTH, cc.hip("gfx1030 amdgcnspirv", "-use-spirv-backend"))
    assert brief(findings) == ["missing-target gfx90a", "unexpected-target amdgcnspirv"]
    assert check(cc.hip("gfx1030 amdgcnspirv", "-use-spirv-backend")) == []


def test_named_files_are_pooled_and_any_other_stands_alone(cc, tmp_path):
    ten = ["gfx908", "gfx90a", "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1200", "gfx1201"]
    write_tree(tmp_path, {f"library/k_{target}.co": cc.bare(target) for target in ten})
    assert check(tmp_path) == check(*tmp_path.glob("library/*")) == []
    assert brief(check(f"--targets={' '.join(ten)} gfx942", tmp_path)) == ["missing-target gfx942"]
    (finding,) = check(write_tree(tmp_path, {"library/transform.hsaco": cc.bare("gfx908")}))
    assert (finding["tag"], finding["path"], finding["targets"]) == (
        "missing-target",
        "library/transform.hsaco",
        ten[1:],
    )


def test_named_files_may_share_out_the_xnack_modes(cc, tmp_path):
    write_tree(tmp_path, {"k_gfx90a-xnack+.hsaco": cc.bare("gfx90a:xnack+")})
    assert brief(check("--targets=gfx90a", tmp_path)) == ["missing-target gfx90a"]
    assert check("--targets=gfx90a", write_tree(tmp_path, {"k_gfx90a-xnack-.hsaco": cc.bare("gfx90a:xnack-")})) == []


@pytest.mark.parametrize("wrong", ["gfx1030", None])
def test_each_file_in_a_targets_folder_must_serve_it(cc, tmp_path, wrong):
    files = {f"{target}/{name}": cc.hip(target) for target in ("gfx90a", "gfx1030") for name in ("a.o", "b.o")}
    files["gfx90a/b.o"] = cc.hip(wrong) if wrong else cc.c("int x;", "-c")
    finding = check(BOTH, write_tree(tmp_path, files))[0]
    assert (finding["tag"], finding["path"], finding["targets"]) == ("missing-target", "gfx90a/b.o", ["gfx90a"])


def test_a_tensile_index_for_each_target(cc, tmp_path):
    files = {
        "k_gfx1010.co": cc.bare("gfx1010"),
        "k_gfx1030.co": cc.bare("gfx1030"),
        "TensileLibrary_lazy_gfx1030.dat": synthetic.tensile_index(),
    }
    assert brief(check(write_tree(tmp_path, files))) == ["missing-tensile-index gfx1010"]


def test_mislabelled_by_entry_or_by_name(cc, tmp_path):
    code = cc.bare("gfx906").read_bytes()
    write_tree(tmp_path, {"entry/k.co": synthetic.bundle({"gfx90a": code}), "name/k_gfx90a.co": code})
    for folder in ("entry", "name"):
        assert {"mislabelled-code-object gfx90a", "missing-target gfx90a"} < set(
            brief(check("--targets=gfx90a", tmp_path / folder))
        )


def test_stubs_without_their_code(cc):
    assert brief(check(cc.make_copy(cc.library(cc.hip()), "--remove-section=.hip_fatbin"))) == ["unlinked-device-code"]
    stub = cc.c("extern char __hip_fatbin[]; char *wrapper = __hip_fatbin;", "-c")  # as clang 15 leaves it
    assert brief(check(cc.library(cc.hip(), stub))) == ["unlinked-device-code"]
    linked = cc.make(
        "clang",
        "-fgpu-rdc",
        "--hip-link",
        "-no-hip-rt",
        "-nogpulib",
        "--offload-arch=gfx90a",
        "-shared",
        cc.hip("gfx90a", "-fgpu-rdc"),
    )
    assert check(linked) == []


def test_device_debug_information_is_a_warning_with_its_size(cc):
    sections = run("readelf", "-SW", cc.bare("gfx90a", "-g")).stdout
    size = sum(int(line.partition("]")[2].split()[4], 16) for line in sections.splitlines() if " .debug_" in line)
    (finding,) = check(cc.bare("gfx90a", "-g"))
    assert (finding["tag"], finding["size"]) == ("device-debug-info", size)
    run("dh_rocm_check", "--fail-on", "warning", cc.bare("gfx90a", "-g"), status=1)
    assert check(cc.hip(flags="-g -Xarch_device -g0")) == []


def test_near_the_link_limit(tmp_path):
    size = int(1.8 * 2**30)
    path = write_tree(
        tmp_path, {"huge.o": synthetic.host_elf(synthetic.bundle({"gfx90a": synthetic.code_object(size=900)}), size)}
    )
    with (path / "huge.o").open("ab") as file:
        file.truncate(size + 1000)
    (finding,) = check(path)
    assert (finding["tag"], finding["size"], "gfx90a 900" in finding["cause"]) == ("near-link-limit", size, True)


def test_kpack(cc, tmp_path):
    write_tree(tmp_path, {"reference": synthetic.kpack_reference("libfoo.so", "foo.kpack"), "tree/readme": ""})
    run(
        "objcopy",
        "--remove-section=.hip_fatbin",
        f"--add-section=.rocm_kpack_ref={tmp_path}/reference",
        cc.library(cc.hip()),
        tmp_path / "tree/libfoo.so",
    )
    tree = tmp_path / "tree"
    assert brief(check(tree)) == ["kpack-device-code"]
    assert brief(check(BOTH, tree))[0] == "missing-target gfx90a gfx1030"
    write_tree(tree, {"foo.kpack": synthetic.kpack("libfoo.so", "gfx90a")})
    assert brief(check(BOTH, tree))[0] == brief(check(BOTH, tree / "libfoo.so"))[0] == "missing-target gfx1030"
    write_tree(tree, {"foo.kpack": synthetic.kpack("libfoo.so", "gfx90a", "gfx1030")})
    assert brief(check(BOTH, tree)) == ["kpack-device-code"]


def test_packages_without_device_code(cc, tmp_path):
    def verdict(name, file, fields=f"{FIELD}: gfx90a\n"):
        return brief(check(make_deb(tmp_path, name, {"usr/lib/file": file}, fields)))

    run("objcopy", "--only-keep-debug", cc.library(cc.hip(flags="-g")), tmp_path / "debug")
    assert verdict("empty", cc.linked_to("librocksdb.so.7")) == ["no-device-code gfx90a"]
    assert verdict("wrapper", cc.linked_to("librocblas.so.4")) == ["host-only"]
    assert verdict("static", cc.c("int hipblasCreate(); int f() { return hipblasCreate(); }", "-c")) == ["host-only"]
    assert verdict("foo-dbgsym", tmp_path / "debug") == verdict("plain", tmp_path / "debug", "") == []
    cuda = synthetic.bundle({b"hip-nvptx64-nvidia-cuda--sm_80": b"ptx"})
    assert verdict("cuda", cuda) == ["no-device-code gfx90a", "foreign-device-code"]
    assert run("dh_rocm_check", tmp_path / "plain.deb").stdout == ""
    assert run("dh_rocm_check", tmp_path / "empty.deb", status=1).stdout.splitlines()[-1].split()[:2] == ["empty", "NO"]


def test_the_field_gives_the_expected_targets(cc, tmp_path):
    def deb(fields):
        return make_deb(tmp_path, "libfoo1", {"usr/lib/a.o": cc.hip()}, fields)

    assert brief(check(deb(""))) == ["undeclared-device-code"]
    (finding,) = check(deb(f"{FIELD.lower()}: gfx908 gfx90a gfx1030\n"))
    assert (finding["package"], finding["path"], finding["targets"]) == ("libfoo1", "usr/lib/a.o", ["gfx908"])
    assert check(BOTH, tmp_path / "libfoo1.deb") == []
    assert "Did you mean gfx906" in run("dh_rocm_check", deb(f"{FIELD}: gfx9O6\n"), status=2).stderr


def test_overrides_in_a_deb(cc, tmp_path):
    files = {
        "usr/lib/tests/a b.o": cc.hip("gfx90a"),
        "usr/lib/real.o": cc.hip("gfx90a"),
        "usr/share/dh-rocm/overrides/foo": "# Fixtures\r\nmissing-target usr/lib/tests/a *  # why\r\nlater-tag\n",
    }
    report = json.loads(
        run("dh_rocm_check", "--json", make_deb(tmp_path, "foo", files, f"{FIELD}: gfx90a gfx1030\n"), status=1).stdout
    )
    assert [finding["path"] for finding in report["findings"]] == ["usr/lib/real.o"]
    assert [finding["path"] for finding in report["overridden"]] == ["usr/lib/tests/a b.o"]


def test_many_files_with_one_fault_are_one_finding(cc, tmp_path):
    (finding,) = check(BOTH, write_tree(tmp_path, {f"lib/{n}.o": cc.hip("gfx90a") for n in range(50)}))
    assert (finding["path"], len(finding["paths"])) == ("lib", 50)


@pytest.fixture
def split_set(cc, tmp_path):
    both = f"{FIELD}: gfx90a gfx1030\n"
    debs = [
        make_deb(tmp_path, "foo", {}, f"{both}Depends: foo-gfx-all | foo-gfx90a | foo-gfx1030\n"),
        make_deb(tmp_path, "foo-common", {"usr/include/foo.h": ""}, both),
        make_deb(tmp_path, "foo-dev", {}, f"{both}Depends: foo (= 1)\n"),
        make_deb(tmp_path, "foo-doc", {"usr/share/doc/foo": ""}),
        make_deb(tmp_path, "foo-gfx-all", {}, "Depends: foo-gfx90a, foo-gfx1030\n"),
    ]
    for target in ("gfx90a", "gfx1030"):
        debs.append(
            make_deb(tmp_path, f"foo-{target}", {f"usr/lib/{target}/a.o": cc.hip(target)}, f"{FIELD}: {target}\n")
        )
    return debs


def test_an_upload_is_judged_together(tmp_path, split_set):
    changes = make_changes(tmp_path, *split_set)
    assert check(changes) == check(BOTH, changes) == check(*split_set) == []
    signature = "\n-----BEGIN PGP SIGNATURE-----\n\nAAAA\n-----END PGP SIGNATURE-----\n"
    changes.write_text(f"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n{changes.read_text()}{signature}")
    table = {line.split()[0]: line.split()[1:3] for line in run("dh_rocm_check", changes).stdout.splitlines()}
    assert (table["foo"], table["foo-gfx90a"], table["foo-doc"]) == (["yes", "yes"], ["yes", "-"], ["-", "-"])


def test_a_missing_member_fails_an_upload_but_not_a_selection(tmp_path, split_set):
    assert "missing-target gfx1030" in brief(check(make_changes(tmp_path, *split_set[:-1])))
    assert brief(check(split_set[0])) == ["parts-not-checked gfx90a gfx1030"]
    assert check(split_set[-1]) == []
    assert "missing-target gfx908" in brief(check("--targets=gfx908", split_set[0]))


def test_per_gpu_packages_made_by_hand(cc, tmp_path):
    def upload(**files):
        parts = {"gfx90a": {"usr/lib/a.o": cc.hip("gfx90a")} | files, "gfx1030": {"usr/lib/a.o": cc.hip("gfx1030")}}
        debs = [make_deb(tmp_path, f"foo-{gfx}", own, f"{FIELD}: {gfx}\n") for gfx, own in parts.items()]
        return brief(check(make_changes(tmp_path, *debs)))

    assert upload() == []
    assert upload(b=cc.hip("gfx1030"))[0] == upload(b=cc.bare("gfx1030"))[0] == "missing-target gfx90a"


def test_code_in_the_wrong_part(cc, tmp_path):
    swapped = {"gfx90a": "gfx1030", "gfx1030": "gfx90a"}
    debs = [make_deb(tmp_path, f"foo-{a}", {f"k_{b}.co": cc.bare(b)}, f"{FIELD}: {a}\n") for a, b in swapped.items()]
    assert brief(check(*debs)) == ["missing-target gfx1030", "missing-target gfx90a"]


def test_a_source_only_upload(tmp_path):
    changes = make_changes(tmp_path, write_tree(tmp_path, {"foo.dsc": "Format: 3.0\n"}) / "foo.dsc")
    assert "nothing to check" in run("dh_rocm_check", changes).stdout


def test_one_bad_input_does_not_stop_the_rest(cc, tmp_path):
    good = make_deb(tmp_path, "good", {"a.o": cc.hip()}, f"{FIELD}: gfx90a gfx1030\n")
    changed = make_deb(tmp_path, "changed", {})
    changes = make_changes(tmp_path, changed, good)
    make_deb(tmp_path, "changed", {"other": ""})
    result = run("dh_rocm_check", tmp_path / "absent.deb", changes, status=2)
    assert "absent.deb: No such file" in result.stderr
    assert "changed.deb is not the file that the .changes lists" in result.stderr
    assert result.stdout.splitlines()[-1].split() == ["good", "yes", "yes"]


def test_no_path_outside_a_source_tree(tmp_path):
    assert "Name a file" in run("dh_rocm_check", cwd=tmp_path, status=2).stderr


def test_an_executable_stack(cc):
    assert brief(check(cc.library(cc.hip(), "-Wl,-z,execstack"))) == ["executable-stack"]


def test_relocatable_halves_cannot_be_linked_for_the_plain_name(cc):
    halves = "gfx90a:xnack+ gfx90a:xnack-"
    assert brief(check("--targets=gfx90a", cc.hip(halves, "-fgpu-rdc"))) == ["half-covered-target gfx90a"]
    assert check(f"--targets={halves}", cc.hip(halves, "-fgpu-rdc")) == []


def test_the_table_agrees_with_the_status(cc, tmp_path):
    spirv = cc.hip("amdgcnspirv", "-use-spirv-backend")
    assert (table("--targets=amdgcnspirv", spirv), table("--targets=gfx90a", spirv)) == (["yes"], ["NO"])
    assert table(cc.linked_to("libamdhip64.so.5", cc.hip())) == ["NO", "NO"]
    files = {"a.o": cc.hip("gfx90a"), "usr/share/dh-rocm/overrides/foo": "missing-target"}
    assert table("--targets=gfx90a gfx1030", write_tree(tmp_path, files)) == ["yes", "(no)"]


def test_a_folder_of_packages_and_an_exclusion(cc, tmp_path):
    make_deb(write_tree(tmp_path / "out", {}), "good", {"a.co": cc.bare("gfx90a")}, f"{FIELD}: gfx90a\n")
    assert check("--targets=gfx90a", tmp_path / "out") == []
    cut = make_deb(write_tree(tmp_path / "samples", {}), "cut", {"a.co": cc.bare("gfx90a").read_bytes()[:600]})
    assert brief(check("-Xsamples", cut)) == ["unreadable-device-code"]


def test_a_root_with_apts_cache_and_other_gpus_folders(cc, tmp_path):
    root = write_tree(tmp_path / "root", {f"lib/{gpu}/a.o": cc.hip(gpu) for gpu in ("gfx908", "gfx90a", "gfx1030")})
    cache = write_tree(root / "var/cache/apt/archives", {})
    make_deb(cache, "editor", {"usr/bin/editor": "#!/bin/sh\n"})
    (finding,) = check("--targets=gfx90a", root)
    assert (brief([finding]), finding["path"]) == (["unexpected-target gfx908 gfx1030"], "lib")
    assert sorted(finding["paths"]) == ["lib/gfx1030/a.o", "lib/gfx908/a.o"]
    assert "no-device-code gfx90a" in brief(check("--targets=gfx90a", cache))
    make_deb(cache, "boastful", {}, f"{FIELD}: gfx90a\n")
    assert "no-device-code gfx90a" in brief(check("--targets=gfx90a", root))


def test_closed_output(cc):
    assert run("sh", "-c", f"dh_rocm_check --targets=gfx908 {cc.hip()} >&-", status=1).stderr == ""


@pytest.mark.parametrize("soname", ["libmigraphx_c.so.3", "librpp.so.1", "libamdhip64-0a1b2c3d.so.6"])
def test_more_of_rocms_libraries(cc, tmp_path, soname):
    library = cc.linked_to(soname, cc.caller_of("hipInit"))
    assert brief(check(make_deb(tmp_path, "foo", {"a": library}, f"{FIELD}: gfx90a\n"))) == ["host-only"]


@pytest.mark.parametrize(
    ("function", "verdict"),
    [
        ("hipMalloc", "host-only"),
        ("hiprtcCompileProgram", "host-only"),
        ("_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_t", "host-only"),
        ("chipSelect", "no-device-code gfx90a"),
        ("__gnu_h2f_ieee", "no-device-code gfx90a"),
    ],
)
def test_a_link_to_the_hip_runtime_counts_only_with_a_call(cc, tmp_path, function, verdict):
    library = cc.library(cc.caller_of(function), "-Wl,--no-as-needed", "-lamdhip64")
    assert brief(check(make_deb(tmp_path, "foo", {"a": library}, f"{FIELD}: gfx90a\n"))) == [verdict]
    assert brief(check("--targets=gfx90a", library)) == [verdict]
