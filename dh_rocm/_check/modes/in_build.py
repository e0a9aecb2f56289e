"""Checking the package trees of a build, against the source's targets."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..._control import package_files
from ..._control.config import Binary, Config
from ..._formats.model import Effort
from ..._gpu.targets import Target, covered_by_all, spelled, variants_of
from ..._inventory.folder import read_folder
from ..._inventory.package import FALLBACK_FIELD, Package
from ..._layout import relations
from ..._layout.family import Family, processor_of
from ..._runtime.finder import RuntimeFinder
from ..._system import files
from ..findings import GPUS, Finding, finding
from ..overrides import reject_unknown_tags
from ..rules.conflicts import conflict_findings
from ..rules.coverage import measured_targets
from ..rules.fallbacks import first_choices
from ..rules.judge import Request, backend_was_off, is_header_only, judge, shortfall
from ..subject import Subject
from ..verdict import Note, Row, Verdict
from .library_targets import installed_targets

_NEVER_LIMITING = ("libc6", "libgcc-s", "libstdc++", "libamdhip64")


class BuiltSource(NamedTuple):
    config: Config
    targets: list[Target]
    trees: Mapping[str, str]  # of the packages that are built
    acted: Collection[str]
    excluded: tuple[str, ...]
    override_files: Mapping[str, str]  # by stanza
    alternatives: Mapping[str, Sequence[str]]  # by package: the ordinary paths that lead into its prefixes
    added_conflicts: Mapping[str, Sequence[str]]  # by package: those that its stanza does not have
    architecture: str
    with_copies: Collection[str]  # the stanzas whose generated packages must each work without P
    hip_builds: Collection[str]  # the flavour of each, and "" for the main one


class Measurement(NamedTuple):
    package: Package
    field: str  # the value of X-ROCm-GPU-Architecture


def check_build(source: BuiltSource, request: Request) -> tuple[Verdict, list[Measurement]]:
    check = _Check(source, request)
    check.run()
    return check.verdict, check.measurements


class _Check:
    def __init__(self, source: BuiltSource, request: Request) -> None:
        self.verdict = Verdict()
        self.measurements: list[Measurement] = []
        self._source = source
        self._loading = request.loading
        self._binaries = [binary for binary in source.config.binaries if binary.name in source.trees]
        self._subjects: dict[str, Subject] = {}
        self._thin: dict[str, list[Subject]] = {}  # by stanza. Each stands alone.
        families = [self._read(binary, request.effort) for binary in self._binaries]
        runtimes = RuntimeFinder([package for family in families for package in family], request.place)
        for binary, (parent, *members) in zip(self._binaries, families, strict=True):
            copies, parts = (members, []) if binary.name in source.with_copies else ([], members)
            self._subjects[binary.name] = Subject([parent, *parts], runtimes)
            self._thin[binary.name] = [Subject([copy], runtimes) for copy in copies]
        self._expected = source.targets
        if request.targets:
            everything = [package for subject in self._subjects.values() for package in subject.packages]
            self._expected = list(request.targets(Subject(everything, runtimes)))

    def run(self) -> None:
        acted = [binary for binary in self._binaries if self._acted_in(binary)]
        for binary in self._binaries:
            if binary in acted:
                self._check(binary)
            for subject in self._thin[binary.name]:
                if subject.name in self._source.acted:
                    self._check_thin(subject, self._subjects[binary.name])
        for flavour in sorted(self._source.hip_builds):
            self._require_hip([binary for binary in self._binaries if binary.flavour == flavour], acted)
        self._check_conflicts()

    def _read(self, binary: Binary, effort: Effort) -> list[Package]:
        source = self._source
        override_file = source.override_files.get(binary.name)
        overrides = files.read(override_file) if override_file else ""
        reject_unknown_tags(overrides, override_file or "")
        # They tell which runtime a package of loose kernels or static libraries is for.
        shared_fields = {
            "source": source.config.document.stanzas[0].get("Source"),
            "depends": binary.stanza.get("Depends"),
        }
        packages = []
        for name in [binary.name, *source.config.members(binary.name)]:
            if root := source.trees.get(name):
                package = read_folder(root, effort) if os.path.isdir(root) else Package(root)
                package.fields, package.overrides = {"package": name, **shared_fields}, overrides
                if binary.fallback_for:
                    package.fields[FALLBACK_FIELD.lower()] = binary.fallback_for
                package.exclude([*source.excluded, f"{root}/DEBIAN/"])
                packages.append(package)
        return packages

    def _acted_in(self, binary: Binary) -> list[Package]:
        return [package for package in self._subjects[binary.name].packages if package.name in self._source.acted]

    def _check(self, binary: Binary) -> None:
        subject = self._subjects[binary.name]
        expected = self._expected or subject.held_targets()
        findings = list(judge(subject, expected, loading=self._loading))
        covered = measured_targets(subject, expected)
        libraries: dict[str, list[Target]] = {}
        needed = covered
        if subject.is_host_only() and not self._is_plain_flavour(binary):
            libraries, needed = self._linked_targets(subject), expected
            covered = _as_declared(covered_by_all(libraries.values()))
            self.verdict.rows.append(Row(subject.name, [], covered, Note.HOST_ONLY))
        elif subject.code:
            libraries = self._linked_targets(subject)
            self.verdict.rows.append(Row(subject.name, expected, covered))
        for library, held in sorted(libraries.items()):
            cause = f"This package links to {library}, which is for {' '.join(spelled(held))}, and not for {GPUS}."
            findings += shortfall("dependency-lacks-target", subject.name, needed, held, cause)
        if binary.fallback_for:
            findings += self._gpu_builds_needed_by(binary)
        self.verdict.add(subject, [item for item in findings if item.package in self._source.acted])
        for package in self._acted_in(binary):
            stands_for_all = package.name in (binary.name, Family(binary.name).for_all)
            own = covered if stands_for_all else measured_targets(subject.part(package), expected)
            self.measurements.append(Measurement(package, " ".join(spelled(own))))

    def _gpu_builds_needed_by(self, fallback: Binary) -> Iterator[Finding]:
        """Yields a finding for each package for particular GPUs that a fallback would pull in. Only a build knows."""
        siblings = (self._subjects.keys() - {fallback.fallback_for}) & set(
            first_choices(fallback.stanza.get("Depends"))
        )
        with_code = {name for name in siblings if self._subjects[name].code}
        for name in sorted(with_code.union(self._linked_targets(self._subjects[fallback.name]))):
            yield Finding(
                "rocm-in-fallback", fallback.name, cause=f"This fallback depends on {name}, which is for AMD GPUs."
            )

    def _check_thin(self, subject: Subject, parent: Subject) -> None:
        processor = processor_of(subject.name) or ""
        expected = variants_of(processor, self._source.targets)
        # What stays whole has other GPUs' code, and was reported when it was copied.
        judged = judge(subject, expected, loading=self._loading)
        findings = [item for item in judged if item.tag != "unexpected-target"]
        if parent.code and not subject.may_have_code():
            cause = (
                f"This package has none of the device code of {parent.name}. Do not leave out the step dh_rocm_thin."
            )
            findings.append(finding("missing-target", subject.name, None, cause, expected))
        covered = [target for target in measured_targets(subject, expected) if target.processor == processor]
        self.verdict.add(subject, findings)
        if parent.code:
            self.verdict.rows.append(Row(subject.name, expected, covered))
        self.measurements.append(Measurement(subject.packages[0], " ".join(spelled(covered))))

    def _linked_targets(self, subject: Subject) -> dict[str, list[Target]]:
        """Returns the targets of each library that it depends on, where they are limited."""
        names: set[str] = set()
        for package in subject.packages:
            names |= relations.packages_in(package_files.substvars(package.name).get("shlibs:Depends", ""))
        # Asking dpkg costs more than all the rest of a small package's check.
        others = [name for name in names if name not in self._source.trees and not name.startswith(_NEVER_LIMITING)]
        libraries = installed_targets(others)
        for sibling in names.intersection(self._subjects):
            if targets := measured_targets(self._subjects[sibling], self._expected):
                libraries[sibling] = targets
        return libraries

    def _is_plain_flavour(self, binary: Binary) -> bool:
        return bool(binary.flavour) and binary.flavour not in self._source.hip_builds

    def _require_hip(self, hip: list[Binary], acted: list[Binary]) -> None:
        """Fails a build with no use of a GPU, but not under -A, where the packages with the code are not built."""
        compiled = [binary for binary in hip if not binary.is_arch_all] or hip
        judged = [binary for binary in compiled if binary in acted]
        if not (self._expected and judged):
            return
        blamed = self._subjects[next((binary for binary in judged if binary.is_marked), judged[0]).name]
        subjects = [self._subjects[binary.name] for binary in hip]
        lacks_tests = any(
            each.is_for_tests and each.name not in self._source.trees for each in self._source.config.binaries
        )
        if not any(map(self._is_meant_for_code, hip)) and is_header_only(subjects, lacks_tests=lacks_tests):
            return
        # The kernels may all be in another source's library, which declares its GPUs.
        if backend_was_off(subjects) and not any(map(self._linked_targets, subjects)):
            cause = "No package has device code or uses a ROCm library, so the HIP backend was silently off."
            if archives := [file for each in subjects for file in each.packages[0].unread_archives()]:
                cause = f"No file that was read has device code, and archives such as {archives[0].path} are not read."
            self.verdict.add(blamed, [finding("no-device-code", blamed.name, None, cause, self._expected)])
        elif (
            not hip[0].flavour
            and self._were_builds_identical()
            and not any(subject.may_have_code() for subject in subjects)
        ):
            cause = "Every target's build gave the same files. Code that is embedded as an array is for one at most."
            self.verdict.add(blamed, [finding("identical-builds", blamed.name, None, cause, self._expected)])

    def _is_meant_for_code(self, binary: Binary) -> bool:
        """Returns whether a package should have had device code.

        A package for one architecture that is empty, or is named for a soname, has lost its code.
        """
        paths = self._subjects[binary.name].files
        is_empty = all(path.startswith(("usr/share/doc/", "usr/share/lintian/")) for path in paths)
        return not binary.is_arch_all and (is_empty or bool(re.fullmatch(r"lib.*\d(t64)?", binary.name)))

    def _were_builds_identical(self) -> bool:
        source = self._source
        has_several = source.config.per_target and len({target.processor for target in source.targets}) > 1
        return has_several and bool(source.alternatives) and not any(source.alternatives.values())

    def _check_conflicts(self) -> None:
        claims, owners = {}, {}
        for binary in self._binaries:
            subject, group = self._subjects[binary.name], binary.fallback_for or binary.name
            for package in subject.packages:
                shipped = [(path, "") for path in package.files]
                linked = [(path, group) for path in self._source.alternatives.get(package.name, [])]
                claims[package.name], owners[package.name] = shipped + linked, subject
        stanzas = {stanza.package: stanza for stanza in self._source.config.document.stanzas[1:]}
        for item in conflict_findings(claims, stanzas, self._source.added_conflicts, self._source.architecture):
            self.verdict.add(owners[item.package], [item])


def _as_declared(targets: list[Target]) -> list[Target]:
    """Returns the targets as a package's field names them: gfx90a:xnack- is gfx90a there."""
    plain = dict.fromkeys(Target(target.processor, xnack=target.xnack.strip("-")) for target in targets)
    return [target for target in plain if not target.xnack or Target(target.processor) not in plain]
