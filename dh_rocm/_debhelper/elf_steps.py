"""The wrappers of dh_strip, dh_dwz, dh_makeshlibs and dh_shlibdeps."""

import os
import shutil
from collections.abc import Callable

from .._formats.any_file import CODE_OBJECT
from .._formats.model import Contents, Effort
from .._inventory.folder import read_folder
from .._layout import family, relations
from .._system import files, programs, state
from . import lintian, package_files
from .call import Call, skipping

_VIEW = f"{state.PACKAGING}/libraries"


def strip(call: Call) -> int:
    call.become(_exclusions(call, lambda contents: contents.breaks_strip))


def dwz(call: Call) -> int:
    call.become(_exclusions(call, lambda contents: contents.breaks_dwz))


def _exclusions(call: Call, is_at_risk: Callable[[Contents], bool]) -> list[str]:
    roots = filter(os.path.isdir, (call.trees[package] for package in call.acted))
    return [f"-X{root}/{path}" for root in roots for path in read_folder(root, Effort()).binaries_where(is_at_risk)]


def makeshlibs(call: Call) -> int:
    """Libraries in a prefix are shown to the real command as P's, so P's name, options and symbols file apply."""
    record = state.Record()
    parents = [parent for parent in record.holders if _libraries(call, record, parent)]
    if not parents or call.no_act:
        call.become()
    families = {package for parent in parents for package in (parent, *_parts(record, parent))}
    ordinary = [package for package in call.acted if package not in families]
    if ordinary and (status := call.run(skipping(package for package in call.acted if package in families))):
        return status
    # debhelper would skip P from its second run on.
    call.arguments = [word for word in call.arguments if word != "--remaining-packages"]
    for parent in (parent for parent in parents if parent in call.acted):
        if status := _describe_libraries(call, record, parent):
            return status
    return 0


def _parts(record: state.Record, parent: str) -> list[str]:
    return list(dict.fromkeys([*record.holders[parent].values(), record.shared_holder[parent]]))


def _libraries(call: Call, record: state.Record, parent: str) -> dict[str, dict[str, tuple[str, str]]]:
    """For each processor: the package and the file behind each ordinary path."""
    views: dict[str, dict[str, tuple[str, str]]] = {processor: {} for processor in record.holders[parent]}
    prefixes = {family.prefix(call.multiarch, processor): processor for processor in views}
    for package in _parts(record, parent):
        for path, entry in files.walk(call.trees[package]):
            if ".so" in entry.name and entry.is_file(follow_symlinks=False):
                processor = prefixes.get("/".join(path.split("/")[:5]))
                for each in [processor] if processor else views:
                    views[each][family.ordinary_path(path)] = (package, entry.path)
    return {processor: view for processor, view in views.items() if view}


def _describe_libraries(call: Call, record: state.Record, parent: str) -> int:
    triggers = f"{package_files.GENERATED}/{parent}/triggers"
    triggers_before, added_triggers = files.read(triggers), ""
    described: dict[str, dict[str, str]] = {}
    for view in _libraries(call, record, parent).values():
        files.remove(_VIEW)
        for path, (_, file) in view.items():
            files.link_or_copy(file, f"{_VIEW}/{path}")
        files.write(triggers, "")
        if status := call.run([*skipping(package for package in call.acted if package != parent), f"-P{_VIEW}"]):
            return status
        added_triggers = files.read(triggers) or added_triggers
        for package in {package for package, _ in view.values()}:
            for name in ("shlibs", "symbols"):
                if text := files.read(f"{_VIEW}/DEBIAN/{name}"):
                    described.setdefault(package, {}).setdefault(name, text)
    files.write(triggers, triggers_before)
    if not triggers_before:
        files.remove(triggers)
    for package, control_files in described.items():
        for name, text in control_files.items():
            files.write(f"{call.trees[package]}/DEBIAN/{name}", text)
        if added_triggers:
            files.write(f"{package_files.GENERATED}/{package}/triggers", added_triggers, append=True)
        tags = [f"{name}-declares-dependency-on-other-package" for name in control_files if package != parent]
        if package in record.links:
            tags += ["package-has-unnecessary-activation-of-ldconfig-trigger"] * bool(added_triggers)
        if tags:
            lintian.override(package, call.trees[package], parent, tags)
    return 0


def add_run_paths(call: Call, record: state.Record) -> None:
    """Only after dh_dwz and dh_strip: dwz refuses a file that patchelf has changed."""
    roots = tuple(f"{call.trees[package]}/" for package in call.acted)
    for file in [file for file in record.run_paths if file.startswith(roots) and not call.no_act]:
        run_path = record.run_paths.pop(file)
        if not shutil.which("patchelf"):
            call.warn(f"patchelf is not installed, so {file} will load the default target's libraries. Install it.")
        elif os.path.isfile(file):
            programs.output(["patchelf", "--add-rpath", run_path, file])
        record.save()


def shlibdeps(call: Call) -> int:
    record = state.Record()
    add_run_paths(call, record)
    options = _exclusions(call, lambda contents: contents.form == CODE_OBJECT)
    processors = dict.fromkeys(processor for holders in record.holders.values() for processor in holders)
    if not processors or call.no_act:
        call.become(options)
    folders = [f"-l/{family.prefix(call.multiarch, processor)}/lib/{call.multiarch}" for processor in processors]
    if status := call.run(options, folders):
        return status
    for parent in record.holders:
        for package in (part for part in _parts(record, parent) if part in call.acted and part != parent):
            _depend_on_parts(record, parent, package)
    return 0


def _depend_on_parts(record: state.Record, parent: str, package: str) -> None:
    """A part must not depend on its own P, which is a cycle, and needs the same target's part of a sibling."""
    processor = next((gfx for gfx, holder in record.holders[parent].items() if holder == package), "")
    kept = []
    for clause in relations.clauses(package_files.substvars(package).get("shlibs:Depends", "")):
        name = relations.package_of(clause)
        part = record.holders.get(name, {}).get(processor, name)
        if name != parent:
            kept.append(clause if part == name else relations.same_version(part))
    package_files.set_substvars(package, {"shlibs:Depends": ", ".join(kept)})
