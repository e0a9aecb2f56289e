"""The ways to ship a stanza's files. Each is one class, and base.py has the questions that it answers."""

from ..._control.config import Binary, Config, LayoutName
from ..._layout.family import Family
from .base import Layout
from .loose import Loose
from .per_target import PerTargetFat, PerTargetSplit
from .thin import Thin

__all__ = ["Layout", "layout_class", "layout_named", "layout_of"]

_AFTER_ONE_BUILD = {LayoutName.FAT: Layout, LayoutName.THIN: Thin, LayoutName.SPLIT: Loose}
_AFTER_PER_TARGET_BUILDS = {LayoutName.FAT: PerTargetFat, LayoutName.SPLIT: PerTargetSplit}


def layout_class(config: Config, binary: Binary) -> type[Layout]:
    classes = _AFTER_PER_TARGET_BUILDS if config.per_target else _AFTER_ONE_BUILD
    return classes[binary.layout]


def layout_of(config: Config, binary: Binary, family: Family) -> Layout:
    """Returns a stanza's layout. With no GPU to serve, as in a flavour or on s390x, a package stays whole."""
    return layout_class(config, binary)(family) if family.processors else Layout(family)


def layout_named(class_name: str, family: Family) -> Layout:
    """Returns the layout that a stored plan names."""
    classes = {each.__name__: each for each in (*_AFTER_ONE_BUILD.values(), *_AFTER_PER_TARGET_BUILDS.values())}
    return classes[class_name](family)
