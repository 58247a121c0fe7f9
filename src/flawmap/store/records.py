"""The stored form of results: `results.jsonl` and `defects.csv`."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from flawmap.decoding.rows import as_text
from flawmap.errors import FlawmapError
from flawmap.records.candidates import Candidates
from flawmap.records.defect import Defect, Side
from flawmap.records.findings import Repeat, Stretch
from flawmap.records.result import Verdict
from flawmap.records.settings import explain
from flawmap.sources.frames import Frame, Job, Stamp, located


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format_version: Literal[1] = 1

    def line(self) -> bytes:
        with suppress(ValueError):
            if (text := self.model_dump_json()).isascii():
                return text.encode() + b"\n"
        # The standard library's writer is slower, but escapes any name, even one that is not valid Unicode.
        return json.dumps(self.model_dump(), separators=(",", ":")).encode() + b"\n"


Line = TypeVar("Line", bound=Stored)
Sides = Side | Literal["both"]


class SourceFile(BaseModel):
    """The file behind a record, as it was when it was read. Its times are in nanoseconds."""

    path: str
    size: int
    modified: int
    changed: int

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.size, self.modified, self.changed)


class Record(Stored):
    """One input's line in `results.jsonl`. Paths of pictures are relative to the run's folder."""

    source: str
    page: int | None = None
    status: str
    verdict: Verdict
    reason: str
    score: float | None = None
    threshold: float | None = None
    width: int | None = None
    height: int | None = None
    rows: tuple[int, int] | None = None
    inspected_share: float = 0.0
    defects: tuple[Defect, ...] = ()
    mask: str | None = None
    overlay: str | None = None
    pictures: str | None = None
    crops: str | None = None
    doubt: str | None = None
    number: int | None = None
    identity: str | None = None
    time: str | None = None
    file: SourceFile | None = None
    left_out: str | None = None
    candidates: Candidates | None = None

    @classmethod
    def unread(cls, job: Job, frame: Frame) -> Self:
        """All that is known of a frame before it is inspected."""
        why = frame.problem or "not inspected yet"
        return cls(
            source=str(job.path),
            page=job.page,
            status=why,
            verdict="not_inspected",
            reason=why,
            number=job.number,
            identity=frame.identity,
            time=frame.time.isoformat() if frame.time else None,
            file=SourceFile(path=str(located(job.path)), **(frame.stamp or Stamp(0, 0, 0))._asdict()),
        )

    @property
    def name(self) -> str:
        return f"{self.source}, page {self.page}" if self.page else self.source


class CoilDefect(Stored):
    """One line of `defects.jsonl`: a joined defect, with y counted from the coil's first row.

    `crop` is a picture to look at, and `pixels` the same without loss. For 8-bit pixels they are one file.
    """

    number: int
    crop: str
    pixels: str | None = None
    defect: Defect

    @property
    def numbered(self) -> Defect:
        """0.1.0 stored no id within the defect."""
        return self.defect if self.defect.id else replace(self.defect, id=self.number)


class CoilSummary(Stored):
    """`coil.json`. `edges` has a row and the strip's left and right x there, at up to 2000 places.

    Attributes:
        unfinished: Why the coil is not `complete`.
        caveat: What the frames' names cannot tell.
        end_marker: The time of the END file that closed it, in nanoseconds.
        outside_roi: The ranges of the camera's columns that the recipe leaves out.
    """

    coil_id: str
    side: Sides
    complete: bool = False
    verdict: Verdict = "not_inspected"
    reason: str = ""
    score: float = 0.0
    defects: int = 0
    frames: int = 0
    rows: int = 0
    width: int = 0
    length_m: float | None = None
    not_inspected_m: float | None = None
    not_inspected: tuple[Stretch, ...] = ()
    repeats: tuple[Repeat, ...] = ()
    edges: tuple[tuple[int, int, int], ...] = ()
    inspected_share: float | None = None
    unfinished: str | None = None
    caveat: str | None = None
    end_marker: int | None = None
    outside_roi: tuple[tuple[int, int], ...] = ()

    @property
    def rows_not_inspected(self) -> int:
        return sum(gap.stop - gap.start for gap in self.not_inspected)


def read_lines(path: Path, kind: type[Line]) -> Iterator[Line]:
    """The whole lines of a stored file, if it has been begun. A last line that a kill cut short is not one."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            try:
                # pydantic's own parser is faster, but refuses the escapes of a name that is not valid Unicode.
                yield kind.model_validate(json.loads(line)) if b"\\udc" in line else kind.model_validate_json(line)
            except ValidationError as error:
                raise FlawmapError(f"{path}, line {number}: {explain(error)}") from None
            except ValueError:
                raise FlawmapError(f"{path}, line {number}: not valid JSON") from None


def read_one(path: Path, kind: type[Line]) -> Line:
    for stored in read_lines(path, kind):
        return stored
    raise FlawmapError(f"{path} is empty or cut short")


_MEASURES = (
    *("x0", "y0", "x1", "y1", "area", "centroid_x", "centroid_y", "length", "width", "angle", "contrast", "polarity"),
    *("score", "length_mm", "width_mm", "area_mm2", "from_head_m", "from_edge_mm"),
)
_NAME = ("kind", "confidence")
DEFECT_COLUMNS = ("format_version", "source", "page", "defect", *_MEASURES, *_NAME)


def _measures(d: Defect) -> tuple[object, ...]:
    p = d.physical
    physical = (p.length_mm, p.width_mm, p.area_mm2, p.from_head_m, p.from_edge_mm) if p else (None,) * 5
    return (
        *d.box,
        d.area,
        *d.centroid,
        d.length,
        d.width,
        d.angle,
        d.contrast,
        d.polarity,
        round(d.score, 3),
        *physical,
    )


def defect_rows(record: Record) -> Iterator[tuple[object, ...]]:
    for number, defect in enumerate(record.defects, 1):
        yield (
            record.format_version,
            record.source,
            record.page,
            number,
            *_measures(defect),
            defect.kind,
            defect.confidence,
        )


def coil_table(coil: CoilSummary, defects: Iterable[CoilDefect]) -> Iterator[bytes]:
    repeat_of = {mark: number for number, repeat in enumerate(coil.repeats, 1) for mark in repeat.defects}
    yield csv_bytes(
        [("format_version", "coil", "side", "defect", *_MEASURES, "from_tail_m", "repeat", "crop", *_NAME)], first=True
    )
    for stored in defects:
        physical = stored.defect.physical
        from_tail = physical and round((coil.length_m or 0) - physical.from_head_m, 4)
        names = (coil.format_version, coil.coil_id, stored.defect.side or coil.side, stored.number)
        more = from_tail, repeat_of.get(stored.number), stored.crop, stored.defect.kind, stored.defect.confidence
        yield csv_bytes([(*names, *_measures(stored.defect), *more)])


def csv_bytes(rows: Iterable[Iterable[object]], *, first: bool = False) -> bytes:
    """Rows for a spreadsheet. The `first` ones of a file carry the mark that tells Excel it is UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig" if first else "utf-8", "backslashreplace")
