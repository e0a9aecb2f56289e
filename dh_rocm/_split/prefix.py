"""Fills a target's prefix: its own files, and a way to each shared one."""

import os
import re
import shutil
import stat
from collections.abc import Iterable
from typing import NamedTuple

from .._errors import Error
from .._layout import family
from .._system import files

# dh_compress renames files in these later on, and no build looks for them in a prefix.
_NOT_MIRRORED = re.compile(r"usr/share/(doc|man|info|fonts|lintian|bug|dh-rocm)/|usr/lib/[^/]+/rocm-targets/")
_HEADER = re.compile(r"(^|/)include/|\.(h|hh|hpp|hxx|cuh|inc|inl|tcc|ipp)$")
_INCLUDE = re.compile(r'^[ \t]*#?[ \t]*include[ \t]*(?:"([^"\n]+)"|([A-Z_]\w*)\s*$)', re.MULTILINE)
_ABSOLUTE = re.compile(r"""(?:(?<=-[IL])|(?<![\w/.}+-]))/usr(?:/[^\s"';:)$]*)?(?![\w.-])""")


class Sorted(NamedTuple):
    """The files of one stanza, by their ordinary paths."""

    root: str
    per_target: dict[str, dict[str, str]]  # each processor's copy
    shared: list[str]

    def mirrored(self) -> list[str]:
        return [path for path in self.shared if path.startswith("usr/") and not _NOT_MIRRORED.match(path)]


def link_target(path: str, text: str) -> str:
    """The ordinary path that a link at `path` leads to."""
    return os.path.normpath(os.path.join("/", os.path.dirname(path), text)).lstrip("/")


def headers_to_copy(packages: Iterable[Sorted]) -> set[str]:
    """GCC resolves a linked header before it looks beside it, and would find the default target's files there."""
    packages = list(packages)
    pending = [os.path.basename(path) for package in packages for path in package.per_target if _HEADER.search(path)]
    if not pending:
        return set()
    includers: dict[str, list[str]] = {}
    for package in packages:
        for path in filter(_HEADER.search, package.mirrored()):
            file = os.path.join(package.root, path)
            for quoted, _ in _INCLUDE.findall(files.read(file)) if not os.path.islink(file) else ():
                includers.setdefault(os.path.basename(quoted), []).append(path)
    copied: set[str] = set()
    pending.append("")  # "#include MACRO" can name anything
    while pending:
        found = set(includers.pop(pending.pop(), [])) - copied
        copied |= found
        pending += map(os.path.basename, found)
    return copied


class Prefix:
    """One processor's prefix, across all the packages of the source."""

    def __init__(self, processor: str, multiarch: str, packages: list[Sorted], copied_headers: set[str]) -> None:
        self.processor = processor
        self.path = family.prefix(multiarch, processor)
        self._copied_headers = copied_headers
        self.own = {path for package in packages for path, copies in package.per_target.items() if processor in copies}
        self._paths = self.own | {path for package in packages for path in package.mirrored()}
        for path in list(self._paths):
            while (path := os.path.dirname(path)) and path not in self._paths:
                self._paths.add(path)

    def fill(self, package: Sorted, holder: str) -> None:
        for path, copies in package.per_target.items():
            if self.processor in copies:
                self._place(path, copies[self.processor], holder, must_copy=True)
                self._keep_changed_mode(path, package, holder)
        for path in package.mirrored():
            self._place(path, os.path.join(package.root, path), holder, must_copy=path in self._copied_headers)

    def _place(self, path: str, source: str, holder: str, *, must_copy: bool) -> None:
        inner = family.in_prefix(path, self.path)
        destination = os.path.join(holder, inner)
        if os.path.lexists(destination):
            raise Error(f"two files of {holder} would both become /{inner}. Install {path} under /usr only.")
        files.make_parent(destination)
        if os.path.islink(source):
            os.symlink(self._link_text(path, os.readlink(source)), destination)
        elif (text := self._relocated(path, source)) is not None:
            files.write(destination, text)
            shutil.copystat(source, destination)
        elif must_copy:
            files.copy(source, destination)
        else:
            os.symlink(_relative(inner, path), destination)

    def _keep_changed_mode(self, path: str, package: Sorted, holder: str) -> None:
        """A hook's chmod reached the stand-in only."""
        now = os.lstat(os.path.join(package.root, path)).st_mode
        destination = os.path.join(holder, family.in_prefix(path, self.path))
        is_changed = now != os.lstat(next(iter(package.per_target[path].values()))).st_mode
        if is_changed and stat.S_ISREG(now) and not os.path.islink(destination):
            os.chmod(destination, stat.S_IMODE(now))

    def _link_text(self, path: str, text: str) -> str:
        """A link stays inside the prefix if it can: at an ordinary path it would find the default target."""
        target = link_target(path, text)
        inner = family.in_prefix(path, self.path)
        return _relative(inner, family.in_prefix(target, self.path) if target in self._paths else target)

    def _relocated(self, path: str, source: str) -> str | None:
        """pkg-config files name /usr outright, and CMake files may name a library so."""
        if not path.endswith((".pc", ".cmake")):
            return None
        movable = self._paths if path.endswith(".pc") else self.own

        def relocate(match: re.Match[str]) -> str:
            ordinary = match[0].strip("/")
            return "/" + family.in_prefix(match[0][1:], self.path) if ordinary in movable else match[0]

        text = files.read(source)
        relocated = _ABSOLUTE.sub(relocate, text)
        return relocated if relocated != text else None


def _relative(link: str, target: str) -> str:
    """Debian Policy wants a link that leaves /usr to be absolute."""
    return os.path.relpath(f"/{target}", f"/{os.path.dirname(link)}") if target.startswith("usr/") else f"/{target}"
