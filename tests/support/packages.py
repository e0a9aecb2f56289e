"""Source packages, built by the real dpkg-buildpackage, and a throw-away root to install them in."""

import hashlib
import os
import re
import shutil

from .commands import REPOSITORY, run, snapshot, write_tree
from .compilers import KERNEL, NEWEST

MAINTAINER = "dh-rocm tests <tests@dh-rocm.example>"
FIELD = "X-ROCm-GPU-Architecture"
PER_TARGET = "X-ROCm-Targets: gfx908 gfx90a\nX-ROCm-Build: per-target\n"
ONCE = "X-ROCm-Targets: gfx908 gfx90a\n"
RULES = "#!/usr/bin/make -f\n%:\n\tdh $@ --with rocm\n"
HIP = f"PATH=/usr/lib/llvm-{NEWEST}/bin:/usr/bin clang -x hip -nogpulib -nogpuinc -fPIC -DNAME=kernel"
PERL_BASE_ONLY = {"PERL5LIB": REPOSITORY / "tests/perl", "PERL5OPT": "-MPerlBaseOnly"}
MAKEFILE = f"""
LIBDIR = $(DESTDIR)/usr/lib/$(DEB_HOST_MULTIARCH)
OFFLOAD = $(addprefix --offload-arch=,$(DH_ROCM_TARGETS))
HIP = {HIP} $(HIPFLAGS)
all: libfoo.a
libfoo.a: kernel.hip
	$(HIP) $(OFFLOAD) -c kernel.hip
	ar rcs $@ kernel.o
clean:
	rm -f *.o *.a
install::
	install -D -m644 -t $(LIBDIR) libfoo.a
	install -D -m644 -t $(DESTDIR)/usr/include foo.h
"""


def stanza(name="libfoo-dev", fields="", depends="", architecture="any"):
    return (
        f"\nPackage: {name}\nArchitecture: {architecture}\n{fields}Depends: {depends}${{misc:Depends}}\n"
        f"Description: sample package {name}\n It exists for one test.\n"
    )


def split_stanza(name="libfoo-dev", fields="", depends=""):
    return stanza(name, f"X-ROCm-Layout: split\n{fields}", f"${{rocm:Depends}}, {depends}")


def control(fields=PER_TARGET, stanzas=None):
    return (
        f"Source: foo\nSection: science\nPriority: optional\nMaintainer: {MAINTAINER}\n"
        f"Build-Depends: debhelper-compat (= 13)\nRules-Requires-Root: no\n{fields}{stanzas or split_stanza()}"
    )


def make_deb(folder, name, files, fields="", options=("-Zgzip",)):
    header = f"Package: {name}\nVersion: 1\nArchitecture: amd64\nMaintainer: {MAINTAINER}\nDescription: sample\n"
    tree = write_tree(folder / f"{name}.tree", {"DEBIAN/control": header + fields, **files})
    run("dpkg-deb", *options, "--root-owner-group", "--build", tree, folder / f"{name}.deb")
    shutil.rmtree(tree)
    return folder / f"{name}.deb"


def deb_of(repository, package):
    (deb,) = repository.glob(f"{package}_*.deb")
    return deb


def as_version(repository, version):
    """A folder with the same packages at another version, which saves building them again."""
    old, folder = repository.name.removeprefix("release-"), repository.with_name(f"release-{version}")
    for deb in repository.glob("*.deb"):
        tree = folder / deb.stem
        folder.mkdir(exist_ok=True)
        run("dpkg-deb", "-R", deb, tree)
        text = (tree / "DEBIAN/control").read_text()
        (tree / "DEBIAN/control").write_text(re.sub(rf"(Version:|\(=|\(<<) {old}\b", rf"\1 {version}", text))
        run("dpkg-deb", "--root-owner-group", "--build", tree, folder)
        shutil.rmtree(tree)
    return folder


# What a preinst does, after dh-rocm's snippet, to make an unpacking go wrong.
MISHAPS = {
    "the preinst fails": "exit 1",
    "dpkg is killed": "kill -KILL $PPID",
    "a file cannot be unpacked": "",
}


def with_mishap(deb, mishap, folder):
    """A copy of the package, which dpkg starts to unpack and cannot finish."""
    tree = folder / "mishap"
    shutil.rmtree(tree, ignore_errors=True)
    run("dpkg-deb", "-R", deb, tree)
    if MISHAPS[mishap]:
        preinst = tree / "DEBIAN/preinst"
        earlier = preinst.read_text() if preinst.exists() else "#!/bin/sh\n"
        preinst.write_text(f"{earlier}\n{MISHAPS[mishap]}\n")
        preinst.chmod(0o755)
    else:
        write_tree(tree, {f"var/{'x' * 250}": ""})  # the last, and too long a name once dpkg adds .dpkg-new
    run("dpkg-deb", "--root-owner-group", "--build", tree, folder / "mishap.deb")
    return folder / "mishap.deb"


def make_changes(folder, *files):
    def rows(algorithm, middle=""):
        return "".join(
            f" {hashlib.new(algorithm, file.read_bytes()).hexdigest()} {file.stat().st_size} {middle}{file.name}\n"
            for file in files
        )

    path = folder / "foo.changes"
    path.write_text(
        f"Format: 1.8\nSource: foo\nChecksums-Sha256:\n{rows('sha256')}Files:\n{rows('md5', 'libs optional ')}"
    )
    return path


def write_topology(folder, *processors, properties=""):
    """As the kernel shows a CPU and these GPUs. Each GPU is smaller than the one before it."""
    shutil.rmtree(folder, ignore_errors=True)
    versions = [int(name[3:-2]) * 10000 + int(name[-2], 16) * 100 + int(name[-1], 16) for name in processors]
    nodes = {
        f"nodes/{node}/properties": f"simd_count {100 - node}\ngfx_target_version {version}\n{properties}"
        for node, version in enumerate([0, *versions])
    }
    return write_tree(folder, nodes)


class Source:
    def __init__(self, path):
        self.path = path

    @classmethod
    def new(cls, folder, fields=PER_TARGET, stanzas=None, install="", rules="", files=None):
        """A static library built by a plain Makefile. `install` is more lines of its install rule."""
        recipe = "".join(f"\t{line}\n" for line in install.splitlines())
        tree = {
            "Makefile": MAKEFILE + recipe,
            "kernel.hip": KERNEL,
            "foo.h": "int foo(void);\n",
            "debian/control": control(fields, stanzas),
            "debian/rules": RULES + rules,
            "debian/source/format": "3.0 (native)\n",
        }
        source = cls(write_tree(folder / "foo", {k: v for k, v in (tree | (files or {})).items() if v is not None}))
        (source.path / "debian/rules").chmod(0o755)
        source.set_version("1.0")
        source.run("dh_rocm_control")
        return source

    @classmethod
    def example(cls, name, folder):
        return cls(shutil.copytree(REPOSITORY / "examples" / name, folder / name))

    def set_version(self, version):
        name = (self.path / "debian/control").read_text().split()[1]
        signature = f" -- {MAINTAINER}  Thu, 01 Jan 2026 00:00:00 +0000\n"
        entry = f"{name} ({version}) unstable; urgency=low\n\n  * Test.\n\n{signature}"
        (self.path / "debian/changelog").write_text(entry)

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        (self.path / name).write_text(text.replace(old, new))
        return self

    def reconfigure(self, old, new):
        self.edit("debian/control", old, new).run("dh_rocm_control")
        return self

    def run(self, *command, **options):
        return run(*command, cwd=self.path, merge=True, **options).stdout

    def build(self, *options, **more):
        """Returns the log. pip cannot satisfy dh-sequence-rocm, hence -d."""
        for old in (*self.path.parent.glob("*.deb"), *self.path.parent.glob("*.changes")):
            old.unlink()
        kind = [] if {"-A", "-B", "-S"} & set(options) else ["-b"]
        return self.run("dpkg-buildpackage", "-d", "-us", "-uc", *kind, *options, **more)

    def release(self, version):
        """Builds this version, and returns a folder with its packages."""
        self.set_version(version)
        self.build()
        repository = self.path.with_name(f"release-{version}")
        repository.mkdir()
        for deb in self.debs.values():
            shutil.copy(deb, repository)
        return repository

    def fails(self, *options, **more):
        log = self.build(*options, status="failure", **more)
        assert not self.debs
        return " ".join(log.split())

    @property
    def debs(self):
        return {path.name.partition("_")[0]: path for path in sorted(self.path.parent.glob("*.deb"))}

    @property
    def changes(self):
        (path,) = self.path.parent.glob("*.changes")
        return path

    def field(self, package, name=FIELD):
        return run("dpkg-deb", "-f", self.debs[package], name).stdout.strip()

    def unpacked(self, package):
        folder = self.path.parent / "unpacked" / package
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(exist_ok=True)
        run("dpkg-deb", "-R", self.debs[package], folder)
        return folder

    def files(self, package):
        own = ("DEBIAN/", "usr/share/doc/", "usr/share/lintian/")
        return {path: value for path, value in snapshot(self.unpacked(package)).items() if not path.startswith(own)}


class Root:
    """Maintainer scripts run on the host, and update-alternatives keeps to the root by DPKG_ROOT."""

    def __init__(self, path):
        self.path = write_tree(path, {"var/lib/dpkg/status": ""})
        for folder in (
            "var/lib/dpkg/info",
            "var/lib/dpkg/updates",
            "var/lib/dpkg/alternatives",
            "etc/alternatives",
            "var/log",
        ):
            (path / folder).mkdir(parents=True)
        self.options = [f"--root={path}", "--force-script-chrootless", "--force-not-root", f"--log={path}/var/log/dpkg"]

    def dpkg(self, *arguments, status=0):
        command = ["dpkg", *self.options, "--force-depends", "--no-triggers", *arguments]
        return run(*command, env=PERL_BASE_ONLY, merge=True, status=status).stdout

    def select(self, *words, status=0, env=None):
        """Runs the rocm-select that is installed here."""
        settings = {"DPKG_ROOT": self.path, "DPKG_FORCE": "not-root", **PERL_BASE_ONLY, **(env or {})}
        return run(self.path / "usr/bin/rocm-select", *words, env=settings, status=status)

    def alternatives(self, *arguments, status=0):
        return run("update-alternatives", "--root", self.path, *arguments, status=status).stdout

    def apt(self, repository, *arguments, status=0):
        """With the .debs in `repository` as the only source."""
        if not (repository / "Packages").exists():
            (repository / "Packages").write_text(run("dpkg-scanpackages", ".", cwd=repository).stdout)
        state = self.path.with_name("apt")
        for folder in ("lists/partial", "archives/partial", "empty"):
            (state / folder).mkdir(parents=True, exist_ok=True)
        settings = {
            "Dir::Etc::Parts": f"{state}/empty",
            "Dir::Etc::SourceParts": f"{state}/empty",
            "Dir::Etc::SourceList": f"{state}/sources.list",
            "Dir::State": state,
            "Dir::State::status": f"{self.path}/var/lib/dpkg/status",
            "Dir::Cache": state,
            "Dir::Log": state,
            "APT::Sandbox::User": "root",
            "DPkg::Use-Pty": "false",  # a chroot may have no terminals
        }
        lines = [f'{name} "{value}";' for name, value in settings.items()]
        lines += [f'DPkg::Options:: "{option}";' for option in self.options]
        write_tree(state, {"conf": "\n".join(lines), "sources.list": f"deb [trusted=yes] file:{repository} ./\n"})
        run("apt-get", "update", env={"APT_CONFIG": state / "conf"})
        command = ["apt-get", "-y", "--no-install-recommends", *arguments]
        return run(*command, env={"APT_CONFIG": state / "conf", **PERL_BASE_ONLY}, merge=True, status=status).stdout

    def with_libc(self):
        status = "Package: libc6\nStatus: install ok installed\nVersion: 99\nMaintainer: x\nDescription: x\n"
        architecture = run("dpkg", "--print-architecture").stdout
        (self.path / "var/lib/dpkg/status").write_text(f"{status}Architecture: {architecture}\n")
        write_tree(self.path, {"var/lib/dpkg/info/libc6.list": ""})
        return self

    def plug_in(self, *processors):
        """Replaces the machine's GPUs, and returns the folder of the topology."""
        return write_topology(self.path / "sys/class/kfd/kfd/topology", *processors)

    def in_use(self):
        """The target of each per-target package."""
        links = self.path.glob("usr/lib/*/rocm-selected/*")
        return {link.name: self.resolve(link).rpartition("/")[2] for link in links}

    def installed(self):
        query = [
            "dpkg-query",
            f"--admindir={self.path}/var/lib/dpkg",
            "-W",
            "-f=${db:Status-Status} ${Package} ${Version}\n",
        ]
        rows = (line.split() for line in run(*query, status=None).stdout.splitlines())
        return {row[1]: row[2] for row in rows if row[0] == "installed" and row[1] != "libc6"}

    def resolve(self, path):
        """As it would be inside the root, where links to /etc/alternatives stay."""
        path = self.path / path
        while path.is_symlink():
            text = os.readlink(path)
            path = self.path / text[1:] if text.startswith("/") else path.parent / text
        return os.path.relpath(path, self.path)

    def read(self, path):
        return (self.path / self.resolve(path)).read_text().strip()

    def leftovers(self):
        found = (
            *self.path.glob("var/lib/rocm-select"),
            *self.path.glob("usr"),
            *self.path.glob("etc/alternatives/*"),
            *self.path.glob("var/lib/dpkg/alternatives/*"),
        )
        return [str(path) for place in found for path in (place, *place.rglob("*"))]
