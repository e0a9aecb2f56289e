"""What dh-rocm knows about GPUs and distributions. What each HIP runtime loads is in _runtime/releases.py."""

# The low byte of a code object's e_flags: LLVM's EF_AMDGPU_MACH_AMDGCN_*.
PROCESSOR_BY_MACH = {
    0x20: "gfx600", 0x21: "gfx601", 0x3A: "gfx602",
    0x22: "gfx700", 0x23: "gfx701", 0x24: "gfx702", 0x25: "gfx703", 0x26: "gfx704", 0x3B: "gfx705",
    0x28: "gfx801", 0x29: "gfx802", 0x2A: "gfx803", 0x3C: "gfx805", 0x2B: "gfx810",
    0x2C: "gfx900", 0x2D: "gfx902", 0x2E: "gfx904", 0x2F: "gfx906", 0x30: "gfx908", 0x31: "gfx909",
    0x3F: "gfx90a", 0x32: "gfx90c", 0x40: "gfx940", 0x4B: "gfx941", 0x4C: "gfx942", 0x4F: "gfx950",
    0x33: "gfx1010", 0x34: "gfx1011", 0x35: "gfx1012", 0x42: "gfx1013",
    0x36: "gfx1030", 0x37: "gfx1031", 0x38: "gfx1032", 0x39: "gfx1033",
    0x3E: "gfx1034", 0x3D: "gfx1035", 0x45: "gfx1036",
    0x41: "gfx1100", 0x46: "gfx1101", 0x47: "gfx1102", 0x44: "gfx1103",
    0x43: "gfx1150", 0x4A: "gfx1151", 0x55: "gfx1152", 0x58: "gfx1153", 0x57: "gfx1154",
    0x5D: "gfx1170", 0x5E: "gfx1171", 0x5C: "gfx1172",
    0x48: "gfx1200", 0x4E: "gfx1201", 0x49: "gfx1250", 0x5A: "gfx1251", 0xEB: "gfx1250-strict", 0x50: "gfx1310",
    0x51: "gfx9-generic", 0x5F: "gfx9-4-generic", 0x52: "gfx10-1-generic", 0x53: "gfx10-3-generic",
    0x54: "gfx11-generic", 0x62: "gfx11-7-generic", 0x59: "gfx12-generic", 0x5B: "gfx12-5-generic",
    0x63: "gfx13-generic",
}  # fmt: skip

GENERIC_MEMBERS = {
    "gfx9-generic": "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c",
    "gfx9-4-generic": "gfx942 gfx950",
    "gfx10-1-generic": "gfx1010 gfx1011 gfx1012 gfx1013",
    "gfx10-3-generic": "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
    "gfx11-generic": "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1154",
    "gfx11-7-generic": "gfx1170 gfx1171 gfx1172",
    "gfx12-generic": "gfx1200 gfx1201",
    "gfx12-5-generic": "gfx1250 gfx1251",
    "gfx13-generic": "gfx1310",
}

PROCESSORS_BY_FEATURE = {
    "sramecc": "gfx906 gfx908 gfx90a gfx940 gfx941 gfx942 gfx950 gfx9-4-generic gfx1250 gfx1251",
    "xnack": (
        "gfx801 gfx810 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx940 gfx941 gfx942 gfx950 "
        "gfx9-generic gfx9-4-generic gfx1010 gfx1011 gfx1012 gfx1013 gfx10-1-generic gfx1250 gfx1251 "
        "gfx1250-strict"
    ),
}
# clang 22 and 24 accept an xnack setting for these, and clang 23 does not.
XNACK_NOT_SETTABLE = "gfx1250 gfx1251 gfx1250-strict"

# LLVM's APUs. A card is preferred to these, whatever their size.
INTEGRATED = (
    "gfx700 gfx703 gfx705 gfx801 gfx810 gfx902 gfx909 gfx90c gfx1013 gfx1033 gfx1035 gfx1036 gfx1103 "
    "gfx1150 gfx1151 gfx1152 gfx1153 gfx1154 gfx1170 gfx1171 gfx1172"
)

PRODUCTS = {
    "gfx803": "Radeon R9 Fury, Radeon RX 470 to RX 590 and Instinct MI8",
    "gfx900": "Radeon RX Vega and Instinct MI25",
    "gfx902": "Ryzen 2000G and 3000G graphics",
    "gfx906": "Radeon VII, Instinct MI50 and MI60",
    "gfx908": "Instinct MI100",
    "gfx90a": "Instinct MI210 and MI250",
    "gfx90c": "Ryzen 4000G and 5000G graphics",
    "gfx942": "Instinct MI300A, MI300X and MI325X",
    "gfx950": "Instinct MI350X and MI355X",
    "gfx1010": "Radeon RX 5600 and RX 5700",
    "gfx1011": "Radeon Pro V520",
    "gfx1012": "Radeon RX 5500",
    "gfx1030": "Radeon RX 6800 to RX 6950 and Radeon Pro W6800",
    "gfx1031": "Radeon RX 6700 and RX 6800M",
    "gfx1032": "Radeon RX 6600 and RX 6800S",
    "gfx1033": "Steam Deck graphics",
    "gfx1034": "Radeon RX 6400 and RX 6500",
    "gfx1035": "Radeon 660M and 680M",
    "gfx1036": "Radeon 610M, also in desktop Ryzen processors",
    "gfx1100": "Radeon RX 7900 and Radeon Pro W7800 and W7900",
    "gfx1101": "Radeon RX 7700 and RX 7800",
    "gfx1102": "Radeon RX 7600 and RX 7700S",
    "gfx1103": "Radeon 760M and 780M",
    "gfx1150": "Radeon 880M and 890M",
    "gfx1151": "Radeon 8050S and 8060S",
    "gfx1152": "Radeon 840M and 860M",
    "gfx1153": "Radeon 820M",
    "gfx1200": "Radeon RX 9060",
    "gfx1201": "Radeon RX 9070 and Radeon AI Pro R9700",
}

# What clang builds for when it is given no target and finds no GPU: gfx803 up to clang 15.
COMPILER_DEFAULTS = ("gfx906", "gfx803")

# Debian 13 patches its runtime to fall back on a sibling's code: each GPU on the right can run code for the left.
RUNTIME_FALLBACKS = {
    "trixie": (
        ("gfx900 gfx902 gfx909 gfx90c", "gfx900 gfx902 gfx906 gfx909 gfx90c"),
        ("gfx1010", "gfx1011 gfx1012 gfx1013"),
        (GENERIC_MEMBERS["gfx10-3-generic"], GENERIC_MEMBERS["gfx10-3-generic"]),
    ),
}

# Users often run a GPU on the left with code for one on the right, through HSA_OVERRIDE_GFX_VERSION. Nearest first.
USUAL_OVERRIDES = {
    "gfx902 gfx909 gfx90c": "gfx900",
    "gfx1011 gfx1012 gfx1013": "gfx1010",
    "gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036": "gfx1030",
    "gfx1101 gfx1102 gfx1150 gfx1151": "gfx1100",
    "gfx1103": "gfx1102 gfx1100",
}

# What the kernel does with xnack, which HSA_XNACK asks for. The other GPUs with the feature have it off until asked.
XNACK_ON_BY_DEFAULT = "gfx902 gfx904 gfx90c"
XNACK_NEEDS_KERNEL_OPTION = "gfx900 gfx906 gfx908"  # amdgpu.noretry=0
XNACK_REFUSED = GENERIC_MEMBERS["gfx10-1-generic"]

# Used where rocm-target-arch is not installed.
DEFAULT_TARGETS = "gfx803 gfx900 gfx906 gfx908 gfx90a gfx1010 gfx1030 gfx1100 gfx1101 gfx1102"
DISTRIBUTION_TARGETS = {
    "bookworm": "gfx803 gfx900 gfx906 gfx908 gfx90a gfx1030",
    "experimental": f"{DEFAULT_TARGETS} gfx942 gfx1151 gfx1200 gfx1201",
    "ubuntu": "gfx908 gfx90a gfx942 gfx1030 gfx1100 gfx1101 gfx1151 gfx1200 gfx1201",
}
UBUNTU_SUITES = "ubuntu-devel resolute stonking"

ROCM_ARCHITECTURES = ("amd64", "arm64", "ppc64el")

# Library names, without "lib" and the suffix, through which host code reaches an AMD GPU.
RUNTIME_LIBRARIES = "amdhip64 hiprtc hsa-runtime64 amd_comgr OpenCL"
KERNEL_LIBRARIES = (
    "rocblas hipblas hipblaslt rocsolver hipsolver rocsparse hipsparse hipsparselt rocfft hipfft hipfftw "
    "rocrand hiprand rocalution rocalution_hip hiptensor MIOpen migraphx rccl rocdecode rocjpeg rocshmem "
    "migraphx_c rpp hipsolver_fortran"
)

# How calls to those libraries are spelled, for object files, which name no library.
ROCM_SYMBOL_PATTERN = (
    rb"hip(?:rtc|blas|solver|sparse|fft|rand)?[A-Z]|roc(?:blas|solver|sparse|fft|rand)_|miopen[A-Z]|hsa_init"
    rb"|clCreateContext|clBuildProgram"
)

# hipcc links this library into everything, used or not. So only a call shows that a file has a use for it.
HIP_RUNTIME = "libamdhip64"
RUNTIME_FOR_LINKING = f"{HIP_RUNTIME}.so"  # usually a link to a name with a version
RENAMED_BY_WHEEL_TOOLS = r"(?:-[0-9a-f]{8})*"  # as in libamdhip64-0a1b2c3d.so.5.7.31921
HIP_SYMBOL_PATTERN = rb"(?:__|_ZN?\d+)?hip(?:[A-Z]|rtc|_impl)"

# Folders of /usr/include, beside those that are named for the kernel libraries.
HEADER_LIBRARIES = "hip rocprim hipcub thrust rocwmma ck ck_tile"
