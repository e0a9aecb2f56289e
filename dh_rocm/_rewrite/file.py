"""Thins one program, shared library or loose bundle."""

import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from .._errors import FormatError
from .._formats import elf
from .._formats.window import Window
from .bundles import PAGE, Wanted, thin_run
from .cut import with_new_section
from .image import Image
from .pieces import Pieces, Scratch, StaysWhole
from .references import References
from .verify import verify_linked, verify_run


class Rewrite(NamedTuple):
    original: Window
    wanted: Wanted
    pieces: Pieces

    def write_to(self, descriptor: int, *, with_holes: bool = False) -> None:
        """Writes into an empty file, which is then read back. Raises StaysWhole if that does not verify."""
        self.pieces.write_to(descriptor, with_holes=with_holes)
        self._verify(Window.of_file(descriptor, self.pieces.size))

    def rehearse(self) -> None:
        """Verifies what would be written."""
        self._verify(self.pieces.as_window())

    def _verify(self, written: Window) -> None:
        try:
            if _is_elf(self.original):
                verify_linked(Image(self.original), Image(written), self.wanted, self.pieces.patches)
            else:
                verify_run(self.original, written, self.wanted)
        except (FormatError, StaysWhole) as failure:
            raise StaysWhole(f"its thin copy did not verify ({failure})") from None


@contextmanager
def rewrite_of(window: Window, wanted: Wanted) -> Iterator[Rewrite]:
    """Raises StaysWhole for a file that is not understood, and Error for one that lacks a target.

    Damage is for the readers to find beforehand. They accept some layouts that the rewriter cannot follow.
    """
    with closing(Scratch()) as scratch:
        try:
            pieces = _linked(window, wanted, scratch) if _is_elf(window) else thin_run(window, 0, wanted, scratch)[0]
        except (struct.error, OverflowError):
            raise StaysWhole("an address or a size in its ELF tables is out of range") from None
        except FormatError as failure:
            raise StaysWhole(f"its layout is not understood ({failure})") from None
        yield Rewrite(window, wanted, pieces)


def _linked(window: Window, wanted: Wanted, scratch: Scratch) -> Pieces:
    image = Image(window)
    references = References(image)
    section = references.section
    content, moves = thin_run(image.data(section), section.address, wanted, scratch)
    # The runtime copies a page from each bundle's start, however short the bundle is.
    last_start = max((moved.start for moved in moves.values()), default=0)
    content.pad_to(min(last_start + PAGE, section.size))
    return with_new_section(image, image.index_of(b".hip_fatbin"), content, references.patches(moves, content.size))


def _is_elf(window: Window) -> bool:
    return window.peek(0, len(elf.MAGIC)) == elf.MAGIC
