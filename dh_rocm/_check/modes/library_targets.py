"""The targets of the installed libraries that a package links to."""

import os
import re
from collections.abc import Iterable

from ..._errors import InputError
from ..._formats.model import Effort
from ..._gpu import tables
from ..._gpu.target_list import TargetListError, parse_target_list
from ..._gpu.targets import Target
from ..._inventory.folder import read_file
from ..._inventory.package import FIELD, Package
from ..._layout import relations
from ..._system import programs
from ..rules.coverage import measured_targets
from ..subject import Subject

_KERNEL_PACKAGE = re.compile(
    rf"lib({'|'.join(tables.KERNEL_LIBRARIES.lower().replace('_', '[_-]').split())})-?\d[\d.]*(t64)?"
)
ROCM_PACKAGE = re.compile(rf"libamdhip64(-\d+)?|libhiprtc\d+|{_KERNEL_PACKAGE.pattern}")


def installed_targets(packages: Iterable[str]) -> dict[str, list[Target]]:
    """Returns the targets of those packages that limit them. Before Debian 14, ROCm's own declare nothing."""
    found: dict[str, list[Target]] = {}
    seen: set[str] = set()
    pending = set(packages)
    while pending:
        seen |= pending
        query = ["dpkg-query", "-W", f"-f=${{Package}}\t${{{FIELD}}}\t${{Depends}}\n", *sorted(pending)]
        rows = [line.split("\t") for line in programs.output(query, may_fail=True).splitlines()]
        pending = set()
        for name, field, depends in (row for row in rows if len(row) == 3):
            is_rocm = _KERNEL_PACKAGE.fullmatch(name)
            if targets := _parse(field) or (_measure(name) if is_rocm else []):
                found[name] = targets
            elif is_rocm:
                pending |= relations.packages_in(depends) - seen
    return found


def _parse(field: str) -> list[Target]:
    try:
        return list(parse_target_list(field).targets)
    except TargetListError:
        return []


def _measure(name: str) -> list[Target]:
    package = Package(name)
    for path in programs.output(["dpkg-query", "-L", name], may_fail=True).splitlines():
        if os.path.isfile(path) and not os.path.islink(path):
            try:
                package.add(read_file(path, path.lstrip("/"), Effort()))
            except InputError:
                return []
    return measured_targets(Subject([package]))
