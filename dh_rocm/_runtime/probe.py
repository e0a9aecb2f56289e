"""The child process in which the HIP runtime runs, on stand-in GPUs: python3 -I -S probe.py LIBRARY GPUS SECONDS

It answers each request of loader.py with one reply, both in marshal's format. The runtime may abort at any time, and an
alarm ends the process if it hangs. Starting is most of its time, so it imports little, and nothing of dh-rocm.
"""

import ctypes
import marshal
import mmap
import os
import resource
import signal
import sys

_PAGE = 4096  # the runtime reads so much of a bundle, however short that is

Reply = tuple[str, str]  # what happened, and the error's name, the reason, or the lacking kernels with NUL between them


class Hip:
    def __init__(self, library: str) -> None:
        self._hip = ctypes.CDLL(library)
        self._hip.hipGetErrorName.restype = ctypes.c_char_p

    def start(self, gpus: int) -> Reply:
        count = ctypes.c_int()
        status = self._hip.hipInit(0) or self._hip.hipGetDeviceCount(ctypes.byref(count))
        if status:
            return self._failure(status)
        return ("done", "") if count.value == gpus else ("failed", "it finds no GPU")

    def use_own_kernel(self) -> Reply:
        """To fill memory, the runtime loads and launches a kernel of its own."""
        memory, size = ctypes.c_void_p(), ctypes.c_size_t(_PAGE)
        status = self._hip.hipMalloc(ctypes.byref(memory), size)
        status = status or self._hip.hipMemset(memory, 1, size) or self._hip.hipDeviceSynchronize()
        return self._failure(status) if status else ("done", "")

    def load(self, gpu: int, file: str, offset: int, size: int, kernels: list[bytes]) -> Reply:
        """A load that succeeds may have loaded other code, so each kernel is looked up too."""
        data, start = _mapped(file, offset, size)
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        code = ctypes.byref(ctypes.c_char.from_buffer(data, start))
        status = self._hip.hipSetDevice(gpu) or self._hip.hipModuleLoadData(ctypes.byref(module), code)
        if status:
            return self._failure(status)
        lacking = [name for name in kernels if self._hip.hipModuleGetFunction(ctypes.byref(function), module, name)]
        self._hip.hipModuleUnload(module)
        return ("incomplete", os.fsdecode(b"\0".join(lacking))) if lacking else ("done", "")

    def _failure(self, status: int) -> Reply:
        return "failed", os.fsdecode(self._hip.hipGetErrorName(status))


def _mapped(file: str, offset: int, size: int) -> tuple[mmap.mmap, int]:
    """Returns memory that holds a unit, and where it starts there. The other GPUs' code is mapped, and never read."""
    with open(file, "rb") as source:
        is_aligned = offset % 16 == 0  # an archive's members are not, until they are linked
        if is_aligned and size >= _PAGE:
            start = offset % mmap.ALLOCATIONGRANULARITY
            return mmap.mmap(source.fileno(), start + size, access=mmap.ACCESS_COPY, offset=offset - start), start
        copy = mmap.mmap(-1, size + _PAGE, flags=mmap.MAP_PRIVATE)
        source.seek(offset)
        source.readinto(memoryview(copy)[:size])
        return copy, 0


def _serve(library: str, gpus: int, seconds_to_start: int) -> None:
    replies = os.dup(1)
    os.dup2(2, 1)  # the runtime's words all go to the log
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (signal.SIGALRM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])

    def reply(answer: Reply) -> None:
        signal.alarm(0)
        os.write(replies, marshal.dumps(answer))

    signal.alarm(seconds_to_start)
    try:
        # Without the stand-in, the runtime would open a real GPU.
        ctypes.c_int.in_dll(ctypes.CDLL(None), "dh_rocm_stand_in")
        hip = Hip(library)
        reply(hip.start(gpus))
        while True:
            seconds, *unit = marshal.load(sys.stdin.buffer)
            signal.alarm(seconds)
            reply(hip.load(*unit) if unit else hip.use_own_kernel())
    except (OSError, ValueError, AttributeError, MemoryError) as failure:
        reply(("unable", str(failure) or "out of memory"))
    except EOFError:
        return


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    os._exit(0)  # the runtime takes its time to shut down
