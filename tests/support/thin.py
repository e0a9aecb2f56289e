"""Linked files with several bundles, which run on the real runtime and ask it for each of their kernels."""

import random

from dh_rocm._gpu.targets import parse_id
from dh_rocm._runtime.stand_in import StandIn

from .commands import run, write_tree
from .compilers import KERNEL, NEWEST, tool_path
from .runtime import V4

TARGETS = "gfx908 gfx90a:xnack+ gfx90a:xnack- gfx1030"
# An exception needs .eh_frame, which follows the bundles. The rights are those of the page that holds it.
HOST = r"""
#include <link.h>
#include <stdio.h>
#include <stdexcept>
static int show_rights(dl_phdr_info *file, size_t, void *code) {
    unsigned long frames = 0, low, high; bool is_own = false; char line[5000], rights[5];
    for (auto *each = file->dlpi_phdr; each < file->dlpi_phdr + file->dlpi_phnum; each++) {
        is_own |= each->p_type == PT_LOAD && (unsigned long)code - file->dlpi_addr - each->p_vaddr < each->p_memsz;
        if (each->p_type == PT_GNU_EH_FRAME) frames = file->dlpi_addr + each->p_vaddr;
    }
    FILE *maps = fopen("/proc/self/maps", "r");
    while (is_own && fgets(line, sizeof line, maps))
        if (sscanf(line, "%lx-%lx %4s", &low, &high, rights) == 3 && low <= frames && frames < high) printf("rights %s\n", rights);
    return 0;
}
extern "C" int hipFuncGetAttributes(void *, const void *);
extern "C" __attribute__((weak)) char k0, k1, k2;
extern "C" int work() {
    long attributes[100];
    const char *kernels[] = {&k0, &k1, &k2};
    for (const char *kernel : kernels)
        if (kernel) puts(hipFuncGetAttributes(attributes, kernel) ? "no code" : "kernel");
    dl_iterate_phdr(show_rights, (void *)show_rights);
    try { throw std::runtime_error("caught"); } catch (std::exception &error) { puts(error.what()); }
    return 0;
}
"""  # noqa: E501


def units(cc, folder, targets=TARGETS, flags="", count=3):
    """Each has more than 64 KiB of code for every target, so that a cut is possible whatever the page size."""
    objects = []
    for number in range(count):
        table = ",".join(map(str, random.Random(number).choices(range(1 << 31), k=17000)))
        text = f"{KERNEL}__attribute__((device, used)) unsigned table{number}[] = {{{table}}};\n"
        source = write_tree(folder, {f"unit{number}.hip": text}) / f"unit{number}.hip"
        options = [f"--offload-arch={target}" for target in targets.split()] + flags.split()
        options += [] if "generic" in targets else [V4]
        compile_hip = [f"clang-{NEWEST}", "-x", "hip", "-nogpulib", "-nogpuinc", "-O2", "-fPIC", f"-DNAME=k{number}"]
        objects.append(cc.make(*compile_hip, *options, "-c", source))
    return objects


class Linker:
    def __init__(self, cc, folder):
        self._cc = cc
        self.folder = write_tree(folder, {"host.cpp": HOST})
        self.units = units(cc, folder)
        self.stand_in = StandIn()
        self.host = cc.make("g++", "-g", "-fPIC", "-c", folder / "host.cpp")
        self.main = cc.c("int work(void); int main(void) { return work(); }", "-c")

    def link(self, kind, flags="", objects=None):
        """`kind` is -shared, -pie or -no-pie."""
        own = ["-Wl,-soname,libfat.so.1"] if kind == "-shared" else [self.main]
        inputs = [*(objects or self.units), self.host, "-lamdhip64"]
        return self._cc.make("g++", kind, "-Wl,--build-id", *flags.split(), *own, *inputs)

    def behaviour(self, file, kind, gpu, status=0):
        """What it prints when it runs on a stand-in GPU, or when a program that was linked against it does."""
        env = self.stand_in.environment([parse_id(gpu)]) | {"AMD_COMGR_CACHE": 0}
        if kind != "-shared":
            return run(file, env=env, status=status, cwd=self.folder).stdout.splitlines()
        folder = write_tree(self.folder / "consumer", {"libfat.so.1": file})
        run("gcc", self.main, folder / "libfat.so.1", "-o", folder / "program", env=tool_path(NEWEST))
        return run(
            folder / "program", env=env | {"LD_LIBRARY_PATH": folder}, status=status, cwd=folder
        ).stdout.splitlines()
