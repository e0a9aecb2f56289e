"""An inventory, for a person."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from .._errors import size_text
from .._formats.any_file import LOOSE_FORMS
from .._formats.model import Contents
from .._gpu.file_names import naming
from .._gpu.targets import Target, in_order, serves, spelled
from .._inventory.inputs import Input
from .._inventory.package import File, Package
from .._thin import forecast
from . import terminal
from .terminal import coloured, safe

_MOST_NAMED_FILES = 6
_BAR_WIDTH = 30


def print_inputs(inputs: list[Input]) -> None:
    shown = [package for item in inputs for package in item.packages]
    shown += [package for item in inputs for package in item.bystanders if package.unread_archives()]
    blocks = ["\n".join(_package_lines(package)) for package in shown]
    blocks += [f"{safe(item.path)}: it lists no binary package" for item in inputs if not item.packages + item.problems]
    if blocks:
        print("\n\n".join(blocks))


def _package_lines(package: Package) -> Iterator[str]:
    indent = "" if package.is_loose else "  "
    if not package.is_loose:
        yield coloured(safe(f"{package.name} {package.fields.get('version', '')}".strip()), terminal.BOLD)
    lines = list(_file_rows(package))
    if package.error:
        lines.append(coloured(f"unreadable: {safe(package.error)}", terminal.RED))
    if kernels := package.unread_kernels():
        lines.append(f"{safe(min(kernels))}  (one of {len(kernels)} files of a store, not read, and named for these)")
        lines.append("  " + " ".join(spelled(map(Target, frozenset().union(*kernels.values())))))
    lines += _unread_lines(package)
    if not lines:
        lines = [f"{safe(package.origin)}: no device code" if package.is_loose else "no device code"]
    yield from (indent + line for line in lines)
    if summary := list(_summary(package)):
        yield ""
        yield from (f"  {line}" for line in summary)


def _unread_lines(package: Package) -> list[str]:
    archives = package.unread_archives()
    lines = [f"{safe(file.path)}  ({file.archive}, not read)" for file in archives[:_MOST_NAMED_FILES]]
    if archives[_MOST_NAMED_FILES:]:
        lines.append(f"and {len(archives) - _MOST_NAMED_FILES} more archives")
    return [*lines, "  to see what an archive holds, inspect it by itself, or unpack it"] if lines else []


def _file_rows(package: Package) -> Iterator[str]:
    pools: dict[str, list[tuple[str, Contents]]] = defaultdict(list)
    for path, contents in package.readable():
        named = None if package.is_loose else naming(path)
        if named and contents.units and not list(_notes(contents)):
            pools[named.pool].append((path, contents))
        else:
            yield from _file_lines(path, contents)
    for pool, files in pools.items():
        if len(files) <= _MOST_NAMED_FILES:
            yield from (line for path, contents in files for line in _file_lines(path, contents))
        else:
            yield f"{safe(os.path.join(pool, '*gfx*'))}  ({len(files)} files, each for some of these)"
            yield "  " + " ".join(spelled(target for _, contents in files for target in contents.targets))


def _file_lines(path: str, contents: Contents) -> Iterator[str]:
    notes = list(_notes(contents))
    if contents.units or notes:
        count = f", {len(contents.units)} translation units" if len(contents.units) > 1 else ""
        compressed = ", compressed" if any(unit.compression for unit in contents.units) else ""
        yield f"{safe(path)}  ({contents.form or 'not opened'}{count}{compressed})"
    if contents.common_targets:
        yield "  " + " ".join(spelled(contents.common_targets))
    yield from (f"  {note}" for note in notes)


def _notes(contents: Contents) -> Iterator[str]:
    for target in in_order(contents.targets - contents.common_targets):
        lacking = [unit for unit in contents.units if target not in unit.targets]
        example = f"; not in {safe(lacking[0].name)}" if lacking[0].name else ""
        total = len(contents.units)
        yield coloured(f"{target} in only {total - len(lacking)} of {total} units{example}", terminal.YELLOW)
    if contents.foreign:
        yield f"for another vendor: {safe(' '.join(sorted(contents.foreign)))}"
    if contents.kpack_name is not None:
        yield f"its device code is in a kpack archive: {safe(' '.join(contents.kpack_paths))}"
    if contents.has_unlinked_stubs:
        yield coloured("host stubs whose device code was never linked in", terminal.YELLOW)
    if contents.error:
        yield coloured(f"unreadable: {safe(contents.error)}", terminal.RED)


def _summary(package: Package) -> Iterator[str]:
    files = [package.files[names[0]] for names in forecast.names_of_each_file(package)]
    loose, linked = _sizes(files)
    sizes = loose + linked
    if not sizes.total():
        return
    total = max(sum(file.size for file in files), sizes.total())
    found = [file.contents for file in files if file.contents and file.contents.units]
    fat = [contents for contents in found if len(contents.processors) > 1]
    is_any_beyond_thin = any(not contents.thin_savings and not forecast.is_compressed(contents) for contents in fat)
    thin = forecast.savings(package, sizes)
    width = max(map(len, sizes))
    for processor in map(str, in_order(map(Target, sizes))):
        bar = "#" * max(1, round(_BAR_WIDTH * sizes[processor] / max(sizes.values())))
        padding = " " * (_BAR_WIDTH - len(bar))
        size = f"{coloured(bar, terminal.BLUE)}{padding} {size_text(sizes[processor]):>9}"
        savings = {"a split": _for_others(loose, processor), "thin": thin.get(processor, 0)}
        if is_any_beyond_thin:
            savings["a per-target build"] = _for_others(sizes, processor)
        yield f"{processor:{width}}  {size}  {', '.join(_promises(savings, total))}".rstrip()
    units = [unit for contents in found for unit in contents.units]
    code = [each for unit in units for each in unit.code]
    debug_share = sum(each.debug_size for each in code) / max(sum(each.size for each in code), 1)
    if thin and any(map(forecast.is_compressed, fat)):
        yield "What thin saves in compressed bundles is not counted: dh-rocm thin --no-act measures it."
    for_gpus = f"{size_text(sizes.total())} of {size_text(total)} is for GPUs"
    yield f"{for_gpus}; {debug_share:.0%} of the code is debug information"


def _sizes(files: list[File]) -> tuple[Counter[str], Counter[str]]:
    """Returns each processor's bytes in files of its own, which a split moves, and in all the others."""
    loose: Counter[str] = Counter()
    linked: Counter[str] = Counter()
    for contents in filter(None, (file.contents for file in files)):
        is_loose = contents.form in LOOSE_FORMS and len(contents.processors) == 1
        sizes = loose if is_loose else linked
        for target, size in contents.stored_sizes().items():
            sizes[target.processor] += size
    with_code = {*loose, *linked}
    for file in files:  # Tensile's data files go with their kernels
        named = naming(file.path) if file.contents is None else None
        if named and len(named.processors) == 1 and named.processors <= with_code:
            loose[min(named.processors)] += file.size
    return loose, linked


def _for_others(sizes: Counter[str], processor: str) -> int:
    return sum(size for other, size in sizes.items() if not serves(other, processor))


def _promises(savings: dict[str, int], total: int) -> Iterator[str]:
    """Yields each layout's saving, unless that is the same as the one before."""
    for (_, before), (layout, saved) in pairwise([("", 0), *savings.items()]):
        if saved not in (0, before):
            yield f"{layout} saves {size_text(saved)} ({saved / total:.0%})"
