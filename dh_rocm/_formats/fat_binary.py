"""A run of plain and compressed bundles: a .hip_fatbin section, or a loose file."""

from .._errors import FormatError
from . import bundle, compressed_bundle
from .model import Contents
from .window import Window

_NVIDIA_MAGIC = b"\x50\xed\x55\xba"


def read_bundles(window: Window, contents: Contents) -> set[int]:
    """Returns the offsets at which bundles start. Drivers align them differently, so padding is skipped."""
    starts: set[int] = set()
    offset = window.skip_padding(0)
    while offset < window.size:
        starts.add(offset)
        rest = window.rest(offset)
        head = rest.peek(0, len(bundle.MAGIC))
        if head == bundle.MAGIC:
            offset += bundle.read_bundle(rest, contents)
        elif head.startswith(compressed_bundle.MAGIC):
            offset += compressed_bundle.read_compressed_bundle(rest, contents)
        elif head.startswith(_NVIDIA_MAGIC) and len(starts) == 1:
            contents.foreign.add("nvptx64-nvidia-cuda")
            break
        else:
            raise FormatError(f"the device code has something other than a bundle at offset {offset}")
        offset = window.skip_padding(offset)
    if window.size and not starts:
        raise FormatError("the device code's section holds only zeros")
    return starts
