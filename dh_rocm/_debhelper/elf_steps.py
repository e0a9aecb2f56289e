"""The wrappers of the helpers that work on binaries: dh_strip, dh_dwz, dh_makeshlibs and their like."""

import os
from collections import defaultdict
from collections.abc import Callable

from .._control import lintian, package_files
from .._formats.any_file import CODE_OBJECT
from .._formats.model import Contents, Effort
from .._inventory.folder import read_folder
from .._layout import relations
from .._layout.dependencies import library_depends
from .._layout.family import Family
from .._split.plan import StoredPlan
from .._system import files, state
from .call import Call
from .libraries import Library, holders, library_folders, library_overrides, library_views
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
    """The call, with its -p, -N and -X extended to where the split has put P's files."""
    stored = StoredPlan(may_be_joined=True)
    call = with_followers(call, stored)
    return call.changed([*(f"-X{file}" for file in exclusions_by_place(call, stored)), *call.arguments], call.acted)


def _exclusions(call: Call, is_at_risk: Callable[[Contents], bool]) -> list[str]:
    options = []
    for package in call.acted:
        root = call.trees[package]
        if os.path.isdir(root):
            options += [f"-X{root}/{path}" for path in read_folder(root, Effort()).binaries_where(is_at_risk)]
    return options


def makeshlibs(call: Call) -> int:
    """Libraries in a prefix are shown to the real command as P's, so P's name, options and symbols file apply."""
    stored = StoredPlan()
    families = [family for family in stored.with_prefixes if library_views(family, call.trees)]
    if not families or call.no_act:
        call.become()
    members = {package for family in families for package in (family.name, *holders(family))}
    if not members.issuperset(call.acted) and (status := call.run(call.skipping_all_but(set(call.acted) - members))):
        return status
    # debhelper would skip P from its second run on.
    repeatable = call.without(["--remaining-packages"])
    for family in families:
        if family.name in call.acted and (status := _describe_libraries(repeatable, stored, family)):
            return status
    return 0


def _describe_libraries(call: Call, stored: StoredPlan, family: Family) -> int:
    """Gives the shlibs, symbols and triggers that P would get to the packages that hold the libraries."""
    triggers_before = package_files.take_triggers(family.name)
    triggers = ""
    control_files: dict[str, dict[str, str]] = defaultdict(dict)
    for view in library_views(family, call.trees):
        if status := _run_on_view(call, family.name, view):
            return status
        triggers = package_files.take_triggers(family.name) or triggers
        for name in ("shlibs", "symbols"):
            if text := files.read(f"{_view_folder(family.name)}/DEBIAN/{name}"):
                for library in view.values():
                    control_files[library.package].setdefault(name, text)
    package_files.add_triggers(family.name, triggers_before)
    for package, texts in control_files.items():
        tree = call.trees[package]
        for name, text in texts.items():
            files.write(f"{tree}/DEBIAN/{name}", text)
        package_files.add_triggers(package, triggers)
        if package in stored.packages:
            tags = library_overrides(family, stored.packages[package], texts, has_trigger=bool(triggers))
            lintian.add_overrides(package, tree, family.name, dict.fromkeys(tags, lintian.ANY_CONTEXT))
    return 0


def _run_on_view(call: Call, parent: str, view: dict[str, Library]) -> int:
    folder = _view_folder(parent)
    files.remove(folder)
    for path, library in view.items():
        files.link_or_copy(library.file, f"{folder}/{path}")
    return call.run([*call.skipping_all_but([parent]), f"-P{folder}"])


def _view_folder(parent: str) -> str:
    """It ends like P's tree, which a -X may name."""
    return f"{state.PACKAGING}/libraries/debian/{parent}"


def shlibdeps(call: Call) -> int:
    stored = StoredPlan()
    call = _for_split_trees(call)
    relink_files(call, stored)
    options = _exclusions(call, lambda contents: contents.form == CODE_OBJECT)
    families = stored.with_prefixes
    if not families or call.no_act:
        call.become(options)
    if status := call.run(
        options, [f"-l/{folder}" for folder in library_folders(families, call.trees, call.multiarch)]
    ):
        return status
    for family in families:
        for package in holders(family):
            if package in call.acted and package != family.name:
                found = relations.clauses(package_files.substvars(package).get("shlibs:Depends", ""))
                depends = library_depends(family, package, found, families)
                package_files.set_substvars(package, {"shlibs:Depends": ", ".join(depends)})
    return 0
