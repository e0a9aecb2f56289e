"""What debhelper's commands do to a per-target file is what they do to a shared one."""

import os
import re

import pytest
from support.commands import multiarch, prefix, run
from support.compilers import BARE
from support.packages import ONCE, PER_TARGET, Source, split_stanza, stanza

LIB = f"usr/lib/{multiarch()}"
TWINS = """
printf '#!/usr/bin/env python3\\nprint("$(DH_ROCM_GFX)")\\n' > own; printf '#!/usr/bin/env python3\\n' > same
install -D -m644 -t $(DESTDIR)/usr/bin own same
install -D -m755 -t $(DESTDIR)/usr/include own same
install -D -m750 -t $(DESTDIR)/usr/sbin own same
for name in own same; do tail -n +2 $$name | install -D -m4755 /dev/stdin $(DESTDIR)/usr/sbin/setuid/$$name; done
install -D -m644 -t $(DESTDIR)/usr/share/hooked own same
for name in own same; do install -D -m644 $$name $(DESTDIR)/usr/share/man/man1/$$name.1; done
for name in own same; do install -D -m644 $$name $(DESTDIR)/usr/share/man/man5/$$name.5; done
""".lstrip()


def mode(root, path):
    return (root.path / root.resolve(path)).stat().st_mode & 0o7777


@pytest.mark.parametrize("layout", ["split", "fat"])
def test_helpers_that_go_by_path(tmp_path, root, layout):
    install = TWINS + (
        "mkdir -p $(DESTDIR)/usr/share/doc/libfoo-dev && seq 3000 > $(DESTDIR)/usr/share/doc/libfoo-dev/help\n"
        "ln -s ../doc/libfoo-dev/help $(DESTDIR)/usr/share/hooked/help"
    )
    rules = """
override_dh_fixperms:
	dh_fixperms -Xusr/sbin/
	chmod 750 debian/libfoo-dev/usr/share/hooked/own debian/libfoo-dev/usr/share/hooked/same
override_dh_compress:
	dh_compress -Xusr/share/man/man5
"""
    source = Source.new(tmp_path, stanzas=split_stanza(depends="${python3:Depends}, "), install=install, rules=rules)
    source.reconfigure("split", layout).edit("debian/rules", "--with rocm", "--with rocm,python3").build()
    root.dpkg("-i", *source.debs.values())
    root.alternatives("--set", f"libfoo-dev-{multiarch()}", f"/{prefix('gfx90a')}")
    for name in ("own", "same"):
        modes = {"bin": 0o755, "include": 0o644, "sbin": 0o750, "sbin/setuid": 0o4755, "share/hooked": 0o750}
        assert {folder: mode(root, f"usr/{folder}/{name}") for folder in modes} == modes
        assert mode(root, f"usr/share/man/man1/{name}.1.gz") == mode(root, f"usr/share/man/man5/{name}.5") == 0o644
    launcher = (root.path / root.resolve("usr/sbin/own")).read_text()
    assert re.fullmatch(r'#! ?/usr/bin/python3\nprint\("gfx90a"\)\n', launcher)
    assert mode(root, "usr/share/hooked/help.gz") == 0o644
    assert "python3" in source.field("libfoo-dev-gfx90a" if layout == "split" else "libfoo-dev", "Depends")


def test_a_hook_may_name_a_prefix_instead(tmp_path):
    rules = f"execute_after_dh_fixperms:\n\tchmod 700 debian/*/{prefix('gfx90a')}/share/hooked/own\n"
    rules += "execute_after_dh_rocm_split:\n\tsed -i 's/print/edited/' debian/*/usr/lib/*/rocm-targets/*/bin/own\n"
    source = Source.new(tmp_path, install=TWINS, rules=rules)
    source.build()
    for target, wanted in (("gfx908", 0o100644), ("gfx90a", 0o100700)):
        own = source.files(f"libfoo-dev-{target}")
        assert own[f"{prefix(target)}/share/hooked/own"][0] == wanted
        assert own[f"{prefix(target)}/bin/own"][1].endswith(f'edited("{target}")\n'.encode())


def test_owners_are_kept_whatever_the_umask(tmp_path):
    install = TWINS + "install -D -g games -m2755 -t $(DESTDIR)/usr/games/kept own same\n"
    install += "install -d -o games -g games $(DESTDIR)/var/lib/kept"
    source = Source.new(tmp_path, install=install, rules="override_dh_fixperms:\n\tdh_fixperms -Xkept\n")
    source.edit("debian/control", "Root: no", "Root: binary-targets")
    source.run("fakeroot", "sh", "-c", "umask 077; debian/rules binary")
    listing = "".join(run("dpkg-deb", "-c", deb).stdout for deb in source.debs.values())
    kept = re.findall(r"^([-d]\S+ \S+) .*/(?:games/kept/(?:own|same)|lib/kept/)$", listing, re.MULTILINE)
    assert sorted(kept) == ["-rwxr-sr-x root/games"] * 3 + ["drwxr-xr-x games/games"]
    assert not re.findall(r"^.r..------ .*", listing, re.MULTILINE)


def test_targets_with_equal_programs_have_debug_packages_that_go_together(tmp_path, root):
    install = "echo 'int main() { return WAVE; }' > main.c\n"
    install += "$(CC) $(CFLAGS) -DWAVE=$(if $(filter gfx9%,$(DH_ROCM_GFX)),64,32) main.c -o tool\n"
    install += "install -D -t $(DESTDIR)/usr/bin tool"
    source = Source.new(tmp_path, PER_TARGET.replace("gfx90a", "gfx90a gfx1030"), install=install)
    source.build()
    root.dpkg("-i", *source.debs.values())
    for target, wave in (("gfx908", 64), ("gfx90a", 64), ("gfx1030", 32)):
        tool = root.path / prefix(target) / "bin/tool"
        run(tool, status=wave)
        build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", tool).stdout)[1]
        debug_files = source.files(f"libfoo-dev-{target}-dbgsym")
        assert f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug" in debug_files


def test_generated_packages_follow_a_version_of_their_parents_own(tmp_path, root):
    rules = "override_dh_gencontrol:\n\tdh_gencontrol -plibfoo-dev -- -v1:1.0\n\tdh_gencontrol --remaining-packages\n"
    stanzas = split_stanza() + split_stanza("user", depends="libfoo-dev (= 1:1.0), ")
    files = {"debian/libfoo-dev.install": "usr/lib\n", "debian/user.install": "usr/include\n"}
    source = Source.new(tmp_path, stanzas=stanzas, rules=rules, files=files)
    source.build()
    root.apt(tmp_path, "install", "user")
    versions = root.installed()
    assert {versions[name] for name in versions if name.startswith("libfoo-dev")} == {"1:1.0"}
    assert versions["user-gfx90a"] == "1.0"


@pytest.mark.parametrize("layout", ["split", "fat"])
def test_kernels_with_names_of_their_own_are_all_at_their_ordinary_paths(tmp_path, root, layout):
    install = f"$(HIP) $(OFFLOAD) {BARE} -c kernel.hip -o $(LIBDIR)/$(DH_ROCM_GFX).hsaco"
    source = Source.new(tmp_path, install=install).reconfigure("split", layout)
    source.build()
    root.dpkg("-i", *source.debs.values())
    for target in ("gfx908", "gfx90a"):
        assert root.resolve(f"{LIB}/{target}.hsaco") == f"{prefix(target)}/lib/{multiarch()}/{target}.hsaco"


def test_one_call_for_each_package_gives_the_same_packages(tmp_path):
    source = Source.example("shared-libs", tmp_path)
    source.build()
    whole = {name: deb.read_bytes() for name, deb in source.debs.items()}
    with (source.path / "debian/rules").open("a") as rules:
        rules.write("override_dh_rocm_split:\n\tdh_rocm_split -plibstencil1\n\tdh_rocm_split --remaining-packages\n")
    source.build()
    assert [name for name, deb in source.debs.items() if deb.read_bytes() != whole[name]] == []


def test_a_dry_run_refuses_what_the_real_run_does_and_neither_moves_a_file(tmp_path):
    install = (
        "mkdir $(DESTDIR)/bin $(DESTDIR)/usr/bin && echo $(DH_ROCM_GFX) | tee $(DESTDIR)/bin/x $(DESTDIR)/usr/bin/x"
    )
    rules = "execute_before_dh_rocm_split:\n\tfind debian/libfoo* > ../before\n\t! dh_rocm_split --no-act\n"
    source = Source.new(tmp_path, install=install, rules=rules)
    assert source.fails().count("two files would both become") == 2
    after = source.run("sh", "-c", "find debian/libfoo*").split()
    assert {path for path in after if not path.endswith(".log")} <= set((tmp_path / "before").read_text().split())
    assert os.path.isfile(source.path / f"debian/libfoo-dev/{LIB}/libfoo.a")


def test_a_postinst_that_would_leave_out_the_alternatives_is_refused(tmp_path):
    source = Source.new(tmp_path, stanzas=stanza(), files={"debian/libfoo-dev.postinst": "#!/bin/sh\nset -e\n"})
    assert "debian/libfoo-dev.postinst lacks #DEBHELPER#" in source.fails()


def test_every_line_of_a_substvars_file_survives(tmp_path):
    lines = ["# a comment", "a:Needed!=1", "b:Implicit$=2", "c:Optional?=3", "d:Plain=4"]
    source = Source.new(tmp_path, ONCE, files={"debian/libfoo-dev.substvars": "\n".join(lines) + "\n"})
    source.run("dh_rocm_split")
    *kept, added = (source.path / "debian/libfoo-dev.substvars").read_text().splitlines()
    assert (kept, added.partition("=")[0]) == (lines, "rocm:Depends?")


def test_a_shared_private_library_and_a_perl_script(tmp_path):
    install = r"""mkdir -p $(DESTDIR)/usr/bin $(DESTDIR)/usr/lib/foo
echo 'int f(void) { return 0; }' | $(CC) -shared -x c - -Wl,-soname,libown.so.1 -o $(DESTDIR)/usr/lib/foo/libown.so.1
echo 'int f(void); char *gpu = "$(DH_ROCM_GFX)"; int main(void) { return f(); }' > main.c
$(CC) main.c $(DESTDIR)/usr/lib/foo/libown.so.1 -Wl,-rpath,'$$ORIGIN/../lib/foo' -o $(DESTDIR)/usr/bin/tool
printf '#!/usr/bin/env perl\nprint "$(DH_ROCM_GFX)"\n' > $(DESTDIR)/usr/bin/script && chmod +x $(DESTDIR)/usr/bin/*"""
    source = Source.new(tmp_path, install=install)
    source.build()
    for target in ("gfx908", "gfx90a"):
        _, script = source.files(f"libfoo-dev-{target}")[f"{prefix(target)}/bin/script"]
        assert script.replace(b"! ", b"!") == b'#!/usr/bin/perl\nprint "%s"\n' % target.encode()


def test_files_of_systemd_and_udev_must_be_the_same_for_every_target(tmp_path):
    paths = [
        "lib/systemd/system/foo.service",
        "usr/lib/systemd/user/foo.timer",
        "etc/systemd/system/bar.service.d/gpu.conf",
        "usr/lib/udev/rules.d/60-foo.rules",
        "lib/udev/hwdb.d/60-foo.hwdb",
        "usr/lib/tmpfiles.d/foo.conf",
        "etc/sysctl.d/foo.conf",
    ]
    harmless = "usr/share/foo/systemd/foo.service"
    install = "".join(
        f"echo '# $(DH_ROCM_GFX)' | install -D -m644 /dev/stdin $(DESTDIR)/{path}\n" for path in [*paths, harmless]
    )
    source = Source.new(tmp_path, install=install, files={"debian/libfoo-dev.install": "etc\nlib\nusr\n"})
    error = source.fails().partition("differs between targets: ")[2]
    assert [path for path in paths if path.removeprefix("usr/") not in error] == []
    assert harmless not in error

    # The remedy in the message
    with (source.path / "debian/rules").open("a") as rules:
        rules.write(f"execute_after_dh_auto_install:\n\tcd debian/tmp && rm {' '.join(paths)}\n")
        rules.write("override_dh_installsystemd:\n\tdh_installsystemd -plibfoo-dev --name=foo\n")
    (source.path / "debian/libfoo-dev.foo.service").write_text("[Service]\nExecStart=/usr/bin/foo\n")
    source.build()
    units = [path for name in source.debs for path in source.files(name) if "systemd/system" in path]
    assert [path.removeprefix("usr/") for path in units if "rocm-targets" not in path] == [paths[0]]
