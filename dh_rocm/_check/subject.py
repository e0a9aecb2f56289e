"""What is judged together: a package, or a split package with its parts."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from .._formats.any_file import LOOSE_FORMS
from .._formats.model import Contents
from .._gpu import tables
from .._gpu.file_names import Naming, naming
from .._gpu.targets import SPIRV, Target, in_order, serves
from .._inventory.package import Package
from .._layout import family

ROCM_LIBRARY = re.compile(rf"lib({'|'.join(f'{tables.RUNTIME_LIBRARIES} {tables.KERNEL_LIBRARIES}'.split())})\.so")


class Item(NamedTuple):
    """A file that can hold device code."""

    package: str
    path: str
    contents: Contents
    naming: Naming | None


class Subject:
    def __init__(self, packages: list[Package]) -> None:
        """The first package gives the subject its name."""
        self.packages = packages
        self.name = packages[0].name
        self.items = [
            Item(package.name, path, contents, self._naming(package, path, contents))
            for package in packages
            for path, contents in package.readable()
        ]
        self.code = [item for item in self.items if item.contents.units]

    def _naming(self, package: Package, path: str, contents: Contents) -> Naming | None:
        """Among its siblings, a per-GPU package names a target for its files as a folder would."""
        named = naming(os.path.basename(path) if package.is_loose else path)
        processor = family.processor_of(package.name) if package.fields and len(self.packages) > 1 else None
        if named or not processor:
            return named
        is_own_kernel = contents.form in LOOSE_FORMS and any(serves(t.processor, processor) for t in contents.targets)
        return Naming(frozenset([processor]), "", in_file_name=False, has_features=is_own_kernel)

    def held_targets(self) -> list[Target]:
        return in_order(target for item in self.code for target in item.contents.targets if target.processor != SPIRV)

    def may_have_code(self) -> bool:
        """Unreadable is never "no device code"."""
        return any(package.error for package in self.packages) or any(
            item.contents.units or item.contents.error or item.contents.kpack_name or item.contents.has_unlinked_stubs
            for item in self.items
        )

    def rocm_users(self) -> list[Item]:
        return [item for item in self.items if item.contents.calls_rocm or rocm_libraries([item])]


def rocm_libraries(items: Iterable[Item]) -> list[str]:
    return sorted({name for item in items for name in item.contents.needed_libraries if ROCM_LIBRARY.match(name)})
