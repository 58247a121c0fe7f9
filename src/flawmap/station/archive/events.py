"""What has happened, in order. An event is stored with the change that it tells of, and sent from here."""

import json
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from flawmap.station.archive.database import Archive, now
from flawmap.station.archive.schema import events

EventType = Literal["coil", "defect", "repeat", "verdict", "part", "decision", "recipe", "fault"]
KEPT = 200_000  # Events that a screen or a client can catch up on. Older ones stay only while MQTT has not sent them.


class Event(NamedTuple):
    """`json` has the id, type and time too."""

    id: int
    type: str
    json: str


def add(connection: Connection, kind: EventType, bodies: Iterable[dict[str, Any]]) -> None:
    head = {"format_version": 1, "type": kind, "time": now()}
    if rows := [{"type": kind, "body": json.dumps(head | body, separators=(",", ":"))} for body in bodies]:
        connection.execute(insert(events), rows)


def after(archive: Archive, last: int, most: int, *conditions: ColumnElement[bool]) -> list[Event]:
    rows = archive.rows(select(events).where(events.c.id > last, *conditions).order_by(events.c.id).limit(most))
    return [Event(row["id"], row["type"], f'{{"id":{row["id"]},{row["body"][1:]}') for row in rows]


def news(archive: Archive, last: int | None, most: int, *, defects: bool) -> list[Event]:
    """Those after `last`, or with none the latest."""
    chosen = [] if defects else [events.c.type != "defect"]
    if last is None:
        newest = select(events.c.id).where(*chosen).order_by(events.c.id.desc())
        last = archive.value(newest.offset(most).limit(1)) or 0
    return after(archive, last, most, *chosen)


def latest(archive: Archive) -> int:
    return archive.value(select(func.max(events.c.id))) or 0


def prune(archive: Archive, sent: int | None) -> None:
    """Only the messages go: the defects and verdicts that they told of are kept elsewhere."""
    last = latest(archive) - KEPT
    with archive.writing() as connection:
        connection.execute(delete(events).where(events.c.id <= (last if sent is None else min(last, sent))))
