"""The split in this process and the current folder, on install trees that no compiler is needed for."""

import os
from pathlib import Path

from dh_rocm._control.config import parse_config
from dh_rocm._control.document import parse_document
from dh_rocm._merge import installs
from dh_rocm._merge.source import Source
from dh_rocm._split.apply import apply
from dh_rocm._split.planner import plan_split
from dh_rocm._split.stanzas import updated_text
from dh_rocm._split.stored import StoredPlan

from .packages import control, split_stanza, stanza

PROCESSORS = ["gfx906", "gfx908", "gfx90a"]


def for_all(entry):
    return dict.fromkeys(PROCESSORS, entry)


def differing(mode=0o100644):
    return {processor: (mode, processor.encode()) for processor in PROCESSORS}


def install(files, destination="debian/pkg"):
    """By path and processor: a mode and bytes, or a link's text."""
    folder = installs.begin_merge()
    for processor in PROCESSORS:
        os.mkdir(f"{folder}/{processor}")
    for path, entries in files.items():
        for processor, entry in entries.items():
            place = Path(folder, processor, path)
            place.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(entry, str):
                place.symlink_to(entry)
            else:
                place.write_bytes(entry[1])
                place.chmod(entry[0])
    installs.merge_installs(folder, PROCESSORS, destination)


def source(is_fat=False, build="per-target"):
    """One stanza, pkg, on an architecture whose multiarch name is ma."""
    fields = f"X-ROCm-Targets: {' '.join(PROCESSORS)}\nX-ROCm-Build: {build}\n"
    text = control(fields, stanza("pkg") if is_fat else split_stanza("pkg"))
    config = parse_config(parse_document(updated_text(parse_config(parse_document(text)))))
    trees = {each.package: f"debian/{each.package}" for each in config.document.stanzas[1:]}
    return Source(config, PROCESSORS, PROCESSORS, trees, "ma", [])


def split(source):
    """Returns pkg's plan."""
    planned = plan_split(source).splits
    apply(list(planned.values()), source, StoredPlan())
    return planned["pkg"].plan
