"""dh-rocm archive"""

from argparse import Namespace
from collections.abc import Sequence

from .._control.selection import host_codename
from .._errors import Error
from .._gpu import tables
from .._gpu.target_list import parse_target_list
from .._gpu.targets import Target, in_order, spelled
from .._survey.archive import Answer, Archive, Entry
from . import terminal
from .main import exit_on_signals
from .spec import ARCHIVE
from .targets_option import is_native, listed_targets, native_gpus

_CELLS = {Answer.YES: "yes", Answer.NO: "NO", Answer.UNKNOWN: "?", Answer.DEPENDENCY_LACKS: "dep"}


def run(options: Namespace) -> int:
    asked = _asked(options.targets)
    archive = Archive(_warn)
    entries = archive.named(options.names)
    problems = _measure(archive, entries) if options.measure else []
    default = tables.DISTRIBUTION_TARGETS.get(host_codename(), tables.DEFAULT_TARGETS)
    gpus = in_order(asked or archive.declared_gpus() or parse_target_list(default).targets)
    if options.json:
        packages = [_as_json(archive, entry, gpus) for entry in entries]
        rebuilds = archive.rebuilds(entries, gpus, _warn)
        terminal.print_json(
            {"targets": spelled(gpus), "packages": packages, "rebuilds": rebuilds, "problems": problems}
        )
    elif options.rebuilds:
        _print_rebuilds(archive, entries, gpus)
    elif entries:
        _print_table(archive, entries, gpus, is_measured=options.measure)
    else:
        print("No package in apt's lists uses ROCm.")
    for problem in problems:
        terminal.complain(ARCHIVE.name, problem)
    return 2 if problems else 0


def _warn(text: str) -> None:
    terminal.complain(ARCHIVE.name, text, "warning")


def _asked(text: str | None) -> Sequence[Target]:
    if text is not None and not is_native(text):
        return listed_targets(ARCHIVE.name, text)
    gpus = native_gpus(ARCHIVE.name, needs_gpu=text is not None, otherwise="all declared GPUs are shown")
    return [Target(gpu.processor) for gpu in gpus]


def _measure(archive: Archive, entries: list[Entry]) -> list[str]:
    """Returns the problems. One package that is not there does not stop the others."""
    exit_on_signals()  # a download can be a gigabyte
    problems = []
    with terminal.progress("measuring") as progress:
        for entry in entries:
            if progress:
                progress(entry.name)
            try:
                archive.measure(entry)
            except Error as failure:
                problems.append(f"{entry.name}: {failure}")
    return problems


def _as_json(archive: Archive, entry: Entry, gpus: list[Target]) -> dict[str, object]:
    return {
        "package": entry.name,
        "source": entry.source,
        "version": entry.stanzas[0].get("Version"),
        "declared": spelled(entry.declared),
        "measured": entry.is_measured,
        "targets": {str(gpu): archive.answer(entry, gpu) for gpu in gpus},
        "held_back_by": archive.held_back_by(entry, gpus),
    }


def _print_rebuilds(archive: Archive, entries: list[Entry], gpus: list[Target]) -> None:
    sources = archive.rebuilds(entries, gpus, _warn)
    for source in sources:
        print(terminal.safe(source))
    others = [entry for entry in entries if entry.source not in sources]
    waiting = {entry.source for entry in others if entry.served and archive.held_back_by(entry, gpus)}
    unknown = {entry.source for entry in others if entry.served is None and not entry.is_measured}
    for names, remark in (
        (waiting, "these have the GPUs, and only wait for their libraries"),
        (unknown, "these have packages whose GPUs are not known without reading them, as --measure does"),
    ):
        if names:
            terminal.complain(ARCHIVE.name, f"{remark}: {' '.join(sorted(names))}", "note")


def _print_table(archive: Archive, entries: list[Entry], gpus: list[Target], *, is_measured: bool) -> None:
    rows, shown = [["source", "package", *spelled(gpus), ""]], set()
    for entry in entries:
        answers = [archive.answer(entry, gpu) for gpu in gpus]
        shown.update(answers)
        notes = [entry.note] if entry.note else []
        if entry.is_leftover:
            notes.append("left over from an older version")
        if lacking := archive.held_back_by(entry, gpus):
            notes.append(f"held back by {' '.join(lacking)}")
        rows.append(
            [entry.source, entry.name, *map(_CELLS.__getitem__, answers), f"({'; '.join(notes)})" if notes else ""]
        )
    terminal.print_table(rows)
    if is_measured:
        print(
            "\nThis is what the packages' files hold. A dependency that is not in the table goes by what it declares."
        )
    else:
        print("\nThis is what the packages declare.")
    if Answer.UNKNOWN in shown:
        reason = "could not be read, or has no code to judge" if is_measured else "declares no GPUs. --measure reads it"
        print(f"?: unknown. The package {reason}.")
    if Answer.DEPENDENCY_LACKS in shown:
        print("dep: the package has this GPU, but one that it depends on does not.")
