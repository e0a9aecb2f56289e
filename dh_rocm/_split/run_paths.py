"""Makes a target's programs and libraries load the same target's libraries."""

import os
from collections.abc import Iterable, Iterator

from .._formats.model import Effort
from .._inventory.folder import read_file
from .._layout import family
from .prefix import Prefix


def needed_run_paths(prefix: Prefix, paths: Iterable[str], holder: str, multiarch: str) -> Iterator[tuple[str, str]]:
    """Each file that would otherwise load the default target's library, with the run path that it needs."""
    ordinary = f"usr/lib/{multiarch}"
    libraries = family.in_prefix(ordinary, prefix.path)

    def is_per_target(library: str) -> bool:
        installed = os.path.realpath(f"/{libraries}/{library}")
        is_installed = installed.startswith(f"/{libraries}/") and os.path.exists(installed)
        return is_installed or f"{ordinary}/{library}" in prefix.own

    for inner in (family.in_prefix(path, prefix.path) for path in paths):
        file = os.path.join(holder, inner)
        if os.path.isfile(file) and not os.path.islink(file):
            contents = read_file(file, inner, Effort()).contents
            if contents and any(map(is_per_target, contents.needed_libraries)):
                yield file, f"$ORIGIN/{os.path.relpath(libraries, os.path.dirname(inner))}".removesuffix("/.")
