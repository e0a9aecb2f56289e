"""dh-rocm migrate"""

from argparse import Namespace
from itertools import groupby

from .._control.update import diff
from .._migrate.migration import plan_migration
from .._system import files
from . import terminal


def run(options: Namespace) -> int:
    edits, leftovers = plan_migration()
    for path, old, new in edits:
        if options.no_act:
            terminal.print_lines(diff(old, new, path))
        else:
            files.replace_atomically(path, new.encode(errors="surrogateescape"))
            print(f"Changed {path}.")
    if not edits:
        print("There is nothing to change.")
    if leftovers:
        print("\nLeft for you, by the lines' numbers after these edits:" if edits else "\nLeft for you:")
    for advice, group in groupby(leftovers, key=lambda leftover: leftover.advice):
        for leftover in group:
            print(terminal.safe(f"{leftover.path}:{leftover.line}: {' '.join(leftover.text.split())}"))
        terminal.print_explanation(advice)
    return 0
