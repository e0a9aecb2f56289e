"""The wrappers of dh_auto_configure, dh_auto_build, dh_auto_test and dh_auto_install, and dh_rocm_run."""

import os
import shlex
from collections.abc import Sequence

from .._build.libraries import Libraries
from .._build.plan import Build, Plan
from .._build.settings import prefer_prefixes, write_target_files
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
    step = _Step(call, plan, needs_gpu=call.name == "dh_auto_test" and plan.config.tests_need_gpu)
    if call.name == "dh_auto_configure":
        _say_what_is_dropped(call, plan)
    if plan.takes_turns:
        call.build_system.require_repeatable()
        step.run_each()
    else:
        step.run_once()
    return 0


def run_command(call: Call, command: Sequence[str], *, needs_gpu: bool) -> None:
    """Does the work of dh_rocm_run. `call` is as dh_auto_build would have it."""
    plan = call.plan()
    plan.require_unchanged(start=not call.no_act)
    step = _Command(call, plan, command, needs_gpu=needs_gpu)
    if plan.takes_turns:
        step.run_each()
    else:
        step.run_once()


def _say_what_is_dropped(call: Call, plan: Plan) -> None:
    if warning := call.build_system.why_configure_does_nothing(plan.builds):
        call.warn(warning)
    has_main_build = any(build.targets and not build.flavour for build in plan.builds)
    if not has_main_build and not all(binary.flavour for binary in plan.config.binaries):
        unused = " and X-ROCm-Configure" if plan.config.arguments else ""
        call.warn(f"no ROCm package is built here, so HIP's flags{unused} are left out.")


class _Step:
    def __init__(self, call: Call, plan: Plan, *, needs_gpu: bool) -> None:
        self._call = call
        self._plan = plan
        self._needs_gpu = needs_gpu
        self._system = call.build_system
        self._name = call.name.removeprefix("dh_auto_")
        self._command: Sequence[str] = ()  # the maintainer's own, if any
        self._libraries = Libraries(plan, call.architecture, call.multiarch)
        # Every step asks, since an override may leave out any. Once is enough for a warning.
        warning = self._libraries.require_own_targets()
        if warning and call.name == "dh_auto_configure":
            call.warn(warning)

    def run_once(self) -> None:
        options = []
        if self._name == "install" and install_file_decides(self._plan.config):
            options.append(f"-O--destdir={self._system.destination(self._plan.config)}")
        if not self._plan.builds:
            self._call.become(options)
        if settings := self._settings(self._plan.builds[0]):
            self._call.become(options, *settings)

    def run_each(self) -> None:
        from .._merge import build_folders, installs
        from .split_step import build_folder

        call, builds = self._call, self._plan.builds
        if call.no_act:
            for build in builds:
                if settings := self._settings(build):
                    call.say(f"would {self._name} {build}: {shlex.join(self._command or settings[0])}")
            return
        workspace = self._system.workspace()
        options = self._prepare(workspace)
        install = _Install(call, self._plan) if self._name == "install" else None
        if self._plan.compares_targets:
            build_folders.before_step(build_folder(workspace, self._plan))
        for number, build in enumerate(builds, 1):
            settings = self._settings(build)
            if settings is None:
                continue
            call.say(f"[{number}/{len(builds)}] {self._name} {build}")
            workspace.enter(build.key)
            destdir = [f"-O--destdir={install.begin(build)}"] if install else []
            status = self._execute([*options, *destdir], *settings)
            workspace.keep_claim(build.key)
            if status:
                raise Error(f"the {self._name} step failed for {build}. Its build folder is {workspace.place}.")
            if install:
                install.end(build)
        workspace.enter(builds[0].key)  # for hooks, and for what .install files take from there
        if self._plan.compares_targets:
            build_folders.after_step(build_folder(workspace, self._plan), lend=bool(install) or installs.has_installs())
        if install:
            install.finish()

    def _execute(self, options: list[str], arguments: list[str], environment: dict[str, str]) -> int:
        return self._call.run(options, arguments, environment)

    def _settings(self, build: Build) -> tuple[list[str], dict[str, str]] | None:
        """Returns the arguments and the environment; None if the build is to be skipped."""
        environment = dict(os.environ)
        if self._needs_gpu:
            from .._build.gpu_gate import gate_for

            gate = gate_for(build)
            if gate.refusal:
                self._call.say(f"skipping the tests for {build}: {gate.refusal}")
                return None
            environment |= gate.environment
        arguments, environment = self._system.settings(self._name, build, environment)
        prefer_prefixes(environment, self._libraries.prefixes(build), self._call.multiarch)
        if not self._call.no_act:
            write_target_files(build)
            if arguments and self._name != "run" and self._system.name != "none":
                files.write(state.ARGUMENTS_PASSED, "")
        return arguments, environment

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


class _Command(_Step):
    """A maintainer's own command, in place of debhelper's."""

    def __init__(self, call: Call, plan: Plan, command: Sequence[str], *, needs_gpu: bool) -> None:
        super().__init__(call, plan, needs_gpu=needs_gpu)
        self._name = "run"
        self._command = command

    def run_once(self) -> None:
        settings = self._settings(self._plan.builds[0]) if self._plan.builds else ([], dict(os.environ))
        if settings and self._call.no_act:
            self._call.say(f"would run {shlex.join(self._command)}")
        elif settings and (status := self._execute([], *settings)):
            raise Error(f"{self._command[0]} failed with status {status}.")

    def _execute(self, options: list[str], arguments: list[str], environment: dict[str, str]) -> int:
        folder = self._system.build_folder or self._system.source_folder or "."
        if self._plan.takes_turns and self._system.workspace().place == SOURCE_COPY:
            folder = f"{SOURCE_COPY}/{os.path.relpath(folder)}"
        os.makedirs(folder, exist_ok=True)
        return self._call.run_other(self._command, folder, environment)


class _Install:
    """Per-target builds install to one path too, and are then compared."""

    def __init__(self, call: Call, plan: Plan) -> None:
        from .._merge import installs

        self._plan = plan
        self._destination = call.build_system.destination(plan.config)
        self._trees = call.trees
        self._folder = installs.begin_merge() if plan.compares_targets else ""

    def begin(self, build: Build) -> str:
        """Returns the folder that this build installs into."""
        if build.flavour in self._plan.separate_flavours:
            return state.flavour_tree(build.flavour)
        if not (build.gfx and self._folder):
            return self._destination
        files.remove(_STAGING)
        os.makedirs(_STAGING)
        for path, entry in files.walk(self._destination):  # a Makefile may rely on dh_installdirs
            if entry.is_dir(follow_symlinks=False):
                files.make_folder(f"{_STAGING}/{path}", files.Attributes.of(entry.path))
        return _STAGING

    def end(self, build: Build) -> None:
        if build.gfx and self._folder:
            os.rename(_STAGING, f"{self._folder}/{build.gfx}")

    def finish(self) -> None:
        from .._merge import installs

        if self._folder:
            made_already = [path for tree in self._trees.values() for path, _ in files.walk(tree)]
            installs.merge_installs(self._folder, self._plan.processors, self._destination, made_already)
