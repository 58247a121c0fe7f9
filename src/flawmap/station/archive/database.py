"""A station's data folder, and its SQLite database."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Executable, RowMapping, create_engine, event, select
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DatabaseError

from flawmap.errors import FlawmapError, SettingError
from flawmap.station.archive.schema import facts

DATABASE = "station.sqlite"
FOLDERS = ("coils", "parts", "recipes", "frames", "examples", "keys")
_BUSY = 30  # Seconds to wait for another process's write.


class NotFoundError(FlawmapError):
    """The archive has no such thing."""


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


def storable(text: str) -> str:
    """A file's name need not be valid Unicode, but SQLite's text must."""
    return text.encode(errors="replace").decode()


def note_fact(connection: Connection, name: str, value: object) -> None:
    connection.execute(insert(facts).prefix_with("OR REPLACE").values(name=name, value=value))


def _configure(connection: Any, _: object) -> None:
    # FULL: what has been acknowledged also survives a power cut.
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")


class Archive:
    """Any thread may use it. After each write by this process, `writes` rises and `changed` is notified."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.changed, self._writing = folder.absolute(), threading.Condition(), threading.Lock()
        self.writes, path = 0, self.folder / DATABASE
        for name in () if path.exists() else FOLDERS:
            if (self.folder / name).exists():
                raise SettingError(f"{folder} already has '{name}', which is no station's: choose another folder")
        self.folder.mkdir(parents=True, exist_ok=True)
        # The driver's own transactions begin too late, so it is given none, and `writing` begins each.
        options = {"timeout": _BUSY, "isolation_level": None}
        self._engine = create_engine(URL.create("sqlite", database=str(path)), connect_args=options, max_overflow=-1)
        event.listen(self._engine, "connect", _configure)
        try:
            with self.writing() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option(
                    "script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%")
                )
                command.upgrade(config, "head")
        except CommandError:
            raise SettingError(f"{path} was written by a newer flawmap") from None
        except DatabaseError as error:
            raise SettingError(f"{path}: {error.orig}") from None
        for name in FOLDERS:
            (self.folder / name).mkdir(exist_ok=True)
        if not self.fact("identity"):
            self.note_fact("identity", uuid.uuid4().hex)
        self.identity: str = self.fact("identity")

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._writing, self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
        with self.changed:
            self.writes += 1
            self.changed.notify_all()

    def rows(self, query: Executable) -> list[RowMapping]:
        with self._engine.connect() as connection:
            return list(connection.execute(query).mappings())

    def one(self, query: Executable, what: str) -> RowMapping:
        for row in self.rows(query):
            return row
        raise NotFoundError(f"there is no {what}")

    def value(self, query: Executable) -> Any:
        with self._engine.connect() as connection:
            return connection.scalar(query)

    def fact(self, name: str) -> Any:
        return self.value(select(facts.c.value).where(facts.c.name == name))

    def note_fact(self, name: str, value: object) -> None:
        with self.writing() as connection:
            note_fact(connection, name, value)

    def close(self) -> None:
        self._engine.dispose()
