"""Stored defects, and the labels that people give them."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import RowMapping, Select, delete, func, insert, select, tuple_

from flawmap._files import write_whole
from flawmap.errors import FlawmapError
from flawmap.records.defect import Side
from flawmap.records.rule import kind_name
from flawmap.records.settings import Box
from flawmap.report.crops import likeness_measures
from flawmap.report.views import DefectView, defect_view
from flawmap.sources.files import RUN_OUTPUT
from flawmap.station.archive.coils import folder_of, read_defects
from flawmap.station.archive.database import Archive, now
from flawmap.station.archive.history import Id, Name, Request
from flawmap.station.archive.schema import coils, defects, labels
from flawmap.store.records import CoilDefect

_COMPARED = 1500  # The newest defects, among which like ones are sought.


class Key(Request):
    coil: Id
    number: Id


class Looking(BaseModel):
    """With `like_coil` and `like_number`, those most like that defect in size, shape and contrast come first."""

    product: str | None = Field(None, max_length=80)
    coil: Id | None = None
    kind: str | None = Field(None, max_length=80, description="The machine's. An empty one finds those of no kind.")
    labelled: Literal["yes", "no"] | None = None
    like_coil: Id | None = None
    like_number: Id | None = None
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=500_000)


class Found(DefectView):
    """`crop` is the address of a picture that covers `crop_box`."""

    coil: int
    side: Side | None
    crop: str
    crop_box: Box | None
    label: str | None


class Labelling(Request):
    defects: list[Key] = Field(min_length=1, max_length=1000)
    label: Name | None = Field(description="Null takes the label away.")
    name: Name


def found(coil: int, stored: CoilDefect, harmless: bool, label: str | None = None) -> Found:
    d, crop = stored.numbered, f"/coils/{coil}/{stored.crop}"
    view = defect_view(d, {d.kind} if harmless and d.kind else set())
    return {**view, "coil": coil, "side": d.side, "crop": crop, "crop_box": d.crop_box, "label": label}


def _with_labels() -> Select[*tuple[Any, ...]]:
    same = (labels.c.coil == defects.c.coil) & (labels.c.number == defects.c.number)
    return select(defects, labels.c.label).outerjoin(labels, same)


def _read(archive: Archive, rows: Sequence[RowMapping]) -> list[CoilDefect]:
    return [
        stored
        for coil, own in groupby(rows, lambda row: row["coil"])
        for stored in read_defects(folder_of(archive, coil), [row["place"] for row in own])
    ]


def _one(archive: Archive, coil: int, number: int) -> CoilDefect:
    query = select(defects).where(defects.c.coil == coil, defects.c.number == number)
    return _read(archive, [archive.one(query, f"defect {number} of coil {coil}")])[0]


def look(archive: Archive, wanted: Looking) -> list[Found]:
    """The newest first."""
    d, query = defects.c, _with_labels()
    # Always by way of the coils, so that a rare kind or product is found by the index and not by reading all.
    among = select(coils.c.id).where(*([coils.c.product == wanted.product] if wanted.product else []))
    among = among if wanted.coil is None else among.where(coils.c.id == wanted.coil)
    if wanted.kind is not None:
        other = defects.alias()
        among = among.where(select(1).where(other.c.coil == coils.c.id, other.c.kind == wanted.kind).exists())
    if wanted.labelled == "yes":
        query = query.where(
            tuple_(d.coil, d.number).in_(select(labels.c.coil, labels.c.number).where(labels.c.coil.in_(among)))
        )
    else:
        query = query.where(d.coil.in_(among), *([labels.c.label.is_(None)] if wanted.labelled else []))
    query = query if wanted.kind is None else query.where(d.kind == wanted.kind)
    query = query.order_by(d.coil.desc(), d.number.desc())
    if wanted.like_coil is None or wanted.like_number is None:
        stored = _read(archive, rows := archive.rows(query.limit(wanted.limit).offset(wanted.offset)))
        order = list(range(len(rows)))
    else:
        stored = _read(archive, rows := archive.rows(query.limit(_COMPARED)))
        model = _one(archive, wanted.like_coil, wanted.like_number)
        measures = np.array([likeness_measures(one.defect) for one in (model, *stored)])
        apart = np.linalg.norm((measures[1:] - measures[0]) / (measures.std(axis=0) + 0.1), axis=1)
        order = np.argsort(apart, kind="stable")[wanted.offset :][: wanted.limit].tolist()
    return [found(rows[at]["coil"], stored[at], rows[at]["harmless"], rows[at]["label"]) for at in order]


def label(archive: Archive, asked: Labelling) -> None:
    """Each crop is copied, so that it outlasts its coil's retention."""
    rows = []
    for key in asked.defects if asked.label else ():
        pixels = _one(archive, key.coil, key.number).pixels
        if not (pixels and RUN_OUTPUT.fullmatch(pixels)):
            raise FlawmapError(f"coil {key.coil} was stored without its defects' own pixels, so they cannot be taught")
        example = f"{key.coil}-{key.number}{Path(pixels).suffix}"
        write_whole(archive.folder / "examples" / example, (folder_of(archive, key.coil) / pixels).read_bytes())
        product = archive.value(select(coils.c.product).where(coils.c.id == key.coil))
        rows.append(key.model_dump() | {"product": product, "example": example, "name": asked.name, "time": now()})
    with archive.writing() as connection:
        if asked.label:
            connection.execute(insert(labels).prefix_with("OR REPLACE").values(label=kind_name(asked.label)), rows)
        else:
            keys = [(key.coil, key.number) for key in asked.defects]
            connection.execute(delete(labels).where(tuple_(labels.c.coil, labels.c.number).in_(keys)))


def label_counts(archive: Archive, product: str) -> dict[str, int]:
    query = select(labels.c.label, func.count().label("count")).where(labels.c.product == product)
    return {row["label"]: row["count"] for row in archive.rows(query.group_by(labels.c.label))}


def examples(archive: Archive, product: str) -> list[tuple[str, Path]]:
    rows = archive.rows(select(labels).where(labels.c.product == product))
    return [(row["label"], archive.folder / "examples" / row["example"]) for row in rows]
