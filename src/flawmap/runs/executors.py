"""Run a function over many items, in order, on any Executor."""

import gc
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import cv2

from flawmap.runs.cluster import connect

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_LARGEST_GROUP = 8


def quiet_opencv() -> None:
    """A file that does not decode gets its own message; OpenCV's would only repeat it."""
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def _start_worker() -> None:
    import signal

    # Ctrl-C reaches the whole process group, and the main process decides what happens.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(1)
    gc.set_threshold(200_000)
    quiet_opencv()


def _run_group(function: Callable[[Item], Answer], group: Sequence[Item]) -> list[Answer]:
    return [function(item) for item in group]


@dataclass(frozen=True)
class Workers:
    """An Executor and its size. With no Executor, work is done in the calling thread."""

    executor: Executor | None = None
    count: int = 1

    def map(self, function: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
        """Answers in the items' order, with only a few groups of items in flight at a time."""
        if self.executor is None:
            yield from map(function, items)
            return
        size = max(1, min(_LARGEST_GROUP, len(items) // (4 * self.count)))
        groups: Iterable[Sequence[Item]] = (items[at : at + size] for at in range(0, len(items), size))
        pending: deque[Future[list[Answer]]] = deque()
        try:
            for group in groups:
                pending.append(self.executor.submit(_run_group, function, group))
                if len(pending) > 3 * self.count:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def start_workers(count: int | str | Workers | None, jobs: int = sys.maxsize) -> Iterator[Workers]:
    """Fresh processes, one for each core unless `count` says otherwise, and none for a single job.

    `count` may also be a Dask scheduler's address, or workers that are already running.
    """
    if isinstance(count, str):
        with connect(count) as (executor, threads):
            yield Workers(executor, threads)
        return
    if isinstance(count, Workers) or jobs <= 1 or count == 1:
        yield count if isinstance(count, Workers) else Workers()
        return
    import loky

    count = min(count or loky.cpu_count(), jobs)
    executor = loky.ProcessPoolExecutor(count, initializer=_start_worker, env=_ONE_THREAD)
    try:
        yield Workers(executor, count)
    finally:
        executor.shutdown(kill_workers=True)
