"""Store a coil as it is inspected. Its folder is a run's, so `flawmap report` and `teach` read it too."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from flawmap._files import write_whole
from flawmap.inspection.grading import WORST_FIRST
from flawmap.records.defect import Defect
from flawmap.report.views import lane_of
from flawmap.station.archive import events, trends
from flawmap.station.archive.database import Archive, storable
from flawmap.station.archive.schema import coils, defects
from flawmap.store.records import CoilDefect, CoilSummary, read_lines
from flawmap.store.run_folder import RunInfo
from flawmap.store.summary import graded, stored_summary

INTERRUPTED = "unfinished: the station stopped while it was open"
_FIGURES = {"verdict", "score", "defects", "rows", "length_m", "not_inspected_m"}


def folder_of(archive: Archive, coil: int) -> Path:
    return archive.folder / f"coils/{coil // 1000}/{coil}"


def vacant_folder(archive: Archive, coil: int) -> Path:
    """For a new coil. One that is there already is newer than a restored database, and is kept beside it."""
    (folder := folder_of(archive, coil)).parent.mkdir(exist_ok=True)
    if folder.exists():
        folder.rename(next(path for n in count(1) if not (path := folder.with_name(f"{coil}~{n}")).exists()))
    return folder


def add(
    connection: Connection, info: RunInfo, product: str, version: int | None, imported: str | None = None
) -> tuple[int, int]:
    """An open coil. Gives its id, and which pass of that coil it is."""
    name = storable(info.coil_id or "")
    number = 1 + (connection.scalar(select(func.count()).where(coils.c.coil_id == name)) or 0)
    row = {"coil_id": name, "pass_number": number, "product": product, "version": version, "imported": imported}
    row |= {"started": info.started, "at": datetime.fromisoformat(info.started).timestamp()}
    row |= {"open": True, "expired": False, "verdict": "not_inspected", "reason": "it is still open"}
    return connection.scalars(
        insert(coils).returning(coils.c.id), row | {"score": 0, "defects": 0, "rows": 0}
    ).one(), number


def begin(archive: Archive, info: RunInfo, product: str, version: int) -> tuple[int, RunInfo]:
    with archive.writing() as connection:
        coil, number = add(connection, info, product, version)
        (folder := vacant_folder(archive, coil)).mkdir()
        (info := info.model_copy(update={"pass_number": number})).save(folder)
        events.add(
            connection, "coil", [{"coil": coil, "coil_id": info.coil_id, "product": product, "version": version}]
        )
    return coil, info


def index(connection: Connection, coil: int, placed: Iterable[tuple[int, Defect]], harmless: set[str]) -> None:
    """Each defect comes with its place in `defects.jsonl`."""
    rows = [
        {
            "coil": coil,
            "number": d.id,
            "place": place,
            "kind": d.kind or "",
            "harmless": d.kind in harmless,
            "lane": lane_of(d),
        }
        for place, d in placed
    ]
    if rows:
        connection.execute(insert(defects), rows)


def placed_defects(folder: Path) -> Iterator[tuple[int, Defect]]:
    if (path := folder / "defects.jsonl").exists():
        with path.open("rb") as file:
            place = 0
            for stored, line in zip(read_lines(path, CoilDefect), file, strict=False):
                yield place, stored.numbered
                place += len(line)


def read_defects(folder: Path, places: Sequence[int]) -> Iterator[CoilDefect]:
    with (folder / "defects.jsonl").open("rb") as file:
        for place in places:
            file.seek(place)
            yield CoilDefect.model_validate_json(file.readline())


def note_progress(connection: Connection, coil: int, summary: CoilSummary) -> None:
    figures = summary.model_dump(include=_FIGURES) | {"reason": storable(summary.reason)}
    connection.execute(update(coils).where(coils.c.id == coil).values(figures))


def verdict_event(coil: int, summary: CoilSummary, *, final: bool) -> dict[str, Any]:
    return {"coil": coil, "final": final, **summary.model_dump(include=_FIGURES | {"coil_id", "reason"})}


def write_summary(folder: Path, summary: CoilSummary) -> None:
    """The last, which with the defects must outlast a power cut."""
    write_whole(folder / "coil.json", summary.line())
    for name in ("coil.json", "defects.jsonl"):
        with (folder / name).open("ab") as file:
            os.fsync(file.fileno())


def close(connection: Connection, coil: int, summary: CoilSummary) -> None:
    """After this, the database refuses any change to its verdict."""
    note_progress(connection, coil, summary)
    connection.execute(update(coils).where(coils.c.id == coil).values(open=False))
    trends.add_coil(connection, coil)


def close_interrupted(archive: Archive) -> None:
    """The coils that were open when the station last stopped. None can pass, or be better than was said of it."""
    for row in archive.rows(select(coils).where(coils.c.open)):
        info = RunInfo.of(folder := folder_of(archive, coil := row["id"]))
        facts = stored_summary(folder) or CoilSummary(coil_id=info.coil_id or "", side=info.side)
        found = list(placed_defects(folder))
        rows = max([facts.rows, *(defect.box[3] for _, defect in found)])
        facts = facts.model_copy(update={"complete": False, "unfinished": INTERRUPTED, "rows": rows})
        summary = graded(facts, read_lines(folder / "defects.jsonl", CoilDefect), info.recipe)
        if WORST_FIRST.index(row["verdict"]) < WORST_FIRST.index(summary.verdict):
            summary = summary.model_copy(
                update={"verdict": row["verdict"], "reason": f"{row['reason']}; {INTERRUPTED}"}
            )
        write_summary(folder, summary)
        with archive.writing() as connection:
            told = connection.execute(delete(defects).where(defects.c.coil == coil)).rowcount
            index(connection, coil, found, info.recipe.harmless)
            events.add(connection, "defect", (defect_event(coil, info, defect) for _, defect in found[told:]))
            close(connection, coil, summary)
            events.add(connection, "verdict", [verdict_event(coil, summary, final=True)])


def defect_event(coil: int, info: RunInfo, d: Defect) -> dict[str, Any]:
    measures = {
        name: getattr(d, name) for name in ("side", "box", "area", "length", "width", "score", "kind", "confidence")
    }
    names = {"coil": coil, "coil_id": info.coil_id, "number": d.id, "harmless": d.kind in info.recipe.harmless}
    return names | measures | {"physical": d.physical and asdict(d.physical)}
