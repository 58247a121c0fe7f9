"""Whole frames, kept to calibrate from, and the defects that people have marked in them as missed."""

from pathlib import Path

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, delete, insert, select

from flawmap._arrays import Array
from flawmap._files import write_whole
from flawmap.decoding.images import encode_image, exact_suffix
from flawmap.errors import FlawmapError
from flawmap.imaging.drawing import thumbnail, viewable
from flawmap.records.result import Verdict
from flawmap.records.rule import kind_name
from flawmap.station.archive.database import Archive, NotFoundError, now
from flawmap.station.archive.history import Id, Name, Request
from flawmap.station.archive.schema import coils, frames, misses

_SMALL = 320  # Pixels.


class Missing(Request):
    frame: Id
    box: list[Id] = Field(min_length=4, max_length=4, description="x0, y0, x1, y1 in the frame, end excluded.")
    label: Name
    name: Name


class Miss(BaseModel):
    id: int
    frame: int
    box: tuple[int, int, int, int]
    label: str
    name: str
    time: str


class Frame(BaseModel):
    """`row` is where it begins in its coil, and `verdict` is that coil's. An uploaded frame has no coil."""

    id: int
    product: str
    coil: int | None
    coil_id: str | None
    verdict: Verdict | None
    camera: str | None
    row: int | None
    time: str
    width: int
    height: int
    suffix: str
    misses: list[Miss]


class Choosing(BaseModel):
    product: str | None = Field(None, max_length=80)
    coil: Id | None = None
    limit: int = Field(200, ge=1, le=1000)
    offset: Id = 0


def file_of(archive: Archive, number: int, suffix: str) -> Path:
    return archive.folder / f"frames/{number // 1000}/{number}{suffix}"


def add(
    archive: Archive,
    pixels: Array,
    product: str,
    coil: int | None = None,
    camera: str | None = None,
    row: int | None = None,
) -> int:
    suffix = exact_suffix(pixels)
    files = {suffix: encode_image(pixels, suffix), ".jpg": encode_image(thumbnail(viewable(pixels), _SMALL), ".jpg")}
    facts = {"product": product, "coil": coil, "camera": camera, "row": row, "time": now(), "suffix": suffix}
    with archive.writing() as connection:
        sizes = {"width": pixels.shape[1], "height": pixels.shape[0]}
        number = connection.scalars(insert(frames).returning(frames.c.id), facts | sizes).one()
        file_of(archive, number, suffix).parent.mkdir(exist_ok=True)
        for ending, data in files.items():
            write_whole(file_of(archive, number, ending), data)
    return int(number)


def listed(archive: Archive, wanted: Choosing, *conditions: ColumnElement[bool]) -> list[Frame]:
    """The newest first."""
    query = select(frames, coils.c.coil_id, coils.c.verdict).outerjoin(coils, coils.c.id == frames.c.coil)
    query = query.where(
        *conditions, *(frames.c[name] == value for name, value in wanted if value is not None and name in frames.c)
    )
    rows = archive.rows(query.order_by(frames.c.id.desc()).limit(wanted.limit).offset(wanted.offset))
    found = {row["id"]: Frame.model_validate({**row, "misses": []}) for row in rows}
    for row in archive.rows(select(misses).where(misses.c.frame.in_(found))):
        found[row["frame"]].misses.append(Miss.model_validate(row))
    return list(found.values())


def frame(archive: Archive, number: int) -> Frame:
    for found in listed(archive, Choosing(), frames.c.id == number):
        return found
    raise NotFoundError(f"there is no frame {number}")


def with_misses(archive: Archive, product: str) -> list[Frame]:
    return listed(archive, Choosing(product=product, limit=1000), frames.c.id.in_(select(misses.c.frame)))


def mark(archive: Archive, asked: Missing) -> Miss:
    known, (x0, y0, x1, y1) = frame(archive, asked.frame), asked.box
    if not (x0 < x1 <= known.width and y0 < y1 <= known.height):
        raise FlawmapError(f"the box must lie within the frame, which is {known.width} x {known.height}")
    with archive.writing() as connection:
        row = asked.model_dump() | {"time": now(), "label": kind_name(asked.label)}
        return Miss.model_validate(connection.execute(insert(misses).returning(misses), row).mappings().one())


def unmark(archive: Archive, number: int) -> None:
    with archive.writing() as connection:
        if not connection.execute(delete(misses).where(misses.c.id == number)).rowcount:
            raise NotFoundError(f"there is no missed defect {number}")
