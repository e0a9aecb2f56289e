"""dh_rocm_check"""

import os
import sys
from argparse import Namespace

from .._check.findings import ERROR
from .._check.modes.standalone import check_inputs
from .._check.rules.judge import Request
from .._check.verdict import Verdict
from .._errors import InputError
from .._formats.model import Effort
from .._inventory.inputs import read_inputs
from .._runtime.finder import Place
from . import terminal
from .check_report import print_verdict, verdict_json
from .main import exit_on_signals, messages
from .spec import CHECK
from .targets_option import request_for


def run(options: Namespace) -> int:
    request = _request(options)
    try:
        return _run(options, request)
    finally:
        if request.loading:
            request.loading.close()


def _request(options: Namespace) -> Request:
    request = request_for(CHECK.name, options.targets, is_installed=options.installed)
    is_in_build = not (options.installed or options.paths)
    is_quick = options.quick and not options.deep
    loads = not options.no_load and (options.load or (is_in_build and not is_quick))
    effort = Effort(debug_info=True, whole_payloads=loads or not is_quick, kernels=True, keeps_names=loads)
    request = request._replace(effort=effort, place=Place.HERE if is_in_build else request.place)
    if not loads:
        return request
    from .._check.rules.loading import Loading

    exit_on_signals()  # the temporary copies of a package's files can be gigabytes
    place = Place.ON_THE_INSTALLED_RUNTIME if options.load else request.place
    return request._replace(place=place, loading=Loading(was_asked_for=options.load))


def _run(options: Namespace, request: Request) -> int:
    problems: list[str] = []
    is_quiet = bool(os.environ.get("DH_QUIET"))
    if options.installed:
        from .._check.modes.installed import check_installed

        verdict = check_installed(options.paths, request, problems)
        if not (verdict.rows or problems or options.json):
            print("No installed package uses ROCm.")
    elif options.paths:
        verdict = _check_paths(options, request, problems)
    else:
        from .._control.config import read_config
        from .._debhelper.call import Call
        from .._debhelper.check_step import check_packages
        from .options import shared_arguments

        if not os.path.exists("debian/control"):
            raise InputError("there is no debian/control here. Name a file, folder, .deb or .changes to check.")
        read_config()  # its errors say more than debhelper's
        report = messages(CHECK.name, keeps_stdout_clear=options.json)
        call = Call.ask(CHECK.name, shared_arguments(CHECK, options), report)
        verdict = check_packages(call, request) if call else Verdict()
        is_quiet = bool(call and call.is_quiet)
    if options.json:
        terminal.print_json(verdict_json(verdict, request.loading) | {"problems": problems})
    else:
        print_verdict(verdict, request.loading, is_quiet=is_quiet, must_fit=options.installed or sys.stdout.isatty())
    for problem in problems:
        terminal.complain(CHECK.name, problem)
    return 2 if problems else int(verdict.fails(options.fail_on or ERROR))


def _check_paths(options: Namespace, request: Request, problems: list[str]) -> Verdict:
    with terminal.progress() as progress:
        inputs = read_inputs(options.paths, request.effort, progress)
    for item in inputs:
        problems += item.problems
        if item.is_upload and not item.packages and not item.problems and not options.json:
            print(f"{terminal.safe(item.path)}: nothing to check: it lists no binary package")
        for package in (*item.packages, *item.bystanders):
            package.exclude(options.exclude)
    return check_inputs(inputs, request, problems)
