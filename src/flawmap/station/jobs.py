"""Slow work, one job at a time, in a process that yields to the line and ends with the station."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from flawmap.errors import FlawmapError
from flawmap.station.archive.database import Archive, NotFoundError

Task = Callable[[Archive, Callable[[float], None]], dict[str, Any]]
_REMEMBERED, _MOST_WAITING = 50, 8


class Job(BaseModel):
    """`result` has the `version` that was made, or what a trial found."""

    id: int
    what: str
    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    progress: float = 0
    result: dict[str, Any] | None = None
    error: str | None = None


def _work(task: Task, folder: Path, station: Connection) -> None:
    from flawmap.runs.executors import start_worker

    start_worker(station)
    if hasattr(os, "nice"):
        os.nice(15)
    try:
        station.send(
            {
                "state": "done",
                "progress": 1,
                "result": task(Archive(folder), lambda share: station.send({"progress": share})),
            }
        )
    except (FlawmapError, OSError) as error:
        station.send({"state": "failed", "error": str(error)})


class Jobs:
    def __init__(self, folder: Path) -> None:
        self._folder, self._jobs, self._ids = folder, deque[Job](maxlen=_REMEMBERED), count(1)
        self._executor, self._process = ThreadPoolExecutor(1, "jobs"), None

    def start(self, what: str, task: Task) -> Job:
        if sum(job.state == "waiting" for job in self.all()) >= _MOST_WAITING:
            raise FlawmapError(f"{_MOST_WAITING} jobs are waiting already")
        self._jobs.appendleft(job := Job(id=next(self._ids), what=what))
        self._executor.submit(self._run, job, task)
        return job

    def all(self) -> list[Job]:
        """The newest first."""
        return list(self._jobs.copy())

    def one(self, number: int) -> Job:
        for job in self.all():
            if job.id == number:
                return job
        raise NotFoundError(f"there is no job {number}; they are forgotten when the station restarts")

    def _run(self, job: Job, task: Task) -> None:
        from loky.backend import get_context

        job.state, context = "running", get_context("loky")
        ours, theirs = context.Pipe()
        try:
            with ours, suppress(EOFError, ConnectionError):
                with theirs:
                    self._process = process = context.Process(target=_work, args=(task, self._folder, theirs))
                    process.start()
                while job.state == "running":
                    for name, value in sorted(ours.recv().items()):
                        setattr(job, name, value)
            process.join()
        finally:
            if job.state == "running":
                job.state, job.error = "failed", "its process ended, perhaps for lack of memory"

    def stop(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
        if self._process:
            self._process.terminate()
