"""Which targets a source package has, and which of them this build makes."""

import os
import re
import shutil

from .._errors import Error
from .._gpu import tables
from .._gpu.target_list import TargetList, TargetListError, parse_target_list
from .._gpu.targets import Target
from .._system import files, programs
from .config import Config

_FIXED = "ROCM_TARGET_ARCH_FIXED"
KNOWN_DEFAULT = "DH_ROCM_INTERNAL_DEFAULT"  # set by the sequence, so that rocm-target-arch runs once


def source_targets(config: Config) -> TargetList:
    """The same on every machine of a distribution, because package names come from it."""
    if config.targets:
        return config.targets
    if os.environ.get(KNOWN_DEFAULT):
        return _parse(os.environ[KNOWN_DEFAULT], KNOWN_DEFAULT)
    if shutil.which("rocm-target-arch"):
        environment = {name: value for name, value in os.environ.items() if name != _FIXED}
        return _parse(programs.output(["rocm-target-arch"], environment), "the output of rocm-target-arch")
    is_experimental = re.match(r"\S+ \(\S+\) experimental\b", files.read("debian/changelog"))
    distribution = "experimental" if is_experimental else host_codename()
    return parse_target_list(tables.DISTRIBUTION_TARGETS.get(distribution, tables.DEFAULT_TARGETS))


def build_targets(config: Config) -> TargetList:
    listed = source_targets(config)
    if not os.environ.get(_FIXED, "").strip():
        return listed
    fixed = _parse(os.environ[_FIXED], _FIXED)
    if config.targets is None and not config.generates_packages:
        return fixed  # nothing in debian/control depends on the list
    chosen: dict[Target, None] = {}
    for wanted in fixed.targets:
        narrowed = [both for target in listed.targets if (both := _intersection(wanted, target))]
        if not narrowed:
            raise Error(
                f"{_FIXED} names {wanted}, which is not among this package's targets ({listed}). "
                "It can only narrow that list: change it, or add the target to X-ROCm-Targets."
            )
        chosen.update(dict.fromkeys(narrowed))
    order = listed.processors
    return TargetList(
        tuple(sorted(chosen, key=lambda target: order.index(target.processor))), fixed.names | listed.names
    )


def host_codename() -> str:
    match = re.search(r'^VERSION_CODENAME="?(\w+)', files.read("/etc/os-release"), re.MULTILINE)
    return match[1] if match else ""


def _intersection(one: Target, other: Target) -> Target | None:
    if any(mine and theirs and mine != theirs for mine, theirs in zip(one, other, strict=True)):
        return None
    return Target(one.processor, one.sramecc or other.sramecc, one.xnack or other.xnack)


def _parse(text: str, origin: str) -> TargetList:
    try:
        return parse_target_list(text)
    except TargetListError as failure:
        raise Error(f"{origin}: {failure}") from None
