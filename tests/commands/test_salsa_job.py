"""The commands of the job for Salsa CI, run as GitLab runs them: in one shell, until one fails."""

import pytest
import yaml
from support.apt import apt_archive
from support.commands import REPOSITORY, run, write_tree
from support.packages import FIELD, make_changes, make_deb

JOB = yaml.safe_load((REPOSITORY / "salsa-ci/rocm.yml").read_text())["rocm"]
BOTH = "gfx90a gfx1030"


@pytest.mark.parametrize(
    ("source", "held", "declared", "variables", "status", "says"),
    [
        ("foo++", f"{BOTH} gfx1100", None, {}, 0, "gfx1100  no      yes"),
        ("foo++ (2-1)", "gfx90a", None, {}, 1, "lost gfx1030"),
        ("foo++", "gfx90a", BOTH, {}, 1, "missing-target gfx1030"),
        ("foo++", "gfx90a", None, {"ROCM_TARGET_ARCH_FIXED": "gfx90a"}, 0, "libfoo2  yes"),
        ("foo++", "gfx90a", None, {"ROCM_COMPARED_TARGETS": "gfx90a gfx1100"}, 0, "libfoo2  yes"),
        ("foo", "gfx90a", None, {}, 0, "no earlier version"),
        ("renamed", "gfx90a", None, {}, 1, "lost gfx1030"),
    ],
)
def test_the_job(cc, tmp_path, source, held, declared, variables, status, says):
    old = make_deb(tmp_path, "libfoo1", {"usr/lib/libfoo.so.1": cc.hip(BOTH)}, "Source: foo++\n")
    output = write_tree(tmp_path / "output", {})
    name = "libfoo1" if source == "renamed" else "libfoo2"
    new = make_deb(output, name, {"usr/lib/libfoo.so.2": cc.hip(held)}, f"{FIELD}: {declared or held}\n")
    changes = (
        make_changes(output, new.rename(output / f"{name}_2_amd64.deb"))
        .read_text()
        .replace("Source: foo", f"Source: {source}")
    )
    write_tree(output, {f"foo_2_{run('dpkg', '--print-architecture').stdout.strip()}.changes": changes})
    env = apt_archive(tmp_path / "apt", debs=[old]) | variables | {"WORKING_DIR": output, "TMPDIR": tmp_path}
    script = "\n".join(JOB["script"])
    assert says in run("bash", "-eo", "pipefail", "-c", script, env=env, status=status, merge=True).stdout


def test_its_commands_are_sound_shell():
    script = "\n".join([*JOB["before_script"], *JOB["script"]])
    run("shellcheck", "--shell=bash", "--severity=warning", "--exclude=SC2164", "-", input=script)
