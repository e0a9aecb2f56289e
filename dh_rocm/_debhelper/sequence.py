"""How dh finds the add-on, and the environment that the add-on gives the sequence."""

from __future__ import annotations

import os
import re

from .. import _files
from .._errors import Error
from .call import FLAVOUR_WRAPPERS, HERE, WRAPPERS

PERL_FOLDER = f"{HERE}/perl"
_IN_SEQUENCE = "DH_ROCM_IN_SEQUENCE"


def is_in_sequence() -> bool:
    return bool(os.environ.get(_IN_SEQUENCE))


def sequence_environment() -> dict[str, str]:
    """A nested dh loads the add-on again, and gets the same."""
    has_flavours = re.search(r"^x-rocm-flavour", _files.read("debian/control"), re.IGNORECASE | re.MULTILINE)
    folders = os.environ.get("PATH", os.defpath).split(":")
    wrappers = [WRAPPERS, FLAVOUR_WRAPPERS] if has_flavours else [WRAPPERS]
    environment = {
        "PATH": ":".join([folder for folder in wrappers if folder not in folders] + folders),
        _IN_SEQUENCE: "1",
    }
    from .._control.config import read_config
    from .._control.selection import build_targets

    try:
        environment["DH_ROCM_TARGETS"] = " ".join(map(str, build_targets(read_config()).targets))
    except Error:
        return environment  # dh_rocm_control reports it, and "clean" must still work
    return environment
