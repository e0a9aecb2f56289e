"""The libraries that load their kernels from files of their own. The check and thinning know them only from here."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from .tables import RENAMED_BY_WHEEL_TOOLS


class Store(NamedTuple):
    """One library's store. In a name, {gpu} is the GPU's own name, and {family} that or one such as gfx11xx."""

    library: str
    data: str  # a pattern for the paths of the generated files that go with one GPU's kernels
    data_is_beside_kernels: bool = False  # so that a file of such a name is somebody's own anywhere else
    soname: str = ""  # without "lib" and ".so"
    signs: tuple[bytes, ...] = ()  # only a build that holds one of these strings has a store
    folders: tuple[str, ...] = ()  # from the library's own folder. It takes the first that exists
    names_more_folders: bool = False  # a build may hold others, such as Debian's "/rocblas/4.4.1/library"
    variable: str = ""  # of the environment, which names another folder
    gpu_folders: tuple[str, ...] = ()  # inside that. It takes the first that exists, if any does
    needs: tuple[tuple[str, ...], ...] = ()  # for each GPU, a file or a folder of each group
    without_it: str = ""  # what then happens
    is_vital: bool = False  # the library is then of no use at all


class StoreUse(NamedTuple):
    """What one build of a library shows of its store."""

    store: Store
    folders: tuple[str, ...]

    @property
    def usual_folder(self) -> str:
        return next((folder for folder in self.folders if self.store.soname in folder), self.folders[0])


# Tensile is the generator of three libraries' kernels. An index says which kernel serves which problem.
TENSILE_PREFIX = "TensileLibrary"
TENSILE_INDEXES = tuple(
    f"{TENSILE_PREFIX}{name}{suffix}"
    for name in ("_lazy_{gpu}", "_{gpu}", "")
    for suffix in (".dat", ".dat.zlib", ".yaml")
)
_TENSILE = Store(
    "Tensile",
    data=r"(^|/)Tensile(Lite)?Library(_[^/]*)?\.(dat|yaml)(\.(zlib|gz|xz|zst))?$",
    data_is_beside_kernels=True,
    signs=(TENSILE_PREFIX.encode(),),
    names_more_folders=True,
    gpu_folders=("{gpu}-xnack{xnack}", "{gpu}"),
    needs=(TENSILE_INDEXES, ("*{gpu}*co",)),
    without_it="each of its matrix products fails",
    is_vital=True,
)

# It has no library of its own: any host file may name such archives, in its section .rocm_kpack_ref.
KPACK = Store("kpack", data=r"\.kpack$")
KPACK_PLACEHOLDER = "@GFXARCH@"

STORES = (
    _TENSILE._replace(
        library="rocBLAS",
        soname="rocblas",
        folders=("rocblas/library", "library"),
        variable="ROCBLAS_TENSILE_LIBPATH",
        without_it="it aborts",
    ),
    _TENSILE._replace(
        library="hipBLASLt",
        soname="hipblaslt",
        folders=("../Tensile/library", "hipblaslt/library", "library"),
        variable="HIPBLASLT_TENSILE_LIBPATH",
    ),
    _TENSILE._replace(
        library="hipSPARSELt",
        soname="hipsparselt",
        folders=("hipsparselt/library",),
        variable="ROCSPARSELT_TENSILE_LIBPATH",
    ),
    Store(
        "aotriton",
        data=r"(^|/)aotriton\.images/amd-gfx[^/]*/.*\.(aks2|zip)$",
        soname="aotriton_v2",
        signs=(b"aotriton.images", b"amd-gfx", b".aks2"),
        folders=("aotriton.images",),
        needs=(("amd-{family}",),),
        without_it="PyTorch has no flash attention",
    ),
    # It compiles what its databases lack, so it needs none of them.
    Store(
        "MIOpen",
        data=r"(^|/)miopen/db/gfx[^/]*\.(kdb|db|db\.txt|fdb\.txt|k?tn\.model)(\.bz2)?$",
        soname="MIOpen",
        signs=(b"miopen/db",),
        folders=("../share/miopen/db", "../../share/miopen/db"),
        variable="MIOPEN_SYSTEM_DB_PATH",
    ),
    KPACK,
)


def store_of_library(names: Iterable[str]) -> Store | None:
    """Returns the store of a shared library, given its soname and its file's name."""
    for name in names:
        for store in STORES:
            if store.soname and re.match(rf"lib{store.soname}{RENAMED_BY_WHEEL_TOOLS}\.so", name):
                return store
    return None


def is_store_data(path: str, *, is_beside_kernels: bool = True) -> bool:
    """Returns whether a file is one that a library's build generates for its store."""
    patterns = {store.data for store in STORES if is_beside_kernels or not store.data_is_beside_kernels}
    return any(re.search(pattern, path) for pattern in patterns)


def names_for(patterns: Iterable[str], processor: str, xnack: str = "") -> list[str]:
    """Returns the names that a library tries for a GPU, in order. It never tries a generic target's."""
    names = []
    for pattern in patterns:
        for family in (processor, f"{processor[:-1]}x", f"{processor[:-2]}xx"):
            names.append(pattern.format(gpu=processor, family=family, xnack=xnack or "-"))
    return list(dict.fromkeys(names))
