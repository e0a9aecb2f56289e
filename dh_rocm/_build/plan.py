"""Which builds a source package needs on this architecture."""

from collections.abc import Collection
from typing import NamedTuple

from .._control.arguments import expand_arguments
from .._control.config import Binary, Config
from .._control.selection import build_targets
from .._errors import Error
from .._gpu import tables
from .._gpu.target_list import TargetList
from .._gpu.targets import Target
from .._system import state


class Build(NamedTuple):
    arguments: tuple[str, ...]
    targets: tuple[Target, ...] = ()
    gfx: str = ""
    upstream_name: str = ""
    flavour: str = ""

    @property
    def key(self) -> str:
        return f"flavour-{self.flavour}" if self.flavour else self.gfx or "hip"

    def __str__(self) -> str:
        if self.flavour:
            return f"the {self.flavour} flavour"
        label = " ".join(map(str, self.targets))
        return label if self.upstream_name == self.gfx else f"{label} ({self.upstream_name})"


class Plan(NamedTuple):
    config: Config
    targets: TargetList | None  # None where no ROCm package is built
    builds: list[Build]
    is_partial: bool = False  # whether builds are left out, since only the Architecture: all packages are made

    @property
    def processors(self) -> list[str]:
        return self.targets.processors if self.targets else []

    @property
    def takes_turns(self) -> bool:
        """Whether each build needs a folder of its own."""
        return self.is_partial or len(self.builds) > 1 or any(build.gfx for build in self.builds)

    @property
    def compares_targets(self) -> bool:
        """Whether the GPUs' install trees are merged into one."""
        return any(build.gfx for build in self.builds) and not self.is_partial

    @property
    def separate_flavours(self) -> list[str]:
        """Returns those with an install tree of their own. With no HIP build, the first one has debian/tmp."""
        return [build.flavour for build in self.builds[1:] if build.flavour]

    @property
    def _summary(self) -> list[str]:
        return [" ".join([str(build), *build.arguments]) for build in self.builds]

    def for_arch_all(self) -> "Plan":
        """Returns the plan with only the builds that Architecture: all packages take files from.

        No such file may differ between targets, so one GPU's build is enough.
        """
        first_of = {build.flavour: build for build in reversed(self.builds)}
        flavours = {binary.flavour for binary in self.config.binaries if binary.is_arch_all}
        needed = [first_of.get(flavour, self.builds[0]) for flavour in flavours if self.builds]
        builds = [build for build in self.builds if build in needed] or self.builds[:1]
        return self._replace(builds=builds, is_partial=builds != self.builds)

    def has_begun(self) -> bool:
        return state.load(state.STARTED, list[str]) == self._summary

    def require_unchanged(self, *, start: bool = False) -> None:
        """Raises an error if an earlier run built something else, which would be taken for this one's."""
        summary = self._summary
        started = state.load(state.STARTED, list[str])
        if started != summary and started == self.for_arch_all()._summary:
            started = None  # build-arch may follow build-indep
        if started is None and start:
            state.save(state.STARTED, summary)
        elif started is not None and started != summary:
            raise Error(
                f"this tree was built for [{'; '.join(started)}], but is now set up for [{'; '.join(summary)}]. "
                + state.START_AGAIN
            )


def make_plan(config: Config, enabled: Collection[str], architecture: str) -> Plan:
    names = dict.fromkeys(binary.flavour for binary in config.binaries if binary.flavour and binary.name in enabled)
    has_main_build = _needs_hip_build(config, enabled, architecture)
    has_hip_flavour = any(config.flavours[name].is_hip for name in names)
    targets = build_targets(config) if has_main_build or has_hip_flavour else None
    builds = []
    if targets and has_main_build and config.per_target:
        for gfx in targets.processors:
            own = tuple(target for target in targets.targets if target.processor == gfx)
            name = targets.names.get(gfx, gfx)
            builds.append(Build(expand_arguments(config.arguments, own, gfx, name), own, gfx, name))
    elif targets and has_main_build:
        builds.append(Build(expand_arguments(config.arguments, targets.targets, "", ""), targets.targets))
    for name in names:
        flavour = config.flavours[name]
        own = targets.targets if targets and flavour.is_hip else ()
        builds.append(Build(expand_arguments(flavour.arguments, own, "", ""), own, flavour=name))
    return Plan(config, targets, builds)


def _needs_hip_build(config: Config, enabled: Collection[str], architecture: str) -> bool:
    def has_rocm(binary: Binary) -> bool:
        is_named = binary.is_marked and architecture in binary.stanza.get("Architecture").split()
        return architecture in tables.ROCM_ARCHITECTURES or is_named

    plain = [binary for binary in config.binaries if not binary.flavour]
    candidates = (
        [binary for binary in plain if binary.is_marked]
        or [binary for binary in plain if not binary.is_arch_all]
        or ([] if config.flavours else plain)
    )
    # A header-only library has code only in its tests, and is configured for HIP with or without them.
    if all(binary.is_for_tests for binary in candidates):
        candidates = plain if candidates else []
    return any(binary.name in enabled and has_rocm(binary) for binary in candidates)
