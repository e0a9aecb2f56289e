"""dh_rocm_control"""

import os
from argparse import Namespace

from .._control import update
from .._control.compat import files_without_a_package_name
from .._control.config import Config, parse_config, read_config
from .._control.document import PATH, remember
from .._control.selection import beyond_this_compiler
from .._debhelper.call import Call, Messages
from .._debhelper.sequence import is_in_sequence
from .._errors import Error, InputError
from .._gpu.target_list import TargetList
from .._gpu.targets import Target, spelled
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
        config = parse_config(update.with_targets(config.document, _targets_in(source, config, report)))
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


def _targets_in(path: str, config: Config, report: Messages) -> TargetList:
    """Returns the targets that all the code covers: any other would fail the next build."""
    from .._check.rules.coverage import measured_targets
    from .._check.subject import Subject
    from .._formats.model import Effort
    from .._inventory.inputs import read_inputs

    (found,) = read_inputs([path], Effort(whole_payloads=True, kernels=True))
    if found.problems:
        raise InputError(found.problems[0])
    subject = Subject(found.packages) if found.packages else None
    if subject is None or not subject.may_have_code():
        raise Error(f"{path} has no device code to take targets from. Give a built tree or .deb with GPU code.")
    if errors := [p.error for p in subject.packages if p.error] + [i.path for i in subject.items if i.contents.error]:
        raise Error(f"{path} has unreadable device code ({errors[0]}). See: dh-rocm inspect {path}")
    covered = {target.processor for target in measured_targets(subject)}
    held = subject.held_targets()
    if partial := [target for target in held if target.processor not in covered]:
        report.warn(f"leaving out {' '.join(spelled(partial))}, which only some of the code is for")
    # A compiler refuses a plain name beside the same processor's feature settings.
    targets = [
        t for t in held if t.processor in covered and (t == Target(t.processor) or Target(t.processor) not in held)
    ]
    if not targets:
        raise Error(f"no target is covered by all the code in {path}. See: dh-rocm inspect {path}")
    return TargetList(tuple(targets), config.targets.added.names)
