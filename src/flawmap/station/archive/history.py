"""Find stored coils, and record what people decide about them."""

import re
from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy import ColumnElement, case, func, insert, select, update

from flawmap.errors import FlawmapError
from flawmap.inspection.grading import WORST_FIRST
from flawmap.records.result import Verdict
from flawmap.station.archive import events
from flawmap.station.archive.database import Archive, now
from flawmap.station.archive.schema import coils, decisions, parts

Choice = Literal["release", "hold", "reject"]
Name = Annotated[str, Field(min_length=1, max_length=80, pattern=r"[^\s]")]
Id = Annotated[int, Field(ge=0, le=2**53 - 1)]


def _written_out(day: object) -> object:
    """pydantic would take a number for a time in seconds."""
    if isinstance(day, str) and not re.fullmatch(r"\d{4}-\d\d-\d\d", day):
        raise ValueError("give a day as 2027-01-31")
    return day


Day = Annotated[date, BeforeValidator(_written_out)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Coil(BaseModel):
    """One pass of a coil. `verdict` is the machine's, and never `pass` while it is `open`."""

    id: int
    coil_id: str
    pass_number: int
    product: str
    version: int | None
    started: str
    open: bool
    verdict: Verdict
    reason: str
    score: float
    defects: int
    rows: int
    length_m: float | None
    not_inspected_m: float | None
    decision: Choice | None
    expired: bool


class Coils(BaseModel):
    items: list[Coil]
    total: int


class Search(BaseModel):
    text: str = Field("", max_length=200, description="Part of the coil's id or reason.")
    verdict: Verdict | None = None
    decision: Choice | Literal["none"] | None = None
    product: str | None = Field(None, max_length=80)
    since: Day | None = None
    until: Day | None = None
    order: Literal["newest", "worst"] = "newest"
    limit: int = Field(100, ge=1, le=1000)
    offset: Id = 0


class Deciding(Request):
    decision: Choice
    name: Name
    note: str = Field(min_length=1, max_length=2000, pattern=r"[^\s]")
    key: str | None = Field(None, max_length=80, description="Send the same again, and a retry is recorded once.")


class Decision(BaseModel):
    id: int
    coil: int
    time: str
    decision: Choice
    name: str
    login: str | None
    note: str


def search(archive: Archive, wanted: Search) -> Coils:
    c, day = coils.c, func.substr(coils.c.started, 1, 10)
    conditions = [
        wanted.text and (c.coil_id + " " + c.reason).contains(wanted.text, autoescape=True),
        wanted.verdict and c.verdict == wanted.verdict,
        wanted.decision and c.decision.is_(None if wanted.decision == "none" else wanted.decision),
        wanted.product and c.product == wanted.product,
        wanted.since and day >= wanted.since.isoformat(),
        wanted.until and day <= wanted.until.isoformat(),
    ]
    query = select(coils).where(*(one for one in conditions if isinstance(one, ColumnElement)))
    worst = [case({verdict: rank for rank, verdict in enumerate(WORST_FIRST)}, value=c.verdict), c.score.desc()]
    page = query.order_by(*worst * (wanted.order == "worst"), c.at.desc(), c.id.desc())
    rows = archive.rows(page.limit(wanted.limit).offset(wanted.offset))
    total = archive.value(query.with_only_columns(func.count(c.id)))
    return Coils(items=[Coil.model_validate(row) for row in rows], total=total)


def coil(archive: Archive, number: int) -> Coil:
    return Coil.model_validate(archive.one(select(coils).where(coils.c.id == number), f"coil {number}"))


def decisions_on(archive: Archive, number: int) -> list[Decision]:
    rows = archive.rows(select(decisions).where(decisions.c.coil == number).order_by(decisions.c.id))
    return [Decision.model_validate(row) for row in rows]


def decide(archive: Archive, number: int, asked: Deciding, login: str | None) -> Decision:
    known = coil(archive, number)
    if known.open and asked.decision == "release":
        raise FlawmapError("a coil cannot be released while it is open")
    row = asked.model_dump() | {"coil": number}
    with archive.writing() as connection:
        for earlier in connection.execute(select(decisions).where(decisions.c.key == (asked.key or ""))).mappings():
            if any(earlier[name] != value for name, value in row.items()):
                raise FlawmapError("that key was used for another decision")
            return Decision.model_validate(earlier)
        row |= {"key": asked.key or None, "time": now(), "login": login}
        made = Decision.model_validate(connection.execute(insert(decisions).returning(decisions), row).mappings().one())
        connection.execute(update(coils).where(coils.c.id == number).values(decision=made.decision))
        told = made.model_dump(exclude={"id", "time"}) | {"coil_id": known.coil_id, "verdict": known.verdict}
        events.add(connection, "decision", [told])
    return made


class Totals(BaseModel):
    """`coils` are the closed ones, by verdict."""

    coils: dict[Verdict, int]
    defects: int
    parts: int


def totals(archive: Archive) -> Totals:
    c = coils.c
    query = select(c.verdict, func.count().filter(~c.open).label("coils"), func.sum(c.defects).label("defects"))
    rows = archive.rows(query.group_by(c.verdict))
    counts = dict.fromkeys(WORST_FIRST, 0) | {row["verdict"]: row["coils"] for row in rows}
    inspected = archive.value(select(func.max(parts.c.id))) or 0
    return Totals(coils=counts, defects=sum(row["defects"] for row in rows), parts=inspected)


def last_closed(archive: Archive) -> Coil | None:
    """Of those that this station inspected."""
    query = select(coils).where(~coils.c.open, coils.c.imported.is_(None)).order_by(coils.c.id.desc())
    return next((Coil.model_validate(row) for row in archive.rows(query.limit(1))), None)
