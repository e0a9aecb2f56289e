"""Shows in each prefix the source's packages that have no share in it, such as an Architecture: all one with data.

/proc/self/exe leads into the prefix, so that is where a program looks for ../share/foo.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ...._layout import relations
from ...._layout.dependencies import reachable
from ...._layout.family import Family
from ...._layout.paths import link_target
from ...._system import files
from ...listing import Listing
from ...model import PackagePlan
from ...site import Site
from ..base import Layout
from .mirror import is_looked_for

Files = dict[str, str | None]  # by ordinary path: what a link leads to, or None for a file

# Python would write bytecode beside the links, which no package would then remove.
_PYTHON_MODULE = re.compile(r"usr/lib/python3[^/]*/")
# debhelper's commands put files there for other programs, and not for the package's own.
_REGISTRY = re.compile(
    r"usr/share/(bash-completion|doc-base|menu|mime|python3|zsh|fish)/|usr/lib/(mime|systemd|udev|\w+\.d)/"
)


class Neighbours:
    """Which stanza ships the links to each such package, since one path of a prefix can have only one owner."""

    def __init__(
        self,
        site: Site,
        listings: Mapping[str, Listing],
        sharers: Iterable[list[Layout]],
        needs: Mapping[str, set[str]],
    ) -> None:
        """`sharers` has the stanzas that make up each kind of prefix, and `needs` the direct dependencies of each P."""
        self._site = site
        self._listings = listings
        self._needs = needs
        self._named = self._relations_among_stanzas()
        self._siblings: dict[str, list[Layout]] = {}  # of each stanza that ships links
        self.shown_by: dict[str, Files] = defaultdict(dict)
        for layouts in sharers:
            self._share_out(layouts)

    def taking_over(self, layout: Layout, packages: Mapping[str, PackagePlan]) -> dict[str, PackagePlan]:
        """Returns the plans with the Replaces that let the links move here, from an earlier version's owner."""
        plans = dict(packages)
        for target in layout.family.processors:
            plan = plans[layout.holder(target)]
            older = [relations.older(sibling.holder(target)) for sibling in self._siblings.get(layout.name, [])]
            plans[plan.name] = plan._replace(relations=relations.joined(plan.relations, {"Replaces": older}))
        return plans

    def _relations_among_stanzas(self) -> dict[str, set[str]]:
        """Returns the stanzas that each P or its fallbacks name. An optional one counts only if it is data."""
        arch_all = {layout.name for layout in self._site.layouts if layout.family.is_arch_all}
        named: dict[str, set[str]] = defaultdict(set)
        for family in (layout.family for layout in self._site.layouts):
            named[family.group] |= _names_in(family, "Pre-Depends", "Depends")
            named[family.group] |= _names_in(family, "Recommends", "Suggests") & arch_all
        return named

    def _share_out(self, sharers: Sequence[Layout]) -> None:
        """Finds an owner for each neighbour of the stanzas that make up one prefix."""
        groups = {layout.family.group: layout.name for layout in sharers}
        shown: set[str] = set()
        for other in (layout for layout in self._site.layouts if layout.family.group not in groups):
            users = [group for group in groups if other.name in reachable(group, self._named)]
            if other.family.is_arch_all:
                users = users or [group for group in groups if group in self._named[other.name]]
            if not users:
                continue
            if found := {path: link for path, link in self._files_of(other).items() if path not in shown}:
                owner = groups[self._owner(users, list(groups), other.name)]
                self.shown_by[owner].update(found)
                self._siblings[owner] = [layout for layout in sharers if layout.name != owner]
                shown.update(found)

    def _owner(self, users: list[str], groups: list[str], neighbour: str) -> str:
        """Returns a stanza that is installed whenever one of the users is, if there is such a stanza."""
        for candidate in (*users, *groups):
            if all(candidate in reachable(user, self._needs) for user in users):
                return candidate
        self._warn(
            f"{' and '.join(users)} use {neighbour}, and only {users[0]} can ship the links by which a program in a "
            f"prefix finds it. If the others look for it by a relative path, make them depend on {users[0]}."
        )
        return users[0]

    def _files_of(self, other: Layout) -> Files:
        tree = self._site.source.trees[other.name]
        if listing := self._listings.get(other.name):
            found = {path: _link_at(path, entry.file) for path, entry in listing.shared.items()}
        elif not other.family.is_arch_all:
            found = _files_in(tree, "")
        else:
            listed = self._as_listed(other.name)
            found = _files_in(tree, "") or listed
            self._warn_of_unlisted(other.name, found.keys() - listed.keys())
        return {path: link for path, link in found.items() if _is_linked(path)}

    def _as_listed(self, package: str) -> Files:
        """Returns what a package gets from its .install and .links files."""
        found: Files = {}
        for folder, source in self._site.source.to_install.get(package, []):
            path = os.path.normpath(f"{folder}/{os.path.basename(source.rstrip('/'))}").lstrip("/")
            found |= _files_in(source, f"{path}/") if files.is_folder(source) else {path: _link_at(path, source)}
        for words in self._site.source.to_link.get(package, []):
            found |= {
                link.lstrip("/"): target.lstrip("/") for target, link in zip(words[::2], words[1::2], strict=False)
            }
        return found

    def _warn_of_unlisted(self, package: str, paths: set[str]) -> None:
        data = [path for path in paths if _is_linked(path) and not _REGISTRY.match(path)]
        if data:
            self._warn(
                f"/{min(data)} is not in {package}'s .install file. Debian's builders do not fill that package when "
                "they make the prefixes, so a program there would not find the file by a relative path. List it."
            )

    def _warn(self, warning: str) -> None:
        if warning not in self._site.warnings:
            self._site.warnings.append(warning)


def _is_linked(path: str) -> bool:
    return is_looked_for(path) and not _PYTHON_MODULE.match(path)


def _names_in(family: Family, *fields: str) -> set[str]:
    return relations.packages_in(", ".join(clause for field in fields for clause in family.clauses(field)))


def _files_in(folder: str, start: str) -> Files:
    return {start + path: _link_at(start + path, f"{folder}/{path}") for path in files.files_in(folder)}


def _link_at(path: str, file: str) -> str | None:
    return link_target(path, os.readlink(file)) if os.path.islink(file) else None
