"""Real compiler output. The kernels declare what they need, so no ROCm header slows them down."""

import hashlib
import re
from functools import cache

from .commands import run

KERNEL = """
typedef struct { unsigned x, y, z; } dim3;
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __attribute__((global)) void NAME(int *cell) { *cell += 7; }
"""
NEWEST = 22
BARE = "--cuda-device-only --no-gpu-bundle-output"


@cache
def hipcc_clang():
    """The version of the clang that this distribution's hipcc runs: 15, 17 or later."""
    return int(re.search(r"clang-(\d+)", run("dpkg-query", "-W", "-f=${Depends}", "hipcc").stdout)[1])


def tool_path(version):
    return {"PATH": f"/usr/lib/llvm-{version}/bin:/usr/bin"}


class Compiler:
    def __init__(self, folder):
        self._folder = folder
        (folder / "kernel.hip").write_text(KERNEL)

    def hip(self, targets="gfx90a gfx1030", flags="", name="kernel", version=NEWEST, env=None):
        architectures = [f"--offload-arch={target}" for target in targets.split()]
        command = [f"clang-{version}", "-x", "hip", "-nogpulib", "-nogpuinc", "-O2", "-fPIC", f"-DNAME={name}"]
        return self.make(*command, *architectures, *flags.split(), "-c", "kernel.hip", version=version, env=env)

    def source(self, text, targets="gfx90a gfx1030", flags="", version=NEWEST):
        """An object file from HIP source text, in which NAME stands for `only`."""
        source = self._folder / f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.hip"
        source.write_text(text)
        options = [f"--offload-arch={target}" for target in targets.split()] + flags.split()
        command = [f"clang-{version}", "-x", "hip", "-nogpulib", "-nogpuinc", "-fPIC", "-DNAME=only"]
        return self.make(*command, *options, "-c", source, version=version)

    def bare(self, target, flags=""):
        return self.hip(target, f"{BARE} {flags}")

    def module_with_flags(self, xnack, sramecc):
        """Bitcode for gfx90a, with its features as LLVM 24 writes them."""
        source = self._folder / f"flags-{xnack}-{sramecc}.ll"
        source.write_text(
            'target triple = "amdgcn-amd-amdhsa"\n@table = global i32 7\ndefine void @f() #0 { ret void }\n'
            'attributes #0 = { "target-cpu"="gfx90a" }\n!llvm.module.flags = !{!0, !1}\n'
            f'!0 = !{{i32 1, !"amdgpu.xnack", i32 {xnack}}}\n!1 = !{{i32 1, !"amdgpu.sramecc", i32 {sramecc}}}\n'
        )
        return self.make("llvm-as", source)

    def library(self, *inputs):
        return self.make("gcc", "-shared", *inputs)

    def c(self, text, *flags, compiler="gcc"):
        source = self._folder / f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.c"
        source.write_text(text)
        return self.make(compiler, "-fPIC", *flags, source)

    def caller_of(self, function):
        return self.c(f"int {function}(); int caller() {{ return {function}(); }}", "-c")

    def linked_to(self, soname, *inputs):
        stub = self.c("int stub;", "-shared", f"-Wl,-soname,{soname}")
        return self.library(*(inputs or [self.c("int host;", "-c")]), "-Wl,--no-as-needed", stub)

    def make_copy(self, path, *options, tool="objcopy"):
        output = path.with_suffix(f".{hashlib.sha256(repr(options).encode()).hexdigest()[:12]}")
        run(tool, *options, path, output)
        return output

    def make(self, *command, version=NEWEST, env=None):
        output = self._folder / f"{hashlib.sha256(repr((command, env)).encode()).hexdigest()[:12]}.o"
        if not output.exists():
            run(*command, "-o", output, cwd=self._folder, env=tool_path(version) | (env or {}))
        return output
