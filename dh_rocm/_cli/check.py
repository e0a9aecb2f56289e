"""dh_rocm_check"""

import os
from argparse import Namespace

from .._check.findings import ERROR
from .._check.rules import Request
from .._check.standalone import check_inputs
from .._check.verdict import Verdict
from .._errors import InputError
from .._formats.model import Effort
from .._gpu.machine import native_targets, read_topology
from .._gpu.target_list import TargetListError, parse_target_list
from .._inventory.inputs import read_inputs
from . import terminal
from .check_report import print_verdict, verdict_json
from .spec import CHECK


def run(options: Namespace) -> int:
    effort = Effort(debug_info=True, whole_payloads=options.deep)
    request = _request(options.targets, is_installed=options.installed)._replace(effort=effort)
    problems: list[str] = []
    is_quiet = bool(os.environ.get("DH_QUIET"))
    if options.installed:
        from .._check.installed import check_installed

        verdict = check_installed(options.paths, request, problems)
        if not (verdict.rows or problems or options.json):
            print("No installed package uses ROCm.")
    elif options.paths:
        verdict = _check_paths(options, effort, request, problems)
    else:
        from .._control.config import read_config
        from .._debhelper.call import Call
        from .._debhelper.check_step import check_packages
        from .main import messages
        from .options import shared_arguments

        if not os.path.exists("debian/control"):
            raise InputError("there is no debian/control here. Name a file, folder, .deb or .changes to check.")
        read_config()  # its errors say more than debhelper's
        report = messages(CHECK.name, keeps_stdout_clear=options.json)
        call = Call.ask(CHECK.name, shared_arguments(CHECK, options), report)
        verdict = check_packages(call, effort, request.targets) if call else Verdict()
        is_quiet = bool(call and call.is_quiet)
    if options.json:
        terminal.print_json(verdict_json(verdict) | {"problems": problems})
    else:
        print_verdict(verdict, is_quiet=is_quiet)
    for problem in problems:
        terminal.complain(CHECK.name, problem)
    return 2 if problems else int(verdict.fails(options.fail_on or ERROR))


def _check_paths(options: Namespace, effort: Effort, request: Request, problems: list[str]) -> Verdict:
    with terminal.progress() as progress:
        inputs = read_inputs(options.paths, effort, progress)
    for item in inputs:
        problems += item.problems
        if item.is_upload and not item.packages and not item.problems and not options.json:
            print(f"{terminal.safe(item.path)}: nothing to check: it lists no binary package")
        for package in item.packages:
            package.exclude(options.exclude)
    return check_inputs(inputs, request, problems)


def _request(text: str | None, *, is_installed: bool) -> Request:
    if text is None:
        return _native_request(needs_gpu=False) if is_installed else Request()
    if text.strip().lower() == "native":
        return _native_request(needs_gpu=True)
    try:
        listed = parse_target_list(text)
    except TargetListError as failure:
        raise InputError(f"--targets: {failure}") from None
    for warning in listed.warnings:
        terminal.complain(CHECK.name, warning, "warning")
    return Request(lambda _: listed.targets)


def _native_request(*, needs_gpu: bool) -> Request:
    from .._control.selection import host_codename

    topology = read_topology()
    for warning in topology.warnings:
        terminal.complain(CHECK.name, warning, "warning")
    if topology.gpus:
        return Request(
            lambda subject: native_targets(topology.gpus, subject.held_targets(), host_codename()), topology.gpus
        )
    if needs_gpu:
        raise InputError(f"--targets native: {topology.why_no_gpu}. Name the targets instead, as in --targets gfx90a.")
    if topology.unavailable:
        terminal.complain(CHECK.name, f"{topology.why_no_gpu}, so each package is held to its own targets", "warning")
    return Request()
