import os
import sys

from . import building, choosing, reading, scaling, surveying

PARTS = {
    "read": reading.read,
    "deep": reading.deep,
    "deb": reading.debs,
    "wheel": reading.wheels,
    "thin": reading.thin,
    "diff": surveying.diff,
    "archive": surveying.archive,
    "load": building.load,
    "split": building.split,
    "fat": building.fat_build,
    "scripts": choosing.scripts,
    "scale": scaling.scale,
    "dbcsr": building.dbcsr,
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"no such part: {' '.join(unknown)}. Use: {' '.join(PARTS)}")
print(f"{len(os.sched_getaffinity(0))} cores, Python {sys.version.split()[0]}")
for name in sys.argv[1:] or PARTS:
    print(f"\n== {name}", flush=True)
    os.sync()  # or the kernel would write the last part's gigabytes out during this one
    PARTS[name]()
