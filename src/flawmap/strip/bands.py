"""Inspect one band of a strip. Bands do not depend on each other, so they can run anywhere, in any order."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from flawmap import detectors
from flawmap._arrays import Array
from flawmap.detectors.detection import Detection
from flawmap.imaging.filters import runs_of
from flawmap.imaging.picture import finite_pixels
from flawmap.imaging.regions import Regions
from flawmap.imaging.run_lengths import RunLengths
from flawmap.imaging.usability import unusable_rows
from flawmap.inspection.area import Area, NotInspectableError, area_to_inspect, check_roi, why_not_to_trust
from flawmap.inspection.measuring import scored
from flawmap.records.recipe import Recipe
from flawmap.strip.pieces import Pieces

# Rows from the first to the one after the last, and why they were not inspected.
Gap = tuple[int, int, str]
_UNUSABLE = "black, saturated or empty rows"
_STEP_BLUR = 2  # Rows.
_PRINT_COLUMNS = 256  # About this many are hashed in a row. A camera's noise never gives them the same values twice.


@dataclass(frozen=True, eq=False)
class Band:
    """What was found in rows `start` to `stop`.

    Attributes:
        edges: The strip's left and right x in each row.
        inspected: The number of pixels inspected in each row.
        prints: A hash of each row.
        top: The highest score that anything reached.
        margins: For each edge that was seen: its side, the margin's width in each row, and its contrast.
        courses: How far those edges have been followed by the band's end.
        looks: How many candidates the network judged.
        credit: How many defects the budget could still name at the band's end.

    A band whose pixels never came has no rows in its arrays.
    """

    start: int
    stop: int
    pieces: Pieces
    gaps: list[Gap]
    edges: Array = field(default_factory=lambda: np.zeros((0, 2), int))
    inspected: Array = field(default_factory=lambda: np.zeros(0, int))
    prints: Array = field(default_factory=lambda: np.zeros(0, np.uint32))
    top: float = 0.0
    margins: list[list[Any]] = field(default_factory=list)
    courses: dict[str, list[float]] = field(default_factory=dict)
    looks: int = 0
    credit: float | None = None

    def cut(self) -> Array:
        """Which pieces touch one of its ends, and so may be parts of larger defects."""
        boxes = self.pieces.measures.boxes
        return (boxes[:, 1] == self.start) | (boxes[:, 3] == self.stop)


def skipped_band(start: int, stop: int, why: str) -> Band:
    return Band(start, stop, Pieces.none(), [(start, stop, why)])


def inspect_band(pixels: Array, first: int, start: int, stop: int, recipe: Recipe) -> Band:
    """`pixels` begins at the strip's row `first`, and holds the band with context above and below."""
    valid = _columns_of_interest(recipe, pixels.shape[1])
    lost = unusable_rows(pixels)
    if pixels.dtype.kind == "f":
        lost |= ~finite_pixels(pixels).any(axis=1)
    roi = ~lost[:, None] & valid if lost.any() or not valid.all() else None
    if lost.all():
        return skipped_band(start, stop, _UNUSABLE)
    try:
        area = area_to_inspect(pixels, recipe.model_copy(update={"roi": None}), roi, endless=True)
    except NotInspectableError as error:
        return skipped_band(start, stop, str(error))
    found = detectors.for_recipe(recipe).detect(area.picture, recipe, endless=True)
    core = slice(start - first, stop - first)
    pieces = _pieces(pixels, first, core, area, found, recipe) if found.top > found.threshold else Pieces.none()
    inspected, doubt = np.zeros(len(pixels), int), why_not_to_trust(area, recipe, found)[1]
    if not doubt:
        inspected[area.window[0]] = cv2.reduce(area.picture.valid.view(np.uint8), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[
            :, 0
        ]
    gaps = gaps_where(inspected[core] == 0, start, doubt or _UNUSABLE)
    margins = [[edge.side, edge.reach[core], edge.contrast] for edge in area.edges]
    by_row = area.sides[core], inspected[core], _row_prints(pixels[core])
    return Band(start, stop, pieces, gaps, *by_row, found.top, margins, looks=found.looks)


def gaps_where(unseen: Array, start: int, why: str) -> list[Gap]:
    return [(start + begin, start + end, why) for begin, end in runs_of(unseen)]


def _row_prints(pixels: Array) -> Array:
    sample = np.ascontiguousarray(pixels[:, :: pixels.shape[1] // _PRINT_COLUMNS | 1]).reshape(len(pixels), -1)
    values = sample.view(np.uint8).astype(np.uint32)
    return values @ np.random.default_rng(0).integers(2**32, size=values.shape[1], dtype=np.uint32)


def columns_left_out(recipe: Recipe, width: int) -> tuple[tuple[int, int], ...]:
    return tuple((start, stop) for start, stop in runs_of(~_columns_of_interest(recipe, width)))


def _columns_of_interest(recipe: Recipe, width: int) -> Array:
    """A region of interest can limit a strip only across."""
    if (mask := check_roi(recipe)) is not None:
        return np.asarray(mask.any(axis=0))
    x0, _, x1, _ = recipe.roi if isinstance(recipe.roi, tuple) else (0, 0, width, 0)
    return (np.arange(width) >= x0) & (np.arange(width) < x1)


def _pieces(pixels: Array, first: int, core: slice, area: Area, found: Detection, recipe: Recipe) -> Pieces:
    top = area.window[0].start
    marked = _with_step(found.scores.above(found.threshold), core.start - top)
    listed = marked.in_rows(core.start - top, core.stop - top)
    own, whole = scored(marked.take(np.arange(listed.start, listed.stop)), area, found.background), Regions(marked)
    # The crop of a piece that the band cuts is placed by all that the context shows of it.
    boxes = np.zeros_like(own.regions.boxes)
    boxes[own.regions.owners] = whole.boxes[whole.owners[listed]]
    return Pieces.of(own, pixels, first, area.sides, recipe, np.add(boxes, 2 * own.corner))


def _with_step(marked: RunLengths, row: int) -> RunLengths:
    """Of a step in brightness only the shorter side is marked. If that is just the context, no band would report it.

    So it is carried on into `row`, the band's first.
    """
    if not _STEP_BLUR < row < marked.shape[0]:
        return marked
    highest, last = (marked.crop(np.s_[at : at + 1, :]).plane()[0] for at in (0, row - _STEP_BLUR))
    if ((highest > 0) & (last > 0)).mean() <= 0.5:
        return marked
    plane = marked.plane()
    np.maximum(plane[row], last, out=plane[row])
    return RunLengths.of(plane)
