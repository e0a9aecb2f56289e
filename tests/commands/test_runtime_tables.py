"""What the check knows of each HIP runtime without asking it, and how it tells which one a file would use."""

import pytest
from support import synthetic
from support.commands import brief, check, run, write_tree
from support.compilers import BARE, KERNEL
from support.packages import FIELD, make_changes, make_deb, write_topology

V4, V5, V6 = (f"-mcode-object-version={version}" for version in (4, 5, 6))
UNLOADABLE = "unloadable-device-code"


@pytest.mark.parametrize(
    ("target", "flags", "version", "obstacle"),
    [
        ("gfx90a", V6, "5", "code object version 6. That needs libamdhip64.so.6"),
        ("gfx90a", V5, "5", ""),
        ("gfx90a", V5, "5.2.21153", "code object version 5. That needs HIP 5.7"),
        ("gfx90a", V5, "5.4.1", ""),
        ("gfx90a", V6, "6", ""),
        ("gfx90a", V6, "6.0.1", "code object version 6. That needs HIP 6.4"),
        ("gfx90a", V6, "6.2.1", ""),
        ("gfx90a", V6, "9", ""),
        ("gfx11-generic", "", "5", "generic targets"),
        ("gfx11-generic", "", "6", ""),
        ("gfx90a", f"{V4} --offload-compress", "5", "compressed bundle version 3. That needs libamdhip64.so.6"),
        ("gfx90a", "--offload-compress", "6", ""),
        ("gfx90a", "--offload-compress", "7", ""),
    ],
)
@pytest.mark.parametrize("name", ["libamdhip64", "libamdhip64-0a1b2c3d"])
def test_only_what_holds_for_every_possible_release_is_claimed(cc, name, target, flags, version, obstacle):
    findings = check(cc.linked_to(f"{name}.so.{version}", cc.hip(target, flags)))
    assert brief(findings) == ([f"{UNLOADABLE} {target}"] if obstacle else [])
    assert all(obstacle in finding["cause"] for finding in findings)


def test_the_remedy_names_a_version_that_the_runtime_loads(cc):
    for version, newest in (("5.2.1", 4), ("5.7.1", 5), ("5", 4)):
        (finding,) = check(cc.linked_to(f"libamdhip64.so.{version}", cc.hip("gfx90a", V6)))
        assert f"-mcode-object-version={newest}," in finding["remedy"]


@pytest.mark.parametrize(
    ("generic", "gpu", "version", "is_refused"),
    [
        ("gfx11-generic", "gfx1152", "6", True),
        ("gfx11-generic", "gfx1152", "7.2.1", False),
        ("gfx9-generic", "gfx906", "6", False),
        ("gfx9-generic", "gfx906", "7.2.1", True),
        ("gfx9-generic", "gfx906", "7", False),
    ],
)
def test_a_release_may_miss_one_member_of_a_generic_target(cc, generic, gpu, version, is_refused):
    library = cc.linked_to(f"libamdhip64.so.{version}", cc.hip(generic))
    assert brief(check(f"--targets={gpu}", library)) == [f"{UNLOADABLE} {gpu}"] * is_refused


def old_code_object(flags):
    """Version 3, which today's compilers no longer write."""
    code = synthetic.code_object(flags)
    return code[:8] + b"\x01" + code[9:]


def test_version_3_cannot_leave_a_feature_open(cc, tmp_path):
    write_tree(tmp_path, {"k.hipfb": synthetic.bundle({"gfx906": old_code_object(0x32F)})})
    (finding,) = check(tmp_path)
    assert brief([finding]) == [f"{UNLOADABLE} gfx906"]
    assert "loads only on gfx906:sramecc+:xnack+" in finding["cause"]
    assert check("--targets=gfx906:sramecc+:xnack+", tmp_path) == []
    write_tree(tmp_path, {"k.hipfb": synthetic.bundle({"gfx906": old_code_object(0x22F)})})
    assert brief(check(tmp_path)) == ["half-covered-target gfx906"]
    write_tree(tmp_path, {"k.hipfb": synthetic.bundle({"gfx1030": old_code_object(0x36)})})
    assert check(tmp_path) == []
    write_tree(tmp_path, {"libhost.so": cc.linked_to("libamdhip64.so.7")})
    assert "cannot load code object version 3." in check(tmp_path)[0]["cause"]


@pytest.mark.parametrize(
    ("gpu", "version", "is_known"),
    [
        ("gfx1201", "5", False),
        ("gfx1100", "5", True),
        ("gfx1100", "5.2.1", False),
        ("gfx950", "6", False),
        ("gfx950", "7", True),
        ("gfx1250", "7.2.1", False),
        ("gfx1250", "7", True),
    ],
)
def test_a_gpu_that_the_runtime_does_not_know(cc, gpu, version, is_known):
    library = cc.linked_to(f"libamdhip64.so.{version}", cc.hip(gpu, V4))
    assert brief(check(library)) == ([] if is_known else [f"runtime-lacks-gpu {gpu}"])


def test_an_unknown_gpu_of_this_machine_does_no_harm_unless_it_is_the_only_one(cc, tmp_path):
    def native(code, *gpus):
        env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "kfd", *gpus)}
        library = cc.linked_to("libamdhip64-0a1b2c3d.so.5.7.1", cc.hip(code, V4))
        return brief(check("--targets=native", make_deb(tmp_path, "foo", {"lib.so": library}), env=env))

    assert native("gfx1030", "gfx1030", "gfx1150") == ["runtime-lacks-gpu gfx1150"]
    assert native("gfx1150", "gfx1150") == [f"{UNLOADABLE} gfx1150"]


@pytest.mark.parametrize("flags", [f"{BARE} {V6}", f"--cuda-device-only {V4} --offload-compress", V6])
def test_code_that_links_to_no_runtime_goes_with_the_nearest_file_that_does(cc, tmp_path, flags):
    files = {
        "old/libhost.so": cc.linked_to("libamdhip64.so.5"),
        "old/kernels/k": cc.hip("gfx1030", flags),
        "new/libhost.so": cc.linked_to("libamdhip64.so.6"),
        "new/kernels/k": cc.hip("gfx1030", flags),
        "neither/k": cc.hip("gfx1030", flags),
    }
    assert [(each["tag"], each["path"]) for each in check(write_tree(tmp_path, files))] == [
        (UNLOADABLE, "old/kernels/k")
    ]
    assert check(tmp_path / "old/kernels/k") == []


def test_a_package_of_kernels_goes_with_its_sources_other_packages(cc, tmp_path):
    host = {"usr/lib/libhost.so": cc.linked_to("libamdhip64.so.5")}
    data = make_deb(
        tmp_path, "foo-data", {"usr/share/k.co": cc.bare("gfx1030", V6)}, f"Source: foo\n{FIELD}: gfx1030\n"
    )
    assert check(data) == check(data, make_deb(tmp_path, "other", host)) == []
    upload = make_changes(tmp_path, data, make_deb(tmp_path, "foo", host))
    assert brief(check(upload)) == [f"{UNLOADABLE} gfx1030"]


def test_a_runtime_in_the_input_tells_its_version(cc, tmp_path):
    user = {"usr/lib/libuser.so": cc.linked_to("libamdhip64.so.5", cc.hip("gfx90a", V5))}
    tree = write_tree(tmp_path / "tree", user)
    assert check(tree) == []
    write_tree(tree, {"usr/lib/libamdhip64.so.5.2.21153": ""})
    assert "HIP 5.2.21153, which cannot load" in check(tree)[0]["cause"]
    runtime = make_deb(tmp_path, "libamdhip64-5", {"usr/lib/libamdhip64.so.5.2.7": ""})
    findings = check(make_deb(tmp_path, "foo", user, f"{FIELD}: gfx90a\n"), runtime)
    assert "HIP 5.2.7, which cannot load" in findings[0]["cause"]


def test_a_run_path_tells_the_version(cc, tmp_path):
    library = cc.linked_to("libamdhip64.so.5", cc.hip("gfx90a", V5), "-Wl,-rpath,$ORIGIN/../private")
    write_tree(tmp_path, {"lib/libuser.so": library, "private/libamdhip64.so.5.2.9": cc.c("int stub;", "-shared")})
    (tmp_path / "private/libamdhip64.so.5").symlink_to("libamdhip64.so.5.2.9")
    assert "HIP 5.2.9, which cannot load" in check(tmp_path / "lib/libuser.so")[0]["cause"]


def test_a_dependency_tells_the_soname_and_the_oldest_version(cc, tmp_path):
    def findings(depends, file, target):
        return brief(check(make_deb(tmp_path, "foo", {"k": file}, f"{FIELD}: {target}\nDepends: {depends}\n")))

    assert findings("libamdhip64-5 (>= 5.2)", cc.bare("gfx90a", V6), "gfx90a") == [f"{UNLOADABLE} gfx90a"]
    assert findings("libamdhip64-5 | libamdhip64-6", cc.bare("gfx90a", V6), "gfx90a") == []
    code = synthetic.code_object(0x540)
    assert findings("libamdhip64-6 (>= 6.1.5)", code, "gfx940") == []
    assert findings("libamdhip64-6, libother (>= 6.4)", code, "gfx940") == []
    assert findings("libc6, libamdhip64-6 (>= 6.4.3~)", code, "gfx940") == ["runtime-lacks-gpu gfx940"]


def test_no_measured_release_reads_kpack(cc, tmp_path):
    write_tree(tmp_path, {"reference": synthetic.kpack_reference("lib.so", "foo.kpack")})
    sections = ["--remove-section=.hip_fatbin", f"--add-section=.rocm_kpack_ref={tmp_path}/reference"]
    for version, errors in (("6", [f"{UNLOADABLE} gfx90a"]), ("7", [])):
        host = cc.make_copy(cc.linked_to(f"libamdhip64.so.{version}", cc.hip()), *sections)
        tree = write_tree(tmp_path / "tree", {"lib.so": host, "foo.kpack": synthetic.kpack("lib.so", "gfx90a")})
        assert brief(check(tree)) == [*errors, "kpack-device-code"]


@pytest.mark.parametrize(
    ("version", "flags", "tag"),
    [("6", "", "missing-kernels"), ("6", "--offload-compress", ""), ("7", "", ""), ("", "", "")],
)
def test_hip_6_4_takes_generic_code_that_comes_first(cc, version, flags, tag):
    tuned = '#if !__HIP_DEVICE_COMPILE__ || __gfx1030__\nextern "C" __attribute__((global)) void tuned() {}\n#endif\n'
    code = cc.source(KERNEL + tuned, "gfx1030 gfx10-3-generic", flags)
    findings = check("--targets=gfx1030", cc.linked_to(f"libamdhip64.so.{version}", code) if version else code)
    assert brief(findings) == ([f"{tag} gfx1030"] if tag else [])
    assert all("takes the first entry that fits" in finding["cause"] for finding in findings)


def test_code_without_kernels_is_an_error_only_if_each_release_takes_it(cc, tmp_path):
    def findings(version, own, generic):
        code = {
            "gfx10-3-generic": synthetic.code_object(0x53, kernels=generic),
            "gfx1030": synthetic.code_object(0x36, kernels=own),
        }
        host = cc.linked_to(f"libamdhip64.so{version}")
        return check("--targets=gfx1030", write_tree(tmp_path, {"k": synthetic.bundle(code), "host.so": host}))

    assert brief(findings(".6.4", ["k"], [])) == brief(findings(".7", [], ["k"])) == ["missing-target gfx1030"]
    assert findings(".6.4", [], ["k"]) == findings(".7", ["k"], []) == []
    assert brief(findings("", [], ["k"])) == ["missing-kernels gfx1030"]


@pytest.mark.parametrize(
    ("gpus", "override", "code", "remedy"),
    [
        ("gfx1102", "11.0.0", "gfx1102", "Unset HSA_OVERRIDE_GFX_VERSION"),
        ("gfx1103", "", "gfx1100", "HSA_OVERRIDE_GFX_VERSION=11.0.0"),
        ("gfx1103", "", "gfx1100 gfx1102", "HSA_OVERRIDE_GFX_VERSION=11.0.2"),
        ("gfx1103", "10.3.0", "gfx1100", "HSA_OVERRIDE_GFX_VERSION=11.0.0"),
        ("gfx1103", "", "gfx1030", ""),
        ("gfx90a", "", "gfx908 gfx900", ""),
        ("gfx1103 gfx90a", "", "gfx1100 gfx90a", ""),
    ],
)
def test_the_override_is_named_as_the_cause_or_as_the_usual_cure(cc, tmp_path, gpus, override, code, remedy):
    env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "kfd", *gpus.split())}
    if override:
        env["HSA_OVERRIDE_GFX_VERSION"] = override
    deb = make_deb(tmp_path, "foo", {"a.o": cc.hip(code)})
    (finding,) = check("--targets=native", deb, env=env)
    assert remedy in finding["remedy"]
    assert ("HSA_OVERRIDE" in finding["remedy"], "HSA_OVERRIDE" in finding["cause"]) == (bool(remedy), bool(override))


def test_an_override_for_one_gpu_is_named_by_its_own_variable(cc, tmp_path):
    env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "kfd", "gfx1101"), "HSA_OVERRIDE_GFX_VERSION_1": "11.0.0"}
    report = run("dh_rocm_check", "--targets=native", cc.hip("gfx1101"), env=env, status=1).stdout
    assert "Unset HSA_OVERRIDE_GFX_VERSION_1" in " ".join(report.split())


def test_hip_5_ignores_an_override_for_one_gpu(cc, tmp_path):
    env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "kfd", "gfx906"), "HSA_OVERRIDE_GFX_VERSION_1": "9.0.8"}

    def findings(version):
        library = cc.linked_to(f"libamdhip64.so.{version}", cc.hip("gfx908", V4))
        return check("--targets=native", make_deb(tmp_path, "foo", {"lib.so": library}), env=env)

    assert findings(6) == []
    (finding,) = findings(5)
    assert (brief([finding]), "ignores HSA_OVERRIDE_GFX_VERSION_1" in finding["cause"]) == (
        ["missing-target gfx906"],
        True,
    )


def test_an_empty_override_is_an_error(cc, tmp_path):
    env = {"DH_ROCM_KFD_TOPOLOGY": write_topology(tmp_path / "kfd", "gfx90a"), "HSA_OVERRIDE_GFX_VERSION": ""}
    assert "or unset it" in run("dh_rocm_check", "--targets=native", cc.hip(), env=env, status=2).stderr
