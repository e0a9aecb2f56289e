"""A library and a program, built for two GPUs, for OpenCL and for the CPU."""

from .commands import run, write_tree
from .machines import SOURCES
from .packages import HIP, Source, split_stanza, stanza

MAKEFILE = f"""
LIBDIR = $(DESTDIR)/usr/lib/$(DEB_HOST_MULTIARCH)
BUILD = $(DH_ROCM_GFX)$(DH_ROCM_FLAVOUR)
all:
	$(if $(DH_ROCM_GFX),{HIP} --offload-arch=$(DH_ROCM_GFX) -c kernel.hip)
	gcc -fPIC -shared -DGPU='"$(BUILD)"' -Wl,-soname,libfoo.so.1 $(if $(DH_ROCM_GFX),kernel.o) gpu.c -o libfoo.so.1
	gcc -DF=gpu -DTAG=0 main.c libfoo.so.1 -o foo
clean:
	rm -f *.o *.so.1 foo
install:
	install -D -m644 -t $(LIBDIR) libfoo.so.1
	install -D -t $(DESTDIR)/usr/bin foo
	mkdir -p $(DESTDIR)/usr/share/foo $(DESTDIR)/usr/share/man/man1 $(DESTDIR)/etc
	echo $(BUILD) > $(DESTDIR)/usr/share/foo/build
	echo $(if $(DH_ROCM_GFX),hip,plain) > $(DESTDIR)/usr/share/foo/kind
	echo same > $(DESTDIR)/usr/share/foo/notes
	echo same > $(DESTDIR)/etc/foo.conf
	echo '.TH FOO 1' > $(DESTDIR)/usr/share/man/man1/foo.1
"""
LIBRARIES = "${shlibs:Depends}, "


def flavour_stanza(name, flavour, parent="", depends=LIBRARIES, fields=""):
    fallback = f"X-ROCm-Fallback-For: {parent}\n" if parent else ""
    return stanza(name, f"X-ROCm-Flavour: {flavour}\n{fallback}{fields}", depends)


def with_fallbacks(name, flavours=("opencl", "cpu"), depends=""):
    """A split stanza, and a fallback of each flavour, such as foo-cpu."""
    fallbacks = [flavour_stanza(f"{name}-{flavour}", flavour, name) for flavour in flavours]
    return split_stanza(name, depends=depends + LIBRARIES) + "".join(fallbacks)


def foo_source(folder, stanzas, install="", rules="", files=None):
    """Packages named libfoo1* get the library, those named foo* the rest, and any other all of it."""
    lists = {}
    for line in stanzas.splitlines():
        if line.startswith("Package: "):
            name = line.split()[1]
            paths = {"lib": "usr/lib", "foo": "etc\nusr/bin\nusr/share"}.get(name[:3], "*")
            lists[f"debian/{name}.install"] = f"{paths}\n".replace("*", "etc\nusr")
    makefile = MAKEFILE + "".join(f"\t{line}\n" for line in install.splitlines())
    tree = SOURCES | lists | {"Makefile": makefile} | (files or {})
    return Source.new(folder, stanzas=stanzas, rules=rules, files=tree)


def register_opencl_driver(root):
    write_tree(root.path, {"etc/OpenCL/vendors/sample.icd": "libsample.so.1\n"})


def starts(root, command="usr/bin/foo"):
    """The build that a command leads to. It prints the name of the library that it loads."""
    return run(root.path / root.resolve(command)).stdout.strip()
