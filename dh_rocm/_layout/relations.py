"""Relation fields, kept as written: they hold substvars, which dpkg's own grammar does not allow."""

import re
from collections.abc import Collection, Iterable, Mapping

OWN_VERSION = "${binary:Version}"
BUILD_DEPENDS = ("Build-Depends", "Build-Depends-Arch")  # the fields that hold for compiled packages


def clauses(field: str) -> list[str]:
    return [" ".join(clause.split()) for clause in field.split(",") if clause.strip()]


def alternatives(clause: str) -> list[str]:
    return [alternative.strip() for alternative in clause.split("|")]


def package_of(relation: str) -> str:
    """Returns the name in a relation, which is empty for a substvar."""
    return re.split(r"[^a-z0-9+.-]", relation, maxsplit=1)[0]


def packages_in(field: str) -> set[str]:
    return {package_of(relation) for clause in clauses(field) for relation in alternatives(clause)} - {""}


def same_version(package: str) -> str:
    return f"{package} (= {OWN_VERSION})"


def older(package: str) -> str:
    return f"{package} (<< {OWN_VERSION})"


def merged(field: str, more: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys([*clauses(field), *more]))


def joined(*several: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Returns each field's clauses from all of them, in order and without repeats. Empty fields are left out."""
    fields: dict[str, list[str]] = {}
    for each in several:
        for field, more in each.items():
            if more:
                fields[field] = list(dict.fromkeys([*fields.get(field, ()), *more]))
    return fields


def renamed(relation: str, package: str) -> str:
    """Returns the same version, architectures and profiles, for another package."""
    return package + relation.removeprefix(package_of(relation))


def with_names(clause: str, new_names: Mapping[str, str]) -> str:
    """Returns the clause with each of these packages replaced by another."""
    changed = []
    for relation in alternatives(clause):
        package = package_of(relation)
        changed.append(renamed(relation, new_names.get(package, package)))
    return " | ".join(changed)


def without(packages: Collection[str], given: Iterable[str]) -> list[str]:
    """Returns the clauses that are about other packages."""
    return [clause for clause in given if package_of(clause) not in packages]
