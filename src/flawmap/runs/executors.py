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

from flawmap._threads import ONE_THREAD, is_safe_to_fork
from flawmap.runs.cluster import connect

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_LARGEST_GROUP = 8
_IN_FLIGHT = 3  # Groups for each worker.
_TRIES = 2  # For one item alone: a worker may also be killed for reasons of its own.


def quiet_opencv() -> None:
    """A file that does not decode gets its own message; OpenCV's would only repeat it."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def start_worker(lifeline: Connection, parents_end: Connection | None = None) -> None:
    """A forked worker has the `parents_end` of the lifeline too."""
    if parents_end:
        parents_end.close()
    # Ctrl-C reaches the whole process group, and the main process decides what happens.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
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
        done = 0
        while done < len(items):
            try:
                for answer in self._in_groups(function, items[done:]):
                    done += 1
                    yield answer
            except self.deaths:
                self._replace()
                # Any item in flight may be to blame, so they go one at a time.
                for item in items[done : done + _LARGEST_GROUP * (_IN_FLIGHT * self.count + 1)]:
                    done += 1
                    yield self._alone(function, item, fatal)

    def _in_groups(self, function: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
        assert self.executor
        pending: deque[Future[list[Answer]]] = deque()
        at = 0
        while at < len(items):
            # Groups shrink towards the end, so that the workers finish together.
            stop = at + max(1, min(_LARGEST_GROUP, (len(items) - at) // (_IN_FLIGHT * self.count + 1)))
            pending.append(self.executor.submit(_run_group, function, items[at:stop]))
            at = stop
            if len(pending) > _IN_FLIGHT * self.count:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()

    def _alone(self, function: Callable[[Item], Answer], item: Item, fatal: Callable[[Item], Answer] | None) -> Answer:
        for _ in range(_TRIES):
            try:
                return next(self._in_groups(function, [item]))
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
def start_workers(
    count: int | str | Workers | None, jobs: int = sys.maxsize, load: Callable[[], object] | None = None
) -> Iterator[Workers]:
    """Processes, one for each core unless `count` says otherwise, and none for a single job.

    `count` may also be a Dask scheduler's address, or workers that are already running. With `load`, the
    workers' code is loaded once and they are forked with it, where that is safe. Otherwise each starts afresh.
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

    def renew(*, forked: bool = False) -> Executor:
        running.close()
        context, ends = multiprocessing.get_context("fork") if forked else None, (lifeline, own_end if forked else None)
        executor = loky.ProcessPoolExecutor(
            size, context=context, initializer=start_worker, initargs=ends, env=ONE_THREAD
        )
        running.callback(executor.shutdown, kill_workers=True)
        if forked:
            executor.submit(int)  # That forks them now, before a thread is started or a file is locked.
        return executor

    with lifeline, own_end, running:
        if load and is_safe_to_fork():
            load()
        yield Workers(renew(forked=bool(load) and is_safe_to_fork()), size, renew)
