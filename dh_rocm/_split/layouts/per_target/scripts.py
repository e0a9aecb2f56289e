"""The snippets that the split adds to maintainer scripts, and what it must know of other helpers' snippets."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .... import __version__
from ...._control import package_files
from ...._gpu import tables
from ...._layout import relations
from ...._layout.alternatives import Choice, Group
from ...._layout.drop_in import readdressed_script
from ...._layout.family import Family
from ...._layout.paths import in_prefix, parents
from ...listing import Listing
from ..base import Layout

# These leave alone what the calling package does not own, or do no harm twice. dir_to_symlink is neither.
_REPEATABLE_MAINTSCRIPTS = ("rm_conffile", "mv_conffile", "symlink_to_dir")

Snippets = dict[str, str]  # by script


class Conffile(NamedTuple):
    """A per-target file under /etc."""

    path: str
    file: str


def choice_values() -> dict[str, object]:
    """The tables that choice.j2 needs."""
    return {"integrated": tables.INTEGRATED.split(), "generics": tables.GENERIC_MEMBERS}


def install_snippets(
    group: Group, choices: list[Choice], related: Sequence[tuple[Layout, list[str]]], *, prunes: bool
) -> Snippets:
    """`related` are the families that must agree, each with those that it follows.

    P prunes: it is the one package that every version and layout has.
    """

    def name_of(package: str) -> str:
        return group._replace(package=package).name

    postinst = _snippet(
        "postinst.j2",
        group=group,
        choices=choices,
        prunes=prunes,
        conffiles=_conffiles(choices),
        related=[group._replace(package=family.name) for family, _ in related],
        settling=[list(map(name_of, [family.name, *followed])) for family, followed in related],
        holders=[layout.holder("gfx[0-9]*") for layout, _ in related],
        built=related[0][0].family.processors if related else (),
        **choice_values(),
    )
    if not choices:
        return {"postinst": postinst}
    removal = _snippet("removal.j2", group=group, choices=choices)
    return {"postinst": postinst, "prerm": removal, "postrm": removal}


def preinst_snippet(layout: Layout, package: str, group: Group, choices: Mapping[str, Choice], listing: Listing) -> str:
    """It makes way for the package's files, which may also come from a package that P replaces."""
    all_choices, family = choices.values(), layout.family
    own_choices = [choices[processor] for processor in layout.processors_in(package) if processor in choices]
    paths = [*listing.shared, *listing.per_target, *listing.folders]
    folders = {in_prefix(folder, "")[1:] for path in listing.per_target for folder in parents(path)[1:]}
    replaced = sorted(relations.packages_in(family.fields.get("replaces", "")) - family.provided - {family.name})
    kept = sorted({slave.link for choice in all_choices for slave in choice.slaves})
    return _snippet(
        "preinst.j2",
        group=group,
        kept=kept if all_choices else None,
        replaced=[group._replace(package=name) for name in replaced],
        taken=[f"/{path}" for path in sorted(paths) if replaced and "\n" not in path],
        conffiles=_conffiles(own_choices),
        choices=own_choices,
        owners=dict.fromkeys([package, family.name, *replaced]),
        folders=sorted(folders) if own_choices else [],
    )


def _conffiles(choices: list[Choice]) -> list[Conffile]:
    conffiles = []
    for choice in choices:
        for slave in choice.slaves:
            if slave.path.startswith("/etc/"):
                conffiles.append(Conffile(slave.link, slave.path))
    return conffiles


def common_snippets(family: Family, maintscript: list[list[str]]) -> Snippets:
    """P's snippets that act on the files which dpkg lists for the package, addressed to the one that has them."""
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
    from ...._system.templates import render

    return render("snippet.j2", body=body, version=__version__, **values)
