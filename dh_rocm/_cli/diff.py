"""dh-rocm diff"""

from argparse import Namespace
from collections import defaultdict

from .._errors import size_text
from .._formats.kernels import short_name
from .._formats.model import Effort
from .._gpu.targets import Target, spelled
from .._inventory.inputs import read_inputs
from .._survey.comparison import Comparison, GpuChange, KernelChange, compare
from . import terminal
from .spec import DIFF
from .targets_option import listed_targets
from .terminal import coloured, safe


def run(options: Namespace) -> int:
    only = None if options.targets is None else listed_targets(DIFF.name, options.targets)
    effort = Effort(whole_payloads=True, kernels=True, keeps_names=True)
    with terminal.progress() as progress:
        old, new = read_inputs([options.old, options.new], effort, progress)
    for package in (*old.packages, *old.bystanders, *new.packages, *new.bystanders):
        package.exclude(options.exclude)
    comparison = compare(old, new, only)
    if options.json:
        terminal.print_json(_as_json(comparison))
    elif comparison.changes:
        _print(comparison)
    for path in comparison.unread:
        terminal.complain(
            DIFF.name, f"{path} differs, and is an archive that was not read. Compare it by itself.", "warning"
        )
    return int(bool(comparison.losses))


def _as_json(comparison: Comparison) -> dict[str, object]:
    def gpu(change: GpuChange) -> dict[str, object]:
        gained = [each._asdict() for each in change.kernels_gained]
        lost = [each._asdict() for each in change.kernels_lost]
        return change._asdict() | {"kernels_gained": gained, "kernels_lost": lost}

    return {
        "gpus": list(map(gpu, comparison.changes)),
        "lost": [loss._asdict() for loss in comparison.losses],
        "unread": comparison.unread,
    }


def _print(comparison: Comparison) -> None:
    rows = [["GPU", "before", "after", "kernels", "size"]]
    for change in comparison.changes:
        counts = {"+": _count(change.kernels_gained), "-": _count(change.kernels_lost)}
        kernels = " ".join(f"{sign}{count}" for sign, count in counts.items() if count) or "same"
        sizes = " -> ".join(map(size_text, dict.fromkeys([change.size_before, change.size_after])))
        rows.append([change.gpu, change.before, change.after, kernels, sizes])
    terminal.print_table(rows)
    lines = _lost_kernels(comparison.changes)
    if lines or comparison.losses:
        print()
    for line in lines:
        print(f"{coloured('W', terminal.YELLOW)}: {safe(line)}")
    for loss in comparison.losses:
        print(f"{coloured('E', terminal.RED)}: {safe(_about(loss.package, loss.path))}: lost {' '.join(loss.targets)}")
        terminal.print_explanation(loss.cause)


def _count(changes: list[KernelChange]) -> int:
    return sum(len(change.names) for change in changes)


def _lost_kernels(changes: list[GpuChange]) -> list[str]:
    """Returns a line for each file and its GPUs that lose alike. Of a GPU that is gone, that says nothing new."""
    gpus = defaultdict(list)
    for change in changes:
        if not change.size_after:
            continue
        for package, path, names in change.kernels_lost:
            gpus[_about(package, path), len(names), short_name(names[0])].append(Target(change.gpu))
    lines = []
    for (place, count, example), targets in gpus.items():
        which = f"the kernel {example}" if count == 1 else f"{count} kernels, such as {example},"
        lines.append(f"{place}: lost {which} for {' '.join(spelled(targets))}")
    return lines


def _about(package: str, path: str | None) -> str:
    return f"{package} [{path}]" if path and path != package else package
