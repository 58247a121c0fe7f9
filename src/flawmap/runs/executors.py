"""Run a function over many items, in order, on any Executor."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import TypeVar

import cv2

from flawmap.runs.cluster import connect

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_LARGEST_GROUP = 8
_IN_FLIGHT = 3  # Groups for each worker.
_TRIES = 2  # For one item alone: a worker may also be killed for reasons of its own.


def quiet_opencv() -> None:
    """A file that does not decode gets its own message; OpenCV's would only repeat it."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def start_worker(lifeline: Connection) -> None:
    # Ctrl-C reaches the whole process group, and the main process decides what happens.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()
    cv2.setNumThreads(1)
    gc.set_threshold(200_000)
    quiet_opencv()


def _end_with_parent(lifeline: Connection) -> None:
    """The system closes the parent's end of the pipe however the parent dies."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)


def _run_group(function: Callable[[Item], Answer], group: Sequence[Item]) -> list[Answer]:
    return [function(item) for item in group]


@dataclass
class Workers:
    """An Executor and its size. With no Executor, work is done in the calling thread.

    Attributes:
        renew: Gives an Executor to go on with after a worker has died.
        deaths: The errors that say so.
    """

    executor: Executor | None = None
    count: int = 1
    renew: Callable[[], Executor] | None = None
    deaths: tuple[type[Exception], ...] = (BrokenExecutor,)

    def map(
        self, function: Callable[[Item], Answer], items: Sequence[Item], fatal: Callable[[Item], Answer] | None = None
    ) -> Iterator[Answer]:
        """Answers in the items' order. `fatal` answers for an item that kills every worker that it is given to."""
        if self.executor is None:
            yield from map(function, items)
            return
        size, done = max(1, min(_LARGEST_GROUP, len(items) // (4 * self.count))), 0
        while done < len(items):
            try:
                for answer in self._in_groups(function, items[done:], size):
                    done += 1
                    yield answer
            except self.deaths:
                self._replace()
                # Any item in flight may be to blame, so they go one at a time.
                for item in items[done : done + size * (_IN_FLIGHT * self.count + 1)]:
                    done += 1
                    yield self._alone(function, item, fatal)

    def _in_groups(self, function: Callable[[Item], Answer], items: Sequence[Item], size: int) -> Iterator[Answer]:
        assert self.executor
        pending: deque[Future[list[Answer]]] = deque()
        for at in range(0, len(items), size):
            pending.append(self.executor.submit(_run_group, function, items[at : at + size]))
            if len(pending) > _IN_FLIGHT * self.count:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()

    def _alone(self, function: Callable[[Item], Answer], item: Item, fatal: Callable[[Item], Answer] | None) -> Answer:
        for _ in range(_TRIES):
            try:
                return next(self._in_groups(function, [item], 1))
            except self.deaths:
                self._replace()
        if not fatal:
            raise BrokenExecutor
        return fatal(item)

    def _replace(self) -> None:
        if not self.renew:
            raise BrokenExecutor
        self.executor = self.renew()


@contextmanager
def start_workers(count: int | str | Workers | None, jobs: int = sys.maxsize) -> Iterator[Workers]:
    """Fresh processes, one for each core unless `count` says otherwise, and none for a single job.

    `count` may also be a Dask scheduler's address, or workers that are already running.
    """
    if isinstance(count, str):
        with connect(count) as (executor, threads, death):
            yield Workers(executor, threads, lambda: executor, (death,))
        return
    if isinstance(count, Workers) or jobs <= 1 or count == 1:
        yield count if isinstance(count, Workers) else Workers()
        return
    import loky

    size, running = min(count or loky.cpu_count(), jobs), ExitStack()
    lifeline, own_end = multiprocessing.Pipe(duplex=False)

    def renew() -> Executor:
        running.close()
        executor = loky.ProcessPoolExecutor(size, initializer=start_worker, initargs=(lifeline,), env=_ONE_THREAD)
        running.callback(executor.shutdown, kill_workers=True)
        return executor

    with lifeline, own_end, running:
        yield Workers(renew(), size, renew)
