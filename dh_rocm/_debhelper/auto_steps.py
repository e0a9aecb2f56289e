"""The wrappers of dh_auto_configure, dh_auto_build, dh_auto_test and dh_auto_install."""

import os
import shlex

from .._build.plan import Build, Plan
from .._build.settings import write_target_file
from .._build.system import install_file_decides
from .._build.workspace import SOURCE_COPY, Workspace
from .._errors import Error
from .._system import files, state
from .call import Call

_STAGING = f"{state.PACKAGING}/destdir"


def run_step(call: Call) -> int:
    only_lists = call.arguments[:1] in (["-l"], ["--list"])
    if only_lists or os.environ.get("DH_ROCM", "").lower() == "off":
        call.become()
    plan = call.plan()
    plan.require_unchanged(start=not call.no_act)
    step = _Step(call, plan)
    if len(plan.builds) > 1 or any(build.gfx for build in plan.builds):
        step.run_each()
    else:
        step.run_once()
    return 0


class _Step:
    def __init__(self, call: Call, plan: Plan) -> None:
        self._call = call
        self._plan = plan
        self._system = call.build_system
        self._name = call.name.removeprefix("dh_auto_")

    def run_once(self) -> None:
        options = []
        if self._name == "install" and install_file_decides(self._plan.config):
            options.append(f"-O--destdir={self._system.destination(self._plan.config)}")
        if not self._plan.builds:
            self._call.become(options)
        self._call.become(options, *self._settings(self._plan.builds[0]))

    def run_each(self) -> None:
        from .._split import build_folders
        from .split_step import build_folder

        call, builds = self._call, self._plan.builds
        self._system.require_repeatable()
        if call.no_act:
            for build in builds:
                arguments, _ = self._settings(build)
                call.say(f"would {self._name} {build}: {shlex.join(arguments)}")
            return
        workspace = self._system.workspace()
        options = self._prepare(workspace)
        install = _Install(call, self._plan) if self._name == "install" else None
        if builds[0].gfx:
            build_folders.before_step(build_folder(workspace, self._plan))
        for number, build in enumerate(builds, 1):
            call.say(f"[{number}/{len(builds)}] {self._name} {build}")
            workspace.enter(build.key)
            destdir = [f"-O--destdir={install.begin(build)}"] if install else []
            status = call.run([*options, *destdir], *self._settings(build))
            workspace.keep_claim(build.key)
            if status:
                raise Error(f"the {self._name} step failed for {build}. Its build folder is {workspace.place}.")
            if install:
                install.end(build)
        workspace.enter(builds[0].key)  # for hooks, and for what .install files take from there
        if builds[0].gfx:
            build_folders.after_step(build_folder(workspace, self._plan), lend=bool(install))
        if install:
            install.finish()

    def _settings(self, build: Build) -> tuple[list[str], dict[str, str]]:
        if not self._call.no_act:
            write_target_file(build)
        return self._system.settings(self._name, build, os.environ, self._call.multiarch)

    def _prepare(self, workspace: Workspace) -> list[str]:
        """Returns the options that make debhelper use the workspace."""
        keys = [build.key for build in self._plan.builds]
        workspace.prepare(keys)
        if workspace.place != SOURCE_COPY:
            return []
        workspace.copy_source(keys)
        # debhelper reads -O options last, so these also win over those that dh passes on.
        folders = {"sourcedirectory": self._system.source_folder, "builddirectory": self._system.build_folder}
        return [f"-O--{name}={SOURCE_COPY}/{os.path.relpath(path)}" for name, path in folders.items() if path]


class _Install:
    """Per-target builds install to one path too, and are then compared."""

    def __init__(self, call: Call, plan: Plan) -> None:
        from .._split import installs

        self._plan = plan
        self._destination = call.build_system.destination(plan.config)
        self._trees = call.trees
        self._folder = installs.begin_merge() if plan.builds[0].gfx else ""

    def begin(self, build: Build) -> str:
        """Returns the folder that this build installs into."""
        if build.flavour in self._plan.separate_flavours:
            return state.flavour_tree(build.flavour)
        if not build.gfx:
            return self._destination
        files.remove(_STAGING)
        os.makedirs(_STAGING)
        for path, entry in files.walk(self._destination):  # a Makefile may rely on dh_installdirs
            if entry.is_dir(follow_symlinks=False):
                files.make_folder(f"{_STAGING}/{path}", files.Attributes.of(entry.path))
        return _STAGING

    def end(self, build: Build) -> None:
        if build.gfx:
            os.rename(_STAGING, f"{self._folder}/{build.gfx}")

    def finish(self) -> None:
        from .._split import installs

        if self._folder:
            made_already = [path for tree in self._trees.values() for path, _ in files.walk(tree)]
            installs.merge_installs(self._folder, self._plan.processors, self._destination, made_already)
