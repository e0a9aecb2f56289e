"""The snippets that the split adds to maintainer scripts."""

from .. import __version__
from .._layout.alternatives import Choice, Group


def alternatives_snippets(group: Group, choices: list[Choice], *, prunes: bool) -> dict[str, str]:
    """By script name. P prunes: it is the one package that every version and layout has."""
    from .._system.templates import render

    values = {"group": group.name, "link": f"/{group.link}", "parent": group.package, "version": __version__}
    bodies = {"postinst": "postinst.j2"}
    if choices:
        bodies |= {"prerm": "removal.j2", "postrm": "removal.j2"}
    return {
        script: render("snippet.j2", body=body, choices=choices, prunes=prunes, **values)
        for script, body in bodies.items()
    }
