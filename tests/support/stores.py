"""Libraries that have the names and the strings of those which load their kernels from a store."""

from . import synthetic

GPUS = ("gfx90a", "gfx1030")
TENSILE_STRINGS = ("/TensileLibrary_lazy_",)


def library(cc, name, strings=TENSILE_STRINGS, targets="gfx90a gfx1030", soname=None):
    """With no targets it has no code of its own, and calls HIP, as hipBLASLt does."""
    quoted = "".join(f'"{text}", ' for text in strings)
    host = cc.c(f"int hipInit(); const char *strings[] = {{{quoted}0}}; int work() {{ return hipInit(); }}", "-c")
    stub = cc.c("int stub;", "-shared", "-Wl,-soname,libamdhip64.so.7")
    code = [cc.hip(targets)] if targets else []
    return cc.library(host, *code, f"-Wl,-soname,{soname or f'lib{name}.so.5'}", "-Wl,--no-as-needed", stub)


def tensile(cc, folder, *gpus):
    files = {}
    for gpu in gpus or GPUS:
        shard = f"TensileLibrary_Type_SS_{gpu}"
        own = {
            f"TensileLibrary_lazy_{gpu}.dat": synthetic.tensile_index(shard),
            f"{shard}.dat": "data",
            f"{shard}.co": cc.bare(gpu),
            f"Kernels.so-000-{gpu}.hsaco": cc.bare(gpu),
        }
        files |= {f"{folder.format(gpu=gpu)}/{name}": content for name, content in own.items()}
    return files


def program(cc, *libraries, run_path="$ORIGIN"):
    """It needs the libraries, and is never run."""
    needs = ["-Wl,--no-as-needed", *libraries, "-Wl,--unresolved-symbols=ignore-all"]
    return cc.c("int main() {}", *needs, f"-Wl,-rpath,{run_path}")
