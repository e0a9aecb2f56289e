"""dh_rocm_check in the sequence: judges the package trees, and measures X-ROCm-GPU-Architecture."""

import os
from collections.abc import Iterator

from .._check.conflicts import conflict_findings
from .._check.coverage import measured_targets
from .._check.dependencies import installed_targets
from .._check.findings import Finding, finding
from .._check.overrides import reject_unknown_tags
from .._check.standalone import TargetChoice
from .._check.subject import Subject
from .._check.verdict import Row, Verdict, judge
from .._control.config import Binary
from .._formats.model import Effort
from .._gpu.targets import Target, is_covered, served_modes, spelled
from .._inventory.folder import read_folder
from .._inventory.package import FIELD, OVERRIDES_FOLDER, Package
from .._layout import family, relations
from .._system import files, state
from . import lintian, package_files
from .call import Call

_NEVER_LIMITING = ("libc6", "libgcc-s", "libstdc++", "libamdhip64")


def check_packages(call: Call, effort: Effort, targets: TargetChoice | None) -> Verdict:
    return _Check(call, effort, targets).run()


class _Check:
    def __init__(self, call: Call, effort: Effort, targets: TargetChoice | None) -> None:
        self._call = call
        self._plan = call.plan()
        self._record = state.Record()
        self._verdict = Verdict()
        self._fields: dict[str, list[Target]] = {}
        self._binaries = [binary for binary in self._plan.config.binaries if binary.name in call.trees]
        self._subjects = {binary.name: self._read(binary, effort) for binary in self._binaries}
        self._expected = list(self._plan.targets.targets if self._plan.targets else ())
        if targets:
            self._expected = list(targets(Subject([p for s in self._subjects.values() for p in s.packages])))

    def run(self) -> Verdict:
        call = self._call
        if not self._plan.builds and not self._expected:
            return self._verdict
        self._plan.require_unchanged()
        self._record.require_whole()
        acted = [b for b in self._binaries if any(p.name in call.acted for p in self._subjects[b.name].packages)]
        for binary in acted:
            self._check(binary, self._subjects[binary.name])
        self._require_hip(acted)
        self._check_conflicts()
        if not call.no_act:
            self._store(acted)
        return self._verdict

    def _read(self, binary: Binary, effort: Effort) -> Subject:
        call = self._call
        source = call.by_package("overrides").get(binary.name)
        overrides = files.read(source) if source else ""
        reject_unknown_tags(overrides, source or "")
        packages = []
        for name in [binary.name, *self._plan.config.members(binary)]:
            if name in call.trees and name not in self._record.unbuilt:
                root = call.trees[name]
                package = read_folder(root, effort) if os.path.isdir(root) else Package(root)
                package.fields, package.overrides = {"package": name}, overrides
                package.exclude([*call.excluded, f"{root}/DEBIAN/"])
                packages.append(package)
        return Subject(packages)

    def _check(self, binary: Binary, subject: Subject) -> None:
        expected = subject.held_targets() if binary.flavour or not self._expected else self._expected
        findings = list(judge(subject, expected))
        covered = measured_targets(subject, expected)
        is_host_only = not binary.flavour and not subject.may_have_code() and bool(subject.rocm_users())
        if subject.code or is_host_only:
            libraries = self._linked_targets(subject)
            findings += _dependency_findings(subject.name, expected if is_host_only else covered, libraries)
            covered = _in_common(list(libraries.values())) if is_host_only else covered
            self._verdict.rows.append(
                Row(subject.name, [] if is_host_only else expected, covered, "host-only" * is_host_only)
            )
        for package in subject.packages:
            is_whole = package.name in (binary.name, family.for_all(binary.name))
            self._fields[package.name] = covered if is_whole else measured_targets(Subject([package]), expected)
        self._verdict.add(subject, (item for item in findings if item.package in self._call.acted))

    def _linked_targets(self, subject: Subject) -> dict[str, list[Target]]:
        depends = (package_files.substvars(package.name).get("shlibs:Depends", "") for package in subject.packages)
        names = relations.packages_in(",".join(depends))
        siblings = {
            name: measured_targets(self._subjects[name], self._expected) for name in names & set(self._subjects)
        }
        # Asking dpkg costs more than all the rest of a small package's check.
        others = {name for name in names - set(self._call.trees) if not name.startswith(_NEVER_LIMITING)}
        return installed_targets(others) | {name: targets for name, targets in siblings.items() if targets}

    def _require_hip(self, acted: list[Binary]) -> None:
        """With -A, the packages that have the code are not built."""
        hip = [binary for binary in self._binaries if not binary.flavour]
        compiled = [binary for binary in hip if not binary.is_arch_all] or hip
        judged = [binary for binary in compiled if binary in acted]
        subjects = [self._subjects[binary.name] for binary in hip]
        if self._expected and judged and not any(s.may_have_code() or s.rocm_users() for s in subjects):
            blamed = next((binary for binary in judged if binary.is_marked), judged[0]).name
            cause = "No package has device code or uses a ROCm library, so the HIP backend was silently off."
            self._verdict.add(self._subjects[blamed], [finding("no-device-code", blamed, None, cause, self._expected)])

    def _check_conflicts(self) -> None:
        config = self._plan.config
        owners = {package.name: subject for subject in self._subjects.values() for package in subject.packages}
        claims = {
            package.name: [(path, "") for path in package.files]
            + [(path, group) for path, group in self._record.links.get(package.name, [])]
            for subject in self._subjects.values()
            for package in subject.packages
        }
        for item in conflict_findings(claims, {stanza.package: stanza for stanza in config.document.stanzas[1:]}):
            self._verdict.add(owners[item.package], [item])

    def _store(self, acted: list[Binary]) -> None:
        for package in (
            p for binary in acted for p in self._subjects[binary.name].packages if p.name in self._call.acted
        ):
            value = " ".join(spelled(self._fields[package.name]))
            self._record.fields.setdefault(package.name, {})[FIELD] = value
            package_files.set_substvars(package.name, {"rocm:GPU-Architecture": value})
            lintian.override_for_device_code(package, self._call.multiarch, has_field=bool(value))
            if package.overrides:
                files.write(f"{self._call.trees[package.name]}/{OVERRIDES_FOLDER}/{package.name}", package.overrides)
        self._record.save()


def _covers(held: list[Target], target: Target) -> bool:
    return is_covered(target, served_modes(frozenset(held), frozenset([target])))


def _in_common(lists: list[list[Target]]) -> list[Target]:
    candidates = {target._replace(sramecc="", xnack=target.xnack.strip("-")) for held in lists for target in held}
    common = {target for target in candidates if all(_covers(held, target) for held in lists)}
    return [target for target in common if not target.xnack or Target(target.processor) not in common]


def _dependency_findings(package: str, targets: list[Target], libraries: dict[str, list[Target]]) -> Iterator[Finding]:
    for library, held in sorted(libraries.items()):
        if lacking := [target for target in targets if not _covers(held, target)]:
            cause = f"It links to {library}, which is for {' '.join(spelled(held))}."
            yield finding("dependency-lacks-target", package, None, cause, lacking)
