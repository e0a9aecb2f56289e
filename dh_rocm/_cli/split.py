"""dh_rocm_split"""

from argparse import Namespace

from .._control.config import read_config
from .._debhelper.call import Call
from .._debhelper.sequence import is_in_sequence
from .main import messages
from .options import shared_arguments
from .spec import SPLIT


def run(options: Namespace) -> int:
    if read_config().is_plain and is_in_sequence():
        return 0
    if call := Call.ask(SPLIT.name, shared_arguments(SPLIT, options), messages(SPLIT.name)):
        from .._debhelper.split_step import split_packages

        split_packages(call)
    return 0
