"""The files of one input, as read."""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from .._errors import FormatError
from .._formats.any_file import ARCHIVE, CODE_OBJECT, HOST_ELF
from .._formats.model import Contents, Effort
from .._gpu.file_names import naming
from .._gpu.kernel_stores import is_store_data
from .._layout.paths import link_target
from .._system.root import LONGEST_CHAIN
from .file import WITHOUT_DATA
from .file import File as File

OVERRIDES_FOLDER = "usr/share/dh-rocm/overrides"
FIELD = "X-ROCm-GPU-Architecture"
FALLBACK_FIELD = "X-ROCm-Fallback-For"  # a built package has it only if it joins that package's group
UNPACK_IT = "If it is sound, unpack it and give the folder."  # the remedy for an archive that is past a limit

Progress = Callable[[str], None]


class Package:
    """A .deb, another archive, a folder, or files that were named one by one."""

    def __init__(self, origin: str, *, is_loose: bool = False) -> None:
        self.origin = origin
        self.is_loose = is_loose
        self.packing = ""  # the kind of archive that it is
        self.is_bystander = False  # it is not judged: a folder that only holds packages, or a wheel in one with no code
        self.was_found = False  # it lay in a folder that was given, and was not named itself
        self.fields: dict[str, str] = {}  # of a .deb's control file, by lower-case name
        self.files: dict[str, File] = {}
        self.folders: set[str] = set()  # as far as the input lists them
        self.excluded: dict[str, File] = {}  # they are there, and are not judged
        self.store_folders: dict[str, str] = {}  # by library: the folder that it opens, if that was sought on disk
        self.hard_links: dict[str, str] = {}  # in a tar archive: the first name of each later one
        self.repeated: list[str] = []  # the paths that an archive has more than once
        self.real_files: dict[str, str] = {}  # of an installed package: what each path leads to
        self.skipped: list[str] = []  # in a folder: what the reader was told to leave out
        self.overrides = ""
        self.error: str | None = None  # why the files could not be read to the end

    @property
    def name(self) -> str:
        return self.fields.get("package", self.origin)

    def add(self, file: File) -> None:
        self.files[file.path] = file

    def file_on_disk(self, path: str) -> str | None:
        """Returns the name under which a file can be opened, or None for a member of an archive."""
        if self.packing:
            return None
        return path if self.is_loose else self.real_files.get(path, f"{self.origin}/{path}")

    def identity_of(self, path: str) -> object:
        """Returns what is the same for the paths that are hard links to one file."""
        if on_disk := self.file_on_disk(path):
            with suppress(OSError):
                status = os.lstat(on_disk)
                return status.st_dev, status.st_ino
        return self.hard_links.get(path, path)

    def exclude(self, texts: Collection[str]) -> None:
        """As debhelper's -X does."""
        root = "" if self.is_loose or self.packing else f"{self.origin}/"
        self.exclude_where(lambda path: any(text in root + path for text in texts))

    def exclude_where(self, is_excluded: Callable[[str], bool]) -> None:
        self.excluded = self.excluded | {path: file for path, file in self.files.items() if is_excluded(path)}
        self.files = {path: file for path, file in self.files.items() if path not in self.excluded}

    def readable(self) -> list[tuple[str, Contents]]:
        return [(path, file.contents) for path, file in sorted(self.files.items()) if file.contents is not None]

    def unread_archives(self) -> list[File]:
        return sorted((file for file in self.files.values() if file.archive), key=lambda file: file.path)

    def unread_kernels(self) -> dict[str, frozenset[str]]:
        """Returns aotriton's and MIOpen's files, whose formats are not read, with the processors that they name."""
        found = {}
        for path, file in self.files.items():
            named = naming(path) if file.looks_like not in ("", *WITHOUT_DATA) else None
            if named and is_store_data(path, is_beside_kernels=False):
                found[path] = named.processors
        return found

    def binaries_where(self, test: Callable[[Contents], bool]) -> list[str]:
        """ELF files and archives. A folder that has no others stands for its own, which keeps the list short."""
        forms = (HOST_ELF, CODE_OBJECT, ARCHIVE)
        binaries = [(path, contents) for path, contents in self.readable() if contents.form in forms]
        results = {path: test(contents) for path, contents in binaries if not contents.is_wrapped}
        mixed = {""}
        for path in (path for path, passes in results.items() if not passes):
            while (path := os.path.dirname(path)) not in mixed:
                mixed.add(path)
        chosen = (path for path, passes in results.items() if passes)
        return list(dict.fromkeys(p if os.path.dirname(p) in mixed else f"{os.path.dirname(p)}/" for p in chosen))

    def resolve_thin_archives(self) -> None:
        """Members are looked up among this package's files, so that none leads outside it."""
        for path, contents in self.readable():
            adopt_thin_members(path, contents, self._follow_links)

    def _follow_links(self, path: str) -> File | None:
        file = self.files.get(end_of_link(self.files, os.path.normpath(path)))
        return file if file and file.link is None else None


def end_of_link(files: Mapping[str, File], path: str) -> str:
    """The path itself, if it is no link."""
    for _ in range(LONGEST_CHAIN):
        file = files.get(path)
        if file is None or file.link is None:
            break
        path = link_target(path, file.link)
    return path


def adopt_thin_members(path: str, contents: Contents, find: Callable[[str], File | None]) -> None:
    for name in contents.thin_members:
        member = find(os.path.join(os.path.dirname(path), name))
        found = (member.contents if member else None) or Contents(Effort())
        try:
            if member is None or found.thin_members:
                raise FormatError("the thin archive refers to it, but it is not a file of this input")
            for unit in found.units:
                contents.add_unit(unit._replace(name=name, extent=None))
            contents.foreign |= found.foreign
            contents.calls_rocm |= found.calls_rocm
            if found.error:
                raise FormatError(found.error)
        except FormatError as failure:
            contents.error = f"member {name}: {failure}"
            return
