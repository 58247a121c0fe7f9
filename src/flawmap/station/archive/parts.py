"""Discrete parts: one image, one record. A day's pictures share a folder."""

import json
import secrets
from datetime import date
from pathlib import Path

from pydantic import BaseModel
from sqlalchemy import Connection, insert, select

from flawmap.records.recipe import Recipe
from flawmap.records.result import Verdict
from flawmap.runs.scan import inspect_frame
from flawmap.sources.frames import Frame, Job
from flawmap.station.archive import events
from flawmap.station.archive.database import Archive, now, storable
from flawmap.station.archive.schema import parts
from flawmap.store.pictures import make_picture_folders
from flawmap.store.records import Record


class Part(BaseModel):
    id: int
    time: str
    product: str
    version: int | None
    source: str
    verdict: Verdict
    reason: str


def add(connection: Connection, record: Record, folder: str, product: str, version: int | None) -> int:
    row = {"time": record.time or now(), "product": product, "version": version, "folder": folder}
    row |= {"source": storable(record.name), "verdict": record.verdict, "reason": storable(record.reason)}
    stored = record.model_copy(update={"candidates": None}).line().decode()
    return int(connection.scalars(insert(parts).returning(parts.c.id), row | {"record": stored}).one())


def inspect(archive: Archive, frame: Frame, name: str, product: str, version: int, recipe: Recipe) -> Record:
    """The record's `number` is the part's id."""
    make_picture_folders(folder := archive.folder / "parts" / date.today().isoformat())
    # The name is the client's, so it has no part in any path.
    record = inspect_frame(Job(0, Path(secrets.token_hex(8)), None), frame, recipe, folder)
    record = record.model_copy(update={"source": name, "file": None, "time": now(), "candidates": None})
    with archive.writing() as connection:
        number = add(connection, record, folder.name, product, version)
        told = record.model_dump(include={"source", "verdict", "reason", "score"})
        events.add(connection, "part", [told | {"part": number, "product": product, "defects": len(record.defects)}])
    return record.model_copy(update={"number": number})


def listed(archive: Archive, limit: int, before: int | None) -> list[Part]:
    query = select(*(parts.c[name] for name in Part.model_fields)).order_by(parts.c.id.desc()).limit(limit)
    return [Part.model_validate(row) for row in archive.rows(query.where(*([parts.c.id < before] if before else [])))]


def stored(archive: Archive, number: int) -> tuple[Record, Path]:
    """The record, and the folder from which its paths count."""
    row = archive.one(select(parts).where(parts.c.id == number), f"part {number}")
    record = Record.model_validate(json.loads(row["record"]))
    return record.model_copy(update={"number": number}), archive.folder / "parts" / row["folder"]
