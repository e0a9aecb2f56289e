"""What the readers find in one file."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from .._errors import FormatError
from .._gpu.kernel_stores import StoreUse
from .._gpu.targets import Target, in_order
from . import limits
from .window import Window


class Effort(NamedTuple):
    """How much to read beyond the headers."""

    debug_info: bool = False
    whole_payloads: bool = False
    kernels: bool = False  # each code object's kernels, and whether it can be loaded
    keeps_names: bool = False  # of those kernels, which for a large package take much memory
    while_open: "Callable[[Window, Contents], None] | None" = None  # is given each sound file with device code

    @property
    def reads_sections(self) -> bool:
        return self.debug_info or self.kernels


class CodeObject(NamedTuple):
    target: Target
    size: int
    version: int = 0  # 0 for bitcode and SPIR-V, and where the payload was not read
    debug_size: int = 0
    label: Target | None = None  # the entry ID, where the code object contradicts it
    kernel_count: int | None = None  # None where that was not read, or cannot be
    kernels: frozenset[bytes] | None = None  # their names, until the file has been read or as the effort says
    lacked_count: int = 0  # kernels that the host registers, or else that other code objects of its unit have
    lacked_examples: tuple[str, ...] = ()
    flaw: str = ""  # why no runtime can load it
    is_stripped: bool = False  # it has kernels, and no symbol table but the dynamic one
    fixed_features: Target | None = None  # before version 4: the one mode that it loads in, whatever its entry ID says

    @property
    def is_hollow(self) -> bool:
        """Whether it has none of its unit's kernels."""
        return self.kernel_count == 0 and self.lacked_count > 0


class Extent(NamedTuple):
    offset: int
    size: int


class Unit(NamedTuple):
    """The device code of one translation unit. The runtime picks from each unit by itself."""

    code: tuple[CodeObject, ...]
    name: str = ""  # the archive member, or the host file that a kpack archive holds it for
    compression: int = 0  # the CCOB version
    stored_share: float = 1.0  # bytes in the file for each byte of code
    is_relocatable: bool = False  # a later link makes the code that is loaded
    is_bundle: bool = False
    extent: Extent | None = None  # of the bytes in the file that HIP is given, if they are there in one piece

    @property
    def targets(self) -> frozenset[Target]:
        return frozenset([code.target for code in self.code])

    @property
    def kpack_host(self) -> str:
        """lib/libfoo.so, for a kpack archive's unit lib/libfoo.so#3."""
        host, mark, number = self.name.rpartition("#")
        return host if mark and number.isdigit() else self.name

    @property
    def is_plain_bundle(self) -> bool:
        return self.is_bundle and not self.compression


class Contents:
    """Filled in while a file is read, so that what came before an error is kept."""

    # Few files have these. Past 30 attributes of its own, an object takes a kilobyte more memory.
    soname = ""
    store: StoreUse | None = None  # of a library that loads its kernels from other files
    thin_savings: Mapping[str, int] = {}  # in bytes, by the processor that is kept, if that was rehearsed

    def __init__(self, effort: Effort, size: int = 0) -> None:
        self.effort = effort
        self._size = size
        self._examined = 0
        self.form = ""
        self.units: list[Unit] = []
        self.error: str | None = None
        self.foreign: set[str] = set()
        self.needed_libraries: list[str] = []
        self.run_path: list[str] = []
        self.lacks_section_table = False
        self.is_linked = False
        self.is_program = False
        self.has_offload_images = False
        self.shows_registrations = False  # whether kernels were compared with the names that the host registers
        self.calls_rocm = False
        self.has_unlinked_stubs = False
        self.has_executable_stack = False
        self.is_wrapped = False  # in gzip, xz or zstd
        self.fatbin_size = 0
        self.kpack_units: list[int] = []  # the numbers by which a host file asks its archives for code
        self.kpack_name: str | None = None
        self.kpack_paths: list[str] = []
        self.thin_members: list[str] = []
        self.breaks_strip = False
        self.breaks_dwz = False
        self.member = ""  # the archive member being read
        self.decompressed = 0
        self._code_objects = 0

    def add_unit(self, unit: Unit) -> None:
        self.units.append(unit._replace(name=self.member) if self.member and not unit.name else unit)
        self._code_objects += len(unit.code)
        limits.enforce(len(self.units), limits.UNITS_PER_FILE, "the number of bundles")
        limits.enforce(self._code_objects, limits.CODE_OBJECTS_PER_FILE, "the number of code objects")

    def absorb(self, other: "Contents") -> None:
        """Takes over what another thread has read of the same file."""
        self.decompressed += other.decompressed
        self.foreign |= other.foreign
        for unit in other.units:
            self.add_unit(unit)
        if other.error:
            raise FormatError(other.error)

    def forget_names(self) -> None:
        for index, unit in enumerate(self.units):
            self.units[index] = unit._replace(code=tuple(code._replace(kernels=None) for code in unit.code))

    def examine(self, size: int) -> None:
        """Tables can point at the same bytes again and again, which would let a small file take hours."""
        self._examined += size
        allowed = limits.REREADS * (self._size + self.decompressed) + limits.MIB
        limits.enforce_size(self._examined, allowed, "the size of what its tables refer to")

    @property
    def targets(self) -> frozenset[Target]:
        return frozenset([code.target for unit in self.units for code in unit.code])

    @property
    def processors(self) -> set[str]:
        return {target.processor for target in self.targets}

    @property
    def kernel_count(self) -> int | None:
        """Of all targets together. None if there is no code, or if some of it was not counted."""
        counts = [code.kernel_count for unit in self.units for code in unit.code]
        return None if not counts or None in counts else sum(filter(None, counts))

    @property
    def common_targets(self) -> frozenset[Target]:
        return self.targets.intersection(*(unit.targets for unit in self.units))

    def stored_sizes(self) -> dict[Target, int]:
        """The bytes that each target's code takes in the file. Compressed bytes are shared out by raw size."""
        sizes = dict.fromkeys(in_order(self.targets), 0)
        for unit in self.units:
            for code in unit.code:
                sizes[code.target] += round(code.size * unit.stored_share)
        return sizes
