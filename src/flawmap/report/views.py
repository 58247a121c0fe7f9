"""The named JSON that the widgets read. Places are in pixels; sizes are in millimetres if the recipe has a scale."""

from array import array
from collections.abc import Sequence

import numpy as np
from typing_extensions import TypedDict

from flawmap._arrays import Array
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Box
from flawmap.store.records import CoilSummary
from flawmap.strip.holds import Holds, Level

LANES = 20


class DefectView(TypedDict):
    """For `Viewer`. The names are those of `Defect`."""

    id: int
    box: Box
    outline: Sequence[tuple[int, int]]
    score: float
    length: float
    width: float
    area: float
    unit: str
    angle: float
    contrast: float
    kind: str | None
    confidence: float | None
    harmless: bool


def defect_view(d: Defect, harmless: set[str]) -> DefectView:
    p = d.physical
    length, width, area = (p.length_mm, p.width_mm, p.area_mm2) if p else (d.length, d.width, d.area)
    return DefectView(
        id=d.id,
        box=d.box,
        outline=d.outline,
        score=d.score,
        length=length,
        width=width,
        area=area,
        unit="mm" if p else "px",
        angle=d.angle,
        contrast=d.contrast,
        kind=d.kind,
        confidence=d.confidence,
        harmless=d.kind in harmless,
    )


class Rows(TypedDict):
    start: int
    stop: int


class Lane(Rows):
    from_edge: float
    side: int


class Edges(TypedDict):
    """The strip's edges in the camera's columns."""

    row: int
    left: int
    right: int


class StripView(TypedDict):
    """For `StripMap`.

    Attributes:
        scale: Millimetres in a pixel, `across` and `along`.
        outside_roi: The ranges of the camera's columns that the recipe leaves out.
        crowds: Where defects break a rule together.
        keep: The pieces that would pass.
        levels: The name of each level, mildest first.
        marks: The defects as columns: the rows `start` and `stop`, `left` and `right` from the strip's left edge,
            `lane`, `level`, and `side` as a place in `sides`.
    """

    rows: int
    sides: list[str]
    scale: dict[str, float] | None
    edges: list[Edges]
    outside_roi: Sequence[tuple[int, int]]
    not_inspected: list[Rows]
    crowds: list[Rows]
    repeats: list[Lane]
    keep: list[Rows]
    levels: list[str]
    marks: dict[str, list[int]]


def lane_of(defect: Defect) -> int:
    return min(int(LANES * defect.across), LANES - 1)


class Marks:
    """Gathers a strip's defects as columns, which stay small for a hundred thousand."""

    _NAMES = ("start", "stop", "left", "right", "lane", "bottom")

    def __init__(self) -> None:
        self._places, self.scores = array("q"), array("d")

    def add(self, d: Defect) -> None:
        x0, y0, x1, y1 = d.box
        self._places.extend((y0, y1, x0 - d.edges[0], x1 - d.edges[0], lane_of(d), d.side == "bottom"))
        self.scores.append(d.score)

    def columns(self) -> dict[str, Array]:
        return dict(zip(self._NAMES, np.reshape(self._places, (-1, len(self._NAMES))).T, strict=True))


def level_names(recipe: Recipe) -> list[str]:
    """For each `Level`. Without rules every defect holds, so its colour follows its score."""
    ruled = ["within the rules", "hold: no rule allows it", "hold", "reject"]
    return ["harmless", *(ruled if recipe.rules else ["", "slight", "clear", "severe"])]


def shown_levels(holds: Holds, marks: Marks, recipe: Recipe) -> Array:
    if recipe.rules:
        return holds.levels
    by_score = Level.UNRULED + np.searchsorted(np.multiply((2, 4), recipe.threshold or 1), marks.scores)
    return np.where(holds.levels == Level.HARMLESS, holds.levels, by_score)


def strip_view(
    coil: CoilSummary, marks: Marks, holds: Holds, keep: Sequence[tuple[int, int]], recipe: Recipe
) -> StripView:
    columns = marks.columns() | {"level": shown_levels(holds, marks, recipe)}
    both, repeats = coil.side == "both", []
    columns["side"] = columns.pop("bottom") * both
    for at, one in enumerate(coil.repeats):
        middles = (columns["left"] + columns["right"])[holds.repeat == at] / 2
        from_edge = float(np.median(middles)) if one.from_edge is None else one.from_edge
        repeats.append(
            Lane(start=one.first_row, stop=one.last_row, from_edge=from_edge, side=int(both and one.side == "bottom"))
        )
    return StripView(
        rows=coil.rows,
        sides=["top", "bottom"] if both else [coil.side],
        scale=recipe.pixel_size.model_dump() if recipe.pixel_size else None,
        edges=[Edges(row=row, left=left, right=right) for row, left, right in coil.edges or [(0, 0, coil.width)]],
        outside_roi=coil.outside_roi,
        not_inspected=[Rows(start=gap.start, stop=gap.stop) for gap in coil.not_inspected],
        crowds=[Rows(start=crowd.start, stop=crowd.stop) for breach in holds.breaches for crowd in breach.crowds],
        repeats=repeats,
        keep=[Rows(start=start, stop=stop) for start, stop in keep],
        levels=level_names(recipe),
        marks={name: values.tolist() for name, values in columns.items()},
    )
