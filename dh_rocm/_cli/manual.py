"""Writes the man pages, the bash completion and rocm-select's table: python3 -m dh_rocm._cli.manual FOLDER"""

import re
import sys

from .. import __version__
from .._check.findings import TAGS
from .._control import fields
from .._gpu.table_file import gpu_table
from .._system import files
from .._system.templates import render
from . import spec


def manual_files() -> dict[str, str]:
    """Returns the text of each generated file, by its path in the output folder."""
    values = {
        "version": __version__,
        "roff": _roff,
        "commands": spec.DEBHELPER_COMMANDS,
        "subcommands": spec.SUBCOMMANDS,
        "tags": TAGS,
    }
    pages = {
        f"{command.name.replace(' ', '-')}.1": render("man-command.j2", command=command, **values)
        for command in (*spec.DEBHELPER_COMMANDS, *spec.SUBCOMMANDS)
    }
    pages["dh-rocm.1"] = render("man-dh-rocm.j2", **values)
    pages["dh-rocm.7"] = render("man-fields.j2", fields=fields, environment=spec.BUILD_ENVIRONMENT, **values)
    pages["tags.md"] = render("tags.md.j2", **values).rstrip() + "\n"
    for name in ("dh-rocm", *(command.name for command in spec.DEBHELPER_COMMANDS)):
        pages[f"completions/{name}"] = render("completion.j2", name=name, **values)
    pages["select/gpus"] = gpu_table()
    return pages


def _roff(text: str) -> str:
    return re.sub(r"^(?=[.'])", r"\\&", text.replace("\\", r"\e").replace("-", r"\-"))


if __name__ == "__main__":
    for path, content in manual_files().items():
        files.write(f"{sys.argv[1]}/{path}", content)
