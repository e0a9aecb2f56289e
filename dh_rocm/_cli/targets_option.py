"""The value of --targets."""

from functools import partial

from .._check.rules.judge import Request
from .._check.subject import Subject
from .._errors import InputError
from .._gpu.machine import Gpu, native_targets, read_topology
from .._gpu.target_list import TargetListError, parse_target_list
from .._gpu.targets import Target, version_of
from .._runtime.finder import Place
from . import terminal


def request_for(command: str, text: str | None, *, is_installed: bool = False) -> Request:
    if text is None:
        return _native_request(command, needs_gpu=False) if is_installed else Request()
    if is_native(text):
        return _native_request(command, needs_gpu=True)
    targets = listed_targets(command, text)
    return Request(lambda _: targets, place=Place.HERE if is_installed else Place.ANYWHERE)


def is_native(text: str) -> bool:
    return text.strip().lower() == "native"


def listed_targets(command: str, text: str) -> tuple[Target, ...]:
    try:
        listed = parse_target_list(text)
    except TargetListError as failure:
        raise InputError(f"--targets: {failure}") from None
    for warning in listed.warnings:
        terminal.complain(command, warning, "warning")
    return listed.targets


def native_gpus(command: str, *, needs_gpu: bool, otherwise: str) -> list[Gpu]:
    """`otherwise` says what is done where the GPUs are out of reach."""
    topology = read_topology()
    for warning in topology.warnings:
        terminal.complain(command, warning, "warning")
    for gpu in topology.gpus:
        # The runtime loads what it is told to, so nothing else would show this.
        if version_of(gpu.processor)[0] != version_of(gpu.hardware)[0]:
            terminal.complain(command, f"{gpu.disguise}, whose instructions are another generation's", "warning")
    if needs_gpu and not topology.gpus:
        raise InputError(f"--targets native: {topology.why_no_gpu}. Name the targets instead, as in --targets gfx90a.")
    if topology.unavailable and not topology.gpus:
        terminal.complain(command, f"{topology.why_no_gpu}, so {otherwise}", "warning")
    return topology.gpus


def _native_request(command: str, *, needs_gpu: bool) -> Request:
    gpus = native_gpus(command, needs_gpu=needs_gpu, otherwise="each package is held to its own targets")
    return Request(partial(_as_the_runtime_sees, gpus), gpus, place=Place.HERE) if gpus else Request(place=Place.HERE)


def _as_the_runtime_sees(gpus: list[Gpu], subject: Subject) -> list[Target]:
    """Returns the targets that a subject needs here. HIP leaves out the GPUs that it does not know."""
    from .._control.selection import host_codename

    gpus = subject.as_its_runtime_sees(gpus)
    known = [gpu for gpu in gpus if not subject.runtime_lacks(gpu.processor)]
    is_distributions = all(item.runtime.may_be_debian_13s for item in subject.code)
    return native_targets(known or gpus, subject.held_targets(), host_codename() if is_distributions else "")
