"""The ways to ship a stanza's files. Each is one class, and base.py has the questions that it answers."""

from collections.abc import Collection, Sequence

from ..._control.config import Binary, Config, LayoutName
from ..._layout.family import Family
from .base import Layout
from .loose import Loose
from .per_target import Fallback, FatWithCommon, PerTargetFat, PerTargetSplit, PlainFallback
from .thin import Thin

__all__ = ["Layout", "layout_class", "layout_named", "layouts_of"]

_AFTER_ONE_BUILD = {LayoutName.FAT: Layout, LayoutName.THIN: Thin, LayoutName.SPLIT: Loose}
_AFTER_PER_TARGET_BUILDS = {LayoutName.FAT: PerTargetFat, LayoutName.SPLIT: PerTargetSplit}
_WITH_FALLBACKS = {LayoutName.FAT: FatWithCommon, LayoutName.SPLIT: PerTargetSplit}


def layout_class(config: Config, binary: Binary) -> type[Layout]:
    if config.fallbacks_for(binary.name):
        return _WITH_FALLBACKS[binary.layout]
    classes = _AFTER_PER_TARGET_BUILDS if config.per_target else _AFTER_ONE_BUILD
    return classes[binary.layout]


def layouts_of(config: Config, processors: Sequence[str], built: Collection[str] | None = None) -> list[Layout]:
    """Returns the layout of each stanza. `built` has the packages of one architecture and its profiles, or else all.

    With no GPU to serve, as in a flavour or on s390x, a package stays whole.
    """

    def is_built(package: str) -> bool:
        return built is None or package in built

    layouts: list[Layout] = []
    for binary in config.binaries:
        if not is_built(binary.name):
            continue
        family = binary.family(processors)
        fallbacks = config.fallbacks_for(binary.fallback_for or binary.name)
        family = family._replace(
            # A target that the distribution has added since has no stanza.
            packaged=tuple(gpu for gpu in family.packaged if is_built(family.part(gpu))),
            fallback_for=binary.fallback_for,
            fallbacks={flavour: package for flavour, package in fallbacks.items() if is_built(package)},
        )
        if binary.fallback_for and processors and is_built(binary.fallback_for):
            layouts.append(Fallback(family._replace(processors=(binary.flavour,))))
        elif binary.fallback_for:
            layouts.append(PlainFallback(family))
        else:
            layouts.append(layout_class(config, binary)(family) if family.processors else Layout(family))
    return layouts


def layout_named(class_name: str, family: Family) -> Layout:
    """Returns the layout that a stored plan names."""
    chosen_by_field = [*_AFTER_ONE_BUILD.values(), *_AFTER_PER_TARGET_BUILDS.values(), *_WITH_FALLBACKS.values()]
    classes = {each.__name__: each for each in (*chosen_by_field, Fallback, PlainFallback)}
    return classes[class_name](family)
