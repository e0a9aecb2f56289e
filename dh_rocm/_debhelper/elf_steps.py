"""The wrappers of the helpers that work on binaries: dh_strip, dh_dwz, dh_makeshlibs and their like."""

import os
from collections.abc import Callable

from .._formats.any_file import CODE_OBJECT
from .._formats.model import Contents, Effort
from .._inventory.folder import read_folder
from .._layout.paths import prefixes_folder
from .._split.stored import StoredPlan
from .._system import root
from .call import Call
from .members import exclusions_by_place, relink_files, with_followers


def strip(call: Call) -> int:
    call = _for_split_trees(call)
    call.become(_exclusions(call, lambda contents: contents.breaks_strip))


def dwz(call: Call) -> int:
    call = _for_split_trees(call)
    call.become(_exclusions(call, lambda contents: contents.breaks_dwz))


def strip_nondeterminism(call: Call) -> int:
    _for_split_trees(call).become()


def _for_split_trees(call: Call) -> Call:
    """Returns the call, with its -p, -N and -X extended to where the split has put P's files."""
    stored = StoredPlan(may_be_joined=True)
    call = with_followers(call, stored)
    return call.changed([*(f"-X{file}" for file in exclusions_by_place(call, stored)), *call.arguments], call.acted)


def _exclusions(call: Call, is_at_risk: Callable[[Contents], bool]) -> list[str]:
    options = []
    for package in call.acted:
        tree = call.trees[package]
        if os.path.isdir(tree):
            options += [f"-X{tree}/{path}" for path in read_folder(tree, Effort()).binaries_where(is_at_risk)]
    return options


def makeshlibs(call: Call) -> int:
    stored = StoredPlan()
    if not stored.with_prefixes or call.no_act:
        call.become()
    from .shlibs import describe_libraries

    return describe_libraries(call, stored)


def shlibdeps(call: Call) -> int:
    stored = StoredPlan()
    call = _for_split_trees(call)
    relink_files(call, stored)
    options = _exclusions(call, lambda contents: contents.form == CODE_OBJECT)
    if call.no_act or not (stored.with_prefixes or os.path.isdir(root.outside(prefixes_folder(call.multiarch)))):
        call.become(options)
    from .shlibs import find_library_depends

    return find_library_depends(call, stored.with_prefixes, options)
