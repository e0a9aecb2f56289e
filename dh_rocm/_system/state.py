"""What the steps of one build tell each other. dh_clean removes all of it, and dh_prep the packaging part."""

import json
import os
import time
from typing import Any

from .._errors import Error
from . import files

ROOT = "debian/.debhelper/rocm"
PACKAGING = f"{ROOT}/packaging"
STARTED = f"{ROOT}/plan.json"  # the first build step writes it
ARGUMENTS_PASSED = f"{ROOT}/arguments-passed"  # once a build system has been given X-ROCm-Configure
START_AGAIN = "Run 'debian/rules clean', and build again."


def load(path: str) -> Any:
    """None if there is no such file."""
    text = files.read(path)
    try:
        return json.loads(text) if text else None
    except ValueError:
        raise Error(f"{path} is corrupt. {START_AGAIN}") from None


def save(path: str, value: object) -> None:
    files.make_parent(path)
    files.replace_atomically(path, json.dumps(value).encode())


def flavour_tree(flavour: str) -> str:
    return f"{PACKAGING}/flavours/{flavour}"


def when_build_began() -> int:
    """In nanoseconds."""
    return os.stat(STARTED).st_mtime_ns if os.path.exists(STARTED) else time.time_ns()
