"""Two sources' packages to install together, and rocm-select's."""

import shutil

from dh_rocm._gpu.table_file import gpu_table

from .commands import REPOSITORY, run, write_tree
from .packages import MAINTAINER, Source, split_stanza, stanza

FOO_TARGETS = ["gfx908", "gfx90a", "gfx1036", "gfx11-generic"]
BAR_TARGETS = ["gfx1100", "gfx11-generic", "gfx90a", "gfx908"]
STUBS = "".join(
    f'__attribute__((visibility("hidden"))) void *{name}(void) {{ return 0; }}\n'
    for name in (
        "__hipRegisterFatBinary",
        "__hipRegisterFunction",
        "__hipUnregisterFatBinary",
        "__hipPopCallConfiguration",
        "hipLaunchKernel",
    )
)
SOURCES = {
    "gpu.c": STUBS + "const char *gpu(void) { return GPU; }\n",
    "api.c": "const char *gpu(void); const char *api(void) { return gpu(); }\n",
    "main.c": "int puts(const char *); const char *F(void); const char *tag = TAG; int main(void) { puts(F()); }\n",
}
# Four programs, each of which reaches a per-target library in another way, and prints that library's target.
PROGRAMS = ("direct", "same-for-all", "indirect", "private")
FOO_INSTALL = r"""mkdir -p $(DESTDIR)/usr/bin $(LIBDIR)/foo
rm $(LIBDIR)/libfoo.a; echo '#define GPU "$(DH_ROCM_GFX)"' > $(DESTDIR)/usr/include/config.h
gcc -fPIC -shared -include $(DESTDIR)/usr/include/config.h -Wl,-soname,libfoo.so.1 kernel.o gpu.c -o $(LIBDIR)/libfoo.so.1
gcc -fPIC -shared -include $(DESTDIR)/usr/include/config.h -Wl,-soname,libown.so.0 kernel.o gpu.c -o $(LIBDIR)/foo/libown.so.0
gcc -fPIC -shared -Wl,-soname,libapi.so.1 api.c $(LIBDIR)/libfoo.so.1 -o $(LIBDIR)/libapi.so.1
ln -s libfoo.so.1 $(LIBDIR)/libfoo.so
gcc -DF=gpu -DTAG='"$(DH_ROCM_GFX)"' main.c $(LIBDIR)/libfoo.so.1 -o $(DESTDIR)/usr/bin/direct
gcc -DF=gpu -DTAG=0 main.c $(LIBDIR)/libfoo.so.1 -o $(DESTDIR)/usr/bin/same-for-all
gcc -DF=api -DTAG=0 main.c $(LIBDIR)/libapi.so.1 -Wl,-rpath-link,$(LIBDIR) -o $(DESTDIR)/usr/bin/indirect
gcc -DF=gpu -DTAG=0 main.c $(LIBDIR)/foo/libown.so.0 -Wl,-rpath,/usr/lib/$(DEB_HOST_MULTIARCH)/foo -o $(DESTDIR)/usr/bin/private"""  # noqa: E501


def per_target(targets):
    return f"X-ROCm-Targets: {' '.join(targets)}\nX-ROCm-Build: per-target\n"


def build_archive(folder):
    """foo is split, into a library, its -dev and its tools. bar is one fat package."""
    stanzas = (
        split_stanza("libfoo1", depends="${shlibs:Depends}, ")
        + split_stanza("libfoo-dev", depends="libfoo1 (= ${binary:Version}), ")
        + split_stanza("foo-tools", depends="${shlibs:Depends}, ")
    )
    lists = {
        "debian/libfoo1.install": "usr/lib/*/*.so.1\n",
        "debian/libfoo-dev.install": "usr/include\nusr/lib/*/*.so\n",
        "debian/foo-tools.install": "usr/bin\nusr/lib/*/foo\n",
    }
    foo = Source.new(folder / "foo", per_target(FOO_TARGETS), stanzas, FOO_INSTALL, files=SOURCES | lists)
    archive = foo.release("1")
    install = "rm -r $(DESTDIR)/usr/include; mv $(LIBDIR)/libfoo.a $(LIBDIR)/libbar.a"
    bar = Source.new(folder / "bar", per_target(BAR_TARGETS), stanza("libbar-dev"), install)
    shutil.copytree(bar.edit("debian/control", "Source: foo", "Source: bar").release("1"), archive, dirs_exist_ok=True)
    return archive


def build_selector(folder):
    """rocm-select's package, without the parts that need debhelper."""
    control = f"Package: rocm-select\nVersion: 1\nArchitecture: all\nMaintainer: {MAINTAINER}\nDescription: x\n"
    tree = {
        "DEBIAN/control": control,
        "DEBIAN/postinst": REPOSITORY / "debian/rocm-select.postinst",
        "DEBIAN/triggers": REPOSITORY / "debian/rocm-select.triggers",
        "usr/bin/rocm-select": REPOSITORY / "rocm-select/rocm-select",
        "usr/share/rocm-select/helper.pl": REPOSITORY / "rocm-select/helper.pl",
        "usr/share/rocm-select/gpus": gpu_table(),
    }
    write_tree(folder / "tree", tree)
    for script in ("DEBIAN/postinst", "usr/bin/rocm-select"):
        (folder / "tree" / script).chmod(0o755)
    run("dpkg-deb", "--root-owner-group", "--build", folder / "tree", folder / "rocm-select.deb")
    return folder / "rocm-select.deb"
