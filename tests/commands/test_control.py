import os
import resource
import shutil

import pytest
from debian.deb822 import Deb822
from hypothesis import given
from hypothesis import strategies as st
from support.commands import REPOSITORY, run, write_tree
from support.packages import FIELD, ONCE, PER_TARGET, Source, control, make_deb, split_stanza, stanza

from dh_rocm._control.arguments import expand_arguments, parse_arguments
from dh_rocm._control.config import parse_config
from dh_rocm._control.document import parse_document
from dh_rocm._gpu.tables import DEFAULT_TARGETS
from dh_rocm._gpu.targets import Target
from dh_rocm._split.stanzas import updated_text


def regenerated(text):
    return updated_text(parse_config(parse_document(text)))


def stanzas(text):
    return {
        each["Package"]: each
        for each in Deb822.iter_paragraphs(text.splitlines(), use_apt_pkg=False)
        if "Package" in each
    }


def relations(each, field):
    return [clause.strip() for clause in each.get(field, "").split(",") if clause.strip()]


def test_the_packages_of_each_layout():
    parts = ["libfoo-dev-gfx908", "libfoo-dev-gfx90a", "libfoo-dev-gfx-all"]
    assert list(stanzas(regenerated(control(PER_TARGET)))) == ["libfoo-dev", "libfoo-dev-common", *parts]
    assert list(stanzas(regenerated(control(ONCE)))) == ["libfoo-dev", *parts]
    generic = control("X-ROCm-Targets: gfx90a:xnack+ gfx90a:xnack- gfx10-3-generic\n")
    assert list(stanzas(regenerated(generic)))[1:3] == ["libfoo-dev-gfx90a", "libfoo-dev-gfx10-3-generic"]


def test_what_a_part_inherits():
    fields = (
        "Multi-Arch: same\nSection: libdevel\nBuild-Profiles: <!stage1>\nProvides: foo-any\nConflicts: foo-any, old\n"
    )
    text = control(
        stanzas=split_stanza("libfoo-dev", fields, "libfoo1 (= ${binary:Version}), libbar-dev [amd64], ")
        + split_stanza("libfoo1")
        + stanza("libfoo-cpu-dev", "Provides: foo-any\n")
    )
    generated = stanzas(regenerated(text))
    part, common = generated["libfoo-dev-gfx90a"], generated["libfoo-dev-common"]
    assert [part[field] for field in ("Multi-Arch", "Section", "Build-Profiles")] == ["same", "libdevel", "<!stage1>"]
    assert {"libfoo1-gfx90a (= ${binary:Version})", "libbar-dev [amd64]"} < set(relations(part, "Depends"))
    assert "libfoo1" not in common["Depends"]
    assert relations(part, "Conflicts") == relations(common, "Conflicts") == ["old", "libfoo-cpu-dev"]
    assert "foo-any" not in part["Provides"]
    assert "Instinct MI210 and MI250" in part["Description"]


@st.composite
def typed_control_files(draw):
    text = control(stanzas=stanza("first") + split_stanza() + draw(st.sampled_from(["", stanza("last")])))
    lines = []
    for line in text.replace("one test", "öne tëst {{ 7 * 7 }}").splitlines():
        name, colon, value = line.partition(": ")
        if colon and not line.startswith(" "):
            line = (
                draw(st.sampled_from([name, name.lower(), name.upper()]))
                + draw(st.sampled_from([": ", ":", ":\t"]))
                + value
            )
        lines += draw(st.sampled_from([[], [], ["# née: comment"], ["", "# alone"] if not line else []]))
        lines.append(line + draw(st.sampled_from(["", "", "  ", "\t"])))
    newline = draw(st.sampled_from(["\n", "\r\n"]))
    return newline.join(lines) + draw(st.sampled_from(["", newline, newline * 2, f"{newline}# end"]))


@given(typed_control_files())
def test_round_trip_changes_no_other_byte(text):
    generated = regenerated(text)
    assert len(parse_config(parse_document(generated)).generated) == 4
    assert regenerated(generated) == generated
    assert generated.count("{{ 7 * 7 }}") == text.count("{{ 7 * 7 }}") + 4
    assert generated.count("\r\n") == (generated.count("\n") if "\r\n" in text else 0)
    assert regenerated(generated.replace("split", "fat")) == text.replace("split", "fat")
    narrower = regenerated(generated.replace("gfx908 gfx90a", "gfx90a"))
    assert narrower == regenerated(text.replace("gfx908 gfx90a", "gfx90a"))


def test_comments_in_a_generated_stanza_are_never_lost():
    text = regenerated(control()).replace(
        "Package: libfoo-dev-gfx908\n", "# above\nPackage: libfoo-dev-gfx908\n# inside\n"
    )
    for changed in (text.replace("gfx908 gfx90a", "gfx90a"), text.replace("any", "amd64", 1)):
        assert "# above\n# inside\n" in regenerated(changed)


def test_check_and_wrap_and_sort(tmp_path):
    source = Source.new(tmp_path, stanzas=split_stanza(depends="zlib1g, a (>= 1) | b, ") + stanza("libfoo-dev-extra"))
    source.run("wrap-and-sort", "-astb")
    path = source.path / "debian/control"
    sorted_text = path.read_text()
    assert source.run("dh_rocm_control", "--check") == source.run("dh_rocm_control") == ""
    assert path.read_text() == sorted_text
    source.edit("debian/control", "gfx908 gfx90a", "gfx908 gfx90a gfx942")
    stale = path.read_text()
    assert "+Package: libfoo-dev-gfx942" in source.run("dh_rocm_control", "--check", status=1)
    assert "+Package: libfoo-dev-gfx942" in source.run("dh_rocm_control", "--no-act")
    assert source.run("dh_rocm_control", "-Nlibfoo-dev") == ""
    assert path.read_text() == stale


def test_new_product_names_do_not_make_a_stored_file_stale():
    stored = regenerated(control()).replace("Instinct MI100", "an older list")
    assert regenerated(stored) == stored


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("examples/*/debian/control")), ids=lambda path: path.parts[-3])
def test_stored_control_files_stay_current(path):
    assert regenerated(path.read_text()) == path.read_text()


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("gfx908 gfx90a", "gfx908\n# gfx9O6\n gfx9O6", 9, "Did you mean gfx906?"),
        ("X-ROCm-Targets", "X-ROCm-Target", 7, "Did you mean X-ROCm-Targets?"),
        ("X-ROCm-Layout", "XB-ROCm-Layout", 12, "Did you mean X-ROCm-Layout?"),
        ("per-target", "per_target", 8, "Did you mean per-target?"),
        ("Layout: split", "Layout: spilt", 12, "Did you mean split?"),
        ("Layout: split", "Build: once", 12, "belongs in the source stanza"),
        ("Layout: split", "Layout: split\nX-ROCm-Flavour: cpu", 12, "no GPU targets to split by"),
        ("Layout: split", "Flavour: ../cpu", 12, "one name"),
        ("per-target\n", "per-target\nX-ROCm-Configure: -DA={nmae}\n", 9, "Did you mean {name}?"),
        ("per-target\n", "once\nX-ROCm-Configure: -DA={gfx}\n", 9, "Set X-ROCm-Build: per-target"),
        ("per-target\n", "per-target\nX-ROCm-Configure: 'open\n", 9, "no closing quotation"),
        ("${rocm:Depends}, ", "", 13, "needs ${rocm:Depends}"),
        ("test.\n", "test.\n" + stanza("libfoo-dev-common"), 17, "generates a package named libfoo-dev-common"),
        ("Package: libfoo-dev", "Package: foo;reboot", 10, "lower-case letters"),
        ("Priority", "Section", 3, "also on line 2"),
        ("Priority:", "Priority", 3, "dpkg expects 'Field: value'"),
        ("\n It exists", "\n\n It exists", 16, "continues no field"),
        ("Source", "\ufeffSource", 1, "byte order mark"),
        ("science", "sci\udce9nce", 2, "not UTF-8"),
        ("\n", "\r", 1, "carriage return"),
    ],
)
def test_a_mistake_gets_its_line_and_changes_nothing(tmp_path, old, new, line, message):
    data = os.fsencode(control().replace(old, new))
    error = run("dh_rocm_control", cwd=write_tree(tmp_path, {"debian/control": data}), status=1).stderr
    assert f"debian/control:{line}: " in error
    assert message in error
    assert (tmp_path / "debian/control").read_bytes() == data


def test_configure_arguments_are_never_given_to_a_shell():
    words = parse_arguments(
        "-DA='{targets: } $(x)' -DB={targets}\n -DC={name},{gfx} ${{D}}", ["targets", "gfx", "name"]
    )
    targets = [Target("gfx90a", xnack="+"), Target("gfx90a", xnack="-")]
    assert expand_arguments(words, targets, "gfx90a", "Mi250") == (
        "-DA=gfx90a:xnack+ gfx90a:xnack- $(x)",
        "-DB=gfx90a:xnack+;gfx90a:xnack-",
        "-DC=Mi250,gfx90a",
        "${D}",
    )


def test_targets_from_what_was_built(cc, tmp_path):
    source = Source.new(tmp_path, "X-ROCm-Targets: gfx908=Mi100\n# kept\n gfx90a=Mi250\n")
    deb = make_deb(tmp_path, "built", {"a.o": cc.hip("gfx90a gfx1030 gfx1100"), "b.o": cc.hip()})
    assert "keeping gfx1100, although some of the code lacks them, such as b.o" in source.run(
        "dh_rocm_control", "--from", deb
    )
    text = (source.path / "debian/control").read_text()
    assert "# kept\nX-ROCm-Targets: gfx90a=Mi250 gfx1030 gfx1100\n" in text
    assert list(stanzas(text))[1:] == [f"libfoo-dev-{name}" for name in ("gfx90a", "gfx1030", "gfx1100", "gfx-all")]
    assert "no device code" in source.run("dh_rocm_control", "--from", "foo.h", status=1)


@pytest.mark.parametrize(
    ("built", "field", "says"),
    [
        (DEFAULT_TARGETS, None, "so nothing changes"),
        (DEFAULT_TARGETS.replace("gfx803", "gfx942"), "default !gfx803 gfx942", ""),
        (DEFAULT_TARGETS.replace("gfx90a", "gfx90a:xnack+ gfx90a:xnack-"), "default gfx90a:xnack+ gfx90a:xnack-", ""),
        ("gfx90a gfx1030", "gfx90a gfx1030", "no longer follows that list"),
    ],
)
@pytest.mark.parametrize("is_host_only", [False, True])
def test_targets_from_a_package_go_on_following_the_distribution(cc, tmp_path, built, field, says, is_host_only):
    source = Source.new(tmp_path, "", stanza())
    if is_host_only:
        deb = make_deb(tmp_path, "built", {"a.so": cc.linked_to("librocfft.so.0")}, f"{FIELD}: {built}\n")
    else:
        deb = make_deb(tmp_path, "built", {"a.o": cc.hip(built)})
    assert says in source.run("dh_rocm_control", "--from", deb)
    fields = f"X-ROCm-Targets: {field}\n" if field else ""
    assert (source.path / "debian/control").read_text() == control(fields, stanza())


def test_targets_from_the_sources_own_build_change_nothing(tmp_path):
    """On Debian 12, that build leaves some of unstable's list out."""
    source = Source.new(tmp_path, "", stanza())
    source.build()
    assert "so nothing changes" in source.run("dh_rocm_control", "--from", source.changes)
    assert (source.path / "debian/control").read_text() == control("", stanza())


def test_a_host_only_package_that_declares_nothing_leaves_the_targets(cc, tmp_path):
    source = Source.new(tmp_path, ONCE, stanza())
    deb = make_deb(tmp_path, "built", {"a.so": cc.linked_to("librocfft.so.0")})
    assert "host-only" in source.run("dh_rocm_control", "--from", deb)
    assert (source.path / "debian/control").read_text() == control(ONCE, stanza())


def test_targets_are_not_taken_from_a_malformed_field(cc, tmp_path):
    source = Source.new(tmp_path, ONCE, stanza())
    deb = make_deb(tmp_path, "built", {"a.so": cc.linked_to("librocfft.so.0")}, f"{FIELD}: gfx90a sm_80\n")
    output = source.run("dh_rocm_control", "--from", deb, status=2)
    assert FIELD in output
    assert "sm_80" in output
    assert (source.path / "debian/control").read_text() == control(ONCE, stanza())


def test_the_default_targets_are_the_distributions_and_ignore_a_local_narrowing(tmp_path):
    write_tree(tmp_path, {"bin/rocm-target-arch": '#!/bin/sh\necho "${ROCM_TARGET_ARCH_FIXED:-gfx942 gfx1201}"\n'})
    (tmp_path / "bin/rocm-target-arch").chmod(0o755)
    source = Source.new(tmp_path, "")
    assert {"libfoo-dev-gfx803", "libfoo-dev-gfx1030"} < set(stanzas((source.path / "debian/control").read_text()))
    command = shutil.which("dh_rocm_control", path=run("printenv", "PATH").stdout.strip())
    source.run(command, env={"PATH": f"{tmp_path}/bin:/usr/bin", "ROCM_TARGET_ARCH_FIXED": "gfx942"})
    assert list(stanzas((source.path / "debian/control").read_text()))[1:-1] == [
        "libfoo-dev-gfx942",
        "libfoo-dev-gfx1201",
    ]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_tree(tmp_path, {"debian/control": control()})
    (tmp_path / "debian/control").chmod(0o600)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))

    assert "File too large" in run("dh_rocm_control", cwd=tmp_path, status=1, preexec_fn=limit_file_size).stderr
    assert [(path.name, path.read_text()) for path in (tmp_path / "debian").iterdir()] == [("control", control())]
    run("dh_rocm_control", cwd=tmp_path)
    assert (tmp_path / "debian/control").stat().st_mode & 0o777 == 0o600
