"""Upstream's build system as debhelper found it, and what each step of it is given."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .._control.config import Config
from .._errors import Error
from . import settings
from .plan import Build
from .workspace import SOURCE_COPY, Workspace

_REPEATABLE = ("cmake", "meson", "autoconf", "makefile")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_PROJECT_FILES = {"CMakeLists.txt": "cmake", "meson.build": "meson", "configure": "autoconf"}
_CONFIGURE_OPTION = re.compile(r"-D|--(en|dis)able-|--with(out)?-")


class BuildSystem(NamedTuple):
    names: list[str]  # what debhelper picks for the configure step, and for this one
    has_configure_step: bool
    source_folder: str
    build_folder: str  # empty for a build in the source tree
    arguments: list[str]  # the maintainer's, for upstream
    destdir: str  # the value of --destdir
    installs_into_package: bool  # debhelper's default for a source with one package
    packages_using_tmp: list[str]  # their .install files name something that is not in the source tree

    @property
    def name(self) -> str:
        """Once it is configured, every system that writes a Makefile looks like a plain one."""
        names = [name.partition("+")[0] for name in self.names]
        particular = [name for name in names if name != "makefile"]
        return [*particular, *names, "none"][0]

    def require_repeatable(self) -> None:
        folder = self.build_folder or self.source_folder
        has_makefile = any(os.path.exists(f"{folder}/{name}") for name in _MAKEFILES)
        if self.name == "none" or (self.name == "makefile" and not has_makefile):
            raise Error(
                "debhelper finds nothing to build here, so it cannot build per target or per flavour. "
                "Name the build system with -S and its folder with -D. A plain Makefile takes no -B."
            )
        if self.name not in _REPEATABLE:
            raise Error(
                f"the {self.name} build system cannot be built per target or per flavour. Use X-ROCm-Build: once, "
                f"or one of {', '.join(_REPEATABLE)}. DH_ROCM=off before a call runs it once, unchanged."
            )

    def why_configure_does_nothing(self, builds: Iterable[Build]) -> str:
        """Returns a warning if the configure step has arguments to pass, and nothing to pass them to."""
        from_control = [word for build in builds for word in build.arguments]
        if self.name == "makefile":  # make gets these, which is right for GPU=gfx90a
            from_control = list(filter(_CONFIGURE_OPTION.match, from_control))
        lost = [*from_control, *self.arguments]
        if self.has_configure_step or not lost:
            return ""
        found = "no build system" if self.name == "none" else f"the {self.name} build system, which has no such step"
        others = [
            name for file, name in _PROJECT_FILES.items() if os.path.exists(os.path.join(self.source_folder, file))
        ]
        remedy = "Name the build system with -S and its folder with -D, or give the arguments to dh_auto_build."
        if others:
            remedy = f"To use {others[0]}, write 'dh $@ -S{others[0]}'."
        return f"nothing was configured with {lost[0]}, since debhelper has found {found}. {remedy}"

    def workspace(self) -> Workspace:
        is_in_source = not self.build_folder or self.name == "makefile"
        return Workspace(SOURCE_COPY if is_in_source else self.build_folder)

    def destination(self, config: Config) -> str:
        """Where upstream installs."""
        first = config.binaries[0].name
        own_tree = f"debian/{first}"
        default = own_tree if self.installs_into_package else "debian/tmp"
        stock = os.path.relpath(self.destdir or default)
        # dh itself passes the package's tree as --destdir where there is one stanza.
        is_chosen = bool(self.destdir) and stock != own_tree
        if is_chosen or not install_file_decides(config):
            return stock
        return "debian/tmp" if first in self.packages_using_tmp else own_tree

    def settings(self, step: str, build: Build, base: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        """The arguments for upstream, and the environment."""
        given = [*build.arguments, *self.arguments]
        environment = settings.build_environment(build, base, given)
        if self.name == "makefile":  # it has no configure step, so make gets them
            return list(build.arguments), environment
        if step != "configure":
            return [], environment
        if self.name != "cmake":
            return list(build.arguments), environment
        if build.targets and (compiler := settings.hip_compiler()):
            environment.setdefault("HIPCXX", compiler)
        return [*settings.cmake_arguments(build, given), *build.arguments], environment


def install_file_decides(config: Config) -> bool:
    """With one stanza of the maintainer's, the destination must not depend on how many stanzas are generated."""
    return not config.is_plain and len(config.binaries) == 1
