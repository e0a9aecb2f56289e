"""All generated text comes from debian-templates/. Values are data: they are never rendered themselves."""

import os
import shlex
from functools import cache

import jinja2


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(template).render(values)


def shipped(path: str) -> str:
    """Returns where one of the project's own files is: a wheel has it inside the package, and a checkout beside it."""
    package = os.path.dirname(os.path.dirname(__file__))
    return f"{package}/{path}" if os.path.exists(f"{package}/{path}") else f"{package}/../{path}"


def _shell_word(text: str) -> str:
    # dh_installdeb replaces #TOKEN# anywhere in a script, so no "#" may be followed by a name.
    return shlex.quote(text).replace("#", "#''")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("debian-templates")),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shell"] = _shell_word
    return environment
