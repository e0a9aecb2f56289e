"""dh-rocm archive, on the real apt."""

import json

import pytest
from support.apt import apt_archive, entry
from support.commands import run
from support.packages import FIELD, make_deb, write_topology

HIP = "libamdhip64-6"
OLD = "gfx90a gfx1030"
LISTS = (
    entry(HIP, "hip", "libhsa-runtime64-1"),
    entry("libzblas1", "zblas (1.0-1)", HIP, OLD),
    entry("libzblas-dev", "zblas", "libzblas1"),
    entry("libzblas1-dbgsym", "zblas", "libzblas1", OLD),
    entry("libwrapper1", "wrapper", "libc6,\n libzblas1 (>= 1)"),
    entry("libsolver1", "asolver", f"{HIP}, libplain1", OLD),
    entry("libplain1", "plain", "libwrapper1"),
    entry("libready1", "ready", HIP, "gfx90a gfx12-generic"),
    entry("libwaiting1", "waiting", "libzblas1", "gfx1201"),
    entry("libxnack1", "xnack", HIP, "gfx90a:xnack+ gfx1201"),
    entry("libsilent1", "silent", HIP),
    entry("libforeign1", "foreign", HIP, OLD, architecture="arm64"),
    entry("editor", depends="libc6 | librocblas4, procmail"),
)


def answers(env, *arguments, status=0):
    report = json.loads(run("dh-rocm", "archive", "--json", *arguments, env=env, status=status).stdout)
    return {each["package"]: " ".join(each["targets"].values()) for each in report["packages"]}


def rebuilds(env, targets="gfx1201"):
    return run("dh-rocm", "archive", "--targets", targets, "--rebuilds", env=env)


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    return apt_archive(tmp_path_factory.mktemp("apt"), *LISTS)


def test_each_package_that_uses_rocm_is_held_against_each_gpu(env):
    assert answers(env, "--targets", "gfx90a gfx1201") == {
        "libzblas1": "yes no",
        "libwrapper1": "unknown unknown",
        "libsolver1": "yes no",
        "libready1": "yes yes",
        "libwaiting1": "no dependency",
        "libxnack1": "no yes",
        "libsilent1": "unknown unknown",
    }


def test_the_table(env):
    lines = run("dh-rocm", "archive", "--targets", "gfx1201", "waiting", "libsilent1", "zblas", env=env).stdout
    assert lines.splitlines()[:4] == [
        "source   package      gfx1201",
        "silent   libsilent1   ?",
        "waiting  libwaiting1  dep      (held back by libzblas1)",
        "zblas    libzblas1    NO",
    ]
    assert "--measure" in lines
    assert "Did you mean zblas?" in run("dh-rocm", "archive", "zblass", env=env, status=2).stderr


def test_a_generic_target_is_served_only_if_all_its_gpus_are(env):
    found = answers(env, "--targets", "gfx12-generic")
    assert (found["libready1"], found["libxnack1"]) == ("yes", "no")


def test_the_columns_are_this_machines_gpus_or_else_all_that_are_declared(env, tmp_path):
    def columns(**more):
        return json.loads(run("dh-rocm", "archive", "--json", env=env | more).stdout)["targets"]

    assert columns() == ["gfx90a", "gfx1030", "gfx1201"]
    assert columns(DH_ROCM_KFD_TOPOLOGY=write_topology(tmp_path / "kfd", "gfx1100")) == ["gfx1100"]
    assert "no AMD GPU" in run("dh-rocm", "archive", "--targets", "native", env=env, status=2).stderr


def test_rebuilds_follow_dependencies_through_other_packages(env):
    result = rebuilds(env)
    assert result.stdout == "zblas\nasolver\n"
    assert "only wait for their libraries: waiting\n" in result.stderr
    assert "as --measure does: silent wrapper\n" in result.stderr


@pytest.mark.parametrize(
    ("fields", "sources"),
    [
        ("Static-Built-Using: zstatic (= 1)\n", ""),
        ("Built-Using: zstatic (= 1)\n", ""),
        ("", "Package: app\nVersion: 1\nBuild-Depends: debhelper,\n libzstatic-dev [amd64] <!nocheck>\n\n"),
    ],
)
def test_a_static_library_is_rebuilt_before_its_user(tmp_path, fields, sources):
    lists = entry("app", depends=HIP, gpus=OLD, fields=fields), entry("libzstatic-dev", "zstatic", gpus=OLD)
    assert rebuilds(apt_archive(tmp_path, *lists, sources=sources)).stdout == "zstatic\napp\n"


@pytest.mark.parametrize(
    ("depends", "answer"),
    [("libz-abi-1", "dependency"), ("libz1 | libz2", "dependency"), ("libz1 | cpu", "yes"), ("any-blas", "yes")],
)
def test_virtual_packages_and_alternatives(tmp_path, depends, answer):
    env = apt_archive(
        tmp_path,
        entry("app", depends=depends, gpus="gfx1201"),
        entry("libz1", "z", HIP, OLD, "Provides: libz-abi-1 (= 1), any-blas\n"),
        entry("libz2", "z", HIP, OLD),
        entry("cpu", fields="Provides: any-blas\n"),
    )
    assert answers(env, "--targets", "gfx1201")["app"] == answer
    assert rebuilds(env, "gfx950").stdout == "z\napp\n"


def test_a_dev_package_orders_its_source_too(tmp_path):
    libraries = entry("liba1", "aa", HIP, OLD), entry("libz1", "zz", HIP, OLD)
    env = apt_archive(tmp_path, *libraries, entry("liba-dev", "aa", "libz-dev"), entry("libz-dev", "zz", "libz1"))
    assert rebuilds(env).stdout == "zz\naa\n"


def test_a_leftover_calls_for_no_rebuild(tmp_path):
    env = apt_archive(tmp_path, entry("liba1", "aa (1~old)", HIP, OLD), entry("liba2", "aa", HIP, "gfx1201"))
    assert rebuilds(env).stdout == ""
    assert "(left over from an older version)" in run("dh-rocm", "archive", env=env).stdout


def test_a_circle_is_named_and_broken(tmp_path):
    lists = (
        entry("aa", depends="cc", gpus=OLD),
        entry("bb", depends="cc", gpus=OLD),
        entry("cc", depends="bb", gpus=OLD),
    )
    result = rebuilds(apt_archive(tmp_path, *lists))
    assert result.stdout == "bb\ncc\naa\n"
    assert "bb cc are built on each other" in result.stderr


def test_per_gpu_packages_count_with_their_parent(tmp_path):
    thin = "Provides: libthin1\nConflicts: libthin1\n"
    env = apt_archive(
        tmp_path,
        entry("libsplit1", "split", "libsplit1-gfx-all | libsplit1-gfx90a | libsplit1-gfx1030", OLD),
        entry("libsplit1-gfx-all", "split", "libsplit1-gfx90a, libsplit1-gfx1030", OLD),
        entry("libsplit1-common", "split", HIP),
        entry("libthin1", "thin", HIP, OLD),
        *(entry(f"libsplit1-{gpu}", "split", HIP, gpu) for gpu in OLD.split()),
        *(entry(f"libthin1-{gpu}", "thin", HIP, gpu, thin) for gpu in OLD.split()),
    )
    assert answers(env, "--targets", OLD) == {"libsplit1": "yes yes", "libthin1": "yes yes"}
    assert rebuilds(env, OLD).stdout == ""


def test_a_field_that_is_not_understood_is_unknown(tmp_path):
    env = apt_archive(tmp_path, entry("libodd1", depends=HIP, gpus="gfx90a navi31"))
    assert answers(env, "--targets", "gfx90a") == {"libodd1": "unknown"}
    assert "'navi31' is not an AMD GPU target" in run("dh-rocm", "archive", env=env).stderr


def test_with_no_lists_it_says_to_update(tmp_path):
    env = apt_archive(tmp_path, *LISTS, updates=False)
    assert "Run 'apt update'" in run("dh-rocm", "archive", env=env, status=2).stderr


def test_measuring_goes_by_the_files(cc, tmp_path):
    def deb(name, files, declared=""):
        return make_deb(tmp_path, name, files, f"Depends: {HIP}\n" + (f"{FIELD}: {declared}\n" if declared else ""))

    code, host = cc.hip(OLD), cc.linked_to("librocblas.so.4")
    debs = [
        deb("silent", {"a.o": code}),
        deb("boastful", {"a.o": code, "b.o": cc.hip("gfx90a")}, OLD),
        deb("host", {"a.so": host}),
        deb("declaring-host", {"a.so": host}, "gfx90a"),
        deb("empty", {"a.txt": "text"}, OLD),
        make_deb(tmp_path, "split", {}, f"Depends: split-gfx90a | split-gfx1030\n{FIELD}: {OLD}\n"),
        deb("split-gfx90a", {"k_gfx90a.hsaco": cc.bare("gfx90a")}, "gfx90a"),
        deb("damaged", {"a.o": code.read_bytes()[:-900]}, OLD),
    ]
    env = apt_archive(tmp_path / "apt", entry("absent", depends=HIP, gpus=OLD), debs=debs)
    assert answers(env, "--targets", OLD, "--measure", status=2) == {
        "silent": "yes yes",
        "boastful": "yes no",
        "host": "unknown unknown",
        "declaring-host": "yes no",
        "empty": "no no",
        "split": "yes no",
        "damaged": "unknown unknown",
        "absent": "unknown unknown",
    }
    assert answers(env, "--targets", OLD, "--measure", "silent") == {"silent": "yes yes"}
