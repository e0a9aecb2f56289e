"""The shared libraries of a split stanza, as dh_makeshlibs and dh_shlibdeps must see them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .._build.libraries import Libraries
from .._control import lintian, package_files
from .._layout import relations
from .._layout.paths import ordinary_path, prefix_of, prefix_processor
from .._split.layouts import Layout
from .._split.layouts.parts import library_depends
from .._split.model import PackagePlan
from .._split.stored import StoredPlan
from .._system import files, state
from .call import Call

_NAMES_ANOTHER_PACKAGE = {
    "shlibs": "distant-prerequisite-in-shlibs",
    "symbols": "symbols-declares-dependency-on-other-package",
}


class Library(NamedTuple):
    package: str
    file: str


def describe_libraries(call: Call, stored: StoredPlan) -> int:
    """Runs dh_makeshlibs. It sees a prefix's libraries as P's, so P's name, options and symbols file apply."""
    layouts = [layout for layout in stored.with_prefixes if _library_views(layout, call.trees)]
    if not layouts:
        call.become()
    members = {package for layout in layouts for package in (layout.name, *layout.holders)}
    others = set(call.acted) - members
    if others and (status := call.run(call.skipping_all_but(others))):
        return status
    # debhelper would skip P from its second run on.
    repeatable = call.without(["--remaining-packages"])
    for layout in layouts:
        if layout.name in call.acted and (status := _describe_family(repeatable, stored, layout)):
            return status
    return 0


def find_library_depends(call: Call, layouts: Sequence[Layout], options: list[str]) -> int:
    """Runs dh_shlibdeps, and makes each package depend on its own build's libraries."""
    plan = call.plan()
    libraries = Libraries(plan, call.architecture, call.multiarch)
    flavours = dict.fromkeys(call.trees, "") | {binary.name: binary.flavour for binary in plan.config.binaries}
    own_folders = [f"/{folder}" for folder in _library_folders(layouts, call.trees, call.multiarch)]
    for flavour in dict.fromkeys(flavours[package] for package in call.acted):
        packages = [package for package in call.acted if flavours[package] == flavour]
        builds = [build for build in plan.builds if build.flavour == flavour]
        folders = [f"{prefix}/lib/{call.multiarch}" for build in builds for prefix in libraries.prefixes(build)]
        searched = [f"-l{folder}" for folder in dict.fromkeys([*folders, *own_folders])]
        # -I takes the start of a path, so debian/foo alone would also hide debian/foo-cpu.
        controls = [f"{call.trees[rival]}/DEBIAN" for rival in _rivals(flavour, flavours, layouts, call.trees)]
        ignored = [f"-I{folder}" for folder in sorted(controls) if os.path.isdir(folder)]
        if status := call.run([*options, *call.skipping_all_but(packages)], [*searched, *ignored]):
            return status
        for build in builds[:1]:
            _rename_libraries(packages, libraries.right_packages(build))
    for layout in layouts:
        for package in layout.holders:
            if package in call.acted and package != layout.name:
                found = relations.clauses(package_files.substvars(package).get("shlibs:Depends", ""))
                depends = library_depends(layout, package, found, layouts)
                package_files.set_substvars(package, {"shlibs:Depends": ", ".join(depends)})
    return 0


def _rename_libraries(packages: Iterable[str], right_names: Mapping[str, str]) -> None:
    """Corrects the dependencies that a run path has led to the selected target of another source's library."""
    for package in packages:
        found = relations.clauses(package_files.substvars(package).get("shlibs:Depends", ""))
        renamed = [relations.with_names(clause, right_names) if "|" not in clause else clause for clause in found]
        if renamed != found:
            package_files.set_substvars(package, {"shlibs:Depends": relations.merged("", renamed)})


def _rivals(flavour: str, flavours: Mapping[str, str], layouts: Sequence[Layout], trees: Mapping[str, str]) -> set[str]:
    """Returns the packages with other builds of a flavour's libraries. dpkg-shlibdeps takes whichever it meets first.

    `flavours` has that of each package. It is "" for the GPUs' builds.
    """
    rivals = set()
    for layout in layouts:
        family = layout.family
        paths = {path for view in _library_views(layout, trees) for path in view}
        # A plain flavour has real files at the ordinary paths.
        plain = [name for name in trees if flavours[name] and _has_any(trees[name], paths)]
        other_flavours = [name for name in plain if flavours[name] != flavour]
        rivals.update(other_flavours)
        if other_flavours != plain or layout.name != family.fallbacks.get(flavour, family.group):
            rivals.update(layout.holders)
    return rivals


def _has_any(tree: str, paths: Iterable[str]) -> bool:
    return any(os.path.isfile(f"{tree}/{path}") for path in paths)


def _describe_family(call: Call, stored: StoredPlan, layout: Layout) -> int:
    """Gives the shlibs, symbols and triggers that P would get to the packages that hold the libraries."""
    triggers_before = package_files.take_triggers(layout.name)
    triggers = ""
    control_files: dict[str, dict[str, str]] = defaultdict(dict)
    for view in _library_views(layout, call.trees):
        if status := _run_on_view(call, layout.name, view):
            return status
        triggers = package_files.take_triggers(layout.name) or triggers
        for name in ("shlibs", "symbols"):
            if text := files.read(f"{_view_folder(layout.name)}/DEBIAN/{name}"):
                for library in view.values():
                    control_files[library.package].setdefault(name, text)
    package_files.add_triggers(layout.name, triggers_before)
    for package, texts in control_files.items():
        tree = call.trees[package]
        for name, text in texts.items():
            files.write(f"{tree}/DEBIAN/{name}", text)
        package_files.add_triggers(package, triggers)
        if package in stored.packages:
            tags = _library_overrides(layout.name, stored.packages[package], texts, has_trigger=bool(triggers))
            lintian.add_overrides(package, tree, layout.name, dict.fromkeys(tags, lintian.ANY_CONTEXT))
    return 0


def _run_on_view(call: Call, parent: str, view: dict[str, Library]) -> int:
    folder = _view_folder(parent)
    files.remove(folder)
    for path, library in view.items():
        files.link_or_copy(library.file, f"{folder}/{path}")
    return call.run([*call.skipping_all_but([parent]), f"-P{folder}"])


def _view_folder(parent: str) -> str:
    """Returns the folder for a view. Its path ends in debian/P, so that a -X which names P's tree still matches."""
    return f"{state.PACKAGING}/libraries/debian/{parent}"


def _library_views(layout: Layout, trees: Mapping[str, str]) -> list[dict[str, Library]]:
    """Returns, for each target that has any, the library behind each ordinary path."""
    views: dict[str, dict[str, Library]] = {processor: {} for processor in layout.family.processors}
    for package in layout.holders:
        for path, entry in files.walk(trees[package]):
            if ".so" in entry.name and entry.is_file(follow_symlinks=False):
                owner = prefix_processor(path)
                for processor, view in views.items():
                    if owner == processor or owner not in views:
                        view[ordinary_path(path)] = Library(package, entry.path)
    return [view for view in views.values() if view]


def _library_folders(layouts: Sequence[Layout], trees: Mapping[str, str], multiarch: str) -> list[str]:
    """Returns where dpkg-shlibdeps must look. It follows neither an alternative, nor a link into another package."""
    targets = [target for layout in layouts for target in layout.family.processors]
    folders = [f"{prefix_of(multiarch, target)}/lib/{multiarch}" for target in targets]
    for layout in layouts:
        for view in _library_views(layout, trees):
            folders += [os.path.relpath(os.path.dirname(file), trees[package]) for package, file in view.values()]
    return list(dict.fromkeys(folders))


def _library_overrides(
    parent: str, package: PackagePlan, control_files: Iterable[str], *, has_trigger: bool
) -> list[str]:
    """Returns the lintian tags that are wrong about a package whose shlibs and symbols name P."""
    tags = []
    if package.name != parent:
        tags += [_NAMES_ANOTHER_PACKAGE[name] for name in control_files]
    if has_trigger and package.alternatives:
        tags.append("package-has-unnecessary-activation-of-ldconfig-trigger")
    return tags
