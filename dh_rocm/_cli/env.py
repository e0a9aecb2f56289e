"""dh-rocm env"""

import os
import shlex
import sys
from argparse import Namespace

from .._debhelper.call import PERL_FOLDER


def run(_: Namespace) -> int:
    commands = os.path.dirname(os.path.abspath(sys.argv[0]))
    for name, folder in (("PERL5LIB", PERL_FOLDER), ("PATH", commands)):
        sys.stdout.buffer.write(os.fsencode(f'export {name}={shlex.quote(folder)}"${{{name}:+:${name}}}"\n'))
    return 0
