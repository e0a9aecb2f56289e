"""What the planner is told about the build."""

from typing import NamedTuple

from .._control.config import Config


class BuildFolder(NamedTuple):
    """A folder in which each target was built in turn."""

    place: str
    folders: dict[str, str]  # where each processor's is now


class Source(NamedTuple):
    config: Config
    processors: list[str]  # of this build; none where no ROCm package is built
    listed_processors: list[str]  # the source's, of which ROCM_TARGET_ARCH_FIXED may have left some out
    trees: dict[str, str]  # by package, for all that this architecture and these profiles have
    multiarch: str
    build_folders: list[BuildFolder]
    excluded: tuple[str, ...] = ()
    no_scripts: bool = False

    def is_excluded(self, file: str) -> bool:
        return any(text in file for text in self.excluded)
