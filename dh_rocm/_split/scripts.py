"""The snippets that the split adds to maintainer scripts, and what it must know of other helpers' snippets."""

import re

from .. import __version__
from .._control import package_files
from .._layout.alternatives import Choice, Group
from .._layout.family import Family

# These leave alone what the calling package does not own, or do no harm twice. dir_to_symlink is neither.
_REPEATABLE_MAINTSCRIPTS = ("rm_conffile", "mv_conffile", "symlink_to_dir")

Snippets = dict[str, str]  # by script


def alternatives_snippets(group: Group, choices: list[Choice], *, prunes: bool) -> Snippets:
    """P prunes: it is the one package that every version and layout has."""
    bodies = {"postinst": "postinst.j2"}
    if choices:
        bodies |= {"prerm": "removal.j2", "postrm": "removal.j2"}
    values = {"group": group.name, "link": f"/{group.link}", "parent": group.package}
    return {script: _snippet(body, choices=choices, prunes=prunes, **values) for script, body in bodies.items()}


def common_snippets(family: Family, maintscript: list[list[str]]) -> Snippets:
    """P's snippets that act on the files which dpkg lists for the package, addressed to the one that has them."""
    commands = [line for line in maintscript if line[0] in _REPEATABLE_MAINTSCRIPTS]
    own_name = re.compile(rf"(?:(?<= -p )|(?<= -L )){re.escape(family.name)}(?=[:\s])")
    snippets = {}
    for script in package_files.SCRIPTS:
        sections = package_files.snippets(family.name, script)
        python = [own_name.sub(family.common, text) for helper, text in sections if helper == "dh_python3"]
        if commands or python:
            snippets[script] = _snippet("inherited.j2", maintscript=commands, sections=python)
    return snippets


def has_other_snippets(package: str) -> bool:
    """Whether installing P does something for its files that installing a part does not."""
    helpers = {helper for script in package_files.SCRIPTS for helper, _ in package_files.snippets(package, script)}
    return bool(helpers - {"dh_python3", package_files.OUR_HELPER})


def registered_alternatives(package: str) -> list[str]:
    """The files that the package's .alternatives file registers. update-alternatives fails if one is not there."""
    texts = [text for helper, text in package_files.snippets(package, "postinst") if helper == "dh_installalternatives"]
    return re.findall(r"--install \S+ \S+ /*(\S+)", "".join(texts))


def _snippet(body: str, **values: object) -> str:
    from .._system.templates import render

    return render("snippet.j2", body=body, version=__version__, **values)
