"""The snippets that the split adds to maintainer scripts."""

from collections.abc import Mapping, Sequence
from functools import partial

from ... import __version__
from ..._control import package_files
from ..._layout.alternatives import Group
from ..._layout.drop_in import readdressed_script
from ..._layout.family import Family

# The helper's action for each reason that dpkg gives a script. That of preinst is in the template.
_ACTIONS = {
    "postinst": {"configure": "configure", "abort-*": "reconnect"},
    "prerm": {"remove": "disconnect"},
    "postrm": {"abort-*": "undo", "remove | disappear": "clean-up", "purge": "reconnect"},
}
# These leave alone what the calling package does not own, or do no harm twice. dir_to_symlink is neither.
_REPEATABLE_MAINTSCRIPTS = ("rm_conffile", "mv_conffile", "symlink_to_dir")

Snippets = dict[str, str]  # by script


def helper_calls(
    group: Group, targets: Sequence[str], stanza: str, *, has_copy: bool, replaces_others: bool
) -> Snippets:
    """Returns the calls for a package that holds these targets. preinst passes the `stanza` on to the helper."""
    call = partial(_snippet, "helper-call.j2", group=group, targets=targets, has_copy=has_copy)
    snippets = {"preinst": call(script="preinst", stanza=stanza, replaces_others=replaces_others)}
    for script, actions in _ACTIONS.items():
        if script != "prerm" or targets:
            snippets[script] = call(script=script, actions=actions)
    return snippets


def alternatives(registered: Sequence[package_files.Alternative]) -> Snippets:
    """Returns what registers these while the package is configured. An upgrade starts afresh, since one may be gone."""
    scripts = ("postinst", "prerm") if registered else ()
    return {script: _snippet("alternatives.j2", script=script, alternatives=registered) for script in scripts}


def former_group(group: Group) -> Snippets:
    """Returns what a package with no per-target files needs, in case an earlier version had some."""
    return {"preinst": _snippet("former-group.j2", group=group)}


def joined(first: Mapping[str, str], second: Mapping[str, str]) -> Snippets:
    return {script: first.get(script, "") + second.get(script, "") for script in {**first, **second}}


def common_snippets(family: Family, maintscript: list[list[str]]) -> Snippets:
    """Returns P's snippets that act on the files which dpkg lists for it, addressed to P-common, which has them."""
    commands = [line for line in maintscript if line[0] in _REPEATABLE_MAINTSCRIPTS]
    snippets = {}
    for script in package_files.SCRIPTS:
        sections = package_files.snippets(family.name, script)
        python = [
            readdressed_script(text, family.name, family.common) for helper, text in sections if helper == "dh_python3"
        ]
        if commands or python:
            snippets[script] = _snippet("inherited.j2", maintscript=commands, sections=python)
    return snippets


def _snippet(body: str, **values: object) -> str:
    from ..._system.templates import render

    return render("snippet.j2", body=body, version=__version__, **values)
