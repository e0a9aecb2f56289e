"""The table of GPUs that rocm-select/helper.pl reads, since Python is not there on users' machines."""

from .. import __version__
from . import tables
from .machine import siblings_of
from .targets import KNOWN_PROCESSORS, Target, serving_targets, spelled


def gpu_table() -> str:
    """Returns deb822 text, with a stanza for each target."""
    stanzas = [f"Version: {__version__}\n"]
    for target in spelled(map(Target, KNOWN_PROCESSORS)):
        fields = {
            "Target": target,
            "Products": tables.PRODUCTS.get(target, ""),
            "Generic": " ".join(serving_targets(target)[1:]),
            "Integrated": "yes" if target in tables.INTEGRATED.split() else "",
        }
        for suite in tables.RUNTIME_FALLBACKS:
            fields[f"Siblings-In-{suite}"] = " ".join(siblings_of(target, suite))
        stanzas.append("".join(f"{name}: {value}\n" for name, value in fields.items() if value))
    return "\n".join(stanzas)
