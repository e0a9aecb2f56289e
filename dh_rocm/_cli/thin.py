"""dh-rocm thin"""

import os
from argparse import Namespace
from typing import TYPE_CHECKING

from .._check.subject import Subject
from .._errors import InputError
from .._formats.archives import DEB, ZIP
from .._formats.model import Effort
from .._gpu.targets import Target
from .._inventory.inputs import read_one
from .._inventory.package import Package, Progress
from .._thin.disk import OWNER
from .._thin.drafts import Locks, drafted
from .._thin.report import Report
from .._thin.selection import Selection, select
from .._thin.tree import Tree, read_tree
from . import terminal
from .main import exit_on_signals
from .spec import THIN
from .targets_option import is_native, request_for
from .thin_report import print_report, report_json

if TYPE_CHECKING:
    from .._thin.packed import Repacker

_REMEDY = "Name targets that it has, or leave that file as it is with -X."


def run(options: Namespace) -> int:
    source = options.path
    choose = request_for(THIN.name, options.targets).targets if options.targets else None
    if choose is None:
        raise InputError("--targets is needed. Name the GPUs to keep, as in --targets gfx90a, or write native.")
    if options.in_place == bool(options.output):
        raise InputError("say where the result goes: either -o OUTPUT, or --in-place.")
    exit_on_signals()
    with Locks(_say_waiting) as locks, terminal.progress("thinning") as progress:
        package = _read(source, options, locks, progress)
        targets = list(choose(Subject([package])))
        if is_native(options.targets):  # HSA_XNACK may be set otherwise tomorrow
            targets = [Target(target.processor) for target in targets]
        report = _thin(package, targets, options, locks, progress)
    for name, paths in report.lost_attributes.items():
        if name != OWNER or os.geteuid() == 0:  # a copy that a user makes is expected to be that user's
            which = f"{paths[0]} and {len(paths) - 1} more files" if paths[1:] else paths[0]
            remedy = "Run this as root, and write to a file system that can hold that."
            terminal.complain(THIN.name, f"the copy lacks the {name} of {which}. {remedy}", "warning")
    if options.json:
        terminal.print_json(report_json(report, targets))
    else:
        print_report(report, targets, no_act=options.no_act)
        if package.fields:
            print("apt upgrades it only if an archive has a package of that name. Else thin each new version again.")
    return 0


def _say_waiting(path: str) -> None:
    terminal.complain(THIN.name, f"another run has locked {path}, so this one waits.", "warning")


def _read(source: str, options: Namespace, locks: Locks, progress: Progress | None) -> Package:
    """Locks the input first, since the choice of files must still hold when they are changed."""
    if options.no_act or not options.in_place or not os.path.exists(source):
        locks.for_reading(source)
    elif os.path.isdir(source):
        locks.for_changing(source)
    else:
        locks.for_replacing(os.path.realpath(source))
    effort = Effort(whole_payloads=True, kernels=True)
    if os.path.isdir(source):
        return read_tree(source.rstrip("/") or "/", effort, progress, crosses_mounts=options.cross_mounts)
    return read_one(source, effort, progress)


def _thin(
    package: Package, targets: list[Target], options: Namespace, locks: Locks, progress: Progress | None
) -> Report:
    if package.fields and options.in_place:
        raise InputError("a thin .deb has another name, so it cannot replace its input. Use -o FOLDER.")
    selection = select(package, targets, lambda path: any(text in path for text in options.exclude), _REMEDY)
    for warning in selection.warnings:
        terminal.complain(THIN.name, f"the result has a fault of the input. {warning}", "warning")
    if package.packing:
        repacker = _repacker(package, selection, targets, progress)
        repacker.report.output = _output(package.origin, options, repacker.file_name, locks)
        if options.no_act:
            repacker.write(None)
        elif options.in_place:
            repacker.replace()
        else:
            with drafted(repacker.report.output) as draft:
                repacker.write(draft)
        return repacker.report
    tree = Tree(package, selection, progress)
    tree.report.output = _output(package.origin, options, os.path.basename(package.origin), locks)
    if options.no_act:
        tree.rehearse(in_place=options.in_place)
    elif options.in_place:
        tree.replace()
    else:
        with drafted(tree.report.output) as draft:
            tree.copy_to(draft)
    return tree.report


def _repacker(package: Package, selection: Selection, targets: list[Target], progress: Progress | None) -> "Repacker":
    if package.packing == DEB:
        from .._thin.deb import ThinDeb

        return ThinDeb(package, selection, targets, progress)
    from .._thin.archives import ThinTarball, ThinZip

    return (ThinZip if package.packing == ZIP else ThinTarball)(package, selection, progress)


def _output(source: str, options: Namespace, file_name: str, locks: Locks) -> str:
    """Returns the path to write, and locks it. As with cp, a file may be written into a folder."""
    if options.in_place:
        return source
    given: str = options.output
    is_folder = os.path.isdir(source)
    output = os.path.join(given, file_name) if os.path.isdir(given) and not is_folder else given
    real_source, real_output = os.path.realpath(source), os.path.realpath(output)
    if f"{real_output}/".startswith(f"{real_source.rstrip('/')}/"):
        raise InputError(f"{output} is the input, or is inside it. Name another output, or use --in-place.")
    if not os.path.isdir(os.path.dirname(real_output)) or (given.endswith("/") and output == given and not is_folder):
        raise InputError(f"there is no folder to write {output} in. Make it first.")
    if not options.no_act:
        locks.for_replacing(real_output)
    is_replaceable = os.path.isdir(output) and not os.listdir(output) if is_folder else os.path.isfile(output)
    if os.path.exists(output) and not is_replaceable:
        raise InputError(f"{output} is in the way. Remove it, or name another output.")
    return real_output if os.path.islink(output) else output
