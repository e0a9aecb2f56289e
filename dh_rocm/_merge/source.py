"""What the planner is told about the build."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._control.config import Config
from .._gpu.targets import Target
from .._layout.family import Family
from .build_folders import BuildFolder


class Source(NamedTuple):
    config: Config
    processors: list[str]  # of this build; none where no ROCm package is built
    listed_processors: list[str]  # the source's, of which ROCM_TARGET_ARCH_FIXED may have left some out
    trees: dict[str, str]  # by package, for all that this architecture and these profiles have
    multiarch: str
    build_folders: list[BuildFolder]
    excluded: tuple[str, ...] = ()
    no_scripts: bool = False
    scripts: Mapping[str, Mapping[str, str]] = {}  # the maintainer's own, by package and then by name
    maintscripts: Mapping[str, list[list[str]]] = {}  # by package: the lines of its .maintscript file
    targets: Sequence[Target] = ()  # of this build, with their features
    override_files: Mapping[str, str] = {}  # by stanza

    @property
    def families(self) -> list[Family]:
        binaries = [binary for binary in self.config.binaries if binary.name in self.trees]
        return [self._with_stanzas(self.config.family(binary, self.processors)) for binary in binaries]

    def _with_stanzas(self, family: Family) -> Family:
        """A target that the distribution has added since has no thin stanza."""
        return family._replace(thinned=tuple(gpu for gpu in family.thinned if family.part(gpu) in self.trees))

    def is_excluded(self, file: str) -> bool:
        return any(text in file for text in self.excluded)
