"""A run of plain and compressed bundles: a .hip_fatbin section, or a loose file."""

from .._errors import FormatError
from .._system.jobs import Jobs
from . import bundle, compressed_bundle, limits
from .model import Contents
from .window import Window

_NVIDIA_MAGIC = b"\x50\xed\x55\xba"
_LARGEST_JOB = 8 * limits.MIB  # compressed; it is held in memory while it waits


def read_bundles(window: Window, contents: Contents) -> set[int]:
    """Returns the offsets at which bundles start. Drivers align them differently, so padding is skipped."""
    starts: set[int] = set()
    offset = window.skip_padding(0)
    with Jobs() as jobs:
        while offset < window.size:
            starts.add(offset)
            rest = window.rest(offset)
            if rest.peek(0, len(_NVIDIA_MAGIC)) == _NVIDIA_MAGIC and len(starts) == 1:
                contents.foreign.add("nvptx64-nvidia-cuda")
                break
            offset = window.skip_padding(offset + _read_one(rest, offset, contents, jobs))
        jobs.finish()
    if window.size and not starts:
        raise FormatError("the device code's section holds only zeros")
    return starts


def _read_one(window: Window, offset: int, contents: Contents, jobs: Jobs) -> int:
    """Returns the bundle's length."""
    head = window.peek(0, len(bundle.MAGIC))
    is_compressed = head.startswith(compressed_bundle.MAGIC)
    length = compressed_bundle.length_if_large(window) if is_compressed and contents.effort.whole_payloads else 0
    is_alone = offset == 0 and length == window.size
    if 0 < length <= _LARGEST_JOB and not is_alone:
        what = "a compressed bundle"
        copy = window.part(0, length, what).in_memory(what)  # the file may be a stream
        jobs.start(lambda: _read_apart(copy, contents), contents.absorb)
        limits.enforce_size(contents.decompressed, limits.DECOMPRESSED_PER_FILE, "the decompressed size of the file")
        return length
    jobs.finish()
    if is_compressed:
        return compressed_bundle.read_compressed_bundle(window, contents)
    if head != bundle.MAGIC:
        raise FormatError(f"the device code has something other than a bundle at offset {offset}")
    return bundle.read_bundle(window, contents)


def _read_apart(window: Window, whole: Contents) -> Contents:
    contents = Contents(whole.effort, window.size)
    try:
        compressed_bundle.read_compressed_bundle(window, contents)
    except FormatError as failure:
        contents.error = str(failure)
    return contents
