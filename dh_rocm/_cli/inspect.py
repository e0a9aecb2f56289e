"""dh-rocm inspect"""

from argparse import Namespace

from .._api import reports
from .._formats.model import Effort
from .._inventory.inputs import read_inputs
from . import terminal
from .spec import INSPECT


def run(options: Namespace) -> int:
    effort = Effort(whole_payloads=options.deep)
    if not options.json:  # the text also says what thinning would save
        from .._thin.forecast import rehearse

        effort = effort._replace(debug_info=True, kernels=True, while_open=rehearse)
    with terminal.progress() as progress:
        inputs = read_inputs(options.paths, effort, progress)
    packages = [package for item in inputs for package in item.packages]
    problems = [problem for item in inputs for problem in item.problems]
    found = [report for package in packages for report in reports(package)]
    if options.json:
        given = [*packages, *(package for item in inputs for package in item.bystanders)]
        unread = [{"package": each.name, "path": file.path} for each in given for file in each.unread_archives()]
        terminal.print_json({"files": [vars(report) for report in found], "problems": problems, "unread": unread})
    else:
        from .inspect_report import print_inputs

        print_inputs(inputs)
    for problem in problems:
        terminal.complain(INSPECT.name, problem)
    return 2 if problems else int(any(report.error for report in found))
