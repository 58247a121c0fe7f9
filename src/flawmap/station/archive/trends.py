"""Defects in a kilometre of inspected strip, over closed coils."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Table, func, literal, select
from sqlalchemy.dialects.sqlite import insert

from flawmap.report.views import LANES
from flawmap.station.archive.database import Archive
from flawmap.station.archive.history import Day
from flawmap.station.archive.schema import coils, daily_defects, daily_lengths, defects
from flawmap.store.records import csv_bytes


class Question(BaseModel):
    by: Literal["day", "product", "kind", "lane"] = "day"
    product: str | None = Field(None, max_length=80)
    kind: str | None = Field(None, max_length=80)
    since: Day | None = None
    until: Day | None = None


class Point(BaseModel):
    """A lane is a twentieth of the width, from 1 at the left edge. Defects of no kind have the key ""."""

    key: str
    defects: int
    km: float
    per_km: float | None


class Trend(BaseModel):
    """Harmless kinds count only by kind. `unscaled_coils` have no pixel size, and are left out."""

    by: str
    items: list[Point]
    coils: int
    unscaled_coils: int

    def csv(self) -> bytes:
        header = ("format_version", self.by, "defects", "km", "per_km")
        return csv_bytes([header, *((1, *point.model_dump().values()) for point in self.items)], first=True)


def add_coil(connection: Connection, coil: int) -> None:
    row = connection.execute(select(coils).where(coils.c.id == coil)).one()
    key = {"day": row.started[:10], "product": row.product, "scaled": row.length_m is not None}
    metres = (row.length_m or 0) - (row.not_inspected_m or 0)
    more = {"coils": daily_lengths.c.coils + 1, "metres": daily_lengths.c.metres + metres}
    connection.execute(insert(daily_lengths).values(**key, coils=1, metres=metres).on_conflict_do_update(set_=more))
    classes = defects.c.kind, defects.c.harmless, defects.c.lane
    counts = (
        select(*map(literal, key.values()), *classes, func.count()).where(defects.c.coil == coil).group_by(*classes)
    )
    adding = insert(daily_defects).from_select(daily_defects.c.keys(), counts)
    connection.execute(
        adding.on_conflict_do_update(set_={"defects": daily_defects.c.defects + adding.excluded.defects})
    )


def trend(archive: Archive, asked: Question) -> Trend:
    def chosen(table: Table) -> list[ColumnElement[bool]]:
        days = table.c.day.between((asked.since or date.min).isoformat(), (asked.until or date.max).isoformat())
        return [days, *([table.c.product == asked.product] if asked.product else [])]

    d, lengths = daily_defects.c, archive.rows(select(daily_lengths).where(*chosen(daily_lengths)))
    which = [d.kind == asked.kind] if asked.kind is not None else [~d.harmless] * (asked.by != "kind")
    query = select(d[asked.by].label("key"), func.sum(d.defects).label("defects")).group_by(d[asked.by])
    counts = {row["key"]: row["defects"] for row in archive.rows(query.where(d.scaled, *chosen(daily_defects), *which))}
    scaled = [row for row in lengths if row["scaled"]]
    if asked.by in ("day", "product"):
        metres = dict.fromkeys((row[asked.by] for row in scaled), 0.0)
        for row in scaled:
            metres[row[asked.by]] += row["metres"]
    else:
        metres = dict.fromkeys(
            range(LANES) if asked.by == "lane" and scaled else counts, sum(row["metres"] for row in scaled)
        )
    points = [
        Point(
            key=str(key + 1 if asked.by == "lane" else key),
            defects=counts.get(key, 0),
            km=round(length / 1000, 6),
            per_km=round(1000 * counts.get(key, 0) / length, 3) if length > 0 else None,
        )
        for key, length in sorted(metres.items())
    ]
    every, measured = (sum(row["coils"] for row in rows) for rows in (lengths, scaled))
    return Trend(by=asked.by, items=points, coils=measured, unscaled_coils=every - measured)
