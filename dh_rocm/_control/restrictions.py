"""Whether a relation in debian/control holds in this build."""

import os
import re

from debian.changelog import Changelog
from debian.deb822 import PkgRelation
from debian.debian_support import DpkgArchTable, version_compare

from .._layout import relations
from .._system import files
from .document import Stanza

_OUTCOMES = {"<<": (-1,), "<=": (-1, 0), "=": (0,), ">=": (0, 1), ">>": (1,), "<": (-1, 0), ">": (0, 1)}


def build_dependencies(source: Stanza, architecture: str) -> list[str]:
    """Returns the packages that the source names for its compiled packages, on this architecture and these profiles."""
    clauses = relations.clauses(", ".join(map(source.get, relations.BUILD_DEPENDS)))
    named = [relation for clause in clauses for relation in PkgRelation.parse_relations(clause)[0]]
    return [relation["name"] for relation in named if _is_for_this_build(relation, architecture)]


def applies(clause: str, architecture: str) -> bool:
    """Returns whether a relation to another package of the source holds for this version too."""
    version = str(Changelog(files.read("debian/changelog"), max_blocks=1, strict=False).version)
    relation = PkgRelation.parse_relations(re.sub(r"\$\{[^}]*\}", version, clause))[0][0]
    if relation["version"]:
        operator, named = relation["version"]
        difference = version_compare(version, named)
        if (difference > 0) - (difference < 0) not in _OUTCOMES.get(operator, ()):
            return False
    return _is_for_this_build(relation, architecture)


def _is_for_this_build(relation: "PkgRelation.ParsedRelation", architecture: str) -> bool:
    architectures = [each.arch if each.enabled else f"!{each.arch}" for each in relation["arch"] or ()]
    if architectures and not DpkgArchTable.load_arch_table().architecture_is_concerned(architecture, architectures):
        return False
    profiles = os.environ.get("DEB_BUILD_PROFILES", "").split()
    for terms in relation["restrictions"] or [[]]:
        if all((term.profile in profiles) == term.enabled for term in terms):
            return True
    return False
