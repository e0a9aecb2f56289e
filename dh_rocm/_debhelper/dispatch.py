"""Which function stands in for which debhelper command. Each module is imported only when it is needed."""

import os
from collections.abc import Callable
from importlib import import_module

from .call import Call, Messages

_STEPS = {
    "dh_auto_configure": "auto_steps.run_step",
    "dh_auto_build": "auto_steps.run_step",
    "dh_auto_test": "auto_steps.run_step",
    "dh_prep": "control_steps.prep",
    "dh_auto_install": "auto_steps.run_step",
    "dh_install": "flavour_steps.install_from_each_tree",
    "dh_installdocs": "flavour_steps.install_from_each_tree",
    "dh_installexamples": "flavour_steps.install_from_each_tree",
    "dh_installman": "flavour_steps.install_from_each_tree",
    "dh_installinfo": "flavour_steps.install_from_each_tree",
    "dh_perl": "whole_steps.run_on_whole_packages",
    "dh_python3": "whole_steps.run_on_whole_packages",
    "dh_strip_nondeterminism": "elf_steps.strip_nondeterminism",
    "dh_rocm_join_compress": "whole_steps.join_for_hooks",
    "dh_compress": "whole_steps.run_on_whole_packages",
    "dh_rocm_resplit_compress": "whole_steps.split_after_hooks",
    "dh_rocm_join_fixperms": "whole_steps.join_for_hooks",
    "dh_fixperms": "whole_steps.run_on_whole_packages",
    "dh_rocm_resplit_fixperms": "whole_steps.split_after_hooks",
    "dh_missing": "flavour_steps.report_missing_in_each_tree",
    "dh_dwz": "elf_steps.dwz",
    "dh_strip": "elf_steps.strip",
    "dh_makeshlibs": "elf_steps.makeshlibs",
    "dh_shlibdeps": "elf_steps.shlibdeps",
    "dh_rocm_thin": "thin_step.fill_thin_packages",
    "dh_gencontrol": "control_steps.gencontrol",
    "dh_builddeb": "control_steps.builddeb",
}


def run_wrapper(name: str, child: int, pipe: int, arguments: list[str], messages: Messages) -> int:
    """`child` is front.pl's process, which is still reading the arguments, and writes what it finds into `pipe`."""
    module, function = _STEPS[name].split(".")
    step: Callable[[Call], int] = getattr(import_module(f".{module}", __package__), function)
    with open(pipe, "rb") as output:
        facts = os.fsdecode(output.read())
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status or not facts:  # debhelper has refused the call, or has found nothing to do
        return status if status >= 0 else 128 - status
    call = Call(facts.split("\0"), arguments, messages)
    call.adopt_environment()
    return step(call)
