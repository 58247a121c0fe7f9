"""Tables for what a run must look up and cannot keep in memory. They go when the process does."""

import sqlite3
from typing import Any


class Scratch:
    """An unnamed SQLite database, which spills from a small cache into the system's temporary folder."""

    def __init__(self, schema: str) -> None:
        self._database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._database.executescript(f"PRAGMA journal_mode = OFF; {schema}")

    def __call__(self, query: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(query, values).fetchall()
        except sqlite3.OperationalError as error:
            raise OSError(f"the temporary folder (set by TMPDIR, or TMP on Windows): {error}") from None

    def __del__(self) -> None:
        self._database.close()
