"""Makes the options of a call mean for generated packages what they mean for P."""

import os
import re

from .._split.stored import FamilyPlan, StoredPlan
from .call import Call, skipping


def followers(call: Call, plan: FamilyPlan) -> list[str]:
    """P's generated packages, if the call singles P out with -p or -N and says nothing of them."""
    words = [*call.arguments, *os.environ.get("DH_OPTIONS", "").split()]
    named = {re.sub(r"^(-O)?(-p|-N|--package=|--no-package=)", "", word) for word in words}
    parent, *members = (package.name for package in plan.packages)
    has_own_tree = call.trees.get(parent) != f"debian/{parent}"
    return members if parent in named and named.isdisjoint(members) and not has_own_tree else []


def with_followers(call: Call, stored: StoredPlan) -> Call:
    added, dropped = [], []
    for parent, plan in stored.families.items():
        members = followers(call, plan)
        if parent in call.acted:
            added += [member for member in members if member not in call.acted]
        else:
            dropped += members
    acted = [package for package in call.acted if package not in dropped] + added
    return call.changed([*(f"-p{member}" for member in added), *skipping(dropped), *call.arguments], acted)


def exclusions_by_place(call: Call, stored: StoredPlan) -> list[str]:
    """Returns what the call's -X means for files that the split has moved."""
    if not call.excluded or not stored.families:
        return []
    from .._split.applied import load_applied
    from . import exclusions

    return exclusions.by_place(filter(None, map(load_applied, stored.families)), call.excluded)


def relink_files(call: Call, stored: StoredPlan) -> None:
    if stored.with_prefixes and not call.no_act:
        from .relink import relink

        relink(call, stored)
