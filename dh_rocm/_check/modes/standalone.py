"""Checking files, folders, archives, .deb and .changes, with no source tree at hand."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ..._errors import InputError
from ..._gpu.file_names import naming
from ..._gpu.target_list import TargetListError, parse_target_list
from ..._gpu.targets import SPIRV, Target, in_order, served_by_any, spelled
from ..._inventory.inputs import Input
from ..._inventory.package import FIELD, Package
from ..._layout import relations
from ..._layout.drop_in import stands_in_for
from ..._layout.family import parent_among, parent_of, processor_of
from ..._runtime.finder import RuntimeFinder
from ..findings import GPUS, TAGS, Finding, finding
from ..rules.coverage import measured_targets
from ..rules.file_faults import unread_archives
from ..rules.judge import Request, backend_was_off, judge, shortfall
from ..subject import Subject
from ..verdict import Note, Row, Verdict


def check_inputs(inputs: list[Input], request: Request, problems: list[str]) -> Verdict:
    """Judges files, folders and packages outside a build.

    An upload is complete, so a part that it lacks is missing. Packages named one by one may be a selection.
    """
    verdict = Verdict()
    selection: list[Package] = []
    for item in inputs:
        for package in item.packages:
            try:
                declared_targets(package)
            except InputError as failure:
                problems.append(str(failure))
                del package.fields[FIELD.lower()]
        if item.is_upload:
            _Batch(item.packages, request, verdict, is_upload=True).check()
        else:
            selection += [*item.packages, *item.bystanders]
        for package in item.bystanders:
            verdict.add(Subject([package]), unread_archives(package))
    _Batch(selection, request, verdict, is_upload=False).check()
    return verdict


def declared_targets(package: Package) -> list[Target]:
    text = package.fields.get(FIELD.lower(), "")
    try:
        return list(parse_target_list(text).targets) if text.strip() else []
    except TargetListError as failure:
        raise InputError(f"{package.origin}: {FIELD}: {failure}") from None


def declared_by(subject: Subject) -> list[Target]:
    """Returns each target that any of its packages declares."""
    return in_order(target for package in subject.packages for target in declared_targets(package))


class _Batch:
    def __init__(self, packages: list[Package], request: Request, verdict: Verdict, *, is_upload: bool) -> None:
        self._is_upload = is_upload
        self._request = request
        self._verdict = verdict
        given = [package for package in packages if not _is_debug_symbols(package)]
        judged = [package for package in given if not package.is_bystander]
        runtimes = RuntimeFinder(given, request.place)
        self._subjects = [Subject([*group, *_stores_of(group, request)], runtimes) for group in _groups(judged)]

    def check(self) -> None:
        for subject in self._subjects:
            declared = declared_by(subject)
            asked = list(self._request.targets(subject)) if self._request.targets else declared
            if thin := stands_in_for(subject.packages[0].fields):
                asked = self._asked_of_thin(*thin, asked, declared)
            elif asked and not self._request.targets:
                asked = in_order([*asked, *_named_by_parts(subject, asked)])
            position = len(self._verdict.rows)
            findings = self._check(subject, asked, declared)
            if thin:
                findings = [item for item in findings if item.tag != "unexpected-target"]
            if self._request.follows_libraries and self._has_libraries_to_follow(subject):
                findings = self._with_libraries(subject, asked, findings, position)
            if self._request.gpus:
                from .advice import for_users

                findings = for_users(findings, self._request.gpus, subject)
            self._verdict.add(subject, findings)

    def _asked_of_thin(self, parent: str, gpus: list[str], asked: list[Target], declared: list[Target]) -> list[Target]:
        """Returns the targets that a thin package must serve: those in its name.

        Beside P, it need not serve the others that are asked for.
        """
        is_beside_parent = self._is_upload or any(subject.name == parent for subject in self._subjects)
        if self._request.targets and not is_beside_parent:
            return asked
        own = served_by_any(gpus, asked) or declared
        named = {target.processor for target in own}
        unnamed = [Target(gpu) for gpu in gpus if gpu not in named]
        return own + unnamed if declared else own

    def _has_libraries_to_follow(self, subject: Subject) -> bool:
        """Returns whether the libraries that it needs are judged too.

        A library is judged by itself, unless it has no code or the question is whether it will run here.
        """
        if not subject.packages[0].is_loose or not any(item.contents.needed_libraries for item in subject.items):
            return False
        is_program = any(item.contents.is_program for item in subject.items)
        is_asked_in_vain = bool(self._request.targets) and not subject.may_have_code()
        return is_program or is_asked_in_vain or bool(self._request.gpus)

    def _with_libraries(
        self, subject: Subject, asked: list[Target], findings: list[Finding], position: int
    ) -> list[Finding]:
        """`position` is that of the subject's row."""
        from .linked import LibraryCheck

        rows = self._verdict.rows
        files = [package.origin for package in subject.packages if package.is_loose]
        reach = LibraryCheck(self._request, self._verdict).follow(files, self._request.targets)
        is_program = any(item.contents.is_program for item in subject.items)
        if asked:
            findings += reach.absences(subject.name, asked, is_for_this_machine=bool(self._request.gpus) and is_program)
        if reach.covered:
            own = rows[position].covered if subject.may_have_code() else None
            note = Note.IN_LIBRARIES if own is None else None
            rows[position] = Row(subject.name, asked, reach.narrowed(own), note)
            lacks_code = ("no-device-code", "unreadable-device-code", "host-only")
            return [item for item in findings if item.path or item.tag not in lacks_code]
        if reach.uses_rocm and rows[position].note is Note.NO_CODE:
            rows[position] = Row(subject.name, [], [], Note.HOST_ONLY)
            return [item for item in findings if item.tag != "no-device-code"]
        if reach.missing:  # the code may be there
            return [item._replace(suspicion="") for item in findings]
        return findings

    def _check(self, subject: Subject, asked: list[Target], declared: list[Target]) -> list[Finding]:
        expected = asked or subject.implied_targets()
        all_absent = _absent_parts(subject, declared or expected)
        absent = all_absent & {target.processor for target in expected}
        note = _note(subject, has_parts=bool(all_absent))
        findings = list(judge(subject, expected, absent, self._request.loading))
        if not asked:  # nothing was asked for, so SPIR-V is no surprise
            findings = [item for item in findings if (item.tag, item.targets) != ("unexpected-target", (SPIRV,))]
        if absent:
            findings.append(self._absence(subject, absent))
        if asked and note in (Note.CODE_ELSEWHERE, Note.NO_CODE, Note.UNREAD):
            rest = [target for target in asked if target.processor not in absent]
            findings += self._without_code(subject, rest, declared, has_parts=bool(all_absent))
        if note is Note.BY_NAME:
            named = in_order(map(Target, frozenset().union(*subject.packages[0].unread_kernels().values())))
            cause = f"This store of kernels has no file for {GPUS}. Its files are named for {' '.join(spelled(named))}."
            findings += shortfall("missing-target", subject.name, asked, named, cause)
        if self._request.targets and declared and note is Note.HOST_ONLY:
            cause = f"This package is host-only, and its field does not declare {GPUS}."
            findings += shortfall("missing-target", subject.name, asked, declared, cause)
        findings += _parts_that_misdeclare(subject, findings)
        if self._is_upload and (lacking := _absent_shared_members(subject)):
            cause = f"The upload lacks {' '.join(lacking)}."
            findings.append(finding("missing-target", subject.name, None, cause, expected))
        covered = measured_targets(subject, expected)
        if self._is_upload:
            covered = [target for target in covered if target.processor not in absent]
        is_at_fault = any(item.tag in ("no-device-code", "missing-target") for item in findings)
        self._verdict.rows.append(Row(subject.name, expected if is_at_fault or not note else [], covered, note))
        for member in subject.packages[1:]:
            if member.store_folders:
                continue
            own = measured_targets(subject.part(member), expected)
            self._verdict.rows.append(Row(member.name, [], own, None if own else Note.NO_CODE))
        return [*findings, *_undeclared(subject)]

    def _absence(self, subject: Subject, processors: set[str]) -> Finding:
        if self._is_upload:
            cause = f"The upload lacks {' '.join(map(subject.family.part, sorted(processors)))}."
            return finding("missing-target", subject.name, None, cause, map(Target, processors))
        cause = f"The code for {GPUS} is in packages that this one depends on, which were not given."
        return finding("parts-not-checked", subject.name, None, cause, map(Target, processors))

    def _without_code(
        self, subject: Subject, asked: list[Target], declared: list[Target], has_parts: bool
    ) -> list[Finding]:
        providers = [other for other in self._dependencies(subject) if other.code]
        if providers or has_parts:
            held = [target for other in providers for target in measured_targets(other, asked)]
            cause = f"Neither this package nor those that it depends on have code for {GPUS}."
            return shortfall("missing-target", subject.name, asked, held, cause)
        if libraries := sorted(filter(processor_of, _depends(subject.packages))):
            cause = f"This package has no device code of its own, and depends on {' '.join(libraries)}."
            held = [Target(processor_of(name) or "") for name in libraries]
            lacking = shortfall("missing-target", subject.name, asked, held, cause)
            return lacking or [finding("parts-not-checked", subject.name, None, cause, asked)]
        # It may be the documentation, or a package in apt's cache that has nothing to do with GPUs.
        is_one_of_many = self._is_upload or subject.packages[0].was_found
        if is_one_of_many and not declared and not backend_was_off(self._subjects):
            return []
        if archives := subject.packages[0].unread_archives():
            # A package's overrides know this case by its old tag.
            tag = "no-device-code" if subject.packages[0].fields else "unreadable-device-code"
            cause = f"Any code for {GPUS} is in an archive that was not read, such as {archives[0].path}."
            return [finding(tag, subject.name, None, cause, asked)._replace(own_remedy=TAGS["unread-archive"].remedy)]
        item = finding("no-device-code", subject.name, None, "No file has device code or uses a ROCm library.", asked)
        return [item._replace(suspicion="The HIP backend was probably off.")]

    def _dependencies(self, subject: Subject) -> list[Subject]:
        """Returns the other subjects that it depends on, directly or not."""
        found = [subject]
        for current in found:
            needed = _depends(current.packages)
            found += [other for other in self._subjects if other not in found and needed & other.package_names]
        return found[1:]


def _stores_of(group: list[Package], request: Request) -> list[Package]:
    """Returns the store of each library that was named by itself."""
    stores = []
    for package in group:
        if package.is_loose and any(contents.store for _, contents in package.readable()):
            from ..._inventory.stores import store_beside

            stores.append(store_beside(package, package.origin, request.effort, is_run_here=bool(request.gpus)))
    return stores


def _named_by_parts(subject: Subject, declared: list[Target]) -> list[Target]:
    """Returns the targets in the parts' names, which are a promise too, whatever the field says."""
    named = [processor_of(package.name) for package in subject.packages if package.fields]
    promised = [Target(processor) for processor in named if processor]
    return [each for each in promised if not served_by_any([each.processor], declared)]


def _note(subject: Subject, *, has_parts: bool) -> Note | None:
    if subject.may_have_code():
        return None
    if subject.is_host_only():
        return Note.HOST_ONLY
    if has_parts:
        return Note.CODE_ELSEWHERE
    if subject.packages[0].unread_kernels():
        return Note.BY_NAME
    return Note.UNREAD if subject.packages[0].unread_archives() else Note.NO_CODE


def _parts_that_misdeclare(subject: Subject, known: list[Finding]) -> list[Finding]:
    """Returns a finding for each part that declares more than it has.

    A part can be installed alone, so a sibling's code does not make up for what it declares.
    """
    if not subject.code or len(subject.packages) == 1:
        return []
    reported = {target for item in known if item.tag == "missing-target" for target in item.targets}
    findings = []
    for part in subject.packages:
        own = subject.part(part)
        if processor_of(part.name) and (own.code or not own.may_have_code()):
            asked = [target for target in declared_targets(part) if str(target) not in reported]
            held = [target for item in own.code for target in item.targets]
            cause = f"This package declares {GPUS}, but that code is in another package."
            findings += shortfall("missing-target", part.name, asked, held, cause)
    return findings


def _absent_shared_members(subject: Subject) -> list[str]:
    """Returns the shared packages that the subject needs, and that are not at hand.

    Only dh-rocm's own are sure to belong in the upload: another's -common may be for all architectures.
    """
    family = subject.family
    if not any(family.any_part in package.fields.get("provides", "") for package in subject.packages):
        return []
    absent = _depends(subject.packages) - subject.package_names
    return sorted(absent & {family.common, family.for_all})


def _undeclared(subject: Subject) -> Iterator[Finding]:
    with_code = {item.package for item in subject.code}
    for package in subject.packages:
        if package.fields and package.name in with_code and not declared_targets(package):
            yield Finding("undeclared-device-code", package.name, cause=f"This package has device code and no {FIELD}.")


def _absent_parts(subject: Subject, expected: list[Target]) -> set[str]:
    """Returns the processors whose packages the subject depends on, but which are not at hand."""
    family = subject.family
    absent = [name for name in _depends(subject.packages) - subject.package_names if parent_of(name) == family.name]
    if absent == [family.for_all]:
        return {target.processor for target in expected if family.part(target.processor) not in subject.package_names}
    return set(filter(None, map(processor_of, absent)))


def _groups(packages: list[Package]) -> list[list[Package]]:
    """Returns what is judged as one: a family, a folder's files that are named for targets, or a lone input."""
    members = [package for package in packages if package.fields and not stands_in_for(package.fields)]
    parents = set(filter(None, (parent_of(package.name) for package in members)))
    groups: dict[object, list[Package]] = defaultdict(list)
    for package in packages:
        key: object = id(package)
        if package in members and (parent := parent_among(package.name, parents)):
            key = (parent, package.fields.get("version"), package.fields.get("architecture"))
            if any(other.name == package.name for other in groups[key]):
                key = id(package)
        elif package.is_loose and naming(os.path.basename(package.origin)):
            key = os.path.dirname(package.origin)
        groups[key].append(package)
    return [sorted(group, key=lambda package: len(package.name)) for group in groups.values()]


def _depends(packages: Iterable[Package]) -> set[str]:
    fields = [package.fields.get(name, "") for package in packages for name in ("depends", "pre-depends")]
    return relations.packages_in(",".join(fields))


def _is_debug_symbols(package: Package) -> bool:
    """Returns whether it is a -dbgsym, which copies its package's field and holds none of its code."""
    is_automatic = package.fields.get("auto-built-package") == "debug-symbols"
    return not package.error and (is_automatic or package.fields.get("package", "").endswith("-dbgsym"))
