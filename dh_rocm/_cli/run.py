"""dh_rocm_run"""

import os
from argparse import Namespace

from .._control.config import read_config
from .._debhelper.auto_steps import run_command
from .._debhelper.call import Call
from .main import messages
from .options import shared_arguments
from .spec import RUN


def run(options: Namespace) -> int:
    report = messages(RUN.name)
    read_config()  # its errors say more than debhelper's
    if options.needs_gpu and "nocheck" in os.environ.get("DEB_BUILD_OPTIONS", "").split():
        report.say("skipping the tests: DEB_BUILD_OPTIONS has nocheck")
        return 0
    arguments = shared_arguments(RUN, options)
    for name in ("buildsystem", "builddirectory", "sourcedirectory"):
        if value := getattr(options, name):
            arguments.append(f"--{name}={value}")
    # debhelper works the build system and its folders out as it would for that command.
    if call := Call.ask("dh_auto_build", arguments, report):
        run_command(call, options.command, needs_gpu=options.needs_gpu)
    return 0
