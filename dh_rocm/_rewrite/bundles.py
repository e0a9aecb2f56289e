"""A run of bundles, with only the entries that some GPUs need."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from struct import Struct
from typing import Any, NamedTuple

from .._errors import Error, FormatError
from .._formats import bundle, compressed_bundle
from .._formats.compressed_bundle import CompressedBundle
from .._formats.spool import Spool
from .._formats.window import Window
from .._gpu.targets import Target, spelled, uncovered
from .._runtime.releases import ANY_RUNTIME, Runtime
from .pieces import Pieces, Scratch, StaysWhole, rounded_up

PAGE = 4096
_HEADER = Struct("<24sQ")
_ENTRY = Struct("<QQQ")
_ZSTD_LEVELS = (3, 19)  # the second only where the first gives more than there was


class Wanted(NamedTuple):
    """The GPUs whose code stays, and the runtime that will choose that code."""

    targets: Sequence[Target]
    runtime: Runtime = ANY_RUNTIME


class Bundle(NamedTuple):
    start: int
    stored: Window
    plain: Window  # of a compressed one, valid only until the next is read
    entries: list[bundle.Entry]
    compression: tuple[int, int] | None  # the version and the method

    def payload(self, entry: bundle.Entry) -> Window:
        return self.plain.part(entry[1], entry[2], "an entry of the bundle")

    def kept_entries(self, wanted: Wanted) -> list[bundle.Entry]:
        """The host's and other vendors' stay."""
        named = {entry: bundle.parse_entry_id(entry[0]) for entry in self.entries}
        for_amd = {entry: target for entry, target in named.items() if isinstance(target, Target)}
        held = [target for (_, _, size), target in for_amd.items() if size]
        if for_amd and (lacking := uncovered(wanted.targets, held)):
            raise Error(f"a translation unit has no code for {' '.join(spelled(lacking))}")
        kept = wanted.runtime.kept(held, wanted.targets, is_plain_bundle=self.compression is None)
        return [entry for entry in self.entries if entry not in for_amd or for_amd[entry] in kept]


class Moved(NamedTuple):
    start: int
    size: int


def read_run(window: Window) -> Iterator[Bundle]:
    offset = window.skip_padding(0)
    with Spool() as spool:
        while offset < window.size:
            plain, compression, length = window.rest(offset), None, 0
            if plain.peek(0, 4) == compressed_bundle.MAGIC:
                packed = CompressedBundle(plain)
                plain = packed.inflate(spool)
                compression, length = (packed.version, packed.method), packed.length
            elif plain.peek(0, len(bundle.MAGIC)) != bundle.MAGIC:
                raise StaysWhole("its device code has something other than a bundle")
            entries, table_end = bundle.read_table(plain, plain.size)
            if any(size and start < table_end for _, start, size in entries):
                raise FormatError("an entry of a bundle overlaps the bundle's table")
            length = length or max(table_end, *(start + size for _, start, size in entries))
            yield Bundle(offset, window.part(offset, length, "the bundle"), plain, entries, compression)
            offset = window.skip_padding(offset + length)


def thin_run(window: Window, address: int, wanted: Wanted, scratch: Scratch) -> tuple[Pieces, dict[int, Moved]]:
    """Also returns where each bundle now is, by its old offset. `address` is where the run is loaded."""
    run, moves = Pieces(), {}
    for old in read_run(window):
        new = _thin_bundle(old, wanted, scratch)
        # Equal bundles are never merged: the runtime tells modules apart by address.
        run.pad_to(rounded_up(address + run.size, _alignment(address + old.start)) - address)
        moves[old.start] = Moved(run.size, new.size)
        run.extend(new)
    if run.size > window.size:
        raise StaysWhole("its code would not be any smaller")
    return run, moves


def _thin_bundle(old: Bundle, wanted: Wanted, scratch: Scratch) -> Pieces:
    kept, new = old.kept_entries(wanted), Pieces()
    if kept == old.entries:
        new.add(old.stored)
    elif old.compression is None:
        # Never compressed here: comgr 7.0.2's cache can return one compressed bundle's code for another.
        new = _plain_bundle(old, kept)
    else:
        plain = _plain_bundle(old, kept)
        for level in _ZSTD_LEVELS:
            new = _compressed_bundle(plain, *old.compression, level, scratch)
            if new.size <= old.stored.size:
                break
    return new


def decoy_for(targets: Sequence[Target], version: int) -> bytes:
    """Returns a compressed bundle that has entries for these targets, and no code in them.

    comgr's faulty cache tells bundles apart by their version, so that must be the real bundle's.
    """
    entries = [(f"hipv4-amdgcn-amd-amdhsa--{target}".encode(), 0, PAGE) for target in targets]
    zeros = Window.of_zeros(PAGE)
    plain = _plain_bundle(Bundle(start=0, stored=zeros, plain=zeros, entries=entries, compression=None), entries)
    with closing(Scratch()) as scratch:
        return b"".join(_compressed_bundle(plain, version, compressed_bundle.ZSTD, _ZSTD_LEVELS[0], scratch).chunks())


def _plain_bundle(old: Bundle, entries: list[bundle.Entry]) -> Pieces:
    end = _HEADER.size + sum(_ENTRY.size + len(entry_id) for entry_id, _, _ in entries)
    offsets = {}
    for entry in sorted(entries, key=lambda entry: entry[1:]):
        offsets[entry] = rounded_up(end, _alignment(entry[1]))
        end = offsets[entry] + entry[2]
    rows = (_ENTRY.pack(offsets[entry], entry[2], len(entry[0])) + entry[0] for entry in entries)
    new = Pieces()
    new.add(Window.of_bytes(_HEADER.pack(bundle.MAGIC, len(entries)) + b"".join(rows)))
    for entry, offset in offsets.items():
        new.pad_to(offset)
        new.add(old.payload(entry))
    return new


def _compressed_bundle(plain: Pieces, version: int, method: int, level: int, scratch: Scratch) -> Pieces:
    checksum = hashlib.md5(usedforsecurity=False)
    compressor = _compressor(method, level, plain.size)

    def compressed() -> Iterator[bytes]:
        for chunk in plain.chunks():
            checksum.update(chunk)
            yield compressor.compress(chunk)
        yield compressor.flush()

    data = scratch.store(compressed())
    sizes = compressed_bundle.SIZES[version]
    total = [compressed_bundle.PREFIX.size + sizes.size + data.size] if version > 1 else []
    header = compressed_bundle.PREFIX.pack(compressed_bundle.MAGIC, version, method)
    new = Pieces()
    new.add(Window.of_bytes(header + sizes.pack(*total, plain.size, checksum.digest()[:8])))
    new.add(data)
    return new


def _compressor(method: int, level: int, size: int) -> Any:
    if method == compressed_bundle.ZLIB:
        return zlib.compressobj(min(level * 2, 9))
    import zstandard

    return zstandard.ZstdCompressor(level).compressobj(size)


def _alignment(position: int) -> int:
    """The alignment that a position has, up to a page."""
    return min(position & -position, PAGE) or PAGE
