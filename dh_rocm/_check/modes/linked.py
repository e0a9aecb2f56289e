"""Judges the libraries that a program needs, since its kernels may all be there."""

import os
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..._errors import InputError
from ..._formats.any_file import LOOSE_FORMS
from ..._gpu.file_names import naming
from ..._gpu.targets import Target, covered_by_all
from ..._inventory.file import unreadable
from ..._inventory.inputs import read_loose
from ..._inventory.installed import Database, InstalledFamily, read_view
from ..._inventory.libraries import needed_libraries
from ..._inventory.package import Package
from ..._inventory.stores import add_store, store_beside
from ..._layout.paths import prefix_processor
from ..._runtime.finder import Place, RuntimeFinder
from ..._system import root
from ..findings import ERROR, Finding, finding
from ..rules.coverage import measured_targets
from ..rules.duties import Question
from ..rules.judge import Request, TargetChoice, judge
from ..rules.stores import store_findings
from ..subject import ROCM_LIBRARY, Subject
from ..verdict import Row, Verdict
from .advice import as_wrong_choice, for_users

# A library's other warnings are for its own maintainer.
_WORTH_KNOWING = ("runtime-lacks-gpu", "not-loaded", "unsafe-compression", "missing-kernel-store")


class Reach(NamedTuple):
    """What some linked files get from their libraries."""

    covered: list[list[Target]]  # by each library that has device code
    missing: list[str]  # the names that were not found
    uses_rocm: bool

    def narrowed(self, own: list[Target] | None) -> list[Target]:
        """Returns the targets that the files' own code, if they have any, and every library cover."""
        return covered_by_all(self.covered if own is None else [own, *self.covered])

    def absences(self, package: str, asked: Iterable[Target], *, is_for_this_machine: bool) -> list[Finding]:
        if not self.missing:
            return []
        cause = f"This file needs {' '.join(self.missing)}, which the loader does not find here."
        remedy = "Install what provides that, or name its folder in LD_LIBRARY_PATH."
        tag = "missing-target" if is_for_this_machine else "parts-not-checked"
        return [finding(tag, package, None, cause, asked)._replace(own_remedy=remedy)]


class LibraryCheck:
    """Each library is read once, and gets a row of its own."""

    def __init__(self, request: Request, verdict: Verdict, database: Database | None = None) -> None:
        self._request = request
        self._verdict = verdict
        self._database = database or Database()
        self._subjects: dict[str, Subject] = {}

    def follow(self, files: Collection[str], targets: TargetChoice | None) -> Reach:
        """Judges the libraries that the files need. Without `targets`, they are only measured."""
        needs = list(map(needed_libraries, files))
        found = {library: name for each in needs for library, name in each.found.items() if library not in files}
        missing = list(dict.fromkeys(name for each in needs for name in each.missing))
        subjects = [self._subject(library, name) for library, name in found.items()]
        covered = []
        for subject in subjects:
            if subject.may_have_code():
                covered.append(self._judge(subject, targets))
            elif any(item.contents.store for item in subject.items):
                covered += self._judge_store(subject, targets)
        # ROCm's libraries use each other, whether or not anything calls them.
        others = [subject for subject in subjects if not ROCM_LIBRARY.search(subject.name)]
        return Reach(covered, missing, any(subject.rocm_users() for subject in others))

    def _subject(self, library: str, found_as: str) -> Subject:
        if library not in self._subjects:
            self._subjects[library] = self._read(library, found_as)
        return self._subjects[library]

    def _read(self, library: str, found_as: str) -> Subject:
        """Returns a library with the files that it may open, whether or not dpkg owns them."""
        effort = self._request.effort
        try:
            package = read_loose(library, effort)
        except InputError as failure:
            package = Package(library, is_loose=True)
            package.add(unreadable(library, str(failure)))
        subject = self._found_here([package])
        use = next((item.contents.store for item in subject.items if item.path == library), None)
        is_for_gpus = subject.may_have_code() or subject.rocm_users() or ROCM_LIBRARY.search(library) or use
        owner = self._database.owner_of(library) if is_for_gpus else None
        if owner is None:
            return self._found_here([package, store_beside(package, found_as, effort)]) if use else subject
        kernels = self._kernels_of(owner)
        if use:
            add_store(kernels, library, use, [found_as, library], root.outside("/"), effort)
        return self._found_here([package, kernels])

    def _found_here(self, packages: list[Package]) -> Subject:
        """Returns a subject for libraries that this machine's loader has found. They get this machine's runtime too."""
        place = Place.HERE if self._request.place is Place.ANYWHERE else self._request.place
        return Subject(packages, RuntimeFinder(packages, place))

    def _kernels_of(self, owner: InstalledFamily) -> Package:
        """Returns the loose files that the library may open, and the package's overrides."""
        package = read_view(owner, self._request.effort, _may_be_opened).package
        for path, contents in package.readable():
            if contents.form not in LOOSE_FORMS and not contents.error:
                del package.files[path]
        return package

    def _judge(self, subject: Subject, targets: TargetChoice | None) -> list[Target]:
        asked = list(targets(subject)) if targets else []
        row = Row(subject.name, asked, measured_targets(subject, asked))
        if row in self._verdict.rows:
            return self._verdict.covered(row)
        judged = judge(subject, asked or subject.held_targets(), loading=self._request.loading)
        findings = [item for item in judged if item.severity == ERROR or item.tag in _WORTH_KNOWING]
        if owner := self._database.owner_of(subject.name) if findings else None:
            selected = prefix_processor((root.inside(subject.name) or "/")[1:])
            for index, item in enumerate(findings):
                if item.tag == "missing-target":
                    findings[index] = as_wrong_choice(item, owner, selected, self._database)
        self._verdict.add(subject, for_users(findings, self._request.gpus, subject))
        self._verdict.rows.append(row)
        return self._verdict.covered(row)

    def _judge_store(self, subject: Subject, targets: TargetChoice | None) -> list[list[Target]]:
        """Judges a library in which no code was read. It covers nothing if it is of no use without its store."""
        asked = list(targets(subject)) if targets else []
        findings = list(store_findings(Question(subject, asked)))
        self._verdict.add(subject, for_users(findings, self._request.gpus, subject))
        if not any(item.severity == ERROR for item in findings):
            return []
        if (row := Row(subject.name, asked, [])) not in self._verdict.rows:
            self._verdict.rows.append(row)
        return [[]]


def _may_be_opened(path: str) -> bool:
    is_kernel = bool(naming(path)) or path.endswith((".co", ".hsaco", ".kpack"))
    return (is_kernel and ".so" not in os.path.basename(path)) or path.startswith("usr/share/dh-rocm/")
