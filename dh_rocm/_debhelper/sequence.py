"""The environment that the add-on gives the sequence."""

import os
from contextlib import suppress

from .._control.config import Config, read_config
from .._control.rules import hooks_want_whole_packages
from .._control.selection import KNOWN_DEFAULT, build_targets, distribution_targets
from .._errors import Error
from .._system import state
from .call import WRAPPERS

_IN_SEQUENCE = "DH_ROCM_IN_SEQUENCE"
_JOINED_AROUND = "DH_ROCM_INTERNAL_JOIN"  # rocm.pm reads it
_LAST_STEPS = "DH_ROCM_INTERNAL_STEPS"  # and this
_JOINER = "dh_rocm_join_"


def is_in_sequence() -> bool:
    return bool(os.environ.get(_IN_SEQUENCE))


def sequence_environment() -> dict[str, str]:
    """Returns the variables to set. A nested dh loads the add-on again, and gets the same."""
    environment = {_IN_SEQUENCE: "1", _JOINED_AROUND: "", _LAST_STEPS: ""}
    # Each wrapper costs a tenth of a second, so a package gets only those that it needs.
    needed = {"always": True, "split": os.path.exists(state.PACKAGING)}
    with suppress(Error):  # dh_rocm_control reports it, and "clean" must still work
        config = read_config()
        needed |= {"split": needed["split"] or not config.is_plain, "flavours": bool(config.flavours)}
        if config.per_target or config.generated:
            environment |= _for_layouts(config)
        if config.targets.has_default:
            environment[KNOWN_DEFAULT] = os.environ[KNOWN_DEFAULT] = str(distribution_targets())
        environment["DH_ROCM_TARGETS"] = " ".join(map(str, build_targets(config).targets))
    folders = os.environ.get("PATH", os.defpath).split(":")
    wrappers = [f"{WRAPPERS}/{name}" for name, is_needed in needed.items() if is_needed]
    return environment | {"PATH": ":".join([folder for folder in wrappers if folder not in folders] + folders)}


def _for_layouts(config: Config) -> dict[str, str]:
    """Returns the variables that have rocm.pm insert more commands."""
    from .._split.layouts import layout_class

    layouts = {binary.name: layout_class(config, binary) for binary in config.binaries}
    divided = [name for name, layout in layouts.items() if layout.has_parts or config.fallbacks_for(name)]
    hooked = [command for command in _joinable_commands() if hooks_want_whole_packages(command, divided)]
    steps = dict.fromkeys(step for layout in layouts.values() for step in layout.steps)
    return {_JOINED_AROUND: " ".join(hooked), _LAST_STEPS: " ".join(steps)}


def _joinable_commands() -> list[str]:
    """Returns the commands that have a wrapper such as dh_rocm_join_compress, to join the packages for their hooks."""
    joiners = [name for name in sorted(os.listdir(f"{WRAPPERS}/split")) if name.startswith(_JOINER)]
    return [name.replace(_JOINER, "dh_") for name in joiners]
