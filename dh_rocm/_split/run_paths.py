"""Makes a target's programs and libraries load the same target's libraries."""

import os

from .._formats.model import Effort
from .._inventory.folder import read_file
from .._layout.paths import in_prefix
from .listing import Listing
from .prefix import Prefix


def needed_run_paths(prefix: Prefix, listing: Listing, tree: str, multiarch: str) -> dict[str, str]:
    """Each file that would otherwise load the default target's library, with the run path that it needs."""
    ordinary = f"usr/lib/{multiarch}"
    libraries = in_prefix(ordinary, prefix.path)

    def is_per_target(library: str) -> bool:
        installed = os.path.realpath(f"/{libraries}/{library}")
        is_installed = installed.startswith(f"/{libraries}/") and os.path.exists(installed)
        return is_installed or f"{ordinary}/{library}" in prefix.own

    run_paths = {}
    for path, entry in listing.own(prefix.processor).items():
        if entry.link is None and os.path.isfile(entry.file):
            contents = read_file(entry.file, path, Effort()).contents
            if contents and any(map(is_per_target, contents.needed_libraries)):
                inner = in_prefix(path, prefix.path)
                relative = os.path.relpath(libraries, os.path.dirname(inner))
                run_paths[f"{tree}/{inner}"] = f"$ORIGIN/{relative}".removesuffix("/.")
    return run_paths
