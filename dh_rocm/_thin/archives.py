"""Thin copies of wheels, zip files and tarballs, with the members in their old order."""

import base64
import csv
import hashlib
import io
import os
import shutil
import tarfile
import zipfile

from .._errors import InputError
from .._formats.compression import compressing_like
from .._formats.model import Effort
from .._formats.spool import Spool
from .._formats.tar import GNU_EXTRAS, TarStream
from .._formats.zip import Zip, extra_fields, has_unicode_name, name_of
from .._inventory.archive import inner_path, is_wheels_record, read_archive
from .._inventory.folder import opened
from .packed import Chunks, Repacker, add_to_tar, changed, summed
from .report import REMOVED, Outcome


class _ThinArchive(Repacker):
    def _finish(self, output: str) -> None:
        """Reads the new archive back. It must be sound, and lack only the members that the report names."""
        expected = self._package.files.keys() - set(self.report.paths(REMOVED))
        try:
            with opened(output) as window:
                written = read_archive(output, window, self._package.packing, Effort())
        except InputError:
            raise self._refusal("its thin copy could not be read back") from None
        if written.error or written.files.keys() != expected:
            raise self._refusal("its thin copy did not verify")
        shutil.copymode(self._file, output)


class ThinTarball(_ThinArchive):
    """It is compressed in the same way as its original."""

    def write(self, output: str | None) -> None:
        with opened(self._file) as window, open(output or os.devnull, "wb") as file:
            writer = compressing_like(window, file) if output else file
            with writer as stream, tarfile.open(fileobj=stream, mode="w|", format=tarfile.PAX_FORMAT) as archive:
                self._copy_members(TarStream(window, is_package=False), archive)
        if output:
            self._finish(output)

    def _copy_members(self, stream: TarStream, archive: tarfile.TarFile) -> None:
        with Spool() as spool:
            for member in stream.members():
                path = inner_path(member.name)
                self._progress(path)
                if member.type in GNU_EXTRAS:
                    raise self._refusal("it is an incremental or a labelled archive of GNU tar")
                if path in self.report.selection.thinned and member.isreg():
                    with self._thin_or_whole(path, spool.window(stream.take(member.size), member.size)) as result:
                        add_to_tar(archive, changed(member, size=result.size), result.chunks())
                elif path not in self._dropped:
                    add_to_tar(archive, member, stream.take(member.size))


class ThinZip(_ThinArchive):
    """A wheel gets a new RECORD, as its last member."""

    def write(self, output: str | None) -> None:
        with opened(self._file) as window:
            source = Zip(window)
            if not all(map(has_unicode_name, source.members)):
                raise self._refusal("it has names that are not in UTF-8")
            if output is None:
                self._copy_members(source, None)
                return
            with open(output, "xb") as file:
                file.writelines(source.preamble.chunks())
                with zipfile.ZipFile(file, "w") as archive:
                    archive.comment = source.comment
                    self._copy_members(source, archive)
        self._finish(output)

    def _copy_members(self, source: Zip, archive: zipfile.ZipFile | None) -> None:
        members = [(inner_path(name_of(member)), member) for member in source.members]
        records = {path: member for path, member in members if is_wheels_record(path)}
        record_path = min(records) if len(records) == 1 else None  # several make an environment, and no wheel
        rows = []
        with Spool() as spool:
            for path, member in members:
                self._progress(path)
                if record_path and path in (f"{record_path}.jws", f"{record_path}.p7s"):
                    reason = "it signs the old RECORD"
                    self.report.outcomes.append(Outcome(path, REMOVED, member.file_size, 0, reason))
                elif path in self.report.selection.thinned:
                    with self._thin_or_whole(path, spool.window(source.pieces(member), member.file_size)) as result:
                        rows += _add(archive, member, result.size, result.chunks())
                elif path not in self._dropped and path != record_path:
                    rows += _add(archive, member, member.file_size, source.pieces(member))
        if record_path:
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows([*rows, (record_path, "", "")])
            data = text.getvalue().encode()
            _add(archive, records[record_path], len(data), [data])


def _add(
    archive: zipfile.ZipFile | None, original: zipfile.ZipInfo, size: int, chunks: Chunks
) -> list[tuple[str, str, int]]:
    """Writes a member with its original's attributes. Returns its row of RECORD, which a folder lacks."""
    if archive is None:
        return []
    member = zipfile.ZipInfo(name_of(original), original.date_time)
    member.create_system, member.external_attr = original.create_system, original.external_attr
    member.compress_type, member.comment, member.file_size = original.compress_type, original.comment, size
    member.extra = extra_fields(original)
    checksum = hashlib.sha256()
    with archive.open(member, "w") as file:
        file.writelines(summed(chunks, checksum))
    digest = base64.urlsafe_b64encode(checksum.digest()).decode().rstrip("=")
    return [] if member.filename.endswith("/") else [(member.filename, f"sha256={digest}", size)]
