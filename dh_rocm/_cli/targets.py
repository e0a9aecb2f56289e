"""The value of --targets."""

from .._check.rules import Request
from .._errors import InputError
from .._gpu.machine import native_targets, read_topology
from .._gpu.target_list import TargetListError, parse_target_list
from . import terminal


def request_for(command: str, text: str | None, *, is_installed: bool = False) -> Request:
    if text is None:
        return _native_request(command, needs_gpu=False) if is_installed else Request()
    if text.strip().lower() == "native":
        return _native_request(command, needs_gpu=True)
    try:
        listed = parse_target_list(text)
    except TargetListError as failure:
        raise InputError(f"--targets: {failure}") from None
    for warning in listed.warnings:
        terminal.complain(command, warning, "warning")
    return Request(lambda _: listed.targets)


def _native_request(command: str, *, needs_gpu: bool) -> Request:
    from .._control.selection import host_codename

    topology = read_topology()
    for warning in topology.warnings:
        terminal.complain(command, warning, "warning")
    if topology.gpus:
        return Request(
            lambda subject: native_targets(topology.gpus, subject.held_targets(), host_codename()), topology.gpus
        )
    if needs_gpu:
        raise InputError(f"--targets native: {topology.why_no_gpu}. Name the targets instead, as in --targets gfx90a.")
    if topology.unavailable:
        terminal.complain(command, f"{topology.why_no_gpu}, so each package is held to its own targets", "warning")
    return Request()
