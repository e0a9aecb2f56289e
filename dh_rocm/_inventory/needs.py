"""The other packages that a .deb or a wheel names, since a library's kernels may be in one of them."""

import re
from typing import NamedTuple

from .._layout import relations
from .package import Package


class Need(NamedTuple):
    name: str
    is_pinned: bool  # to the package's own version, as among the packages of one build


class Relations(NamedTuple):
    names: set[str]  # by which others may ask for it
    needs: list[Need]


def relations_of(package: Package) -> Relations:
    if package.fields:
        return _of_deb(package)
    metadata = [file.metadata for file in package.files.values() if file.metadata]
    # A folder with several wheels is an environment, in which all that they need should be installed.
    return _of_wheel(metadata[0]) if len(metadata) == 1 else Relations(set(), [])


def _of_deb(package: Package) -> Relations:
    fields = package.fields
    version = re.escape(re.sub(r"\+b\d+$", "", fields.get("version", "")))
    own_version = re.compile(rf"\(>?= *(\$\{{\w+:Version\}}|{version}(\+b\d+)?) *\)")
    needs = []
    for clause in relations.clauses(
        ",".join(fields.get(name, "") for name in ("depends", "pre-depends", "recommends"))
    ):
        for relation in relations.alternatives(clause):
            needs.append(Need(relations.package_of(relation), bool(own_version.search(relation))))
    return Relations({package.name, *relations.packages_in(fields.get("provides", ""))}, needs)


def _of_wheel(metadata: bytes) -> Relations:
    """An extra may offer one GPU's kernels. Its version proves nothing, since most extras are tools for tests."""
    from email.parser import HeaderParser

    headers = HeaderParser().parsestr(metadata.decode(errors="replace"))
    own_version = re.compile(rf"== *{re.escape(headers.get('Version', '').strip())}(?![\w.+])")
    needs = []
    for line in headers.get_all("Requires-Dist", []):
        requirement, _, condition = line.partition(";")
        needs.append(Need(_project(requirement), bool(own_version.search(requirement)) and "extra" not in condition))
    return Relations({_project(headers.get("Name", ""))}, needs)


def _project(text: str) -> str:
    """Returns the name that a text starts with, as pip compares names."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", text.strip(), maxsplit=1)[0]).lower()
