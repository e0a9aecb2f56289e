"""Find out which AMD GPUs built files run on.

The names in __all__ are the whole public API. Every module whose name starts with an underscore is private.
"""

from ._api import FileReport, inspect
from ._errors import InputError

__all__ = ["FileReport", "InputError", "__version__", "inspect"]
__version__ = "0.3.0"
