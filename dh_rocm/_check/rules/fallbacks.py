"""A fallback is for machines without a GPU build, so it must not need ROCm."""

import re
from collections.abc import Iterator

from ..._gpu import tables
from ..._gpu.targets import spelled
from ..._inventory.package import FALLBACK_FIELD, Package
from ..._layout import relations
from ..._layout.family import parent_of
from ..findings import Finding
from ..subject import Subject, rocm_libraries

_LIBRARIES = f"{tables.RUNTIME_LIBRARIES} {tables.KERNEL_LIBRARIES}".replace(" OpenCL", "").lower()
_ROCM_PACKAGE = re.compile(rf"hipcc|lib({_LIBRARIES.replace(' ', '|').replace('_', '[_-]')})(-dev|-?\d[\d.]*(t64)?)?")


def a_fallback_needs_no_rocm(subject: Subject) -> Iterator[Finding]:
    for package in subject.packages:
        if FALLBACK_FIELD.lower() in package.fields:
            for path, cause in _needs_for_rocm(package, subject):
                yield Finding("rocm-in-fallback", package.name, path, cause=cause)


def _needs_for_rocm(package: Package, subject: Subject) -> Iterator[tuple[str | None, str]]:
    for item in (item for item in subject.items if item.package == package.name):
        libraries = [name for name in rocm_libraries([item]) if not name.startswith("libOpenCL")]
        if item.contents.units:
            yield item.path, f"This file of a fallback holds code for {' '.join(spelled(item.targets))}."
        elif libraries:
            yield item.path, f"This file of a fallback links to {' '.join(libraries)}."
    parent = package.fields[FALLBACK_FIELD.lower()]
    for name in first_choices(package.fields.get("depends", "")):
        if name == parent or parent_of(name) or _ROCM_PACKAGE.fullmatch(name):
            yield None, f"This fallback depends on {name}."


def first_choices(depends: str) -> list[str]:
    """Returns the packages that apt installs for a Depends field, on a machine that has none of them."""
    return list(map(relations.package_of, relations.clauses(depends)))
