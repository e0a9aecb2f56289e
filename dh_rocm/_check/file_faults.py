"""Faults that do not depend on which targets are expected."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from .._formats.any_file import HOST_ELF
from .._formats.kernels import NOT_LINKED, UNDEFINED
from .._formats.model import CodeObject
from .._gpu import tables
from .._gpu.file_names import series_of
from .._gpu.targets import SPIRV, Target, serves
from .findings import Finding, finding
from .subject import RENAMED_BY_WHEEL_TOOLS, Item, Subject

_NEAR_LINK_LIMIT = (2 << 30) * 4 // 5


def file_findings(subject: Subject, expected: Sequence[Target]) -> Iterator[Finding]:
    for package in subject.packages:
        if package.error:
            yield Finding("unreadable-device-code", package.name, cause=f"The package is damaged: {package.error}.")
    for item in subject.items:
        yield from _of_file(item)
        if item.contents.units:
            yield from _of_code(item, [code for unit in item.contents.units for code in unit.code])
            yield from _flawed(item)
            yield from _unloadable(item, expected)


def _of_file(item: Item) -> Iterator[Finding]:
    package, path, contents = item.package, item.path, item.contents
    if contents.error:
        yield finding("unreadable-device-code", package, path, f"{contents.error[0].upper()}{contents.error[1:]}.")
    if contents.has_unlinked_stubs:
        cause = "Objects compiled with -fgpu-rdc were probably linked by the host's linker alone."
        yield finding("unlinked-device-code", package, path, cause)
    if contents.has_executable_stack:
        yield finding("executable-stack", package, path, "From glibc 2.41 on, dlopen refuses such a library.")
    if contents.foreign:
        yield finding("foreign-device-code", package, path, f"It holds {' '.join(sorted(contents.foreign))}.")
    if contents.kpack_name is not None:
        cause = f"Its device code is in a kpack archive: {' '.join(contents.kpack_paths)}."
        yield finding("kpack-device-code", package, path, cause)
    if contents.fatbin_size >= _NEAR_LINK_LIMIT:
        sizes = ", ".join(f"{target} {size}" for target, size in contents.stored_sizes().items())
        cause = f"It has {contents.fatbin_size} bytes of device code: {sizes or 'none could be read'}."
        yield finding("near-link-limit", package, path, cause, size=contents.fatbin_size)


def _of_code(item: Item, all_code: list[CodeObject]) -> Iterator[Finding]:
    if mislabelled := {code.label: code.target for code in all_code if code.label}:
        cause = " ".join(f"The entry for {label} holds {target}." for label, target in sorted(mislabelled.items()))
        yield finding("mislabelled-code-object", item.package, item.path, cause, mislabelled)
    held = {target.processor for target in item.targets} - {SPIRV}
    named = item.naming.processors if item.naming and item.naming.in_file_name else frozenset()
    if held and named and not any(serves(processor, name) for processor in held for name in named):
        cause = f"Its name says {' '.join(sorted(named))}, and its code is for {' '.join(sorted(held))}."
        yield finding("mislabelled-code-object", item.package, item.path, cause, map(Target, named))
    if debug_size := sum(code.debug_size for code in all_code):
        share = debug_size / max(sum(code.size for code in all_code), 1)
        cause = f"It has {debug_size} bytes of device debug information, {share:.0%} of its device code."
        yield finding("device-debug-info", item.package, item.path, cause, size=debug_size)


def _flawed(item: Item) -> Iterator[Finding]:
    is_for_a_later_link = series_of(item.path).endswith((".o", ".obj")) and item.contents.form != HOST_ELF
    by_flaw = defaultdict(list)
    for unit in item.contents.units:
        for code in unit.code:
            if code.flaw and not (code.flaw == NOT_LINKED and (unit.is_relocatable or is_for_a_later_link)):
                by_flaw[code.flaw].append(code.target)
    for flaw, targets in by_flaw.items():
        found = finding("unloadable-device-code", item.package, item.path, f"The code object {flaw}.", targets)
        remedy = "Compile it for amdgcn-amd-amdhsa, and link it with ld.lld -shared."
        if flaw.startswith(UNDEFINED):
            remedy = "Define it in the same source file, or compile and link the files that share it with -fgpu-rdc."
        yield found._replace(own_remedy=remedy)


def _unloadable(item: Item, expected: Sequence[Target]) -> Iterator[Finding]:
    runtimes = (
        re.fullmatch(rf"libamdhip64{RENAMED_BY_WHEEL_TOOLS}\.so\.(\d{{1,4}})", name)
        for name in item.contents.needed_libraries
    )
    linked = next((int(match[1]) for match in runtimes if match), None)
    if linked is None:
        return
    needs: dict[str, int] = {}
    wanted = {target.processor for target in expected}
    for unit in item.contents.units:
        needs[f"compressed bundle version {unit.compression}"] = tables.RUNTIME_FOR_COMPRESSION.get(unit.compression, 0)
        for version in {code.version for code in unit.code}:
            needs[f"code object version {version}"] = tables.RUNTIME_FOR_CODE_OBJECT_VERSION.get(version, 0)
        for generic in (code.target.processor for code in unit.code if code.target.is_generic):
            needs["generic targets"] = tables.RUNTIME_FOR_GENERIC_TARGETS
            for member, soname in tables.RUNTIME_FOR_GENERIC_MEMBER.items():
                if member in wanted - {code.target.processor for code in unit.code} and serves(generic, member):
                    needs[f"{generic} on {member}"] = soname
    if unmet := {what: soname for what, soname in needs.items() if soname > linked}:
        newest = max(unmet.values())
        need = (
            "No runtime is known to."
            if newest == tables.NO_KNOWN_RUNTIME
            else f"That needs libamdhip64.so.{newest} or later."
        )
        cause = f"It links to libamdhip64.so.{linked}, which cannot load {' or '.join(unmet)}. {need}"
        yield finding("unloadable-device-code", item.package, item.path, cause)
