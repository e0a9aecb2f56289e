"""Whether a relation between two packages of the source holds in this build."""

import os
import re

from debian.changelog import Changelog
from debian.deb822 import PkgRelation
from debian.debian_support import DpkgArchTable, version_compare

from .._system import files

_OUTCOMES = {"<<": (-1,), "<=": (-1, 0), "=": (0,), ">=": (0, 1), ">>": (1,), "<": (-1, 0), ">": (0, 1)}


def applies(clause: str, architecture: str) -> bool:
    version = str(Changelog(files.read("debian/changelog"), max_blocks=1, strict=False).version)
    relation = PkgRelation.parse_relations(re.sub(r"\$\{[^}]*\}", version, clause))[0][0]
    if relation["version"]:
        operator, named = relation["version"]
        difference = version_compare(version, named)
        if (difference > 0) - (difference < 0) not in _OUTCOMES.get(operator, ()):
            return False
    architectures = [each.arch if each.enabled else f"!{each.arch}" for each in relation["arch"] or ()]
    if architectures and not DpkgArchTable.load_arch_table().architecture_is_concerned(architecture, architectures):
        return False
    profiles = os.environ.get("DEB_BUILD_PROFILES", "").split()
    for terms in relation["restrictions"] or [[]]:
        if all((term.profile in profiles) == term.enabled for term in terms):
            return True
    return False
