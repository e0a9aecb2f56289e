"""The public Python API, which is also what "dh-rocm inspect --json" prints."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ._errors import InputError

if TYPE_CHECKING:
    from ._inventory.package import Package


class FileReport:
    """The device code of one file. Later versions may add attributes."""

    def __init__(
        self,
        path: str,
        package: str | None,
        targets: list[str],
        common_targets: list[str],
        error: str | None,
        units: int,
        bytes_per_target: dict[str, int],
        foreign: list[str],
        kpack: list[str],
    ) -> None:
        self.path = path
        self.package = package
        self.targets = targets
        self.common_targets = common_targets
        self.error = error
        self.units = units
        self.bytes_per_target = bytes_per_target
        self.foreign = foreign
        self.kpack = kpack

    def __repr__(self) -> str:
        return f"FileReport({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileReport) and vars(self) == vars(other)


def inspect(path: str | os.PathLike[str], *, deep: bool = False) -> list[FileReport]:
    """Reports each file with device code in a file, folder, .deb, .changes, wheel, zip file or tarball.

    Raises InputError if the input cannot be opened. Code that cannot be read is reported with `error` set.
    With `deep`, large compressed bundles are decompressed whole and verified.
    """
    from ._formats.model import Effort
    from ._inventory.inputs import read_inputs

    (found,) = read_inputs([os.fspath(path)], Effort(whole_payloads=deep))
    if found.problems:
        raise InputError("\n".join(found.problems))
    return [report for package in found.packages for report in reports(package)]


def reports(package: Package) -> Iterator[FileReport]:
    from ._gpu.targets import spelled

    name = package.fields.get("package")
    for path, contents in package.readable():
        if contents.units or contents.error or contents.foreign or contents.kpack_name is not None:
            sizes = {str(target): size for target, size in contents.stored_sizes().items()}
            targets = spelled(contents.targets)
            common = spelled(contents.common_targets)
            foreign = sorted(contents.foreign)
            units = len(contents.units)
            yield FileReport(path, name, targets, common, contents.error, units, sizes, foreign, contents.kpack_paths)
    if package.error:
        yield FileReport(package.origin, name, [], [], package.error, 0, {}, [], [])
