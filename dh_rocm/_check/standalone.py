"""Checking files, folders, .deb and .changes, with no source tree at hand."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .._gpu.file_names import naming
from .._gpu.target_list import TargetListError, parse_target_list
from .._gpu.targets import SPIRV, Target, in_order, is_covered, served_modes
from .._inventory.inputs import Input
from .._inventory.package import FIELD, Package
from .._layout import family, relations
from .coverage import measured_targets
from .findings import Finding, finding
from .subject import Subject
from .verdict import Row, Verdict, judge

TargetChoice = Callable[[Subject], Sequence[Target]]


class Request(NamedTuple):
    targets: TargetChoice | None = None
    ignored_tags: tuple[str, ...] = ()


def check_inputs(inputs: list[Input], request: Request, problems: list[str]) -> Verdict:
    """An upload is complete, so a part that it lacks is missing. Packages named one by one may be a selection."""
    verdict = Verdict()
    for package in (package for item in inputs for package in item.packages):
        try:
            declared_targets(package)
        except TargetListError as failure:
            problems.append(f"{package.origin}: {FIELD}: {failure}")
            del package.fields[FIELD.lower()]
    for upload in (item for item in inputs if item.is_upload):
        _Batch(upload, upload.packages, request, verdict).check()
    others = [item for item in inputs if not item.is_upload]
    _Batch(None, [package for item in others for package in item.packages], request, verdict).check()
    return verdict


def declared_targets(package: Package) -> list[Target]:
    text = package.fields.get(FIELD.lower(), "")
    return list(parse_target_list(text).targets) if text.strip() else []


class _Batch:
    def __init__(self, upload: Input | None, packages: list[Package], request: Request, verdict: Verdict) -> None:
        self._is_upload = upload is not None
        self._request = request
        self._verdict = verdict
        self._subjects = [Subject(group) for group in _groups([p for p in packages if not _is_debug_symbols(p)])]

    def check(self) -> None:
        for subject in self._subjects:
            declared = in_order(target for package in subject.packages for target in declared_targets(package))
            expected = list(self._request.targets(subject)) if self._request.targets else declared
            findings = self._findings(subject, expected, declared)
            self._verdict.add(subject, (item for item in findings if item.tag not in self._request.ignored_tags))

    def _findings(self, subject: Subject, asked: list[Target], declared: list[Target]) -> Iterator[Finding]:
        expected = asked or subject.held_targets()
        all_absent = _absent_parts(subject, declared or expected)
        absent = all_absent & {target.processor for target in expected}
        elsewhere = set() if self._is_upload else absent
        findings = list(judge(subject, expected, absent))
        if not asked:  # nothing was asked for, so SPIR-V is no surprise
            findings = [item for item in findings if (item.tag, item.targets) != ("unexpected-target", (SPIRV,))]
        if elsewhere:
            cause = "They are in packages that this one depends on."
            findings.append(finding("parts-not-checked", subject.name, None, cause, map(Target, elsewhere)))
        elif absent:
            cause = f"The upload lacks {' '.join(family.for_processor(subject.name, p) for p in sorted(absent))}."
            findings.append(finding("missing-target", subject.name, None, cause, map(Target, absent)))
        covered = [t for t in measured_targets(subject, expected) if t.processor not in absent - elsewhere]
        note = ""
        if not subject.may_have_code():
            note = "host-only" if subject.rocm_users() else "code in other packages" if all_absent else "no device code"
            if asked and not subject.rocm_users():
                rest = [target for target in asked if target.processor not in absent]
                findings += self._without_code(subject, rest, declared, has_parts=bool(all_absent))
        if self._request.targets and declared and note == "host-only":
            findings += _not_among(
                subject.name, asked, declared, "It is host-only, and its field does not declare them."
            )
        findings += _parts_that_misdeclare(subject, findings)
        if self._is_upload and (lacking := _absent_shared_parts(subject)):
            cause = f"The upload lacks {' '.join(lacking)}."
            findings.append(finding("missing-target", subject.name, None, cause, expected))
        yield from findings
        yield from _undeclared(subject)
        is_at_fault = any(item.tag in ("no-device-code", "missing-target") for item in findings)
        self._verdict.rows.append(Row(subject.name, expected if is_at_fault or not note else [], covered, note))
        for part in subject.packages[1:]:
            own = measured_targets(Subject([part]), expected)
            self._verdict.rows.append(Row(part.name, [], own, "" if own else "no device code"))

    def _without_code(
        self, subject: Subject, asked: list[Target], declared: list[Target], has_parts: bool
    ) -> list[Finding]:
        providers = [other for other in self._dependencies(subject) if other.code]
        if providers or has_parts:
            held = [target for other in providers for target in measured_targets(other, asked)]
            return _not_among(subject.name, asked, held, "The packages that it depends on have no code for them.")
        if self._is_upload and not declared and any(o.may_have_code() or o.rocm_users() for o in self._subjects):
            return []  # an upload's documentation and headers
        cause = "No file has device code or uses a ROCm library, so the HIP backend was probably off."
        return [finding("no-device-code", subject.name, None, cause, asked)]

    def _dependencies(self, subject: Subject) -> list[Subject]:
        found = [subject]
        for current in found:
            names = {name for package in current.packages for name in _depends(package)}
            found += [o for o in self._subjects if o not in found and any(p.name in names for p in o.packages)]
        return found[1:]


def _not_among(package: str, asked: list[Target], held: list[Target], cause: str) -> list[Finding]:
    served = served_modes(frozenset(held), frozenset(asked))
    missing = [target for target in asked if not is_covered(target, served)]
    return [finding("missing-target", package, None, cause, missing)] if missing else []


def _parts_that_misdeclare(subject: Subject, known: list[Finding]) -> list[Finding]:
    """A part can be installed alone, so a sibling's code does not make up for what it declares."""
    reported = {target for item in known if item.tag == "missing-target" for target in item.targets}
    findings = []
    for part in subject.packages if subject.code and len(subject.packages) > 1 else ():
        own = Subject([part])
        if family.processor_of(part.name) and (own.code or not own.may_have_code()):
            asked = [target for target in declared_targets(part) if str(target) not in reported]
            held = [target for item in own.code for target in item.contents.targets]
            findings += _not_among(part.name, asked, held, "It declares them, and their code is in another package.")
    return findings


def _absent_shared_parts(subject: Subject) -> list[str]:
    """Only dh-rocm's own are sure to belong in the upload: another's -common may be for all architectures."""
    base = _base_name(subject.name).removesuffix("-common")
    if not any(family.any_part(base) in package.fields.get("provides", "") for package in subject.packages):
        return []
    needed = {name for package in subject.packages for name in _depends(package)}
    return sorted(needed & {family.common(base), family.for_all(base)} - {p.name for p in subject.packages})


def _undeclared(subject: Subject) -> Iterator[Finding]:
    with_code = {item.package for item in subject.code}
    for package in subject.packages:
        if package.fields and package.name in with_code and not declared_targets(package):
            yield Finding("undeclared-device-code", package.name, cause=f"It has device code and no {FIELD}.")


def _absent_parts(subject: Subject, expected: list[Target]) -> set[str]:
    """The processors whose packages the subject depends on, but which are not at hand."""
    present = {package.name for package in subject.packages}
    base = _base_name(subject.name)
    names = {name for package in subject.packages for name in _depends(package)} - present
    parts = {member[1] for name in names if (member := family.parse_member(name)) and member[0] == base}
    if parts == {"gfx-all"} and family.for_all(base) not in present:
        parts = {t.processor for t in expected if family.for_processor(base, t.processor) not in present}
    return parts - {"gfx-all"}


def _groups(packages: list[Package]) -> list[list[Package]]:
    """A split package with its parts, or the files of one folder that are named for targets; anything else alone."""
    bases = {member[0] for package in packages if package.fields and (member := family.parse_member(package.name))}
    groups: dict[object, list[Package]] = defaultdict(list)
    for package in packages:
        key: object = id(package)
        base = _base_name(package.name)
        if package.fields and (base in bases or base.removesuffix("-common") in bases):
            base = base if base in bases else base.removesuffix("-common")
            key = (base, package.fields.get("version"), package.fields.get("architecture"))
            if any(other.name == package.name for other in groups[key]):
                key = id(package)
        elif package.is_loose and naming(os.path.basename(package.origin)):
            key = os.path.dirname(package.origin)
        groups[key].append(package)
    return [sorted(group, key=lambda package: len(package.name)) for group in groups.values()]


def _base_name(name: str) -> str:
    member = family.parse_member(name)
    return member[0] if member else name


def _depends(package: Package) -> set[str]:
    return relations.packages_in(f"{package.fields.get('depends', '')},{package.fields.get('pre-depends', '')}")


def _is_debug_symbols(package: Package) -> bool:
    """These copy their package's field, and hold none of its code."""
    is_automatic = package.fields.get("auto-built-package") == "debug-symbols"
    return not package.error and (is_automatic or package.fields.get("package", "").endswith("-dbgsym"))
