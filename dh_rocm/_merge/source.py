"""What the planner is told about the build."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._control.config import Config
from .._gpu.targets import Target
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
    # By Architecture: all package, which dpkg-buildpackage -B does not fill.
    to_install: Mapping[str, list[list[str]]] = {}  # each folder, with what its .install file puts there
    to_link: Mapping[str, list[list[str]]] = {}  # the lines of its .links file
    targets: Sequence[Target] = ()  # of this build, with their features
    architecture: str = ""
    override_files: Mapping[str, str] = {}  # by stanza
    is_partial: bool = False  # whether only the Architecture: all packages are made, from one GPU's build

    def is_excluded(self, file: str) -> bool:
        return any(text in file for text in self.excluded)
