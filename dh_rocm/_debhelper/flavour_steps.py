"""The wrappers of the commands that read debian/tmp. Each flavour's install tree takes that place in turn."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .._system import files, state
from .call import Call, skipping
from .package_files import GENERATED, install_logs, installed_from

_TMP = "debian/tmp"
_PARKED = f"{state.PACKAGING}/main-tree"
_EQUAL_FILES_LOG = f"{GENERATED}/_source/installed-by-another-flavour"


def install_from_each_tree(call: Call) -> int:
    packages = _packages_by_tree(call)
    given = call.arguments
    for tree, own in packages.items():
        if set(own).isdisjoint(call.acted):
            continue
        # Files on the command line are for the first package alone.
        call.arguments = [word for word in given if call.acted[0] in own or word not in call.facts("for_first")]
        with _in_place(tree):
            if status := call.run(skipping(package for package in call.acted if package not in own)):
                return status
    return 0


def report_missing_in_each_tree(call: Call) -> int:
    """One flavour's libfoo.a in a package must not excuse another's being left out."""
    packages = _packages_by_tree(call)
    shipped = {tree: _files_under(tree, installed_from(own)) for tree, own in packages.items()}
    for tree, own in packages.items():
        equal = [
            f"{_TMP}/{path}\n"
            for other in packages
            for path in (shipped[other] if other != tree else ())
            if os.path.lexists(f"{tree}/{path}") and files.are_identical(f"{tree}/{path}", f"{other}/{path}")
        ]
        with ExitStack() as stack:
            for log in (log for package in call.trees if package not in own for log in install_logs(package)):
                stack.enter_context(_renamed(log, log.replace("/installed-by-", "/hidden-")))
            stack.callback(files.remove, _EQUAL_FILES_LOG)
            files.write(_EQUAL_FILES_LOG, "".join(equal))
            stack.enter_context(_in_place(tree))
            if status := call.run():
                if tree != _TMP:
                    call.warn(f"those files are from the {os.path.basename(tree)} flavour, in {tree}")
                return status
    return 0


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
