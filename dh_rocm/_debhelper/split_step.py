"""dh_rocm_split: tells the planner what debhelper knows, and prints or applies the plan."""

from .._build.plan import Plan
from .._build.workspace import SOURCE_COPY, Workspace
from .._control.selection import source_targets
from .._merge.build_folders import BuildFolder
from .._merge.source import Source
from .._split.apply import apply
from .._split.planner import plan_split
from .._split.stanzas import require_current
from .._split.stored import StoredPlan
from .call import Call


def split_packages(call: Call) -> None:
    builds = call.plan()
    if builds.targets:
        require_current(builds.config)
    builds.require_unchanged()
    stored = StoredPlan()
    source = describe_source(call, builds)
    plan = plan_split(source, done=stored.families)
    # P and its fallbacks share files, so one of them cannot be split without the others.
    groups = {split.plan.family.group for name, split in plan.splits.items() if name in call.acted}
    splits = [split for split in plan.splits.values() if split.plan.family.group in groups]
    for warning in plan.warnings:
        call.warn(warning)
    for split in splits:
        for warning in split.placement.warnings:
            call.warn(warning)
        for note in split.placement.notes:
            call.say(note)
        if call.is_verbose:
            for line in split.describe():
                call.say(line)
    if not call.no_act:
        apply(splits, source, stored)
    elif done := [name for name in stored.families if name in call.acted]:
        call.say(f"split already: {' '.join(done)}. To see the plan, run this in an execute_before_dh_rocm_split hook.")


def describe_source(call: Call, builds: Plan) -> Source:
    is_per_target = builds.config.per_target and builds.processors
    return Source(
        builds.config,
        builds.processors,
        listed_processors=source_targets(builds.config).processors if builds.targets else [],
        trees=call.trees,
        multiarch=call.multiarch,
        build_folders=[build_folder(workspace, builds) for workspace in Workspace.all() if is_per_target],
        excluded=call.excluded,
        no_scripts=call.no_scripts,
        scripts=call.scripts,
        maintscripts=call.lines("maintscript"),
        to_install=call.lines("to_install"),
        to_link=call.lines("to_link"),
        targets=builds.targets.targets if builds.targets else (),
        architecture=call.architecture,
        override_files=call.override_files,
        is_partial=builds.is_partial,
    )


def build_folder(workspace: Workspace, builds: Plan) -> BuildFolder:
    folders = {processor: workspace.folder(processor) for processor in builds.processors}
    return BuildFolder(workspace.place, folders, is_source_copy=workspace.place == SOURCE_COPY)
