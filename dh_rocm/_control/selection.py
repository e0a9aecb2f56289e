"""Which targets a source package has, and which of them this build makes."""

import os
import re
import shutil

from .._errors import Error
from .._gpu import tables
from .._gpu.target_list import TargetField, TargetList, TargetListError, parse_target_list, require_buildable
from .._gpu.targets import PROCESSOR_PATTERN, Target, serves
from .._layout.family import Family, processor_of
from .._system import files, programs
from .config import Config, LayoutName
from .fields import GENERATED_FROM, TARGETS

_TEAMS_TOOL = "rocm-target-arch"
FIXED = "ROCM_TARGET_ARCH_FIXED"
KNOWN_DEFAULT = "DH_ROCM_INTERNAL_DEFAULT"  # set by the sequence, so that rocm-target-arch runs once


def distribution_targets() -> TargetList:
    """Returns the ROCm team's list. Without their tool, a copy of it, chosen as the tool would."""
    if os.environ.get(KNOWN_DEFAULT):
        return _parse(os.environ[KNOWN_DEFAULT], KNOWN_DEFAULT)
    if shutil.which(_TEAMS_TOOL):
        environment = {name: value for name, value in os.environ.items() if name != FIXED}
        return _parse(programs.output([_TEAMS_TOOL], environment), f"the output of {_TEAMS_TOOL}")
    suite = _suite()
    if suite in tables.UBUNTU_SUITES.split() or (suite in ("unstable", "experimental") and _host("ID") == "ubuntu"):
        suite = "ubuntu"
    return parse_target_list(tables.DISTRIBUTION_TARGETS.get(suite.partition("-")[0], tables.DEFAULT_TARGETS))


def source_targets(config: Config) -> TargetList:
    """Returns the source's targets.

    They are the same on every machine of a distribution, because package names come from them.
    """
    try:
        return config.targets.resolved(distribution_targets().targets if config.targets.has_default else ())
    except TargetListError as failure:
        raise config.document.error(config.document.stanzas[0].fields[TARGETS.lower()], str(failure)) from None


def build_targets(config: Config) -> TargetList:
    listed = _with_packages(config, source_targets(config))
    if not os.environ.get(FIXED, "").strip():
        unbuildable = beyond_this_compiler(config)
        return listed._replace(targets=tuple(each for each in listed.targets if each not in unbuildable))
    fixed = _parse(os.environ[FIXED], FIXED)
    if config.targets == TargetField() and not config.generates_packages:
        return fixed  # nothing in debian/control depends on the list
    chosen: dict[Target, None] = {}
    for wanted in fixed.targets:
        narrowed = [both for target in listed.targets if (both := _intersection(wanted, target))]
        narrowed = narrowed or [target for target in listed.targets if _stands_in_for(target, wanted)]
        if not narrowed:
            raise Error(
                f"{FIXED} names {wanted}, which is not among this package's targets ({listed}). "
                "It can only narrow that list: change it, or add the target to X-ROCm-Targets."
            )
        chosen.update(dict.fromkeys(narrowed))
    order = listed.processors
    return TargetList(
        tuple(sorted(chosen, key=lambda target: order.index(target.processor))), fixed.names | listed.names
    )


def beyond_this_compiler(config: Config) -> list[Target]:
    """Returns the targets to leave out of a build here.

    A package for unstable is often tried on Debian 12, whose device libraries lack the newer GPUs.
    """
    is_tried_here = _suite() in ("unstable", "sid", "UNRELEASED") and host_codename() == "bookworm"
    if not (config.targets.has_default and is_tried_here) or shutil.which(_TEAMS_TOOL):
        return []
    buildable = [*tables.DISTRIBUTION_TARGETS["bookworm"].split(), *config.targets.added.processors]
    return [target for target in source_targets(config).targets if target.processor not in buildable]


def stored_processors(config: Config) -> list[str]:
    """Returns those that the generated stanzas were written for, in the order of that list."""
    for stanza in config.generated:
        if stanza.package == Family(stanza.get(GENERATED_FROM)).for_all:
            listed = stanza.get("Description").rpartition("AMD GPUs:")[2].partition(".")[0]
            return re.findall(PROCESSOR_PATTERN, listed)
    return list(dict.fromkeys(filter(None, (processor_of(stanza.package) for stanza in config.generated))))


def _with_packages(config: Config, listed: TargetList) -> TargetList:
    """Returns the listed targets that debian/control has packages for.

    The distribution may have added a target since, and a build cannot add a part for it.
    """
    needs_parts = any(binary.layout is LayoutName.SPLIT for binary in config.binaries)
    stored = stored_processors(config) if needs_parts else []
    if not (config.targets.has_default and stored):
        return listed
    targets = [target for target in listed.targets if target.processor in stored] or map(Target, stored)
    return listed._replace(targets=tuple(targets))


def _suite() -> str:
    match = re.match(r"\S+ \(\S+\) ([^\s;]+)", files.read("debian/changelog"))
    return match[1] if match else ""


def host_codename() -> str:
    return _host("VERSION_CODENAME")


def _host(key: str) -> str:
    match = re.search(rf'^{key}="?(\w+)', files.read("/etc/os-release"), re.MULTILINE)
    return match[1] if match else ""


def _intersection(one: Target, other: Target) -> Target | None:
    if any(mine and theirs and mine != theirs for mine, theirs in zip(one, other, strict=True)):
        return None
    return Target(one.processor, one.sramecc or other.sramecc, one.xnack or other.xnack)


def _stands_in_for(generic: Target, wanted: Target) -> bool:
    has_its_features = _intersection(generic, wanted._replace(processor=generic.processor)) is not None
    return serves(generic.processor, wanted.processor) and has_its_features


def _parse(text: str, origin: str) -> TargetList:
    try:
        listed = parse_target_list(text)
        require_buildable(listed)
        return listed
    except TargetListError as failure:
        raise Error(f"{origin}: {failure}") from None
