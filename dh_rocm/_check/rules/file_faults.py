"""Faults that do not depend on which targets are expected."""

from collections.abc import Iterator

from ..._errors import size_text
from ..._formats.model import CodeObject
from ..._gpu.targets import SPIRV, Target, serves
from ..._inventory.package import UNPACK_IT, Package
from ..findings import Finding, finding
from ..subject import Item, Subject

_NEAR_LINK_LIMIT = (2 << 30) * 4 // 5


def file_findings(subject: Subject) -> Iterator[Finding]:
    for package in subject.packages:
        if package.error:
            yield _damage(package)
        # A package that has nothing to do with GPUs may well hold a jar.
        if not package.fields or subject.may_have_code() or subject.rocm_users():
            yield from unread_archives(package)
    for item in subject.items:
        yield from _of_file(item)
        if item.contents.units:
            yield from _of_code(item, [code for unit in item.contents.units for code in unit.code])


def _damage(package: Package) -> Finding:
    if package.fields:
        return Finding("unreadable-device-code", package.name, cause=f"The package is damaged: {package.error}.")
    cause = f"The {package.packing} cannot be read to its end: {package.error}."
    return Finding("unreadable-device-code", package.name, cause=cause, own_remedy=f"Download it again. {UNPACK_IT}")


def unread_archives(package: Package) -> Iterator[Finding]:
    if archives := package.unread_archives():
        first, paths = archives[0], tuple(file.path for file in archives)
        cause = f"This {first.archive} was not read" + (
            f", nor were {len(paths) - 1} more archives." if paths[1:] else "."
        )
        yield Finding("unread-archive", package.name, first.path, cause=cause, paths=paths if paths[1:] else ())


def _of_file(item: Item) -> Iterator[Finding]:
    package, path, contents = item.package, item.path, item.contents
    if contents.error:
        yield finding("unreadable-device-code", package, path, f"This file is unreadable: {contents.error}.")
    if contents.has_unlinked_stubs:
        cause = "This file lacks its device code. Its -fgpu-rdc objects were probably linked by the host's linker."
        yield finding("unlinked-device-code", package, path, cause)
    if contents.has_executable_stack:
        cause = "This file asks for an executable stack. From glibc 2.41 on, dlopen refuses such a library."
        yield finding("executable-stack", package, path, cause)
    if contents.foreign:
        cause = f"This file holds code for another vendor's GPUs: {' '.join(sorted(contents.foreign))}."
        yield finding("foreign-device-code", package, path, cause)
    if contents.kpack_name is not None:
        cause = f"This file's device code is in a kpack archive: {' '.join(contents.kpack_paths)}."
        yield finding("kpack-device-code", package, path, cause)
    if contents.fatbin_size >= _NEAR_LINK_LIMIT:
        sizes = ", ".join(f"{target} {size_text(size)}" for target, size in contents.stored_sizes().items())
        cause = f"This file has {size_text(contents.fatbin_size)} of device code: {sizes or 'none could be read'}."
        yield finding("near-link-limit", package, path, cause, size=contents.fatbin_size)


def _of_code(item: Item, all_code: list[CodeObject]) -> Iterator[Finding]:
    if mislabelled := {code.label: code.target for code in all_code if code.label}:
        cause = " ".join(f"The entry for {label} holds {target}." for label, target in sorted(mislabelled.items()))
        yield finding("mislabelled-code-object", item.package, item.path, cause, mislabelled)
    held = {target.processor for target in item.targets} - {SPIRV}
    named = item.naming.processors if item.naming and item.naming.in_file_name else frozenset()
    if held and named and not any(serves(processor, name) for processor in held for name in named):
        cause = f"This file's name says {' '.join(sorted(named))}, and its code is for {' '.join(sorted(held))}."
        yield finding("mislabelled-code-object", item.package, item.path, cause, map(Target, named))
    if debug_size := sum(code.debug_size for code in all_code):
        share = debug_size / max(sum(code.size for code in all_code), 1)
        cause = f"This file has {size_text(debug_size)} of device debug information, {share:.0%} of its device code."
        yield finding("device-debug-info", item.package, item.path, cause, size=debug_size)
