"""The usual size against ten times that. Time must not grow faster than the input."""

import shutil
from functools import partial

from support import synthetic
from support.commands import write_tree
from support.packages import Source, make_deb, split_stanza

from .building import scratch
from .measure import once, show, side_by_side

# Names that are well formed but in no table, so that there can be a hundred.
PROCESSORS = [f"gfx13{minor}{step}" for minor in range(10) for step in range(10)]


def bundle(processors):
    return synthetic.bundle(dict.fromkeys(processors, synthetic.code_object(flags=0, size=4096)))


def kernels(count):
    return {f"usr/lib/k/{n}_{PROCESSORS[n % 10]}.co": bundle([PROCESSORS[n % 10]]) for n in range(count)}


def bundles(folder, factor):
    write_tree(folder, {"library": synthetic.host_elf(bundle(PROCESSORS[:10]) * 200 * factor)})
    return partial(once, ["dh_rocm_check", folder])


def targets(folder, factor):
    write_tree(folder, {"library": synthetic.host_elf(bundle(PROCESSORS[: 10 * factor]) * 200)})
    return partial(once, ["dh_rocm_check", folder])


def files(folder, factor):
    return partial(once, ["dh_rocm_check", make_deb(write_tree(folder, {}), "many", kernels(2000 * factor))])


def stanzas(folder, factor):
    source = Source.new(folder, f"X-ROCm-Targets: {' '.join(PROCESSORS[: 10 * factor])}\n")
    return partial(once, ["dh_rocm_control", "--check"], source.path)


def split(folder, factor):
    source = Source.new(folder, f"X-ROCm-Targets: {' '.join(PROCESSORS[:10])}\n", split_stanza("many"))

    def job():
        for old in [*source.path.glob("debian/many*/"), *source.path.glob("debian/.debhelper")]:
            shutil.rmtree(old, ignore_errors=True)
        write_tree(source.path / "debian/many", kernels(2000 * factor))
        return once(["dh_rocm_split"], source.path)

    return job


def scale():
    cases = [
        ("check: 2,000 bundles against 200", bundles, "10 x, 64 MB"),
        ("check: 100 targets against 10", targets, "10 x, 64 MB"),
        ("check: a .deb of 20,000 files against 2,000", files, "10 x, 256 MB"),
        ("split: 20,000 files against 2,000", split, "10 x, 128 MB"),
        ("control: 100 targets against 10", stanzas, "10 x"),
    ]
    for label, make, goal in cases:
        folder = scratch()
        usual, large = side_by_side([make(folder / str(factor), factor) for factor in (1, 10)], 3)
        show(label, large, usual, goal)
