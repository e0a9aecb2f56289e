"""Checking installed packages, as the machine would use them."""

from collections.abc import Sequence

from ..._errors import InputError
from ..._gpu.target_list import TargetListError, parse_target_list
from ..._gpu.targets import Target, served_by_any, uncovered, variants_of
from ..._inventory.installed import Database, InstalledFamily, View, installed_prefixes, read_view
from ..._inventory.stores import add_store
from ..._layout.family import processor_of
from ..._layout.paths import is_fallback, prefix_processor
from ..._runtime.finder import RuntimeFinder
from ..._system import root
from ..findings import GPUS, Finding, finding
from ..rules.coverage import measured_targets
from ..rules.judge import Request, judge
from ..subject import Subject
from ..verdict import Note, Row, Verdict
from .advice import as_wrong_choice, for_users
from .library_targets import ROCM_PACKAGE
from .linked import LibraryCheck


def check_installed(names: Sequence[str], request: Request, problems: list[str]) -> Verdict:
    """Judges the named packages or, with no name, every package that uses ROCm."""
    database = Database()
    families = [] if names else list(filter(_uses_rocm, database.families))
    for name in names:
        try:
            families += [family for family in database.named(name) if family not in families]
        except InputError as failure:
            problems.append(str(failure))
    check = _Check(database, request)
    for family in families:
        check.run(family, is_named=bool(names))
    return check.verdict


def _uses_rocm(family: InstalledFamily) -> bool:
    """Returns whether a family is worth checking. Before Debian 14, ROCm's own packages declare nothing."""
    is_split = any(map(processor_of, family.members))
    return bool(family.declared) or is_split or any(map(ROCM_PACKAGE.fullmatch, family.depends))


class _Check:
    def __init__(self, database: Database, request: Request) -> None:
        self.verdict = Verdict()
        self._database = database
        self._request = request
        self._libraries = LibraryCheck(request, self.verdict, database)
        self._done: list[InstalledFamily] = []

    def run(self, family: InstalledFamily, *, is_named: bool) -> None:
        if family in self._done:
            return
        self._done.append(family)
        view = read_view(family, self._request.effort)
        for path, contents in view.package.readable():
            if contents.store:  # another package, or the administrator, may have put it there
                names = [root.outside(f"/{path}"), view.package.real_files[path]]
                add_store(view.package, path, contents.store, names, root.outside("/"), self._request.effort)
        subject = Subject([view.package], RuntimeFinder([view.package], self._request.place))
        asked = self._asked(family, view, subject)
        position = len(self.verdict.rows)
        linked = [view.package.real_files[item.path] for item in subject.items if item.contents.needed_libraries]
        reach = self._libraries.follow(linked, self._request.targets or (lambda _: asked))
        findings = self._findings(family, view, subject, asked)
        programs = [view.package.real_files[item.path] for item in subject.items if item.contents.is_program]
        # A library may count on its program's run path, so only a program can be sure to lack something.
        lacking = self._libraries.follow(programs, self._request.targets or (lambda _: asked))
        findings += lacking.absences(family.name, asked, is_for_this_machine=True)
        own = measured_targets(subject, asked) if subject.may_have_code() else None
        if _goes_by_prefix(view, subject):
            own = _declared_for(family, view)
        note = None
        if _uses_a_fallback(view):
            note = Note.FALLBACK
        elif own is None and not reach.covered:
            note = Note.HOST_ONLY if subject.rocm_users() or reach.uses_rocm else Note.NO_CODE
        if note is Note.NO_CODE and (needed := self._rocm_dependencies(family)):
            note = Note.CODE_ELSEWHERE
            for other in needed:
                self.run(other, is_named=False)
        if note is Note.NO_CODE and asked and (family.declared or is_named):
            cause = "No file has device code or uses a ROCm library."
            findings.append(finding("no-device-code", family.name, None, cause, asked))
        self.verdict.add(subject, for_users(findings, self._request.gpus, subject))
        self.verdict.rows.insert(position, Row(family.name, [] if note else asked, reach.narrowed(own), note))

    def _asked(self, family: InstalledFamily, view: View, subject: Subject) -> list[Target]:
        if not self._request.targets:
            return _own_targets(family, view, subject)
        asked = list(self._request.targets(subject))
        if self._request.gpus and _uses_a_fallback(view):
            # It runs here, and is at fault only for the GPUs that have an installed build of their own.
            return served_by_any(installed_prefixes(family), asked)
        return asked

    def _findings(self, family: InstalledFamily, view: View, subject: Subject, asked: list[Target]) -> list[Finding]:
        findings = list(judge(subject, asked, loading=self._request.loading))
        if _goes_by_prefix(view, subject) and (lacking := uncovered(asked, _declared_for(family, view))):
            kind = "a fallback" if _uses_a_fallback(view) else "for another GPU"
            cause = f"The files in use are {kind}, and have no code for {GPUS}."
            findings.append(finding("missing-target", family.name, None, cause, lacking))
        for index, item in enumerate(findings):
            if item.tag == "missing-target":
                findings[index] = self._explained(item, family, view)
        if view.disconnected:
            cause = "This path leads nowhere, although its package is installed."
            if len(view.disconnected) > 1:
                cause += f" So do {len(view.disconnected) - 1} more paths."
            remedy = f"Connect it again: sudo apt reinstall {' '.join(family.members)}"
            broken = finding("wrong-target-selected", family.name, view.disconnected[0], cause, asked)
            findings.append(broken._replace(own_remedy=remedy))
        return findings

    def _explained(self, item: Finding, family: InstalledFamily, view: View) -> Finding:
        """Returns the finding, with its remedy on this machine.

        A link may lead into the prefix of another family, as a -dev package's does.
        """
        real = view.package.real_files.get(item.path or "")
        processor = prefix_processor((root.inside(real) or "/")[1:]) if real else None
        owner = self._database.owner_of(real) if real and processor else None
        return as_wrong_choice(item, owner or family, processor or view.selected, self._database)

    def _rocm_dependencies(self, family: InstalledFamily) -> list[InstalledFamily]:
        others = [other for other in self._database.families if other != family and _uses_rocm(other)]
        return [other for other in others if not family.depends.isdisjoint([other.name, *other.members])]


def _uses_a_fallback(view: View) -> bool:
    return bool(view.selected and is_fallback(view.selected))


def _goes_by_prefix(view: View, subject: Subject) -> bool:
    """Returns whether only the selected prefix tells which GPU is served.

    Per-target headers and data have no code to tell their GPU by.
    """
    return bool(view.selected) and view.per_target.isdisjoint(item.path for item in subject.code)


def _declared(family: InstalledFamily) -> list[Target]:
    try:
        return list(parse_target_list(family.declared).targets)
    except TargetListError:
        return []


def _declared_for(family: InstalledFamily, view: View) -> list[Target]:
    """Returns the selected processor, with the features that the package declares for it."""
    return [] if _uses_a_fallback(view) else variants_of(view.selected or "", _declared(family))


def _own_targets(family: InstalledFamily, view: View, subject: Subject) -> list[Target]:
    """Returns the targets that the selected files claim to serve, for when there is no GPU to ask about."""
    if view.selected:
        return _declared_for(family, view)
    declared = _declared(family) or subject.implied_targets()
    parts = list(filter(None, map(processor_of, family.members)))
    return served_by_any(parts, declared) if parts else declared
