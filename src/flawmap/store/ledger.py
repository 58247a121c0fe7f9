"""Which frames a run has taken, by content. It is built from the records, which stay the only truth."""

import os
from typing import NamedTuple

from flawmap._scratch import Scratch
from flawmap.sources.frames import Job, Stamp, located, read_frame
from flawmap.store.records import Record

_SCHEMA = """
CREATE TABLE frames (path, page, size, modified, changed, identity, owner, start, stop, passed);
CREATE INDEX paths ON frames (path, page);
CREATE INDEX stamps ON frames (modified, size, identity);
"""
_COLUMNS = "path, size, modified, changed, identity, owner, start, stop, passed"


class Entry(NamedTuple):
    """A frame that was taken. `owner` names the coil's pass, and `start` and `stop` are its rows there."""

    path: bytes
    size: int
    modified: int
    changed: int
    identity: str
    owner: bytes
    start: int
    stop: int
    passed: bool

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.size, self.modified, self.changed)


class Ledger:
    def __init__(self) -> None:
        self._ask = Scratch(_SCHEMA)

    def add(self, record: Record, owner: bytes = b"") -> None:
        assert record.file
        facts = *record.file.stamp, record.identity, owner, *(record.rows or (0, 0)), record.verdict == "pass"
        self._add(os.fsencode(record.file.path), record.page, facts)

    def _add(self, path: bytes, page: int | None, facts: tuple[object, ...]) -> None:
        self._ask("INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", path, page or 1, *facts)

    def latest(self, job: Job) -> Entry | None:
        """The last frame that was taken under this name."""
        return self._latest(_real(job), job.page)

    def _latest(self, path: bytes, page: int | None) -> Entry | None:
        query = f"SELECT {_COLUMNS} FROM frames WHERE path = ? AND page = ? ORDER BY rowid DESC LIMIT 1"
        return next((Entry(*row) for row in self._ask(query, path, page or 1)), None)

    def earlier(self, job: Job, last_seen: Stamp | None = None) -> Entry | None:
        """The entry of this very frame, which may since have been renamed or written again. None if it is new.

        The file is decoded only if its name, or its size and time, suggest one. One that is gone is judged by the
        stamp that it was `last_seen` with.
        """
        path, stamp = _real(job), Stamp.of(job.path)
        alike = f"SELECT {_COLUMNS} FROM frames WHERE size = ? AND modified = ?"
        if stamp is None:
            rows = self._ask(f"{alike} LIMIT 1", *last_seen[:2]) if last_seen else []
            return Entry(*rows[0]) if rows else None
        named = self._latest(path, job.page)
        if named and (stamp == named.stamp or read_frame(job).identity == named.identity):
            return named
        if not self._ask(f"{alike} LIMIT 1", *stamp[:2]):
            return None
        for row in self._ask(
            f"{alike} AND identity = ? AND page = ?", *stamp[:2], read_frame(job).identity, job.page or 1
        ):
            # If the first file is still there, this one is a copy, and an input of its own.
            if not (entry := Entry(*row)).stamp.still_fits(entry.path):
                # A name must not keep its pass when a worse frame is moved onto it.
                if named and named.passed and not entry.passed:
                    return None
                self._add(path, job.page, (*stamp, *entry[4:]))
                return entry
        return None


def _real(job: Job) -> bytes:
    return os.fsencode(located(job.path))
