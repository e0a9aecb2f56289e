"""What is judged together: a package, or a split package with its parts."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from .._formats.any_file import LOOSE_FORMS
from .._formats.model import Contents
from .._gpu import tables
from .._gpu.file_names import Naming, naming, series_of
from .._gpu.kernel_stores import TENSILE_PREFIX
from .._gpu.machine import Gpu
from .._gpu.targets import SPIRV, Target, in_order, served_by_any, serves
from .._inventory.file import File
from .._inventory.package import Package, end_of_link
from .._layout.family import Family, parent_of, processor_of
from .._runtime.finder import RuntimeFinder
from .._runtime.releases import Runtime

if TYPE_CHECKING:
    from .store_search import StoreSearch

_LIBRARIES = f"{tables.RUNTIME_LIBRARIES} {tables.KERNEL_LIBRARIES}".replace(" ", "|")
ROCM_LIBRARY = re.compile(rf"lib({_LIBRARIES}){tables.RENAMED_BY_WHEEL_TOOLS}\.so")


class Item(NamedTuple):
    """A file that can hold device code."""

    package: str
    path: str
    contents: Contents
    targets: frozenset[Target]  # this and the count are kept here, since many rules ask for them
    kernel_count: int | None
    naming: Naming | None
    runtime: Runtime
    is_parts_kernel: bool = False  # a loose file in a part, with code for that part's GPU


class Subject:
    def __init__(self, packages: list[Package], runtimes: RuntimeFinder | None = None) -> None:
        """The first package gives the subject its name. Without `runtimes`, only these packages tell their runtime."""
        self.runtimes = runtimes or RuntimeFinder(packages)
        self.packages = packages
        self.name = packages[0].name
        self.package_names = {package.name for package in packages}
        self.items = [
            self._item(package, path, contents) for package in packages for path, contents in package.readable()
        ]
        self.code = [item for item in self.items if item.contents.units]

    def _item(self, package: Package, path: str, contents: Contents) -> Item:
        """Among its siblings, a part names a target for its files as a folder would."""
        named = naming(os.path.basename(path) if package.is_loose else path)
        processor = processor_of(package.name) if package.fields and len(self.packages) > 1 else None
        runtime = self.runtimes.runtime_of(package, path, contents)
        item = Item(package.name, path, contents, contents.targets, contents.kernel_count, named, runtime)
        if named or not processor:
            return item
        serves_it = any(serves(target.processor, processor) for target in item.targets)
        by_part = Naming(frozenset([processor]), "", in_file_name=False, has_features=False)
        return item._replace(naming=by_part, is_parts_kernel=serves_it and contents.form in LOOSE_FORMS)

    @property
    def family(self) -> Family:
        parents = filter(None, map(parent_of, sorted(self.package_names)))
        return Family(next(parents, self.name))

    @cached_property
    def files(self) -> dict[str, File]:
        """Of all its packages, by path."""
        return {path: file for package in self.packages for path, file in package.files.items()}

    @cached_property
    def tensile_pools(self) -> set[str]:
        return {named.pool for named in map(naming, self.tensile_files) if named}

    @cached_property
    def tensile_files(self) -> list[str]:
        """The folders above a file that is named by itself say nothing of it, and are left out."""
        found = []
        for package in self.packages:
            for path in package.files:
                if (name := os.path.basename(path)).startswith(TENSILE_PREFIX):
                    found.append(name if package.is_loose else path)
        return found

    @cached_property
    def stores(self) -> "StoreSearch":
        from .store_search import StoreSearch

        return StoreSearch(self.packages, self.runtimes.packages, self.family)

    @cached_property
    def named_links(self) -> dict[str, list[str]]:
        """The links that name a target, by their series."""
        links = defaultdict(list)
        for path, file in self.files.items():
            if file.link is not None and naming(path):
                links[series_of(path)].append(path)
        return links

    def part(self, package: Package) -> "Subject":
        """Returns one of its packages as a subject by itself."""
        return Subject([package], self.runtimes)

    def end_of_link(self, path: str) -> str:
        return end_of_link(self.files, path)

    def has_folder_of(self, path: str) -> bool:
        return os.path.dirname(path) in self._folders

    @cached_property
    def _folders(self) -> set[str]:
        return set(map(os.path.dirname, self.files))

    def runtime_lacks(self, processor: str) -> bool:
        """Whether each runtime that its files would use leaves such a GPU out."""
        return bool(self._used_runtimes) and all(runtime.lacks(processor) for runtime in self._used_runtimes)

    def as_its_runtime_sees(self, gpus: Iterable[Gpu]) -> list[Gpu]:
        if self._used_runtimes and all(runtime.ignores_override_for_each_gpu for runtime in self._used_runtimes):
            return [gpu.without_own_override() for gpu in gpus]
        return list(gpus)

    @cached_property
    def _used_runtimes(self) -> set[Runtime]:
        return {item.runtime for item in self.code or self.rocm_users()}

    def held_targets(self) -> list[Target]:
        return in_order(target for item in self.code for target in item.targets if target.processor != SPIRV)

    def implied_targets(self) -> list[Target]:
        """Those that it holds, and those that a path to some of its code promises."""
        with_code = {item.path for item in self.code}
        links = [path for paths in self.named_links.values() for path in paths if self.end_of_link(path) in with_code]
        namings = [*(item.naming for item in self.code), *map(naming, links)]
        promised = {Target(min(named.processors)) for named in namings if named and len(named.processors) == 1}
        held = self.held_targets()
        kept = served_by_any({target.processor for target in held}, promised)
        return in_order([*held, *promised.difference(kept)])

    def may_have_code(self) -> bool:
        """Unreadable is never "no device code"."""
        return any(package.error for package in self.packages) or any(
            item.contents.units or item.contents.error or item.contents.kpack_name or item.contents.has_unlinked_stubs
            for item in self.items
        )

    def is_host_only(self) -> bool:
        return not self.may_have_code() and bool(self.rocm_users())

    def rocm_users(self) -> list[Item]:
        return [item for item in self.items if uses_rocm(item)]


def uses_rocm(item: Item) -> bool:
    return item.contents.calls_rocm or any(not name.startswith(tables.HIP_RUNTIME) for name in rocm_libraries([item]))


def rocm_libraries(items: Iterable[Item]) -> list[str]:
    return sorted({name for item in items for name in item.contents.needed_libraries if ROCM_LIBRARY.match(name)})
