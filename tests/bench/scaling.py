"""The usual size against ten times that. Time must not grow faster than the input."""

import gzip
import shutil
from functools import partial

from support import archives, synthetic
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


def members(folder, factor):
    write_tree(folder, {archives.WHEEL: archives.wheel(kernels(2000 * factor))})
    return partial(once, ["dh_rocm_check", folder / archives.WHEEL])


def indexes(folder, factor):
    names = [f"TensileLibrary_{number}_gfx1300" for number in range(1000 * factor)]
    tree = {
        f"{name}.{suffix}": bundle(["gfx1300"]) if suffix == "co" else "data"
        for name in names
        for suffix in ("co", "dat")
    }
    write_tree(folder, tree | {"TensileLibrary_lazy_gfx1300.dat": synthetic.tensile_index(*names)})
    return partial(once, ["dh_rocm_check", folder])


def symbols(folder, factor):
    names = [f"kernel_{number}" for number in range(10_000 * factor)]
    code = {
        processor: synthetic.code_object(flags=0, kernels=names[rank:])
        for rank, processor in enumerate(PROCESSORS[:10])
    }
    write_tree(folder, {"library": synthetic.host_elf(synthetic.bundle(code))})
    return partial(once, ["dh_rocm_check", folder])


def wrapped(folder, factor):
    write_tree(folder, {f"{name}.gz": gzip.compress(data) for name, data in kernels(200 * factor).items()})
    return partial(once, ["dh_rocm_check", folder])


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
        ("check: a wheel of 20,000 files against 2,000", members, "12 x"),
        ("check: 100,000 kernels against 10,000", symbols, "10 x"),
        ("check: 10,000 indexed names against 1,000", indexes, "10 x"),
        ("check: 2,000 .gz kernels against 200", wrapped, "10 x"),
        ("split: 20,000 files against 2,000", split, "10 x, 128 MB"),
        ("control: 100 targets against 10", stanzas, "10 x"),
    ]
    for label, make, goal in cases:
        folder = scratch()
        usual, large = side_by_side([make(folder / str(factor), factor) for factor in (1, 10)], 3)
        show(label, large, usual, goal)
