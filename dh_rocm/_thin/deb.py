"""Makes a thin drop-in from a finished .deb. Nothing is unpacked to its own path, and no root is needed."""

import hashlib
import io
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

from debian.deb822 import Deb822

from .._check.subject import Subject
from .._control import lintian
from .._control.fields import spelled_by_dpkg
from .._control.package_files import SCRIPTS
from .._errors import Error
from .._formats import ar
from .._formats.spool import Spool
from .._formats.tar import TarStream
from .._formats.window import Window
from .._gpu.targets import Target, in_order, spelled
from .._inventory.archive import inner_path
from .._inventory.folder import opened
from .._inventory.package import FIELD, Package, Progress
from .._layout import drop_in, relations
from .._layout.paths import parents
from .packed import Repacker, add_to_tar, changed, summed
from .selection import Selection, is_per_gpu_already


class ThinDeb(Repacker):
    def __init__(
        self, package: Package, selection: Selection, targets: Sequence[Target], progress: Progress | None
    ) -> None:
        stands_in = drop_in.stands_in_for(package.fields)
        if is_per_gpu_already(package):
            raise Error(f"{package.name} is built or split per GPU already. Install your GPU's package alone instead.")
        if not Subject([package]).code:
            raise Error(f"{package.name} has no device code to leave out. Use it as it is.")
        super().__init__(package, selection, progress)
        self._targets = in_order(targets)
        self._parent = stands_in[0] if stands_in else package.name
        self._processors = list(dict.fromkeys(target.processor for target in self._targets))
        self.name = "-".join([self._parent, *self._processors])
        self._checksums: dict[str, str] = {}
        self._installed_size = 0

    @property
    def file_name(self) -> str:
        fields = self._package.fields
        name = f"{self.name}_{fields.get('version', '').rpartition(':')[2]}_{fields.get('architecture', '')}.deb"
        return name.replace("/", "_")

    def write(self, output: str | None) -> None:
        with opened(self._package.origin) as window, tempfile.TemporaryFile() as data:
            members = {name.partition(".")[0]: body for name, body in reversed(list(ar.members(window))) if body}
            with _archive(data if output else None) as archive:
                self._copy_data(members["data"], archive)
            if output:
                with open(output, "xb") as file, tempfile.TemporaryFile() as control:
                    with _archive(control) as archive:
                        self._copy_control(members["control"], archive)
                    parts = {"debian-binary": io.BytesIO(b"2.0\n"), "control.tar.xz": control, "data.tar.xz": data}
                    _write_ar(file, parts)

    def _copy_data(self, body: Window, archive: tarfile.TarFile) -> None:
        stream = TarStream(body)
        thinned = self.report.selection.thinned
        overrides, newest = "", 0
        with Spool() as spool:
            for member in stream.members():
                path, newest = inner_path(member.name), max(newest, int(member.mtime))
                self._progress(path)
                if path in self._dropped:
                    continue
                if path in thinned and member.isreg():
                    with self._thin_or_whole(path, spool.window(stream.take(member.size), member.size)) as result:
                        self._add(archive, changed(member, size=result.size), result.chunks())
                elif path == f"{lintian.FOLDER}/{self._package.name}" and member.isreg():
                    overrides = os.fsdecode(stream.read(member.size))
                elif not self._add_own_description(archive, member, stream):
                    self._add(archive, member, stream.take(member.size))
        self._add_lintian_overrides(archive, overrides, {*self._package.files, *self._package.folders}, newest)

    def _add_own_description(self, archive: tarfile.TarFile, member: tarfile.TarInfo, stream: TarStream) -> bool:
        """Copies a document under the thin package's name, and returns whether it was one.

        Debian Policy wants a copyright file and a changelog under each package's own name.
        """
        documents, path = f"usr/share/doc/{self._package.name}", inner_path(member.name)
        is_required = path.startswith((f"{documents}/copyright", f"{documents}/changelog")) and path.count("/") == 4
        if member.islnk() or not (is_required or path == documents):
            return False
        data = stream.read(member.size)
        if self._package.name == self._parent:
            self._add(archive, member, [data])
        self._add(archive, changed(member, name=f"./usr/share/doc/{self.name}{path.removeprefix(documents)}"), [data])
        return True

    def _add_lintian_overrides(self, archive: tarfile.TarFile, text: str, paths: Collection[str], time: int) -> None:
        tags: dict[str, Sequence[str]] = dict.fromkeys(drop_in.lintian_tags(self._parent, paths), lintian.ANY_CONTEXT)
        tags["unknown-field"] = [spelled_by_dpkg(FIELD)]
        text = drop_in.readdressed_overrides(text, self._package.name, self.name)
        data = os.fsencode(lintian.with_overrides(text, self.name, self._parent, tags))
        path = f"{lintian.FOLDER}/{self.name}"
        file = changed(tarfile.TarInfo(f"./{path}"), uname="root", gname="root", mtime=time)
        for folder in parents(path):
            if folder not in paths:
                self._add(archive, changed(file, name=f"./{folder}", type=tarfile.DIRTYPE, mode=0o755), [])
        self._add(archive, changed(file, size=len(data)), [data])

    def _add(self, archive: tarfile.TarFile, member: tarfile.TarInfo, chunks: Iterable[bytes | memoryview]) -> None:
        checksum = hashlib.md5(usedforsecurity=False)
        add_to_tar(archive, member, summed(chunks, checksum))
        path = inner_path(member.name)
        if member.isreg():
            self._checksums[path] = checksum.hexdigest()
        elif member.islnk():
            self._checksums[path] = self._checksums[inner_path(member.linkname)]
        if not member.islnk():
            self._installed_size += -(-member.size // 1024) if member.isreg() else 1

    def _copy_control(self, body: Window, archive: tarfile.TarFile) -> None:
        stream = TarStream(body)
        members = {inner_path(member.name): (member, stream.read(member.size)) for member in stream.members()}
        members.setdefault("md5sums", (changed(members["control"][0], name="./md5sums"), b""))
        conffiles = os.fsdecode(members["conffiles"][1]).split("\n") if "conffiles" in members else []
        for name, (member, data) in members.items():
            text = os.fsdecode(data)
            if name == "control":
                text = self._control(text)
            elif name == "md5sums":
                listed = {path: digest for path, digest in self._checksums.items() if f"/{path}" not in conffiles}
                text = "".join(f"{digest}  {path}\n" for path, digest in sorted(listed.items()))
            elif name in SCRIPTS:
                text = drop_in.readdressed_script(text, self._package.name, self.name)
            data = os.fsencode(text)
            archive.addfile(changed(member, size=len(data)), io.BytesIO(data) if member.isreg() else None)

    def _control(self, text: str) -> str:
        control = Deb822(text.split("\n"))
        control.setdefault("Source", self._parent)
        control["Package"] = self.name
        control["Installed-Size"] = str(self._installed_size)
        for field in {"Breaks", "Conflicts", "Replaces"}.intersection(control):  # P may name this very package
            control[field] = ", ".join(relations.without({self.name}, relations.clauses(control[field])))
            if not control[field]:
                del control[field]
        for field, clauses in drop_in.own_relations(self._parent, control.get("Version", "")).items():
            control[field] = relations.merged(control.get(field, ""), clauses)
        control.pop(FIELD, None)
        control[spelled_by_dpkg(FIELD)] = " ".join(spelled(self._targets))
        synopsis, newline, description = control.get("Description", "").partition("\n")
        synopsis = re.sub(r" - (gfx\S+ )+only$", "", synopsis)  # the input may be thin already
        control["Description"] = f"{synopsis} - {' '.join(self._processors)} only{newline}{description}"
        return control.dump()


@contextmanager
def _archive(file: IO[bytes] | None) -> Iterator[tarfile.TarFile]:
    """Opens a tar archive that is compressed into the file, on all cores."""
    if file and not shutil.which("xz"):
        raise Error("xz is not installed. Install xz-utils.")
    command = ["xz", "-6", "-T0"] if file else ["cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=file or subprocess.DEVNULL) as process:
        with (
            suppress(BrokenPipeError),
            tarfile.open(fileobj=process.stdin, mode="w|", format=tarfile.GNU_FORMAT) as archive,
        ):
            yield archive
        process.communicate()
    if process.returncode:
        raise Error("xz could not write the package. Set TMPDIR to a folder with room for it.")


def _write_ar(file: IO[bytes], members: dict[str, Any]) -> None:
    file.write(ar.MAGIC)
    for name, content in members.items():
        size = content.seek(0, os.SEEK_END)
        file.write(f"{name:<16}{0:<12}{0:<6}{0:<6}{100644:<8}{size:<10}`\n".encode())
        content.seek(0)
        shutil.copyfileobj(content, file)
        file.write(b"\n" * (size % 2))
