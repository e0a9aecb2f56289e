"""Sets up stand-in GPUs for a child process: compiles stand_in.c, and writes the topology that it shows."""

import os
import subprocess
import tempfile
from collections.abc import Sequence

from .._errors import Error
from .._gpu.targets import Target, version_of
from .._system import files

LIBRARY = "dh-rocm-stand-in.so"
_SOURCE = os.path.join(os.path.dirname(__file__), "stand_in.c")
_MEMORY = 16 << 30
_HAS_64_BIT_DOORBELLS, _HAS_SRAMECC = 2 << 12, 1 << 26  # in a node's capability


class Unavailable(Error):
    """The runtime cannot be asked on this machine. That says nothing about the code that it was to load."""


class StandIn:
    """A temporary folder with the compiled library. close() removes it."""

    def __init__(self) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="dh-rocm-", dir=_place(), ignore_cleanup_errors=True)
        self.folder = self._temporary.name
        self._library = f"{self.folder}/{LIBRARY}"
        try:
            self._compile()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._temporary.cleanup()

    def environment(self, gpus: Sequence[Target], cache: str = "") -> dict[str, str]:
        """Returns the variables that give a process these GPUs. Its comgr cache is new, or the one with that name."""
        machine = tempfile.mkdtemp(dir=self.folder)
        for path, text in _topology(gpus).items():
            files.write(f"{machine}/topology/{path}", text)
        return {
            "LD_PRELOAD": self._library,
            "DH_ROCM_STAND_IN": f"{machine}/topology",
            "AMD_COMGR_CACHE_DIR": f"{self.folder}/cache-{cache}" if cache else f"{machine}/cache",
            "HSA_XNACK": "1" if any(gpu.xnack == "+" for gpu in gpus) else "0",
            # The stand-in has neither copy engines nor texture units.
            "HSA_ENABLE_SDMA": "0",
            "HSA_DISABLE_IMAGE": "1",
        }

    def _compile(self) -> None:
        # Debian 12's linux/kfd_ioctl.h includes a header that it does not ship, for these types alone.
        files.write(f"{self.folder}/drm/drm.h", "#include <linux/types.h>\n")
        command = ["cc", "-pipe", "-shared", "-fPIC", "-idirafter", self.folder, "-o", self._library, _SOURCE]
        # A build's own variables, such as CPATH, are not meant for this.
        environment = {"PATH": os.environ.get("PATH", os.defpath), "TMPDIR": self.folder, "CCACHE_DISABLE": "1"}
        remedy = "Install gcc and libc6-dev."
        try:
            result = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        except OSError as failure:
            raise Unavailable(f"the stand-in GPU needs a C compiler, cc: {failure.strerror}. {remedy}") from None
        if result.returncode:
            lines = os.fsdecode(result.stderr).splitlines() or ["it gave no reason"]
            cause = next((line for line in lines if "error" in line), lines[0])
            raise Unavailable(f"cc cannot compile the stand-in GPU: {cause.strip()}. {remedy}")


def _place() -> str:
    """Returns a temporary folder from which a library can be preloaded. LD_PRELOAD has no way to quote a name."""
    for folder in (os.path.abspath(os.environ.get("TMPDIR") or "/tmp"), "/tmp", "/var/tmp"):
        is_writable = os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)
        if is_writable and not set(" :$") & set(folder) and not os.statvfs(folder).f_flag & os.ST_NOEXEC:
            return folder
    raise Unavailable(
        "no temporary folder can hold the stand-in GPU. Set TMPDIR to one that allows programs, and has no space or "
        "colon in its name."
    )


def _topology(gpus: Sequence[Target]) -> dict[str, str]:
    """Returns the files of /sys/class/kfd/kfd/topology, by path. Node 0 is the CPU."""
    tree = {
        "generation_id": "1\n",
        "initstate": "live\n",
        "modules": "amdgpu 0 0 - Live 0x0\n",
        "system_properties": _properties(platform_oem=0, platform_id=0, platform_rev=0),
        "nodes/0/gpu_id": "0\n",
        "nodes/0/properties": _properties(
            cpu_cores_count=1, mem_banks_count=1, io_links_count=len(gpus), gfx_target_version=0
        ),
        "nodes/0/mem_banks/0/properties": _properties(heap_type=0, size_in_bytes=_MEMORY, width=64),
    }
    for node, gpu in enumerate(gpus, 1):
        tree |= {
            f"nodes/0/io_links/{node - 1}/properties": _properties(type=2, node_from=0, node_to=node, flags=1),
            f"nodes/{node}/io_links/0/properties": _properties(type=2, node_from=node, node_to=0, flags=1),
            f"nodes/{node}/gpu_id": f"{1000 + node}\n",
            f"nodes/{node}/properties": _gpu_properties(node, gpu),
            f"nodes/{node}/mem_banks/0/properties": _properties(heap_type=1, size_in_bytes=_MEMORY, width=256),
            # ROCr fails an assertion for a GPU without caches.
            f"nodes/{node}/caches/0/properties": _properties(level=1, size=16, cache_line_size=64, type=9),
            f"nodes/{node}/caches/1/properties": _properties(level=2, size=1024, cache_line_size=64, type=9),
        }
    return tree


def _gpu_properties(node: int, gpu: Target) -> str:
    """Describes a card with four compute units. Only its version and its capability decide what loads."""
    major, minor, stepping = version_of(gpu.processor)
    return _properties(
        gfx_target_version=major * 10000 + minor * 100 + stepping,
        capability=_HAS_64_BIT_DOORBELLS | (_HAS_SRAMECC if gpu.sramecc == "+" else 0),
        wave_front_size=64 if major < 10 else 32,
        simd_count=16,
        simd_per_cu=4,
        cu_per_simd_array=4,
        simd_arrays_per_engine=1,
        array_count=1,
        num_xcc=1,
        simd_id_base=1 << 31,
        max_waves_per_simd=8,
        max_slots_scratch_cu=32,
        lds_size_in_kb=64,
        num_cp_queues=24,
        max_engine_clk_fcompute=1000,
        mem_banks_count=1,
        caches_count=2,
        io_links_count=1,
        vendor_id=0x1002,
        device_id=0xFFFF,
        location_id=node << 8,
        unique_id=node,
        drm_render_minor=127 + node,
        fw_version=1000,
        sdma_fw_version=1000,
    )


def _properties(**values: int) -> str:
    return "".join(f"{name} {value}\n" for name, value in values.items())
