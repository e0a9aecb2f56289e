"""The part of a split's plan that is stored for the steps after dh_rocm_split."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from .._errors import Error
from .._layout.family import Family
from .._system import files, state
from .model import PackagePlan

if TYPE_CHECKING:
    from .layouts import Layout

_STORED = f"{state.PACKAGING}/plan.json"
_UNDER_WAY = f"{state.PACKAGING}/split-under-way"
JOINED = f"{state.PACKAGING}/joined.json"


class FamilyPlan(NamedTuple):
    family: Family
    layout_class: str
    has_prefixes: bool
    packages: list[PackagePlan]  # P first
    unbuilt: list[str]  # generated packages that this build has nothing for
    listed_processors: list[str]  # the source's, which name the parts of the packages that P replaces

    def has_any_of(self, packages: Collection[str]) -> bool:
        return any(package.name in packages for package in self.packages)

    @property
    def layout(self) -> "Layout":
        from .layouts import layout_named

        return layout_named(self.layout_class, self.family)


class StoredPlan:
    """The plans that have been applied in this build."""

    def __init__(self, *, may_be_joined: bool = False) -> None:
        if os.path.exists(_UNDER_WAY) or (os.path.exists(JOINED) and not may_be_joined):
            raise Error("dh_rocm_split did not finish. Run 'debian/rules binary' again.")
        plans = state.load(_STORED, list[FamilyPlan]) or []
        self.families = {plan.family.name: plan for plan in plans}

    @property
    def packages(self) -> dict[str, PackagePlan]:
        return {package.name: package for plan in self.families.values() for package in plan.packages}

    @property
    def unbuilt(self) -> list[str]:
        return [package for plan in self.families.values() for package in plan.unbuilt]

    @property
    def layouts(self) -> list["Layout"]:
        return [plan.layout for plan in self.families.values()]

    @property
    def with_prefixes(self) -> list["Layout"]:
        return [plan.layout for plan in self.families.values() if plan.has_prefixes]

    def begin(self) -> None:
        """Makes every step refuse the trees until `save`, since they may be half split."""
        files.write(_UNDER_WAY, "")

    def save(self) -> None:
        state.save(_STORED, list(self.families.values()))
        files.remove(_UNDER_WAY)
