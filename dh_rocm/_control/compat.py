"""The source package's debhelper compat level."""

import os
import re

from .._system import files
from .document import Stanza

_PACKAGE_FILES = (
    "alternatives", "dirs", "docs", "examples", "info", "install", "links", "lintian-overrides", "maintscript",
    "manpages", "postinst", "postrm", "preinst", "prerm", "rocm-overrides", "shlibs", "symbols", "triggers",
)  # fmt: skip


def compat_level(source: Stanza) -> int:
    """0 if it is declared nowhere, which debhelper reports."""
    build_depends = re.search(r"\bdebhelper-compat\s*\(\s*=\s*(\d+)", source.get("Build-Depends"))
    declared = (
        os.environ.get("DH_COMPAT", ""),
        build_depends[1] if build_depends else "",
        source.get("X-DH-Compat"),
        files.read("debian/compat").strip(),
    )
    return next((int(level) for level in declared if level.isdecimal()), 0)


def files_without_a_package_name(source: Stanza) -> list[str]:
    """Those that debhelper warns of, from compat 14 on, as soon as there is a second stanza."""
    if compat_level(source) < 14:
        return []
    return [name for name in _PACKAGE_FILES if os.path.exists(f"debian/{name}")]
