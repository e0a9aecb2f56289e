"""dh-rocm thin"""

import os
from argparse import Namespace

from .._check.subject import Subject
from .._errors import InputError
from .._formats.model import Effort
from .._gpu.targets import Target, spelled
from .._inventory.inputs import read_one
from .._inventory.package import Package, Progress
from .._thin.report import REMOVED, THINNED, WHOLE, Report
from .._thin.selection import select
from .._thin.tree import DRAFT_PREFIX, Tree, drafted
from . import terminal
from .spec import THIN
from .targets_option import request_for
from .terminal import safe, size_text

_REMEDY = "Name targets that it has, or leave that file as it is with -X."
_MOST_LINES = 20


def run(options: Namespace) -> int:
    (source,) = options.paths
    choose = request_for(THIN.name, options.targets).targets if options.targets else None
    if choose is None:
        raise InputError("--targets is needed. Name the GPUs to keep, as in --targets gfx90a, or write native.")
    if options.in_place == bool(options.output):
        raise InputError("say where the result goes: either -o OUTPUT, or --in-place.")
    with terminal.progress("thinning") as progress:
        package = read_one(source, Effort(whole_payloads=True, kernels=True), progress)
        package.files = {path: file for path, file in package.files.items() if DRAFT_PREFIX not in path}
        targets = list(choose(Subject([package])))
        if options.targets.strip().lower() == "native":  # HSA_XNACK may be set otherwise tomorrow
            targets = [Target(target.processor) for target in targets]
        report = _thin(package, targets, options, progress)
    if options.json:
        sizes = {"size_before": report.size_before, "size_after": report.size_after}
        outcomes = [outcome._asdict() for outcome in sorted(report.outcomes)]
        terminal.print_json({"output": report.output, "targets": spelled(targets), **sizes, "files": outcomes})
    else:
        _print_report(report, no_act=options.no_act)
        if package.fields:
            print("apt upgrades it only if an archive has a package of that name. Else thin each new version again.")
    return 0


def _thin(package: Package, targets: list[Target], options: Namespace, progress: Progress | None) -> Report:
    if package.fields and options.in_place:
        raise InputError("a thin .deb has another name, so it cannot replace its input. Use -o FOLDER.")
    selection = select(package, targets, lambda path: any(text in path for text in options.exclude), _REMEDY)
    for warning in selection.warnings:
        terminal.complain(THIN.name, f"the result has a fault of the input. {warning}", "warning")
    if package.fields:
        from .._thin.deb import ThinDeb

        deb = ThinDeb(package, selection, targets, progress)
        deb.report.output = _output(package.origin, options.output, deb.file_name)
        if options.no_act:
            deb.write(None)
        else:
            with drafted(deb.report.output) as draft:
                deb.write(draft)
        return deb.report
    tree = Tree(package, selection, progress)
    name = os.path.basename(package.origin)
    tree.report.output = package.origin if options.in_place else _output(package.origin, options.output, name)
    if options.no_act:
        tree.rehearse()
    elif options.in_place:
        tree.replace()
    else:
        with drafted(tree.report.output) as draft:
            tree.copy_to(draft)
    return tree.report


def _output(source: str, given: str, file_name: str) -> str:
    """Returns the path to write. As with cp, a file may be written into a folder."""
    is_folder = os.path.isdir(source)
    output = os.path.join(given, file_name) if os.path.isdir(given) and not is_folder else given
    real_source, real_output = os.path.realpath(source), os.path.realpath(output)
    if f"{real_output}/".startswith(f"{real_source.rstrip('/')}/"):
        raise InputError(f"{output} is the input, or is inside it. Name another output, or use --in-place.")
    if not os.path.isdir(os.path.dirname(real_output)) or (given.endswith("/") and output == given and not is_folder):
        raise InputError(f"there is no folder to write {output} in. Make it first.")
    is_replaceable = os.path.isdir(output) and not os.listdir(output) if is_folder else os.path.isfile(output)
    if os.path.exists(output) and not is_replaceable:
        raise InputError(f"{output} is in the way. Remove it, or name another output.")
    return real_output if os.path.islink(output) else output


def _print_report(report: Report, *, no_act: bool) -> None:
    outcomes = sorted(report.outcomes)
    thinned = [outcome for outcome in outcomes if outcome.action == THINNED]
    for outcome in thinned[:_MOST_LINES]:
        print(f"{safe(outcome.path)}: {size_text(outcome.size_before)} -> {size_text(outcome.size_after)}")
    if thinned[_MOST_LINES:]:
        print(f"{len(thinned[_MOST_LINES:])} more files are thinned.")
    for outcome in outcomes:
        if outcome.action == WHOLE:
            print(f"{safe(outcome.path)} stays whole: {outcome.reason}.")
    removed = [outcome for outcome in outcomes if outcome.action == REMOVED]
    shown = len(removed) if no_act else _MOST_LINES
    for outcome in removed[:shown]:
        print(f"{safe(outcome.path)} is left out: it is for another GPU.")
    if removed[shown:]:
        print(f"{len(removed[shown:])} more files are left out.")
    if not outcomes:
        print("There is no other GPU's code to leave out.")
    verb = "Would write" if no_act else "Wrote"
    print(
        f"{verb} {safe(report.output)}: {size_text(report.size_before)} before, {size_text(report.size_after)} after."
    )
