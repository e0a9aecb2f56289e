"""dh_rocm_split: tells the planner what debhelper knows, and prints or applies the plan."""

from .._build.plan import Plan
from .._build.workspace import Workspace
from .._control.selection import source_targets
from .._control.update import require_current
from .._split.apply import apply
from .._split.plan import StoredPlan
from .._split.planner import plan_split
from .._split.source import BuildFolder, Source
from .call import Call


def split_packages(call: Call) -> None:
    builds = call.plan()
    if builds.targets:
        require_current(builds.config)
    builds.require_unchanged()
    stored = StoredPlan()
    planned = plan_split(describe_source(call, builds), done=stored.families)
    splits = [split for name, split in planned.items() if name in call.acted]
    for split in splits:
        for warning in split.placement.warnings:
            call.warn(warning)
        if split.placement.summary:
            call.say(f"{split.plan.family.name}: {split.placement.summary}")
        for note in split.notes:
            call.say(note)
        if call.is_verbose:
            for line in split.describe():
                call.say(line)
    if not call.no_act:
        apply(splits, call.trees, stored)


def describe_source(call: Call, builds: Plan) -> Source:
    build_folders = []
    for workspace in Workspace.all():
        folders = {processor: workspace.folder(processor) for processor in builds.processors}
        build_folders.append(BuildFolder(workspace.place, folders))
    listed = source_targets(builds.config).processors if builds.targets else []
    return Source(
        builds.config,
        builds.processors,
        listed,
        call.trees,
        call.multiarch,
        build_folders,
        call.excluded,
        call.no_scripts,
    )
