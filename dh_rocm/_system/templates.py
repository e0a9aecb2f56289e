"""All generated text comes from debian-templates/. Values are data: they are never rendered themselves."""

import os
import shlex
from functools import cache

import jinja2


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(template).render(values)


def _shell_word(text: str) -> str:
    # dh_installdeb replaces #TOKEN# anywhere in a script, so no "#" may be followed by a name.
    return shlex.quote(text).replace("#", "#''")


@cache
def _environment() -> jinja2.Environment:
    package = os.path.dirname(os.path.dirname(__file__))
    environment = jinja2.Environment(
        # A wheel carries the templates inside the package; a checkout, beside it.
        loader=jinja2.FileSystemLoader([f"{package}/debian-templates", f"{package}/../debian-templates"]),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shell"] = _shell_word
    return environment
