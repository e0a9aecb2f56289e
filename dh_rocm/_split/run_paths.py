"""Makes a target's programs and libraries load the same target's libraries."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator

from .. import _family, _programs
from .._formats.model import Effort
from .._inventory.folder import read_file
from .prefix import Prefix


def add_run_paths(prefix: Prefix, paths: Iterable[str], holder: str, multiarch: str) -> Iterator[str]:
    """Yields a warning for each file that will load the default target's library instead."""
    ordinary = f"usr/lib/{multiarch}"
    libraries = _family.in_prefix(ordinary, prefix.path)

    def is_per_target(library: str) -> bool:
        installed = os.path.realpath(f"/{libraries}/{library}")
        return f"{ordinary}/{library}" in prefix.own or (
            installed.startswith(f"/{libraries}/") and os.path.exists(installed)
        )

    for inner in (_family.in_prefix(path, prefix.path) for path in paths):
        file = os.path.join(holder, inner)
        contents = (
            read_file(file, inner, Effort()).contents if os.path.isfile(file) and not os.path.islink(file) else None
        )
        if not contents or not any(map(is_per_target, contents.needed_libraries)):
            continue
        if shutil.which("patchelf"):
            relative = os.path.relpath(libraries, os.path.dirname(inner))
            _programs.output(["patchelf", "--add-rpath", f"$ORIGIN/{relative}".removesuffix("/."), file])
        else:
            yield f"patchelf is not installed, so /{inner} will load the default target's libraries. Install it."
