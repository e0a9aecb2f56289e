"""What thinning did, as text and as JSON."""

from collections import defaultdict

from .._errors import size_text
from .._gpu.targets import Target, spelled
from .._thin.report import REMOVED, THINNED, WHOLE, Report
from .terminal import safe

_MOST_LINES = 20


def report_json(report: Report, targets: list[Target]) -> dict[str, object]:
    return {
        "output": report.output,
        "targets": spelled(targets),
        "kept": spelled(report.selection.kept),
        "size_before": report.size_before,
        "size_after": report.size_after,
        "files": [outcome._asdict() for outcome in sorted(report.outcomes)],
        "left_alone": [{"path": path, "reason": reason} for path, reason in report.left_alone.items()],
        "lost_spirv": report.lost_spirv,
    }


def print_report(report: Report, targets: list[Target], *, no_act: bool) -> None:
    """Long lists are cut short, but not under --no-act, which is for reading them."""

    def print_some(lines: list[str], rest: str) -> None:
        shown = len(lines) if no_act else _MOST_LINES
        for line in lines[:shown]:
            print(safe(line))
        if lines[shown:]:
            print(f"{len(lines[shown:])} more files {rest}.")

    outcomes = sorted(report.outcomes)
    thinned = [each for each in outcomes if each.action == THINNED]
    sizes = [f"{each.path}: {size_text(each.size_before)} -> {size_text(each.size_after)}" for each in thinned]
    print_some(sizes, "are thinned")
    for outcome in outcomes:
        if outcome.action == WHOLE:
            print(safe(f"{outcome.path} stays whole: {outcome.reason}."))
    removed = [each for each in outcomes if each.action == REMOVED]
    print_some(
        [f"{each.path} is left out: {each.reason or 'it is for another GPU'}." for each in removed], "are left out"
    )
    by_reason = defaultdict(list)
    for path, reason in report.left_alone.items():
        by_reason[reason].append(f"{path} is left alone: {reason}.")
    for lines in by_reason.values():
        print_some(lines, "are left alone for that reason. --no-act lists them all")
    lost = "loses its SPIR-V, which AMD's runtime can compile for a GPU that has no code"
    print_some([f"{path} {lost}." for path in report.lost_spirv], "lose their SPIR-V")
    if not outcomes and not by_reason:
        print("There is no other GPU's code to leave out.")
    asked, kept = " ".join(spelled(targets)), " ".join(spelled(report.selection.kept))
    print(f"The targets that stay: {asked}" + (f", as code for {kept}." if kept and kept != asked else "."))
    verb = "Would write" if no_act else "Wrote"
    print(
        f"{verb} {safe(report.output)}: {size_text(report.size_before)} before, {size_text(report.size_after)} after."
    )
