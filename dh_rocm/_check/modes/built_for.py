"""Which targets finished files were built for: dh_rocm_control --from."""

from collections.abc import Callable

from ..._errors import Error, InputError
from ..._formats.model import Effort
from ..._gpu.targets import Target, in_order
from ..._inventory.inputs import read_inputs
from ..rules.coverage import coverage_findings
from ..subject import Subject
from .standalone import declared_by


def built_for(path: str, warn: Callable[[str], None]) -> list[Target]:
    """Returns each target that any of the code is for. A package without code has those that it declares.

    A file that lacks some of them is a fault to mend, and no reason to give those GPUs up.
    """
    (found,) = read_inputs([path], Effort(whole_payloads=True, kernels=True))
    if found.problems:
        raise InputError(found.problems[0])
    no_code = Error(f"{path} has no device code to take targets from. Give a built tree or .deb with GPU code.")
    if not found.packages:
        raise no_code
    subject = Subject(found.packages)
    errors = [package.error for package in subject.packages if package.error]
    errors += [item.path for item in subject.items if item.contents.error]
    if errors:
        raise Error(f"{path} has unreadable device code ({errors[0]}). See: dh-rocm inspect {path}")
    held = subject.held_targets()
    if not held:
        declared = declared_by(subject)
        if not (declared or subject.is_host_only()):
            raise no_code
        return declared
    # A compiler refuses a plain name beside the same processor's feature settings.
    plain = {target.processor for target in held if target == Target(target.processor)}
    targets = in_order(Target(target.processor) if target.processor in plain else target for target in held)
    gaps = [item for item in coverage_findings(subject, targets) if item.tag == "missing-target"]
    if gaps:
        lacked = " ".join(dict.fromkeys(target for item in gaps for target in item.targets))
        which = gaps[0].path or gaps[0].package
        warn(
            f"keeping {lacked}, although some of the code lacks them, such as {which}. The next build's check will "
            f"fail on that: mend it, or take them out of the list. See: dh_rocm_check {path}"
        )
    return targets
