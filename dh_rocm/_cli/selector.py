"""The files of the package rocm-select, which is shell and so needs nothing of dh-rocm at run time."""

from .._gpu import tables
from .._gpu.targets import KNOWN_PROCESSORS, Target, spelled
from .._split.layouts.per_target.scripts import choice_values
from .._system.templates import render

_WORDS = {
    "summary": "choose which AMD GPU's files the installed packages use",
    "description": (
        "Some packages are built once for each kind of AMD GPU, which is called a target, such as gfx90a. Several "
        "targets can be installed together, and paths such as /usr/bin/foo lead to one of them.",
        "That is this machine's GPU wherever its files are installed, and a card before an integrated GPU. The choice "
        "is made when a package is installed, and again at boot.",
        "With no command, rocm-select shows the GPUs and the target that each package uses, with what to install where "
        "that is not the GPU's.",
    ),
    "commands": (
        ("set GFX", "Use this target on the whole machine, wherever it is installed. Needs root."),
        ("auto", "Go back to this machine's own GPU. Needs root."),
        ("update", "Make the choice again, as after a change of card. It runs by itself at boot. Needs root."),
        (
            "env [GFX]",
            'Print the lines that make one shell use this target, or else the machine\'s: eval "$(rocm-select env)".',
        ),
        ("run [--target GFX] -- COMMAND...", "Run one command with this target, or else the machine's."),
    ),
    "files": (
        ("/etc/rocm-targets/preferred", "The name that set has written. A choice by update-alternatives outranks it."),
        ("/etc/rocm-targets/GFX/", "Each target's own configuration files."),
        ("/usr/lib/MULTIARCH/rocm-targets/GFX/", "Each target's programs, libraries and headers."),
    ),
    "environment": (
        ("DH_ROCM_KFD_TOPOLOGY", "A folder to read instead of /sys/class/kfd/kfd/topology."),
        ("DPKG_ROOT", "The folder that holds the system to act on, as for dpkg."),
    ),
}
_TEMPLATES = {
    "rocm-select": "rocm-select.j2",
    "rocm-select.1": "rocm-select-man.j2",
    "completions/rocm-select": "rocm-select-completion.j2",
    "postinst": "rocm-select-postinst.j2",
}


def selector_files(**values: object) -> dict[str, str]:
    """By path in the output folder."""
    values |= {"select": _WORDS, "products": tables.PRODUCTS, "known": spelled(map(Target, KNOWN_PROCESSORS))}
    return {f"select/{path}": render(template, **values, **choice_values()) for path, template in _TEMPLATES.items()}
