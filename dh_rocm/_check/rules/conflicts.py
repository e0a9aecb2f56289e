"""Paths that two packages of one source both claim."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations, permutations

from ..._control.document import Stanza
from ..._layout import relations
from ..findings import Finding


def conflict_findings(
    claims: Mapping[str, Iterable[tuple[str, str]]],
    stanzas: Mapping[str, Stanza],
    added_conflicts: Mapping[str, Collection[str]],
    architecture: str,
) -> Iterator[Finding]:
    """Reports the packages that claim one path and do not conflict.

    A claim is a path and its alternatives group, or "". The packages of one group share its links.
    """
    claimants: dict[str, dict[str, str]] = defaultdict(dict)
    for package, paths in claims.items():
        for path, group in paths:
            claimants[path][package] = group
    shared: dict[tuple[str, str], list[str]] = defaultdict(list)
    for path, groups in claimants.items():
        if len(set(groups.values())) > 1 or "" in groups.values():
            for one, other in combinations(sorted(groups), 2):
                if not groups[one] or groups[one] != groups[other]:
                    shared[one, other].append(path)
    for (one, other), both in shared.items():
        if other in added_conflicts.get(one, ()) or one in added_conflicts.get(other, ()):
            continue
        pairs = permutations([stanzas[one], stanzas[other]])
        if not any(_conflicts(first, second, architecture) for first, second in pairs):
            more = f", and {len(both) - 1} more" if len(both) > 1 else ""
            cause = f"{one} and {other} both ship this path{more}, and there is no Conflicts between the two."
            yield Finding("file-conflict", one, min(both), cause=cause)


def _conflicts(stanza: Stanza, other: Stanza, architecture: str) -> bool:
    """Returns whether a conflict keeps the two apart, for this version, this architecture and these profiles."""
    from ..._control.restrictions import applies

    names = {other.package} | relations.packages_in(other.get("Provides"))
    clauses = relations.clauses(stanza.get("Conflicts"))
    return any(relations.package_of(clause) in names and applies(clause, architecture) for clause in clauses)
