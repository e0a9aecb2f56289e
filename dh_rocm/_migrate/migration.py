"""Works out the edits of docs/migrating.md, and what they leave to the maintainer. It writes nothing."""

import glob
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from .._check.wrong_lintian_tags import CODE_OBJECT_TAGS
from .._control import document, update
from .._control.config import parse_config
from .._control.fields import TARGETS
from .._errors import Error, InputError
from .._gpu import tables
from .._layout.family import processor_of
from .._layout.relations import BUILD_DEPENDS
from .._system import files
from .gates import replace_test_gates
from .gpu_lists import ABOUT_GPUS, move_gpu_list
from .makefile import Makefile
from .packaging import BUILD_FOLDER, DH_CALL, Leftover, Packaging
from .workarounds import remove_flags, remove_overrides

RULES = "debian/rules"
_SEQUENCE = "dh-sequence-rocm"
_TEAMS_TOOLS = "pkg-rocm-tools"
_LIBRARIES = "|".join(f"{tables.KERNEL_LIBRARIES} {tables.HEADER_LIBRARIES} amdhip64 rocthrust".lower().split())
_ROCM = rf"hipcc|{_TEAMS_TOOLS}|{_SEQUENCE}|dh-rocm|rocm-device-libs.*|lib({_LIBRARIES}|.*-rocm)-dev"


class Edit(NamedTuple):
    path: str
    old: str
    new: str


class Migration(NamedTuple):
    edits: list[Edit]  # in the order in which to write them: a second run finishes what the first has begun
    leftovers: list[Leftover]


def plan_migration() -> Migration:
    control, rules = document.read_document(), _read_rules()
    parse_config(control)
    packaging = Packaging(Makefile(rules), control)
    _require_rocm_and_dh(packaging)
    is_new = not (packaging.build_dependency(_SEQUENCE) or packaging.rules.matching(r"--with[= ]\s*(\S+,)?rocm\b"))
    remove_overrides(packaging)
    # What dh_gencontrol was told is gone by now: that was a claim, and chose no GPU.
    names_gpus = bool(packaging.rules.matching(ABOUT_GPUS)) or control.stanzas[0].has(TARGETS)
    move_gpu_list(packaging)
    remove_flags(packaging)
    replace_test_gates(packaging)
    _leave_other_builds(packaging)
    _edit_build_depends(packaging, adds_sequence=is_new)
    leftovers = [*_left_in_rules(packaging), *_left_in_control(packaging), *_left_in_lintian_overrides()]
    if is_new and not names_gpus:
        advice = (
            f"{RULES} names no GPUs, and from now on the build gets the distribution's list. To keep the package's "
            "present GPUs, run 'dh_rocm_control --from' on its .deb."
        )
        leftovers.append(_at_field(packaging, packaging.control.stanzas[0].fields["source"], advice))
    edits = [Edit(document.PATH, control.text, packaging.control.text), Edit(RULES, rules, packaging.rules.text)]
    return Migration([edit for edit in edits if edit.new != edit.old], leftovers)


def _read_rules() -> str:
    if not os.path.isfile(RULES):
        raise InputError(f"there is no file {RULES}. Run this at the top of a source package.")
    with open(RULES, "rb") as file:
        text = file.read().decode(errors="surrogateescape")
    if "\r" in text or "\0" in text or text.startswith("\ufeff"):
        raise Error(
            f"{RULES} has a carriage return, a NUL or a byte order mark, so it cannot be run. "
            "Save it as plain UTF-8, with LF line endings."
        )
    return text


def _require_rocm_and_dh(packaging: Packaging) -> None:
    if not packaging.rules.matching(DH_CALL):
        raise Error(f"{RULES} does not run 'dh $@', which the add-on needs. Move the package to dh first.")
    if not (packaging.build_dependency(_ROCM) or packaging.rules.matching(rf"{ABOUT_GPUS}|hipcc|\brocm\b")):
        raise Error("neither Build-Depends nor debian/rules uses ROCm. Add hipcc or a ROCm library to Build-Depends.")


def _leave_other_builds(packaging: Packaging) -> None:
    for line in packaging.includes:
        packaging.leave(line, "", "That file was not read. Look in it for what the manual's migrating.md lists.")
    calls = packaging.rules.matching(r"(?<!\w)dh_auto_configure\b")
    if len({tuple(re.findall(BUILD_FOLDER, line.code)) for line in calls}) > 1:
        advice = (
            "This is one of several builds, and each now gets the HIP settings. Make the others X-ROCm-Flavour stanzas."
        )
        packaging.leave(calls[0], "", advice)


def _edit_build_depends(packaging: Packaging, *, adds_sequence: bool) -> None:
    if adds_sequence:
        found = packaging.build_dependency("hipcc") or packaging.build_dependency(_ROCM)
        clause = f"{_SEQUENCE} {packaging.hip_restrictions}".strip()
        packaging.control = update.with_clause(packaging.control, found[0] if found else BUILD_DEPENDS[0], clause)
    found = packaging.build_dependency(_TEAMS_TOOLS)
    if found and not (packaging.includes or packaging.rules.matching(r"\brocm-(target-arch|test-launcher)")):
        packaging.control = update.without_clause(packaging.control, *found)


def _left_in_rules(packaging: Packaging) -> list[Leftover]:
    physical = packaging.rules.text.split("\n")
    leftovers = []
    for (line, pattern), advice in packaging.advice.items():
        if not line.is_removed:
            number = packaging.rules.number(line, pattern)
            leftovers.append(Leftover(RULES, number, physical[number - 1], advice))
    return sorted(leftovers)


def _left_in_control(packaging: Packaging) -> Iterator[Leftover]:
    for binary in parse_config(packaging.control).binaries:
        if processor_of(binary.name):
            advice = "Keep one stanza for all GPUs, give it X-ROCm-Layout: split, and run dh_rocm_control."
            yield _at_field(packaging, binary.stanza.fields["package"], advice)
    if os.path.exists(template := f"{document.PATH}.in") and _SEQUENCE not in (text := files.read(template)):
        yield Leftover(template, 1, text.partition("\n")[0], f"Make the edits of {document.PATH} here too.")


def _at_field(packaging: Packaging, field: document.Field, advice: str) -> Leftover:
    return Leftover(document.PATH, field.line, packaging.control.text.split("\n")[field.line - 1], advice)


def _left_in_lintian_overrides() -> Iterator[Leftover]:
    pattern = re.compile(rf"[^#]*({'|'.join(CODE_OBJECT_TAGS)}).*\.(hsaco|co)\b")
    for path in sorted(glob.glob("debian/*lintian-overrides")):
        for number, text in enumerate(files.read(path).split("\n"), 1):
            if pattern.match(text):
                yield Leftover(path, number, text, "The add-on overrides this tag for code objects. Delete the line.")
