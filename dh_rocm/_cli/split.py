"""dh_rocm_split"""

from __future__ import annotations

from argparse import Namespace

from .._control.config import read_config
from .._debhelper.call import Call
from .._debhelper.split_step import split_packages
from .main import messages
from .options import shared_arguments
from .spec import SPLIT


def run(options: Namespace) -> int:
    read_config()  # its errors say more than debhelper's
    if call := Call.ask(SPLIT.name, shared_arguments(SPLIT, options), messages(SPLIT.name)):
        split_packages(call)
    return 0
