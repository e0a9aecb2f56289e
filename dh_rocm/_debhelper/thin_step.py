"""dh_rocm_thin: carries out the plan's thin copies, once P is finished."""

from .._split.layouts.thin_copies import fill
from .._split.stored import StoredPlan
from .call import Call
from .members import with_followers


def fill_thin_packages(call: Call) -> int:
    stored = StoredPlan()
    acted = with_followers(call, stored).acted
    for plan in stored.families.values():
        copies = [package for package in plan.packages if package.thin_copy and package.name in acted]
        if copies and not call.no_act:
            fill(plan.family, copies, call.trees, call.say, call.warn)
    return 0
