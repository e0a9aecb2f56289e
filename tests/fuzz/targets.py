"""One entry point a parser. Each says "read" or "refused"; anything that it raises is a fault."""

import bz2
import gzip
import lzma
import subprocess
import tarfile
import tempfile
import zipfile
import zlib
from contextlib import ExitStack

import zstandard
from support import archives, synthetic
from support.compilers import BARE

from dh_rocm._check.rules.judge import judge
from dh_rocm._check.subject import Subject
from dh_rocm._errors import Error, FormatError, InputError
from dh_rocm._formats import xz
from dh_rocm._formats.any_file import read_contents, why_it_stays_whole
from dh_rocm._formats.archives import TAR, ZIP
from dh_rocm._formats.model import Effort
from dh_rocm._formats.window import Window
from dh_rocm._gpu.targets import Target, picked
from dh_rocm._inventory.archive import read_archive
from dh_rocm._inventory.deb import read_deb
from dh_rocm._inventory.file import from_window
from dh_rocm._inventory.package import Package
from dh_rocm._rewrite.bundles import Wanted
from dh_rocm._rewrite.file import rewrite_of
from dh_rocm._rewrite.pieces import StaysWhole

_EFFORT = Effort(debug_info=True, whole_payloads=True, kernels=True)


def _judged(package):
    subject = Subject([package])
    tags = {finding.tag for finding in judge(subject, subject.held_targets())}
    has_corrupt_index = any("corrupt" in file.looks_like for file in package.files.values())
    return "refused" if "unreadable-device-code" in tags or has_corrupt_index else "read"


def any_file(data, name="file"):
    package = Package("input")
    package.add(from_window(name, Window.of_bytes(data), _EFFORT))
    package.resolve_thin_archives()
    return _judged(package)


def deb(data):
    try:
        return _judged(read_deb("input", Window.of_bytes(data), _EFFORT))
    except InputError:
        return "refused"


def archive(data, kind):
    try:
        return _judged(read_archive("input", Window.of_bytes(data), kind, _EFFORT))
    except InputError:
        return "refused"


def xz_stream(data):
    try:
        for _ in xz.decompress(Window.of_bytes(data)):
            pass
    except FormatError:
        return "refused"
    return "read"


def thin(data):
    """It refuses, or writes a file that verifies and that the readers accept."""
    window = Window.of_bytes(data)
    contents = read_contents(window, _EFFORT)
    if contents.error or why_it_stays_whole(contents):
        return "refused"
    with ExitStack() as stack:
        try:
            rewrite = stack.enter_context(rewrite_of(window, Wanted([Target("gfx90a")])))
        except (Error, StaysWhole):
            return "refused"
        descriptor = stack.enter_context(tempfile.TemporaryFile()).fileno()
        try:
            rewrite.write_to(descriptor)
        except StaysWhole:
            return "refused"
        result = read_contents(Window.of_file(descriptor, rewrite.pieces.size), _EFFORT)
        assert rewrite.pieces.as_window().equals(Window.of_file(descriptor, rewrite.pieces.size))
        assert result.error is None, result.error
        assert all(unit.targets == picked(unit.targets, [Target("gfx90a")]) for unit in result.units)
    return "read"


TARGETS = {
    **dict.fromkeys(["elf", "codeobject", "bundle", "compressed", "offload", "bitcode", "ar", "kpack"], any_file),
    "deb": deb,
    "tar": lambda data: deb(synthetic.deb(data)),
    "zip": lambda data: archive(data, ZIP),
    "tarball": lambda data: archive(data, TAR),
    "xz": xz_stream,
    "thin": thin,
    "wrapped": lambda data: any_file(data, "k.hsaco.gz"),
    "tensile": lambda data: any_file(data, "TensileLibrary_lazy_gfx90a.dat"),
    "deflated": lambda data: any_file(data, "TensileLibrary_lazy_gfx90a.dat.zlib"),
    "eager": lambda data: any_file(data, "TensileLibrary.dat"),
    "store": lambda data: any_file(data, "librocblas.so.5"),
}


def seeds(cc):
    code = synthetic.code_object()
    bundle = synthetic.bundle({b"host-x86_64-unknown-linux": b"", "gfx90a:xnack-": code, "gfx90a:xnack+": code})
    members = {
        "./a": bundle,
        "./" + "long" * 30: b"text",
        "./b": (tarfile.LNKTYPE, "./a"),
        "./c": (tarfile.SYMTYPE, "a"),
    }
    tar = synthetic.tar(members)[:5120]
    blocks = subprocess.run(["xz", "-0", "--block-size=300"], input=bundle * 2, capture_output=True, check=True).stdout
    compiled = {
        "elf": [cc.linked_to("libamdhip64.so.5", cc.hip("gfx90a")), cc.hip("gfx90a", "-fgpu-rdc")],
        "codeobject": [cc.bare("gfx90a", "-g")],
        "thin": [
            cc.library(cc.hip(), cc.hip(name="other"), "-Wl,-z,noseparate-code"),
            cc.library(cc.hip(), cc.hip(flags="--offload-compress", name="other"), "-fuse-ld=lld"),
            cc.hip(flags="--cuda-device-only"),
        ],
        "offload": [cc.hip("gfx90a", "--offload-new-driver -fgpu-rdc")],
        "bitcode": [cc.hip("gfx90a", "-flto"), cc.hip("gfx90a", f"{BARE} -emit-llvm"), cc.module_with_flags(0, 1)],
    }
    made = {
        "elf": [synthetic.host_elf(bundle)],
        "codeobject": [code, synthetic.code_object(kernels=["a", "b"])],
        "wrapped": [pack(bundle) for pack in (gzip.compress, lzma.compress, zstandard.compress)],
        "tensile": [synthetic.tensile_index("a", "b_gfx90a")],
        "store": [synthetic.host_elf(b"TensileLibrary\0/rocblas/4.4/library\0", name=b".rodata", kind=3)],
        "eager": [synthetic.tensile_index("a")],
        "deflated": [zlib.compress(synthetic.tensile_index("a", "b_gfx90a"), level) for level in (0, 6)],
        "zip": [
            archives.wheel({"k": bundle, "folder/": ""}),
            archives.zipped({"k": bundle, "inner.zip": archives.zipped({})}, zipfile.ZIP_STORED),
        ],
        "tarball": [pack(tar) for pack in (bytes, gzip.compress, lzma.compress, zstandard.compress, bz2.compress)],
        "bundle": [bundle, bundle + b"\0" + bundle],
        "compressed": [synthetic.compressed(bundle, n, method) for n in (1, 2, 3) for method in ("zlib", "zstd")]
        + [synthetic.compressed(bundle + bytes(200_000))],
        "offload": [
            synthetic.offload_binary({"gfx90a": code}, *form)
            for form in ([2], [3], [3, zstandard.compress], [3, zlib.compress])
        ],
        "ar": [
            synthetic.archive([("/", b"\0" * 4), ("//", b"long_name.o/\n"), ("/0", bundle), ("#1/4", b"b.o\0" + code)]),
            b"!<thin>\n" + synthetic.archive([("//", b"file/\n"), ("/0", b"")])[8:],
        ],
        "kpack": [synthetic.kpack("lib", "gfx90a", "gfx1030")],
        "deb": [synthetic.deb(pack(tar)) for pack in (bytes, gzip.compress, lzma.compress, zstandard.compress)],
        "tar": [tar, synthetic.tar(members, tarfile.PAX_FORMAT)[:5120]],
        "xz": [blocks, lzma.compress(bundle, preset=0)],
    }
    return {name: [path.read_bytes() for path in compiled.get(name, [])] + made.get(name, []) for name in TARGETS}
