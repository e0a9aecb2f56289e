"""Which function stands in for which debhelper command. Each module is imported only when it is needed."""

from collections.abc import Callable

from .call import Call


def run_wrapper(call: Call) -> int:
    step: Callable[[Call], int]
    if call.name.startswith("dh_auto_"):
        from .auto_steps import run_step

        step = run_step
    elif call.name in ("dh_prep", "dh_gencontrol", "dh_builddeb"):
        from . import control_steps

        step = getattr(control_steps, call.name.removeprefix("dh_"))
    elif call.name in ("dh_strip", "dh_dwz", "dh_makeshlibs", "dh_shlibdeps"):
        from . import elf_steps

        step = getattr(elf_steps, call.name.removeprefix("dh_"))
    else:
        from .flavour_steps import install_from_each_tree, report_missing_in_each_tree

        step = report_missing_in_each_tree if call.name == "dh_missing" else install_from_each_tree
    return step(call)
