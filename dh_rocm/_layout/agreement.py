"""Which stanzas of a source must use the same target, such as a library and its -dev package."""

from collections.abc import Collection, Mapping


def followed_by_related(name: str, needs: Mapping[str, set[str]], choosing: Collection[str]) -> dict[str, list[str]]:
    """Returns the stanzas that dependencies connect with `name`, libraries first, each with those that it follows.

    `needs` has each stanza's direct dependencies. Only those that are `choosing` a target are in the result.
    """
    neighbours = {one: set(needed) for one, needed in needs.items()}
    for one, needed in needs.items():
        for other in needed:
            neighbours.setdefault(other, set()).add(one)
    related = sorted(_reachable(name, neighbours).intersection(choosing))
    below = {one: _reachable(one, needs) for one in related}
    followed: dict[str, list[str]] = {}
    for one in sorted(related, key=lambda one: len(below[one])):
        followed[one] = [earlier for earlier in followed if earlier in below[one]]
    return followed


def _reachable(start: str, edges: Mapping[str, set[str]]) -> set[str]:
    found = [start]
    for name in found:
        found += edges.get(name, set()).difference(found)
    return set(found)
