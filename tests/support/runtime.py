"""The installed HIP runtime, code that it can load, and a wrapper that makes it misbehave."""

import glob
import json
import os
import re
from functools import cache

from .commands import multiarch, run, write_tree

V4 = "-mcode-object-version=4"  # every release that Debian has loads it
# A unit in which the runtime finds one of these words gets the fault. The wrapper passes all else on.
FAULTY = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define REAL(name) ((int (*)())dlsym(RTLD_NEXT, name))
#define HAS(word) memmem(code, 4096, word, strlen(word))
int hipModuleLoadData(void **module, const char *code) {
    static const char *cached;
    if (HAS("crashes")) raise(SIGSEGV);
    if (HAS("hangs")) pause();
    if (HAS("exhausts")) return 2;
    if (HAS("refused")) { fputs("words of the runtime\n", stderr); return 200; }
    if (HAS("flaky") && !getenv("AMD_COMGR_CACHE")) abort();
    if (!memcmp(code, "CCOB\2\0\0", 7)) { /* as unstable's comgr: each compressed bundle gets the first one's code */
        const char *own = code + *(const unsigned *)(code + 8) - 4 - PLAIN_SIZE;
        if (!cached) cached = memcpy(calloc(1, PLAIN_SIZE + 4096), own, PLAIN_SIZE);
        code = getenv("AMD_COMGR_CACHE") ? memcpy(calloc(1, PLAIN_SIZE + 4096), own, PLAIN_SIZE) : cached;
    }
    return REAL("hipModuleLoadData")(module, code);
}
#ifdef DOES_NOT_START
int hipInit(void) { fputs("no such driver\n", stderr); abort(); }
#endif
#ifdef HAS_NO_KERNELS
int hipMemset(void) { return 200; }
#endif
"""
PLAIN_SIZE = 1 << 15


@cache
def library():
    """The real file, such as /usr/lib/x86_64-linux-gnu/libamdhip64.so.5.2.21153."""
    return os.path.realpath(f"/usr/lib/{multiarch()}/libamdhip64.so")


def version():
    return tuple(map(int, re.findall(r"\d+", library().partition(".so.")[2])))


def name():
    return f"HIP {'.'.join(map(str, version()))}"


def linked(cc, *objects):
    return cc.library(*objects, "-Wl,--no-as-needed", "-lamdhip64")


def load(*arguments, env=None):
    """The report of dh_rocm_check --load."""
    result = run("dh_rocm_check", "--load", "--json", *arguments, env=env, status=None)
    report = json.loads(result.stdout)
    assert result.returncode == any(each["severity"] == "error" for each in report["findings"]), result.stderr
    return report


def loaded(*arguments, env=None):
    """The targets for which the runtime loaded all the code. Nothing may be an error."""
    report = load(*arguments, env=env)
    assert [each for each in report["findings"] if each["severity"] == "error"] == []
    return report["packages"][0]["loaded"]


def faulty(cc, folder, *definitions):
    """Returns the environment in which the wrapper is the installed runtime."""
    (soname,) = glob.glob(f"{os.path.dirname(library())}/libamdhip64.so.{version()[0]}")
    # The real one needs another soname, to be loaded beside the wrapper.
    real = write_tree(folder, {"libreal.so": open(library(), "rb").read()}) / "libreal.so"  # noqa: SIM115
    run("patchelf", "--set-soname", "libreal.so", real)
    flags = ["-shared", "-std=gnu17", f"-DPLAIN_SIZE={PLAIN_SIZE}", *definitions, "-Wl,--no-as-needed", real]
    write_tree(folder, {os.path.basename(library()): cc.c(FAULTY, *flags)})
    for link in (os.path.basename(soname), "libamdhip64.so"):
        (folder / link).symlink_to(os.path.basename(library()))
    return {"LD_LIBRARY_PATH": folder}
