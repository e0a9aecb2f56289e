"""What each release of the HIP runtime loads. tests/commands/test_runtime_grid.py holds a row against the real one."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from .._formats.model import CodeObject, Unit
from .._gpu.targets import SPIRV, Target, gpu_modes, members_of, picked, runs_on

Version = tuple[int, ...]


class Release(NamedTuple):
    version: Version
    gpus: frozenset[str] | None  # it leaves any other GPU out. None if that is not known.
    code_objects: tuple[int, ...]  # the versions that it loads
    compression: tuple[int, ...] = ()  # the versions of compressed bundles
    has_generic_targets: bool = False
    finds_no_generic_code_for: tuple[str, ...] = ()  # in a bundle; a bare code object loads
    takes_first_fit: bool = False  # of a plain bundle's entries, even if a later one is the GPU's own
    reads_kpack: bool = False
    has_override_for_each_gpu: bool = True  # HSA_OVERRIDE_GFX_VERSION_<node>
    loads_stripped_code: bool = False

    def knows(self, processor: str) -> bool:
        return self.gpus is None or not self.gpus.isdisjoint(members_of(processor))

    def picked(self, held: Sequence[Target], gpu: Target, *, is_plain_bundle: bool) -> set[Target]:
        """Returns the entries that it would load for a GPU in one mode. `held` is in the bundle's order."""
        usable = [code for code in held if runs_on(code, gpu)]
        if usable and is_plain_bundle and self.takes_first_fit and gpu.processor not in self.finds_no_generic_code_for:
            return {usable[0]}
        return picked(usable, [gpu])

    def obstacles(self, unit: Unit, code: CodeObject, gpu: Target) -> list[str]:
        """Returns what keeps it from loading this code for this GPU, as objects of "cannot load"."""
        found = []
        if unit.compression and unit.compression not in self.compression:
            found.append(f"compressed bundle version {unit.compression}")
        if code.version and code.version not in self.code_objects:
            found.append(f"code object version {code.version}")
        if code.is_stripped and not self.loads_stripped_code:
            found.append("a stripped code object")
        if code.target.is_generic and not self.has_generic_targets:
            found.append("generic targets")
        elif code.target.is_generic and unit.is_bundle and gpu.processor in self.finds_no_generic_code_for:
            found.append(f"{code.target.processor} on {gpu.processor}")
        return found


def _gpus(*lists: str) -> frozenset[str]:
    return frozenset(" ".join(lists).split())


# gfx700 to gfx702 are in the runtime's own table, although no release has started for them on the stand-in.
_IN_5_2 = (
    "gfx700 gfx701 gfx702 gfx801 gfx802 gfx803 gfx805 gfx810 gfx900 gfx902 gfx904 gfx906 gfx908 gfx90a gfx90c "
    "gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035"
)
_NEW_IN_5_7 = "gfx942 gfx1036 gfx1100 gfx1101 gfx1102 gfx1103"
_NEW_IN_6_4 = "gfx1150 gfx1151 gfx1152 gfx1153 gfx1200 gfx1201"
_PROTOTYPES = "gfx940 gfx941"

# Measured on Debian 12, 13, unstable and experimental, but for 6.1.
RELEASES = (
    Release((5, 2), _gpus(_IN_5_2), code_objects=(3, 4), has_override_for_each_gpu=False),
    Release((5, 7), _gpus(_IN_5_2, _NEW_IN_5_7, _PROTOTYPES), code_objects=(3, 4, 5), has_override_for_each_gpu=False),
    # Users report that 6.0 and 6.1 refuse version 6, which generic targets need. The rest is not known.
    Release(
        (6, 1), _gpus(_IN_5_2, _NEW_IN_5_7, _PROTOTYPES, _NEW_IN_6_4), code_objects=(2, 3, 4, 5), compression=(2, 3)
    ),
    Release(
        (6, 4),
        _gpus(_IN_5_2, _NEW_IN_5_7, _NEW_IN_6_4),
        code_objects=(2, 3, 4, 5, 6),
        compression=(2, 3),
        has_generic_targets=True,
        finds_no_generic_code_for=("gfx1152", "gfx1153"),
        takes_first_fit=True,
    ),
    Release(
        (7, 2),
        _gpus(_IN_5_2, _NEW_IN_5_7, _NEW_IN_6_4, "gfx950"),
        code_objects=(4, 5, 6),
        compression=(2, 3),
        has_generic_targets=True,
        finds_no_generic_code_for=("gfx906",),
    ),
    # It stands for every later release, of which nothing may be claimed but that what was dropped stays dropped.
    Release(
        (7, 3),
        None,
        code_objects=(4, 5, 6),
        compression=(2, 3),
        has_generic_targets=True,
        reads_kpack=True,
        loads_stripped_code=True,
    ),
)


def releases_for(version: Version, oldest: Version = ()) -> tuple[Release, ...]:
    """Returns the rows that may describe a runtime. `version` is as much as is known: (), (5,) or (5, 7, 31921).

    `oldest` is the least version that a package depends on. A version with no row is like one of its two neighbours.
    """
    if not version:
        return RELEASES
    if len(version) > 1:
        older = [release for release in RELEASES if release.version <= version[:2]]
        newer = [release for release in RELEASES if release.version >= version[:2]]
        return tuple(dict.fromkeys(older[-1:] + newer[:1]))
    same_soname = [release for release in RELEASES if release.version[0] == version[0]]
    too_old = [release for release in same_soname if release.version <= oldest[:2]][:-1]
    return tuple(same_soname[len(too_old) :]) or releases_for((*version, 0))


class Runtime(NamedTuple):
    """The HIP runtime that a file would use. A claim about it must hold for each of its releases."""

    name: str = ""  # "HIP 5.7.31921", or "libamdhip64.so.5" if that is all that is known. Empty if nothing is.
    releases: tuple[Release, ...] = RELEASES
    library: str = ""  # the installed file, if this is the installed runtime
    is_private: bool = False  # it comes with the file, so it has none of the distribution's patches
    why_not_installed: str = "nothing shows that it would use this machine's HIP runtime"

    @property
    def may_be_debian_13s(self) -> bool:
        """That one is patched to fall back on a sibling GPU's code."""
        return not self.is_private and any(release.version == (5, 7) for release in self.releases)

    @property
    def ignores_override_for_each_gpu(self) -> bool:
        return not any(release.has_override_for_each_gpu for release in self.releases)

    def lacks(self, processor: str) -> bool:
        return processor != SPIRV and not any(release.knows(processor) for release in self.releases)

    def kept(self, held: Sequence[Target], gpus: Iterable[Target], *, is_plain_bundle: bool) -> set[Target]:
        """Returns each entry of a bundle that any of its releases would load for these GPUs."""
        return _kept(self.releases, tuple(held), frozenset(gpus), is_plain_bundle)

    def choices(self, unit: Unit, gpu: Target) -> list[CodeObject]:
        """Returns the code that it may load for a GPU in one mode: one code object, unless its releases differ."""
        usable = [code for code in unit.code if runs_on(code.target, gpu)]
        if len(usable) < 2:
            return usable
        chosen, loaded = set(), set()
        for release in self.releases:
            for code in _choice_of(release, unit, gpu):
                chosen.add(code.target)
                if not release.obstacles(unit, code, gpu):
                    loaded.add(code.target)
        return [code for code in usable if code.target in (loaded or chosen)]

    def obstacles(self, unit: Unit, gpu: Target) -> list[str]:
        """Returns why no release of it loads the unit for a GPU in one mode, or nothing if one does."""
        found: list[str] = []
        for release in self.releases:
            found = [each for code in _choice_of(release, unit, gpu) for each in release.obstacles(unit, code, gpu)]
            if not found:
                break
        return found

    def first_newer_that_loads(self, unit: Unit, gpu: Target) -> str:
        """Returns its name, or nothing if no known release does."""
        own = self.releases[-1]
        for release in RELEASES[RELEASES.index(own) + 1 : -1]:
            if not Runtime(releases=(release,)).obstacles(unit, gpu):
                major, minor = release.version
                return f"HIP {major}.{minor}" if major == own.version[0] else f"libamdhip64.so.{major}"
        return ""


class Refusal(NamedTuple):
    """What the real runtime did in place of loading a unit."""

    summary: str  # the same for each unit that fails in the same way, such as "refuses it with hipErrorInvalidImage"
    details: str = ""  # its own words, or the kernels that it did not find
    lacking: tuple[str, ...] = ()  # those kernels, if it loaded the unit
    is_caused_by_cache: bool = False

    def sentence(self, runtime: str) -> str:
        text = f"{runtime} {self.summary}: {self.details}." if self.details else f"{runtime} {self.summary}."
        if self.is_caused_by_cache:
            text += " It loads with AMD_COMGR_CACHE=0, so comgr's cache gave it another compressed bundle's code."
        return text

    @property
    def remedy(self) -> str:
        if self.is_caused_by_cache:
            return "Build it without --offload-compress, or have comgr mended. Users can set AMD_COMGR_CACHE=0."
        return ""


ANY_RUNTIME = Runtime()


def _choice_of(release: Release, unit: Unit, gpu: Target) -> list[CodeObject]:
    held = [code.target for code in unit.code]
    targets = release.picked(held, gpu, is_plain_bundle=unit.is_plain_bundle)
    return [code for code in unit.code if code.target in targets]


@lru_cache(maxsize=1024)  # a library's units mostly have the same entries
def _kept(
    releases: tuple[Release, ...], held: tuple[Target, ...], gpus: frozenset[Target], is_plain_bundle: bool
) -> set[Target]:
    kept = set()
    for mode in frozenset().union(*map(gpu_modes, gpus)):
        for release in releases:
            kept |= release.picked(held, mode, is_plain_bundle=is_plain_bundle)
    return kept
