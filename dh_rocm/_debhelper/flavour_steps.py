"""The wrappers of the commands that read debian/tmp. Each flavour's install tree takes that place in turn."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .._control.package_files import GENERATED, install_logs, installed_from
from .._system import files, state
from .call import Call

_TMP = "debian/tmp"
_PARKED = f"{state.PACKAGING}/main-tree"
_EQUAL_FILES_LOG = f"{GENERATED}/_source/installed-by-another-flavour"


def install_from_each_tree(call: Call) -> int:
    for tree, packages in _packages_by_tree(call).items():
        if set(packages).isdisjoint(call.acted):
            continue
        # Files on the command line are for the first package alone.
        own_call = call if call.acted[0] in packages else call.without(call.for_first_package)
        with _in_place(tree):
            if status := own_call.run(call.skipping_all_but(packages)):
                return status
    return 0


def report_missing_in_each_tree(call: Call) -> int:
    """One flavour's libfoo.a in a package must not excuse another's being left out."""
    packages = _packages_by_tree(call)
    shipped = {tree: _files_under(tree, installed_from(own)) for tree, own in packages.items()}
    for tree, own in packages.items():
        others = [package for package in call.trees if package not in own]
        with _logs_hidden(others), _logged(_shipped_from_elsewhere(tree, shipped)), _in_place(tree):
            if status := call.run():
                if tree != _TMP:
                    call.warn(f"those files are from the {os.path.basename(tree)} flavour, in {tree}")
                return status
    return 0


def _shipped_from_elsewhere(tree: str, shipped: dict[str, list[str]]) -> list[str]:
    """The files of a tree that a package has taken, unchanged, from another."""
    equal = []
    for other in shipped.keys() - {tree}:
        present = [path for path in shipped[other] if os.path.lexists(f"{tree}/{path}")]
        equal += [path for path in present if files.are_identical(f"{tree}/{path}", f"{other}/{path}")]
    return equal


@contextmanager
def _logs_hidden(packages: list[str]) -> Iterator[None]:
    with ExitStack() as stack:
        for package in packages:
            for log in install_logs(package):
                stack.enter_context(_renamed(log, log.replace("/installed-by-", "/hidden-")))
        yield


@contextmanager
def _logged(paths: list[str]) -> Iterator[None]:
    files.write(_EQUAL_FILES_LOG, "".join(f"{_TMP}/{path}\n" for path in paths))
    try:
        yield
    finally:
        files.remove(_EQUAL_FILES_LOG)


def _packages_by_tree(call: Call) -> dict[str, list[str]]:
    plan = call.plan()
    if call.no_act or not plan.separate_flavours:
        call.become()
    flavours = {binary.name: binary.flavour for binary in plan.config.binaries}
    packages: dict[str, list[str]] = {_TMP: []}
    for package in call.trees:
        is_separate = flavours.get(package) in plan.separate_flavours
        packages.setdefault(state.flavour_tree(flavours[package]) if is_separate else _TMP, []).append(package)
    return packages


def _files_under(tree: str, logged: list[str]) -> list[str]:
    paths = [path.removeprefix(f"{_TMP}/") for path in logged if path.startswith(f"{_TMP}/")]
    below = [f"{path}/{file}" for path in paths for file in files.files_in(f"{tree}/{path}")]
    return [
        path for path in paths + below if os.path.lexists(f"{tree}/{path}") and not files.is_folder(f"{tree}/{path}")
    ]


@contextmanager
def _in_place(tree: str) -> Iterator[None]:
    """After a kill in here, dh_prep removes both trees."""
    with ExitStack() as stack:
        if tree != _TMP:
            for folder in (_TMP, tree):
                os.makedirs(folder, exist_ok=True)
            stack.enter_context(_renamed(_TMP, _PARKED))
            stack.enter_context(_renamed(tree, _TMP))
        yield


@contextmanager
def _renamed(path: str, other: str) -> Iterator[None]:
    os.rename(path, other)
    try:
        yield
    finally:
        os.rename(other, path)
