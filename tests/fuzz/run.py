"""run.py SECONDS fuzzes every parser for its share of that time. Failing inputs go to build/fuzz/failures."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import atheris

sys.path[0] = str(Path(__file__).resolve().parents[1])

with atheris.instrument_imports(include=["dh_rocm", "tarfile", "zipfile"]):
    from dh_rocm._formats import (  # noqa: F401 - imported late otherwise
        bitcode,
        compression,
        kpack,
        offload_binary,
        spool,
        tensile,
        xz,
        zip,
    )
    from fuzz.targets import TARGETS, seeds
from support.commands import REPOSITORY, write_tree  # noqa: E402
from support.compilers import Compiler  # noqa: E402

WORK = REPOSITORY / "build/fuzz"
LIMITS = ["-rss_limit_mb=512", "-malloc_limit_mb=512", "-timeout=10", "-max_len=65536"]


def fuzz(name, inputs, seconds):
    corpus = write_tree(WORK / name, {f"seed{number}": data for number, data in enumerate(inputs)})
    options = [*LIMITS, f"-max_total_time={seconds}", f"-artifact_prefix={WORK}/failures/{name}-"]
    result = subprocess.run(
        [sys.executable, __file__, name, corpus, *options], capture_output=True, text=True, errors="replace"
    )
    lines = (result.stdout + result.stderr).splitlines()
    print(
        f"{name}: {lines[-1]}"
        if result.returncode == 0
        else "\n".join([f"{name}: FAILED", result.stdout, *lines[-12:]])
    )
    return result.returncode


def main(seconds):
    write_tree(WORK / "failures", {})
    inputs = seeds(Compiler(write_tree(WORK / "compiled", {})))
    share = -(-seconds // len(TARGETS))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return any(list(pool.map(lambda name: fuzz(name, inputs[name], share), TARGETS)))


if sys.argv[1] in TARGETS:
    atheris.Setup([sys.argv[0], *sys.argv[2:]], TARGETS[sys.argv[1]])
    atheris.Fuzz()
else:
    sys.exit(main(int(sys.argv[1])))
