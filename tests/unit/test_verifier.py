"""Each check of the thinning verifier refuses a result that has that one fault."""

import re
from struct import Struct

import pytest
from support import synthetic
from support.thin import units

from dh_rocm._errors import FormatError
from dh_rocm._formats.elf import PF_W
from dh_rocm._formats.window import Window
from dh_rocm._gpu.targets import Target
from dh_rocm._rewrite.bundles import Wanted
from dh_rocm._rewrite.file import rewrite_of
from dh_rocm._rewrite.image import SECTION, SEGMENT, Image
from dh_rocm._rewrite.verify import verify_linked, verify_run

pytestmark = pytest.mark.xdist_group("verifier")
WANTED = Wanted([Target("gfx90a")])
KEPT, OTHER = synthetic.code_object(), synthetic.code_object(flags=0x536)
FAT, THIN = synthetic.bundle({"gfx90a": KEPT, "gfx1030": OTHER}), synthetic.bundle({"gfx90a": KEPT})
RELOCATION = Struct("<QQq")


def refused(what):
    return pytest.raises(FormatError, match=f"^{re.escape(what)} would not be as it was")


@pytest.mark.parametrize(
    ("result", "what"),
    [
        (THIN.ljust(4096, b"\0") + THIN, "the number of bundles"),
        (synthetic.compressed(THIN), "the compression of a bundle"),
        (FAT, "the entries of a bundle"),
        (THIN[:-1] + b"!", "a code object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_bundle(result, what):
    assert verify_run(Window.of_bytes(FAT), Window.of_bytes(THIN), WANTED) == {0: 0}
    with refused(what):
        verify_run(Window.of_bytes(FAT), Window.of_bytes(result), WANTED)


class ThinLibrary:
    """A sound result, with ways to damage it."""

    def __init__(self, fat, data, patches):
        self.fat, self.data, self.patches = fat, bytearray(data), patches
        self.image = Image(Window.of_bytes(data))

    def verify(self):
        verify_linked(Image(Window.of_bytes(self.fat)), Image(Window.of_bytes(bytes(self.data))), WANTED, self.patches)

    def section(self, name):
        return self.image.sections[self.image.index_of(name)]

    def change_section(self, name, **fields):
        offset = self.image.header.sections_offset + self.image.index_of(name) * SECTION.size
        SECTION.pack_into(self.data, offset, *self.section(name)._replace(**fields))

    def change_segment(self, segment, **fields):
        offset = self.image.header.segments_offset + self.image.segments.index(segment) * SEGMENT.size
        SEGMENT.pack_into(self.data, offset, *segment._replace(**fields))


@pytest.fixture(scope="module")
def thinned(cc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("verifier")
    host = cc.c('const char words[] = "host data";', "-c")
    fat = cc.make("gcc", "-shared", *units(cc, folder, "gfx90a gfx1030", count=2), host).read_bytes()
    with rewrite_of(Window.of_bytes(fat), WANTED) as rewrite, open(folder / "thin", "w+b") as file:
        rewrite.write_to(file.fileno())
        return fat, (folder / "thin").read_bytes(), rewrite.pieces.patches


@pytest.fixture
def library(thinned):
    sound = ThinLibrary(*thinned)
    sound.verify()
    return sound


def test_a_unit_that_registers_anothers_bundle(library):
    table, bundles = library.section(b".rela.dyn"), library.section(b".hip_fatbin")
    for offset, (place, kind, addend) in library.image.rows(table, RELOCATION):
        if bundles.holds(addend):
            RELOCATION.pack_into(library.data, offset, place, kind, bundles.address)
    with refused("a registration"):
        library.verify()


def test_a_renamed_section(library):
    library.change_section(b".comment", name_offset=library.section(b".text").name_offset)
    with refused("the list of sections"):
        library.verify()


def test_a_misaligned_segment(library):
    library.change_segment(library.image.loads[-1], alignment=1 << 40)
    with refused("the alignment of a segment"):
        library.verify()


def test_segments_that_overlap(library):
    first, second, *_ = library.image.loads
    library.change_segment(first, memory_size=second.address + 1)
    with refused("the order of the segments"):
        library.verify()


@pytest.mark.parametrize(("field", "what"), [("address", "the address"), ("offset", "the place")])
def test_moved_code(library, field, what):
    library.change_section(b".text", **{field: getattr(library.section(b".text"), field) - 1})
    with refused(f"{what} of section .text"):
        library.verify()


def test_code_that_has_become_writable(library):
    code = library.image.load_of(library.section(b".text").address, 1)
    library.change_segment(code, flags=code.flags | PF_W)
    with pytest.raises(FormatError, match=r"^the protection of section"):
        library.verify()


def test_changed_host_data(library):
    library.data[library.data.index(b"host data")] ^= 1
    with refused("section .rodata"):
        library.verify()
