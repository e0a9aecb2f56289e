"""Makes a target's programs and libraries load the same target's libraries."""

import os

from .linked_files import read_linked
from .listing import Listing
from .prefix import Prefix


def needed_run_paths(prefix: Prefix, listing: Listing, tree: str, multiarch: str) -> dict[str, str]:
    """Each file that would otherwise load the default target's library, with the run path that it needs."""
    ordinary = f"usr/lib/{multiarch}"
    libraries = prefix.place_of(ordinary)

    def is_per_target(library: str) -> bool:
        installed = os.path.realpath(f"/{libraries}/{library}")
        is_installed = installed.startswith(f"/{libraries}/") and os.path.exists(installed)
        return is_installed or f"{ordinary}/{library}" in prefix.own

    run_paths = {}
    for path, entry in listing.own(prefix.processor).items():
        linked = read_linked(entry)
        if linked and any(map(is_per_target, linked.needed)):
            place = prefix.place_of(path)
            run_path = f"$ORIGIN/{os.path.relpath(libraries, os.path.dirname(place))}".removesuffix("/.")
            if run_path not in linked.run_path:
                run_paths[f"{tree}/{place}"] = run_path
    return run_paths
