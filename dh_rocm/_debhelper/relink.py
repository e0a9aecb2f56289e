"""Carries out the part of a plan that must wait for dh_dwz and dh_strip: dwz refuses a file that patchelf changed."""

import os
import shutil

from .._errors import Error
from .._inventory.libraries import read_linking
from .._split.applied import fingerprint, load_applied
from .._split.model import PackagePlan
from .._split.stored import StoredPlan
from .._system import files, programs
from .call import Call


def relink(call: Call, stored: StoredPlan) -> None:
    for parent, plan in stored.families.items():
        acted = [package for package in plan.packages if package.name in call.acted]
        pending = [package for package in acted if package.run_paths or package.program_copies]
        if pending:
            _relink_family(call, parent, pending)
            for package in pending:
                plan.packages[plan.packages.index(package)] = package._replace(run_paths={}, program_copies={})
            stored.save()


def _relink_family(call: Call, parent: str, packages: list[PackagePlan]) -> None:
    applied = load_applied(parent)
    generated = applied.generated if applied else {}
    for package in packages:
        copied = []
        for link, program in package.program_copies.items():
            if fingerprint(link) == generated.get(link) and os.path.isfile(program):  # else a hook has seen to it
                files.copy(program, link)
                copied.append(link)
        for file, folders in package.run_paths.items():
            if not shutil.which("patchelf"):
                call.warn(f"patchelf is missing, so {file} will load the default target's libraries. Install it.")
            elif os.path.isfile(file) and not os.path.islink(file):
                _put_first_in_run_path(call, file, folders.split(":"))
        # So a later join removes the copies, and they are made again from what the helper has left.
        generated.update({link: fingerprint(link) for link in copied})
    if applied:
        applied.save(parent)


def _put_first_in_run_path(call: Call, file: str, folders: list[str]) -> None:
    linking = read_linking(file)
    if linking is None:
        raise Error(f"{file} is no longer a program or a library that can be read, so it cannot get its run path.")
    attributes = files.Attributes.of(file)
    os.chmod(file, attributes.mode | 0o200)
    options = ["--force-rpath"] if linking.is_run_path_inherited else []
    run_path = ":".join(dict.fromkeys([*folders, *linking.run_path]))
    command = ["patchelf", *options, "--set-rpath", run_path, file]
    call.show(command)
    programs.output(command)
    attributes.give_to(file)
