"""Work that is spread over the cores. It pays where the work leaves the interpreter's lock, as decompression does."""

import os
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor


class Jobs:
    """Each result is handed over in the caller's thread, in the order in which the jobs came."""

    def __init__(self) -> None:
        self._workers = len(os.sched_getaffinity(0))
        self._pool: ThreadPoolExecutor | None = None
        self._pending: deque[tuple[Future[Any], Callable[[Any], None]]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def start(self, job: Callable[[], Any], take: Callable[[Any], None]) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self._pool = self._pool or ThreadPoolExecutor(self._workers)
        self._pending.append((self._pool.submit(job), take))
        # Enough wait that one long job leaves no core idle.
        self.finish(leaving=16 * self._workers)

    def finish(self, leaving: int = 0) -> None:
        while len(self._pending) > leaving:
            future, take = self._pending.popleft()
            take(future.result())
