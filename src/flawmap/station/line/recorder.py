"""One thread writes for the whole line, so that inspection does not wait for the disk, and a commit serves many."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection

from flawmap.station.archive import events
from flawmap.station.archive.database import Archive, now

_BACKLOG = 32  # Pieces of work with defects, whose crops take memory. Beyond it, whoever brings more waits.
_MOST_WORK = 10_000  # Of any kind. Beyond it, news that is not part of a coil's record is dropped.
_GATHER = 0.1  # Seconds for which more work is waited for: a commit costs as much as twenty defects.
_RETRY = 1.0  # Seconds.
_log = logging.getLogger(__name__)


class Work(NamedTuple):
    """Files come first, then the rows that name them. Either is tried again if it fails."""

    rows: Callable[[Connection], object]
    files: Callable[[], object] = lambda: None
    done: Callable[[], object] = lambda: None
    urgent: bool = False


class Recorder:
    """Work is stored in the order given. While the disk refuses, `trouble` says why, and nothing is acknowledged."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._queue, self._changed = archive, deque[Work](), threading.Condition()
        self.trouble: str | None = None
        threading.Thread(target=self._run, name="recorder", daemon=True).start()

    def put(self, work: Work, *, bulky: bool = False) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not bulky or len(self._queue) < _BACKLOG)
            self._queue.append(work)
            self._changed.notify_all()

    def offer(self, rows: Callable[[Connection], object], files: Callable[[], object] = lambda: None) -> None:
        """Work that can be done without."""
        if len(self._queue) < _MOST_WORK:
            self.put(Work(rows, files))

    def tell(self, kind: events.EventType, body: dict[str, Any]) -> None:
        body = {"time": now()} | body
        self.offer(lambda connection: events.add(connection, kind, [body]))

    def drain(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._queue, seconds)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue)
                self._changed.wait_for(
                    lambda: len(self._queue) >= _BACKLOG // 2 or any(work.urgent for work in self._queue), _GATHER
                )
                batch = list(self._queue)
            for work in batch:
                self._insist(work.files)
            self._insist(partial(self._commit, batch))
            with self._changed:
                for _ in batch:
                    self._queue.popleft().done()
                self._changed.notify_all()

    def _commit(self, batch: list[Work]) -> None:
        with self._archive.writing() as connection:
            for work in batch:
                work.rows(connection)

    def _insist(self, action: Callable[[], object]) -> None:
        while True:
            try:
                action()
            except Exception as error:  # Whatever it is, giving up would lose a coil's record.
                if not self.trouble:
                    _log.exception("results cannot be stored")
                self.trouble = f"results cannot be stored: {getattr(error, 'orig', error)}"
                time.sleep(_RETRY)
            else:
                self.trouble = None
                return
