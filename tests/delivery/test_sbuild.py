"""The .deb from "make deb", under the real sbuild in Debian 13."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from support.commands import REPOSITORY, run
from support.packages import FIELD, ONCE, Source, stanza

pytestmark = pytest.mark.delivery

IN_CHROOT = ["--add-depends=dh-rocm", "--finished-build-commands=dh_rocm_check %SBUILD_BUILD_DIR/*.changes"]
HOST_CHECK = Path(sys.executable).with_name("dh_rocm_check")  # sbuild resets PATH
ON_HOST = [f"--post-build-commands={HOST_CHECK} %SBUILD_CHANGES"]
CONFIGURED = {
    "in the chroot": "$manual_depends = ['dh-rocm'];\n"
    "$external_commands = {'finished-build-commands' => ['dh_rocm_check %SBUILD_BUILD_DIR/*.changes']};\n1;\n",
    "on the host": f"$external_commands = {{'post-build-commands' => ['{HOST_CHECK} %SBUILD_CHANGES']}};\n1;\n",
}
# Every build unpacks the chroot again: it keeps apt's lists, has no documents, and waits for no disk.
QUICK_CHROOT = [
    "--skip=cleanup/apt/lists",
    "--dpkgopt=force-unsafe-io",
    *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "info", "locale", "man/*")),
]


@pytest.fixture(scope="module")
def sbuild():
    """Root uses schroot, with an entry that is removed afterwards; anyone else uses a user namespace."""
    folder = Path(tempfile.mkdtemp(dir="/var/tmp"))
    folder.chmod(0o755)
    tarball, name = folder / "trixie.tar", f"dh-rocm-test-{os.getpid()}"
    entry = Path("/etc/schroot/chroot.d", name)
    (deb,) = REPOSITORY.glob("build/deb/dh-rocm_*.deb")
    # dh-rocm's own dependencies are there already, which saves time in each build. hipcc is left to sbuild.
    packages = "debhelper patchelf python3-debian python3-jinja2 python3-msgpack python3-sh python3-zstandard"
    run(REPOSITORY / ".ci/chroot", "trixie", tarball, packages, *QUICK_CHROOT)
    chroot = ["--chroot-mode=unshare", f"--chroot={tarball}"]
    if os.geteuid() == 0:
        entry.write_text(f"[{name}]\ntype=file\nfile={tarball}\nprofile=sbuild\nroot-users=root\n")
        chroot = ["--chroot-mode=schroot", f"--chroot={name}"]

    def build(source, *options, configuration="1;\n", status=0):
        (source.path.parent / "sbuildrc").write_text(configuration)
        run("dpkg-source", "-b", source.path.name, cwd=source.path.parent)
        (dsc,) = source.path.parent.glob("*.dsc")
        plain = ["--dist=trixie", "--no-run-lintian", "--no-apt-update", "--no-apt-distupgrade", "--verbose"]
        env = {"SBUILD_CONFIG": source.path.parent / "sbuildrc"}
        command = ["sbuild", *chroot, *plain, f"--extra-package={deb}", *options, dsc]
        return run(*command, cwd=source.path.parent, env=env, merge=True, status=status).stdout

    yield build
    entry.unlink(missing_ok=True)
    shutil.rmtree(folder)


def test_one_line_in_build_depends(sbuild, tmp_path):
    source = Source.example("fat", tmp_path)
    log = sbuild(source, *IN_CHROOT, *ON_HOST)
    targets = "gfx803 gfx900 gfx906 gfx908 gfx90a gfx1010 gfx1030 gfx1100 gfx1101 gfx1102"
    assert source.field("libdoubler1") == targets
    assert "Judged by HIP 5.7" in log
    assert f"libdoubler1: loaded for {targets}\n" in log


def test_a_per_target_source_builds_against_the_same_target_of_another(sbuild, tmp_path):
    library = Source.new(tmp_path / "library", install="echo 'GFX=$(DH_ROCM_GFX)' > $(DESTDIR)/usr/include/gfx.h")
    library.build()
    makefile = (
        "all:\n\techo '#include <gfx.h>' | $(CC) -E - | grep -x GFX=$(DH_ROCM_GFX)\n"
        "\t$(CC) $(LDFLAGS) -shared -Wl,--whole-archive -lfoo -Wl,--no-whole-archive -o plugin.so\n"
        "install:\n\tinstall -D -t $(DESTDIR)/usr/lib/user plugin.so\n"
    )
    user = Source.new(tmp_path / "user", stanzas=stanza("user"), files={"Makefile": makefile})
    user.edit("debian/control", "(= 13)", "(= 13), dh-rocm, libfoo-dev")
    sbuild(user, *(f"--extra-package={deb}" for deb in library.debs.values()))
    assert user.field("user") == "gfx908 gfx90a"


def without_the_add_on(tmp_path, code, declared):
    """It ships a file that was compiled beforehand, so the chroot needs no compiler."""
    files = {"Makefile": None, "code": code, "debian/install": "code usr/lib/foo\n"}
    field = f"XB-{FIELD}: {declared}\n" if declared else ""
    return Source.new(tmp_path, ONCE, stanza("foo", field), files=files).edit("debian/rules", " --with rocm", "")


@pytest.mark.parametrize("hook", [IN_CHROOT, ON_HOST], ids=list(CONFIGURED))
def test_a_missing_target_fails_the_build(sbuild, cc, tmp_path, hook):
    log = sbuild(without_the_add_on(tmp_path, cc.hip(), "gfx908 gfx90a gfx1030"), *hook, status="failure")
    assert "E: foo: missing-target gfx908 [usr/lib/foo/code]" in log


@pytest.mark.parametrize("place", CONFIGURED)
def test_a_sound_package_passes_with_the_hook_in_the_configuration_file(sbuild, cc, tmp_path, place):
    log = sbuild(without_the_add_on(tmp_path, cc.hip(), "gfx90a gfx1030"), configuration=CONFIGURED[place])
    assert "foo      yes     yes" in log


def test_a_package_that_has_nothing_to_do_with_rocm(sbuild, tmp_path):
    log = sbuild(without_the_add_on(tmp_path, "text", ""), *IN_CHROOT, *ON_HOST)
    assert ": foo: " not in log
