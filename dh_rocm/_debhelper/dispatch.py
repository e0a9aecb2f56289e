"""Which function stands in for which debhelper command. Each module is imported only when it is needed."""

from importlib import import_module

from .call import Call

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


def run_wrapper(call: Call) -> int:
    module, function = _STEPS[call.name].split(".")
    status: int = getattr(import_module(f".{module}", __package__), function)(call)
    return status
