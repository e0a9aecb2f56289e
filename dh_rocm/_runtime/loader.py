"""Has the real HIP runtime load units of device code, in child processes on stand-in GPUs."""

import marshal
import os
import re
import signal
import subprocess
import sys
import tempfile
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from .._gpu.targets import Target
from .._system.jobs import Jobs
from .releases import Refusal
from .stand_in import StandIn, Unavailable

_PROBE = os.path.join(os.path.dirname(__file__), "probe.py")
# A load takes milliseconds. These leave room for a machine that is a thousand times slower.
_SECONDS, _BYTES_A_SECOND = 30, 1 << 20
_WORTH_TWO_PROCESSES = 16 << 20
_LOG_PREFIX = re.compile(r"^:\d:.*? us: *(\d+: *)?(\[[^]]*tid:[^]]*\] *)?")
_LONGEST_QUOTE, _LONGEST_NAME = 240, 60


class Load(NamedTuple):
    """A bundle or a bare code object, and the kernels that it must have."""

    file: str
    offset: int
    size: int
    kernels: frozenset[bytes]
    code_size: int  # of all its code when decompressed, which says how long it may take
    is_compressed: bool


class Machine(NamedTuple):
    library: str  # the runtime's file
    gpu: Target


Outcome = Refusal | Unavailable | None  # None if it loaded, with all its kernels


def load_all(
    stand_in: StandIn, work: Mapping[Machine, Sequence[Load]], cache: str = ""
) -> dict[Machine, list[Outcome]]:
    """Returns an outcome for each load. Calls that name the same cache share one for each GPU, as on one machine."""
    outcomes: dict[Machine, list[Outcome]] = {machine: [] for machine in work}
    for machine in _sound_at_first_sight(stand_in, work):
        outcomes[machine] = [None] * len(work[machine])
    work = {machine: loads for machine, loads in work.items() if not outcomes[machine]}
    has_idle_cores = 2 * len(work) <= len(os.sched_getaffinity(0))
    judges = []
    with Jobs() as jobs:
        try:
            for machine, loads in work.items():
                shares = _halves(loads) if has_idle_cores else [loads]
                for share in shares:
                    judges.append(_Judge(stand_in, machine, cache))
                    jobs.start(partial(judges[-1].outcomes_of, share), outcomes[machine].extend)
            jobs.finish()
        finally:
            for judge in judges:
                judge.cancel()  # after Ctrl-C, some are still at work
    return outcomes


def _sound_at_first_sight(stand_in: StandIn, work: Mapping[Machine, Sequence[Load]]) -> Iterator[Machine]:
    """Starting the runtime takes far longer than a small package's loads, so one process tries several GPUs first."""
    every = [load for loads in work.values() for load in loads]
    if sum(load.code_size for load in every) >= _WORTH_TWO_PROCESSES or any(load.is_compressed for load in every):
        return
    groups = defaultdict(list)
    for machine in work:
        groups[machine.library, machine.gpu.xnack == "+"].append(machine)  # a process has one xnack setting
    for (library, _), machines in groups.items():
        if len(machines) == 1:
            continue
        with closing(_Child(stand_in, library, [each.gpu for each in machines])) as child, suppress(Unavailable):
            for number, machine in enumerate(machines):
                if any(child.load(load, number) for load in work[machine]):
                    break
                yield machine


def _halves(loads: Sequence[Load]) -> list[Sequence[Load]]:
    """Compressed bundles stay together, since a fault of comgr's cache shows only between two of them."""
    sizes = list(accumulate(load.code_size for load in loads))
    if not sizes or sizes[-1] < _WORTH_TWO_PROCESSES or any(load.is_compressed for load in loads):
        return [loads]
    middle = bisect_left(sizes, sizes[-1] // 2)
    return [loads[:middle], loads[middle:]]


class _Judge:
    """A refusal counts only if a second process repeats it, and the runtime can load its own kernels."""

    def __init__(self, stand_in: StandIn, machine: Machine, cache: str) -> None:
        self._is_cancelled = False
        self._first = _Child(stand_in, machine.library, [machine.gpu], cache=f"{cache}-{machine.gpu}" if cache else "")
        self._second = _Child(stand_in, machine.library, [machine.gpu], cache=None)
        self._control = _Child(stand_in, machine.library, [machine.gpu], cache=None)
        self._is_trusted = False

    def cancel(self) -> None:
        """May be called from another thread."""
        self._is_cancelled = True
        for child in (self._first, self._second, self._control):
            child.kill()

    def outcomes_of(self, loads: Sequence[Load]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        fatal: dict[str, Refusal] = {}  # by file, so that each of its other units does not cost a crash or a wait
        with closing(self._first), closing(self._second), closing(self._control):
            try:
                for load in loads:
                    if self._is_cancelled:
                        break
                    outcome = fatal.get(load.file) or self._outcome_of(load)
                    if isinstance(outcome, Refusal) and not self._second.is_running:
                        fatal[load.file] = outcome
                    outcomes.append(outcome)
            except Unavailable as failure:
                outcomes += [failure] * (len(loads) - len(outcomes))
        return outcomes

    def _outcome_of(self, load: Load) -> Outcome:
        """Raises Unavailable if no other load could succeed either."""
        first = self._first.load(load)
        if first is None or self._is_cancelled:
            return first
        repeated = self._second.load(load)
        if repeated is None and isinstance(first, Refusal) and load.is_compressed:
            return first._replace(is_caused_by_cache=True)
        if isinstance(repeated, Refusal) and not self._is_trusted:
            self._control.require_working()
            self._control.close()
            self._is_trusted = True
        return repeated


class _Child:
    """A process that is started when it is needed, and again after it has died."""

    def __init__(self, stand_in: StandIn, library: str, gpus: Sequence[Target], *, cache: str | None = "") -> None:
        """`cache` is the name of comgr's cache, or empty for a new one. None turns it off."""
        self._stand_in = stand_in
        self._library = library
        self._gpus = gpus
        self._cache = cache
        self._environment: dict[str, str] = {}
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def load(self, load: Load, gpu: int = 0) -> Outcome:
        """`gpu` is the position among its GPUs."""
        seconds = _SECONDS + load.code_size // _BYTES_A_SECOND
        file = os.path.abspath(load.file)
        kind, text, words = self._ask(seconds, gpu, file, load.offset, load.size, list(load.kernels))
        if kind == "unable" or text in ("hipErrorOutOfMemory", "SIGKILL"):
            self.close()
            return Unavailable(f"the runtime's process could not go on: {text}")
        if kind == "failed":
            return Refusal(f"refuses it with {text}", words)
        if kind == "incomplete":
            lacking = tuple(sorted(text.split("\0")))
            details = f"{len(lacking)} of {len(load.kernels)}, such as {lacking[0][:_LONGEST_NAME]}"
            return Refusal("loads it without some kernels", details, lacking=lacking)
        if kind == "died":
            return Refusal("hangs on it" if text == "SIGALRM" else f"crashes on it with {text}", words)
        return None

    def require_working(self) -> None:
        kind, text, words = self._ask(_SECONDS)
        if kind != "done":
            raise Unavailable(f"the runtime cannot load even its own kernels on the stand-in: {text} {words}".strip())

    def kill(self) -> None:
        if process := self._process:
            process.kill()

    def close(self) -> None:
        if self._process:
            process, self._process = self._process, None
            with self._log, suppress(BrokenPipeError), process:
                process.kill()

    def _ask(self, *request: int | str | list[bytes]) -> tuple[str, str, str]:
        if self._process is None:
            self._start()
        assert self._process and self._process.stdin
        with suppress(BrokenPipeError):  # the reply says why
            self._process.stdin.write(marshal.dumps(request))
            self._process.stdin.flush()
        return self._reply()

    def _start(self) -> None:
        command = [sys.executable, "-I", "-S", _PROBE, self._library, str(len(self._gpus)), str(_SECONDS)]
        try:
            self._environment = self._environment or self._new_environment()
            self._log = tempfile.TemporaryFile("a+b", buffering=0, dir=self._stand_in.folder)  # noqa: SIM115
            self._process = subprocess.Popen(
                command,
                env=self._environment,
                cwd=self._stand_in.folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
        except OSError as failure:
            raise Unavailable(f"the runtime's process cannot be started: {failure.strerror}") from None
        kind, text, words = self._reply()
        if kind != "done":
            self.close()
            reason = "it hangs" if text == "SIGALRM" else text
            raise Unavailable(f"the runtime does not start on a stand-in for this GPU: {reason}. {words}".rstrip(". "))

    def _new_environment(self) -> dict[str, str]:
        """Nothing of the user's is passed on: no GPU variable, no cache, and no library but the runtime's own."""
        return {
            **self._stand_in.environment(self._gpus, self._cache or ""),
            **({"AMD_COMGR_CACHE": "0"} if self._cache is None else {}),
            "LD_LIBRARY_PATH": os.path.dirname(self._library),
            "TMPDIR": self._stand_in.folder,
            "AMD_LOG_LEVEL": "1",  # errors
        }

    def _reply(self) -> tuple[str, str, str]:
        """Returns probe.py's reply, or "died" with the signal; and then what the runtime wrote meanwhile."""
        assert self._process and self._process.stdout
        try:
            kind, text = marshal.load(self._process.stdout)
        except EOFError:
            status = self._process.wait()
            is_named = -status in list(signal.Signals)
            kind, text = "died", signal.Signals(-status).name if is_named else f"exit status {status}"
        words = _quoted(os.pread(self._log.fileno(), 1 << 14, 0)) if kind != "done" else ""
        self._log.truncate(0)
        if kind == "died":
            self.close()
        return kind, text, words


def _quoted(log: bytes) -> str:
    """Returns the runtime's messages on one line, without their times and places in its source."""
    lines = (_LOG_PREFIX.sub("", line).strip(' ."') for line in log.decode(errors="replace").splitlines())
    text = "; ".join(dict.fromkeys(filter(None, lines)))
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}.."
