"""dh_rocm_control"""

import os
from argparse import Namespace

from .._control import update
from .._control.compat import files_without_a_package_name
from .._control.config import Config, parse_config, read_config
from .._control.document import PATH, remember
from .._control.fields import TARGETS
from .._control.selection import beyond_this_compiler, distribution_targets, source_targets
from .._debhelper.call import Call, Messages
from .._debhelper.sequence import is_in_sequence
from .._gpu.target_list import DEFAULT, TargetList, field_text
from .._gpu.targets import spelled
from .._split import stanzas
from .._system import files
from . import terminal
from .main import messages
from .options import shared_arguments
from .spec import CONTROL


def run(options: Namespace) -> int:
    report = messages(CONTROL.name)
    config = read_config()
    before = config.document.text
    if is_in_sequence() and not (options.no_act or os.environ.get("DH_NO_ACT")):
        remember(config.document)
    if source := getattr(options, "from"):
        config = _with_targets_of(source, config, report)
    for warning in config.targets.warnings:
        report.warn(warning)
    _warn_of_unnamed_files(config, report)
    if is_in_sequence():
        _check_for_build(config, report)
        return 0
    arguments = shared_arguments(CONTROL, options)
    is_selective = arguments or os.environ.get("DH_OPTIONS")
    call = Call.ask(CONTROL.name, arguments, report) if is_selective else None
    if is_selective and call is None:
        return 0
    after = stanzas.updated_text(config, set(call.trees) - set(call.acted) if call else ())
    if after == before:
        return 0
    if options.check:
        raise update.stale_error(before, after)
    for warning in stanzas.warnings_of_lost_thin_packages(config, after):
        report.warn(warning)
    no_act = call.no_act if call else bool(os.environ.get("DH_NO_ACT"))
    if no_act or options.verbose or os.environ.get("DH_VERBOSE"):
        terminal.print_lines(update.diff(before, after))
    if not no_act:
        files.replace_atomically(PATH, after.encode())
        if not os.environ.get("DH_QUIET"):
            report.say(f"updated {PATH}")
    return 0


def _check_for_build(config: Config, report: Messages) -> None:
    """Requires the whole file to be current, whichever packages the build makes."""
    if warning := stanzas.require_current(config):
        report.warn(warning)
    if left_out := beyond_this_compiler(config):
        report.say(f"leaving out {' '.join(spelled(left_out))}, which Debian 12's ROCm is not built for")


def _warn_of_unnamed_files(config: Config, report: Messages) -> None:
    if len(config.binaries) == 1 and config.generates_packages:
        for name in files_without_a_package_name(config.document.stanzas[0]):
            report.warn(
                f"debhelper counts the generated stanzas, and then wants each file to name its package. "
                f"Rename debian/{name} to debian/{config.binaries[0].name}.{name}."
            )


def _with_targets_of(path: str, config: Config, report: Messages) -> Config:
    from .._check.modes.built_for import built_for

    targets = built_for(path, report.warn)
    if not targets:
        report.say(f"{path} is host-only and declares no GPUs, so {TARGETS} stays as it is")
        return config
    value = field_text(TargetList(tuple(targets), config.targets.added.names), distribution_targets().targets)
    # On Debian 12, a build for unstable's list has left some of that out.
    listed = set(source_targets(config).targets)
    if config.targets.has_default and set(targets) in (listed, listed.difference(beyond_this_compiler(config))):
        report.say(f"{path} is built for the distribution's list as debian/control has it, so nothing changes")
        return config
    if config.targets.has_default and not value.startswith(DEFAULT):
        report.warn(f"{path} is far from the distribution's list, so {TARGETS} no longer follows that list")
    return parse_config(update.with_source_field(config.document, TARGETS, value))
