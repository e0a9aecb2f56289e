"""Gives each build its own target of other sources' per-target packages, or stops before anything is compiled.

The ordinary paths lead to one target, so without this a gfx90a build would link gfx908's library in silence.
"""

import os
from typing import TYPE_CHECKING, NamedTuple

from .._errors import Error
from .._gpu.targets import serving_targets
from .._layout.paths import is_fallback, prefix_of, prefixes_folder
from .._system import root
from .plan import Build, Plan

if TYPE_CHECKING:
    from .._inventory.per_target import PerTargetPackage

_EXEMPTIONS = "DH_ROCM_ANY_TARGET"
_NEEDS_A_DRIVER = "opencl"


class _Pick(NamedTuple):
    """What one build gets of one library."""

    target: str = ""  # whose prefix it searches; none if it takes what the ordinary paths lead to
    error: str = ""
    warning: str = ""


class Libraries:
    """The per-target packages in a source's Build-Depends, and those that they need."""

    def __init__(self, plan: Plan, architecture: str, multiarch: str) -> None:
        self._plan = plan
        self._multiarch = multiarch
        self.packages: list[PerTargetPackage] = []
        if os.path.isdir(root.outside(prefixes_folder(multiarch))):  # most builds are spared the imports
            from .._control.restrictions import build_dependencies
            from .._inventory.per_target import per_target_packages

            named = build_dependencies(plan.config.document.stanzas[0], architecture)
            self.packages = per_target_packages(named, multiarch)

    def require_own_targets(self) -> str:
        """Raises an error if a build would get another target's files. Returns a warning, where it only may."""
        errors: dict[str, str] = {}  # by the word that would exempt the build
        warnings: dict[str, str] = {}
        exempt = os.environ.get(_EXEMPTIONS, "").split()
        for build in self._plan.builds:
            for library in self.packages:
                exemption = f"{library.name}/{build.gfx or build.flavour}".removesuffix("/")
                if library.name in exempt or exemption in exempt:
                    continue
                pick = self._pick(library, build)
                if pick.error:
                    errors[exemption] = pick.error
                elif warning := pick.warning or _what_shows_through(library, pick.target):
                    warnings[exemption] = warning
        if errors:
            raise Error(_with_way_out(errors, exempt))
        return _with_way_out(warnings, exempt) if warnings else ""

    def prefixes(self, build: Build) -> list[str]:
        """Returns the installed prefixes that a build searches, best first."""
        own = build.gfx or ("" if build.targets else build.flavour)
        targets = dict.fromkeys(filter(None, [own, *(self._pick(library, build).target for library in self.packages)]))
        prefixes = [root.outside(f"/{prefix_of(self._multiarch, target)}") for target in targets]
        return list(filter(os.path.isdir, prefixes))

    def right_packages(self, build: Build) -> dict[str, str]:
        """Returns the package that a build depends on, for each that dpkg-shlibdeps may name in its place."""
        right: dict[str, str] = {}
        for library in self.packages:
            target = self._pick(library, build).target
            if target:
                names = [library.name, *(name for each, name in library.installed.items() if is_fallback(each))]
                right |= dict.fromkeys(names, library.installed[target] if is_fallback(target) else library.name)
        return right

    def static_built_using(self) -> str:
        return ", ".join(sorted({library.source for library in self.packages if library.static_libraries}))

    def _pick(self, library: "PerTargetPackage", build: Build) -> _Pick:
        if not build.targets:
            fallbacks = [binary.flavour for binary in self._plan.config.binaries if binary.fallback_for]
            return _for_flavour(library, build.flavour, is_a_fallback=build.flavour in fallbacks)
        if not library.needs_a_gpu_build:
            return _Pick()
        if build.gfx:
            return _for_one_gpu(library, build.gfx)
        return _for_one_build(library, list(dict.fromkeys(target.processor for target in build.targets)))


def _with_way_out(problems: dict[str, str], exempt: list[str]) -> str:
    text = " ".join(problems.values()).replace(". the ", ". The ")
    words = " ".join([*exempt, *problems])
    return f"{text} If any target's files will do, export {_EXEMPTIONS} = {words} in debian/rules."


def _what_shows_through(library: "PerTargetPackage", target: str) -> str:
    """Returns a warning if a build would find a file of the selected target in /usr, since its own target lacks it."""
    if not target:
        return ""
    lacking = library.build_inputs.get(library.selected, set()) - library.build_inputs[target]
    # A file that is named for its target is asked for by that name.
    strays = sorted(path for path in lacking if library.selected not in path)
    if not strays:
        return ""
    return (
        f"the {target} build of {library.name} has no {os.path.basename(strays[0])}, so whatever looks for that file "
        f"gets the {library.selected} build's."
    )


def _for_one_gpu(library: "PerTargetPackage", processor: str) -> _Pick:
    serving = serving_targets(processor)
    for target in serving:
        if target in library.installed:
            return _Pick(target)
    needed = f"the build for {processor} needs {library.name} for that GPU"
    for target in serving:
        if target in library.built:
            return _Pick(error=f"{needed}. Install {library.built[target]}.")
    drop = f"take {processor} out of X-ROCm-Targets, or have {library.name} built for it"
    if not library.built:
        return _Pick(error=f"{needed}. Install {library.name}-{processor}. If there is no such package, {drop}.")
    gpus = " ".join(target for target in library.built if not is_fallback(target))
    return _Pick(error=f"{needed}, and it is built only for {gpus}. Either {drop}.")


def _for_one_build(library: "PerTargetPackage", processors: list[str]) -> _Pick:
    """Picks for a build of several GPUs at once. A shared library is chosen again when the program runs."""
    for target in serving_targets(processors[0]):
        if target in library.installed and all(target in serving_targets(each) for each in processors):
            return _Pick(target)
    has_only_fallbacks = all(map(is_fallback, library.installed))
    if has_only_fallbacks or (library.static_libraries and len(processors) == 1):
        return _for_one_gpu(library, processors[0])
    if library.static_libraries:
        return _Pick(error=_only_one_copy(library, library.static_libraries[0], processors))
    warning = _only_one_copy(library, library.own_files[0], processors) if library.own_files else ""
    if library.selected and is_fallback(library.selected):  # as on a build machine, which has no GPU
        return _Pick(min(library.installed, key=is_fallback), warning=warning)
    return _Pick(warning=warning)


def _only_one_copy(library: "PerTargetPackage", path: str, processors: list[str]) -> str:
    return (
        f"{library.name} has a {os.path.basename(path)} for each GPU, and one build for {' '.join(processors)} can use "
        "only one GPU's. Set X-ROCm-Build: per-target."
    )


def _for_flavour(library: "PerTargetPackage", flavour: str, *, is_a_fallback: bool) -> _Pick:
    """Picks for a build without HIP. Only a fallback is stopped, since it must not hold any GPU's files."""
    if flavour in library.installed:
        return _Pick(flavour)
    others = [target for target in library.built if is_fallback(target) and target != _NEEDS_A_DRIVER]
    if flavour in library.built:
        wanted = flavour
    elif is_a_fallback and others:
        wanted = next((target for target in others if target in library.installed), others[0])
    elif is_a_fallback and library.static_libraries:
        name = os.path.basename(library.static_libraries[0])
        lack = f"{library.name} has no {flavour} fallback"
        return _Pick(error=f"{lack}, so the {flavour} flavour would get a GPU's {name}. Give it one.")
    else:
        return _Pick()
    if wanted in library.installed:
        return _Pick(wanted)
    problem = (
        f"the {flavour} flavour needs the {wanted} build of {library.name}. "
        f"Add {library.built[wanted]} to Build-Depends, and install it."
    )
    return _Pick(error=problem) if is_a_fallback else _Pick(warning=problem)
