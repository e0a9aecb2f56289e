"""Linked files with several bundles, and a stand-in for the runtime that shows what they register."""

import random

from .commands import run, write_tree
from .compilers import KERNEL, NEWEST, tool_path

TARGETS = "gfx908 gfx90a:xnack+ gfx90a:xnack- gfx1030"
# It asks the real comgr for each registered bundle's code, as the runtime does, and prints a checksum of that.
RUNTIME = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
struct query { const char *isa; size_t size; uint64_t offset; };
int amd_comgr_create_data(int, uint64_t *), amd_comgr_set_data(uint64_t, size_t, const char *);
int amd_comgr_lookup_code_object(uint64_t, struct query *, size_t);
void *__hipRegisterFatBinary(const char **wrapper) {
    struct query query = {getenv("ISA")};
    uint64_t data, sum = 0;
    amd_comgr_create_data(0x10, &data);
    amd_comgr_set_data(data, 4096, wrapper[1]);
    amd_comgr_lookup_code_object(data, &query, 1);
    for (size_t at = 0; at < query.size; at++) sum = sum * 31 + wrapper[1][query.offset + at];
    printf("code %zu %lx\n", query.size, sum);
    return wrapper;
}
void __hipUnregisterFatBinary(void) {} void __hipRegisterFunction(void) {} void __hipRegisterVar(void) {}
void __hipPopCallConfiguration(void) {} void hipLaunchKernel(void) {}
"""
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
extern "C" int work() {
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
        compile_hip = [f"clang-{NEWEST}", "-x", "hip", "-nogpulib", "-nogpuinc", "-O2", "-fPIC", f"-DNAME=k{number}"]
        objects.append(cc.make(*compile_hip, *options, "-c", source))
    return objects


class Linker:
    def __init__(self, cc, folder):
        self._cc = cc
        self.folder = write_tree(folder, {"host.cpp": HOST})
        self.units = units(cc, folder)
        self.runtime = cc.c(RUNTIME, "-shared", "-Wl,--no-as-needed", "-lamd_comgr")
        self.host = cc.make("g++", "-g", "-fPIC", "-c", folder / "host.cpp")
        self.main = cc.c("int work(void); int main(void) { return work(); }", "-c")

    def link(self, kind, flags="", objects=None):
        """`kind` is -shared, -pie or -no-pie."""
        own = ["-Wl,-soname,libfat.so.1"] if kind == "-shared" else [self.main]
        inputs = [*(objects or self.units), self.host, self.runtime]
        return self._cc.make("g++", kind, "-Wl,--build-id", *flags.split(), *own, *inputs)

    def behaviour(self, file, kind, gpu):
        """What it prints when it runs, or when a program that was linked against it does."""
        env = {"ISA": f"amdgcn-amd-amdhsa--{gpu}"}
        if kind != "-shared":
            return run(file, env=env).stdout.splitlines()
        folder = write_tree(self.folder / "consumer", {"libfat.so.1": file})
        run("gcc", self.main, folder / "libfat.so.1", "-o", folder / "program", env=tool_path(NEWEST))
        return run(folder / "program", env=env | {"LD_LIBRARY_PATH": folder}).stdout.splitlines()
