"""The stored form of results: `results.jsonl` and `defects.csv`."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from flawmap.errors import FlawmapError
from flawmap.recipe import explain
from flawmap.results import Defect, Verdict


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format_version: Literal[1] = 1

    def line(self) -> bytes:
        # The standard library's writer, since it can escape a file name that is not valid Unicode.
        return json.dumps(self.model_dump(), separators=(",", ":")).encode() + b"\n"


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
    inspected_share: float = 0.0
    defects: tuple[Defect, ...] = ()
    mask: str | None = None
    overlay: str | None = None


def read_records(path: Path) -> Iterator[Record]:
    """The whole lines of a results file. A last line that a kill cut short is not one."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            try:
                yield Record.model_validate(json.loads(line))
            except ValidationError as error:
                raise FlawmapError(f"{path}, line {number}: {explain(error)}") from None
            except ValueError:
                raise FlawmapError(f"{path}, line {number}: not valid JSON") from None


DEFECT_COLUMNS = (
    *(
        "format_version",
        "source",
        "page",
        "defect",
        "x0",
        "y0",
        "x1",
        "y1",
        "area",
        "centroid_x",
        "centroid_y",
    ),
    *("length", "width", "angle", "contrast", "polarity", "score"),
)


def defect_rows(record: Record) -> Iterator[tuple[object, ...]]:
    for number, d in enumerate(record.defects, 1):
        sizes = (*d.box, d.area, *d.centroid, d.length, d.width, d.angle)
        yield (
            record.format_version,
            record.source,
            record.page,
            number,
            *sizes,
            d.contrast,
            d.polarity,
            d.score,
        )


def csv_bytes(rows: Iterable[Iterable[object]], *, first: bool = False) -> bytes:
    """Rows for a spreadsheet. The `first` ones of a file carry the mark that tells Excel it is UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig" if first else "utf-8", "backslashreplace")


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell
