"""X-ROCm-Layout: split, after one build."""

from typing import TYPE_CHECKING

from ..._layout import relations
from ..._layout.dependencies import Relations
from .parts import InParts

if TYPE_CHECKING:
    from ..site import Placement, Site


class Loose(InParts):
    """P keeps its libraries. A file that is for one GPU alone goes to that GPU's part, at its own path."""

    part_holds = "kernels"

    def _own_relations(self) -> Relations:
        return super()._own_relations() | {"Enhances": [self.name]}

    def added_relations(self, package: str, site: "Site") -> Relations:
        """Returns a part's need for P. An earlier package of the part's name may have held the library itself."""
        if package in self.parts:
            return {"Depends": [relations.same_version(self.name)]}
        return super().added_relations(package, site)

    def place(self, site: "Site") -> "Placement":
        from .loose_files import place_loose_files

        return place_loose_files(self.family, site)
