"""The wrappers of dh_auto_configure, dh_auto_build, dh_auto_test and dh_auto_install."""

import os
import shlex

from .._build import settings
from .._build.plan import Build, Plan
from .._build.workspace import SOURCE_COPY, Workspace
from .._errors import Error
from .._system import files, state
from .call import Call

_REPEATABLE_SYSTEMS = ("cmake", "meson", "autoconf", "makefile")
_STAGING = f"{state.PACKAGING}/destdir"


def run_step(call: Call) -> int:
    if os.environ.get("DH_ROCM", "").lower() == "off" or {"-l", "--list"} & set(call.arguments[:1]):
        call.become()
    plan = call.plan()
    plan.require_unchanged(start=not call.no_act)
    step = _Step(call, plan)
    if len(plan.builds) <= 1 and not any(build.gfx for build in plan.builds):
        options = [f"-O--destdir={step.destination}"] if step.name == "install" and step.redirects else []
        if not plan.builds:
            call.become(options)
        call.become(options, *step.settings(plan.builds[0]))
    step.run_each()
    return 0


class _Step:
    def __init__(self, call: Call, plan: Plan) -> None:
        self._call = call
        self._plan = plan
        self.name = call.name.removeprefix("dh_auto_")
        # debhelper is asked about the configure step, and then about this one.
        systems = [name.partition("+")[0] for name in call.facts("system")]
        self._system = next((name for name in systems if name != "makefile"), "makefile" if systems else "none")
        self._given = call.facts("upstream")
        self._hip_compiler = settings.hip_compiler() if (self.name, self._system) == ("configure", "cmake") else None
        self.redirects = not plan.config.is_plain and len(plan.config.binaries) == 1

    @property
    def destination(self) -> str:
        """With one stanza of the maintainer's, its .install file decides, and not how many stanzas are generated."""
        call, first = self._call, self._plan.config.binaries[0].name
        own_tree = f"debian/{first}"
        stock = os.path.relpath(call.fact("destdir") or (own_tree if call.fact("single_destdir") else "debian/tmp"))
        # dh itself passes the package's tree as --destdir where there is one stanza.
        if self.redirects and (stock == own_tree or not call.fact("destdir")):
            return "debian/tmp" if first in call.facts("uses_tmp") else own_tree
        return stock

    def settings(self, build: Build) -> tuple[list[str], dict[str, str]]:
        """The arguments for upstream, and the environment."""
        given = [*build.arguments, *self._given]
        environment = settings.build_environment(build, os.environ, given, self._call.multiarch)
        if not self._call.no_act:
            settings.write_target_file(build)
        if self._system == "makefile":  # it has no configure step, so make gets them
            return list(build.arguments), environment
        if self.name != "configure":
            return [], environment
        if self._hip_compiler and build.targets:
            environment.setdefault("HIPCXX", self._hip_compiler)
        defaults = settings.cmake_arguments(build, given) if self._system == "cmake" else []
        return [*defaults, *build.arguments], environment

    def run_each(self) -> None:
        call, builds = self._call, self._plan.builds
        self._refuse_unrepeatable()
        if call.no_act:
            for build in builds:
                call.say(f"would {self.name} {build}: {shlex.join(self.settings(build)[0])}")
            return
        workspace, options = self._prepare_workspace()
        install = _Install(self._plan, self.destination) if self.name == "install" else None
        for number, build in enumerate(builds, 1):
            call.say(f"[{number}/{len(builds)}] {self.name} {build}")
            workspace.enter(build.key)
            status = call.run([*options, *(install.begin(build) if install else ())], *self.settings(build))
            workspace.keep_claim(build.key)
            if status:
                raise Error(f"the {self.name} step failed for {build}. Its build folder is {workspace.place}.")
            if install:
                install.end(build)
        workspace.enter(builds[0].key)  # for hooks, and for what .install files take from there
        if install:
            install.finish()

    def _refuse_unrepeatable(self) -> None:
        call = self._call
        folder = call.fact("builddir") or call.fact("sourcedir")
        has_makefile = any(os.path.exists(f"{folder}/{name}") for name in ("GNUmakefile", "makefile", "Makefile"))
        if self._system == "none" or (self._system == "makefile" and not has_makefile):
            raise Error(
                "debhelper finds nothing to build here, so it cannot build per target or per flavour. "
                "Name the build system with -S and its folder with -D. A plain Makefile takes no -B."
            )
        if self._system not in _REPEATABLE_SYSTEMS:
            raise Error(
                f"the {self._system} build system cannot be built per target or per flavour. Use X-ROCm-Build: once, "
                f"or one of {', '.join(_REPEATABLE_SYSTEMS)}. DH_ROCM=off before a call runs it once, unchanged."
            )

    def _prepare_workspace(self) -> tuple[Workspace, list[str]]:
        call, keys = self._call, [build.key for build in self._plan.builds]
        builddir = call.fact("builddir")
        is_in_source = not builddir or self._system == "makefile"
        workspace = Workspace(SOURCE_COPY if is_in_source else builddir)
        workspace.prepare(keys)
        if not is_in_source:
            return workspace, []
        workspace.copy_source(keys)
        # debhelper reads -O options last, so these also win over those that dh passes on.
        folders = {"sourcedirectory": call.fact("sourcedir"), "builddirectory": builddir}
        return workspace, [
            f"-O--{name}={SOURCE_COPY}/{os.path.relpath(path)}" for name, path in folders.items() if path
        ]


class _Install:
    """Per-target builds install to one path too, and are then compared."""

    def __init__(self, plan: Plan, destination: str) -> None:
        from .._split import installs

        self._plan = plan
        self._destination = destination
        self._folder = installs.begin_install() if plan.builds[0].gfx else ""

    def begin(self, build: Build) -> list[str]:
        if not build.gfx:
            is_separate = build.flavour in self._plan.separate_flavours
            return [f"-O--destdir={state.flavour_tree(build.flavour) if is_separate else self._destination}"]
        files.remove(_STAGING)
        os.makedirs(_STAGING)
        for path, entry in files.walk(self._destination):  # a Makefile may rely on dh_installdirs
            if entry.is_dir(follow_symlinks=False):
                os.mkdir(f"{_STAGING}/{path}")
        return [f"-O--destdir={_STAGING}"]

    def end(self, build: Build) -> None:
        if build.gfx:
            os.rename(_STAGING, f"{self._folder}/{build.gfx}")

    def finish(self) -> None:
        from .._split import installs

        if self._folder:
            installs.merge(self._folder, self._plan.processors, self._destination)
