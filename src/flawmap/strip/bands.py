"""Inspect one band of a strip. Bands do not depend on each other, so they can run anywhere, in any order."""

from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from flawmap import detectors
from flawmap._arrays import Array
from flawmap.detectors.detection import Detection
from flawmap.imaging.filters import runs_of
from flawmap.imaging.picture import finite_pixels
from flawmap.imaging.regions import Regions
from flawmap.imaging.tiles import CELL
from flawmap.imaging.usability import unusable_rows
from flawmap.inspection.area import Area, NotInspectableError, area_to_inspect, check_roi, why_not_to_trust
from flawmap.inspection.measuring import region_contrasts
from flawmap.naming import crops
from flawmap.naming.namer import Name
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Box

# Rows from the first to the one after the last, and why they were not inspected.
Gap = tuple[int, int, str]
_UNUSABLE = "black, saturated or empty rows"
_STEP_BLUR = 2  # Rows.
_PRINT_COLUMNS = 256  # About this many are hashed in a row. A camera's noise never gives them the same values twice.


@dataclass(frozen=True, eq=False)
class Piece:
    """The part of a defect within one band, in the strip's coordinates. `mask` fills its box.

    Its crop shows what lies beyond the band's end too, as far as the context reaches.
    """

    corner: Array
    mask: Array
    outline: Array
    area: int
    centroid: Array
    contrast: float
    score: float
    edges: Array
    crop: Array
    crop_box: Box
    name: Name | None = None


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
    pieces: list[Piece]
    gaps: list[Gap]
    edges: Array = field(default_factory=lambda: np.zeros((0, 2), int))
    inspected: Array = field(default_factory=lambda: np.zeros(0, int))
    prints: Array = field(default_factory=lambda: np.zeros(0, np.uint32))
    top: float = 0.0
    margins: list[list[Any]] = field(default_factory=list)
    courses: dict[str, list[float]] = field(default_factory=dict)
    looks: int = 0
    credit: float | None = None

    def cuts(self, piece: Piece) -> bool:
        return _is_cut(piece, self.start, self.stop)


def _is_cut(piece: Piece, start: int, stop: int) -> bool:
    return not start < piece.corner[1] < stop - len(piece.mask)


def skipped_band(start: int, stop: int, why: str) -> Band:
    return Band(start, stop, [], [(start, stop, why)])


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
        part = area_to_inspect(pixels, recipe.model_copy(update={"roi": None}), roi, endless=True)
    except NotInspectableError as error:
        return skipped_band(start, stop, str(error))
    found = detectors.for_recipe(recipe).detect(part.picture, recipe, endless=True)
    core = slice(start - first, stop - first)
    pieces = _pieces(pixels, first, core, part, found, recipe) if found.top > found.threshold else []
    inspected, doubt = np.zeros(len(pixels), int), why_not_to_trust(part, recipe, found)[1]
    if not doubt:
        inspected[part.window[0]] = cv2.reduce(part.picture.valid.view(np.uint8), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[
            :, 0
        ]
    gaps = gaps_where(inspected[core] == 0, start, doubt or _UNUSABLE)
    margins = [[edge.side, edge.reach[core], edge.contrast] for edge in part.edges]
    by_row = part.sides[core], inspected[core], _row_prints(pixels[core])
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


def _pieces(pixels: Array, first: int, core: slice, part: Area, found: Detection, recipe: Recipe) -> list[Piece]:
    top, left = part.window[0].start, part.window[1].start
    marked = found.scores > found.threshold
    # Of a step in brightness only the shorter side is marked. If that is just the context, no band would report it.
    if _STEP_BLUR < (row := core.start - top) < len(marked) and (marked[0] & marked[row - _STEP_BLUR]).mean() > 0.5:
        found.scores[row] = np.maximum(found.scores[row], found.scores[row - _STEP_BLUR])
        marked[row] |= marked[row - _STEP_BLUR]
    marked[: max(0, core.start - top)] = marked[max(0, core.stop - top) :] = False
    # Only the box that holds marks is labelled, from a whole cell so that the background lines up.
    x, y, width, height = cv2.boundingRect(marked.view(np.uint8))
    if not width:
        return []
    window = np.s_[y // CELL * CELL : y + height, x // CELL * CELL : x + width]
    regions = Regions(marked[window])
    if found.background is None:
        contrasts = region_contrasts(Regions(marked), part.picture, None)
    else:
        contrasts = region_contrasts(regions, part.picture.crop(window), found.background[y // CELL :, x // CELL :])
    corner = left + window[1].start, top + window[0].start
    pieces = as_pieces(
        regions, contrasts, regions.maxima(found.scores[window]), corner, pixels, first, part.sides, recipe
    )
    cut = [at for at, one in enumerate(pieces) if _is_cut(one, first + core.start, first + core.stop)]
    uncut: Array = (found.scores > found.threshold).view(np.uint8) if cut else marked
    for at in cut:
        outline = pieces[at].outline - (0, first)
        x, y, width, height = cv2.floodFill(uncut, None, (outline[0] - (left, top)).tolist(), (2,), flags=8)[3]
        whole = left + x, top + y, left + x + width, top + y + height
        pieces[at] = replace(pieces[at], **_crop(whole, outline, pixels, first, recipe))
    return pieces


def _crop(box: Box, outline: Array, pixels: Array, first: int, recipe: Recipe) -> dict[str, Any]:
    x0, y0, x1, y1 = own = crops.crop_box(box, outline, pixels.shape, recipe)
    return {"crop": pixels[crops.window(own)].copy(), "crop_box": (x0, y0 + first, x1, y1 + first)}


def as_pieces(
    regions: Regions,
    contrasts: Array,
    scores: Array,
    corner: tuple[int, int],
    pixels: Array,
    first: int,
    sides: Array,
    recipe: Recipe,
) -> list[Piece]:
    """The regions lie at `corner` in `pixels`, which begin at the strip's row `first` and have `sides` in each row."""
    (left, top), centroids = corner, regions.centroids()
    beside, centroids = sides[top + np.rint(centroids[:, 1]).astype(int)], np.add(centroids, (left, top + first))
    measures = list(zip(regions.areas.tolist(), centroids, contrasts.tolist(), scores.tolist(), beside, strict=True))
    pieces = []
    for k, outline in sorted(regions.outlines(regions.mask).items(), key=lambda item: item[0]):
        x, y, width, height = cv2.boundingRect(outline)
        box, mask = (
            (left + x, top + y, left + x + width, top + y + height),
            regions.patch(k, np.s_[y : y + height, x : x + width]),
        )
        outline = outline + np.array(corner)
        crop = _crop(box, outline, pixels, first, recipe)
        pieces.append(
            Piece(np.array((box[0], box[1] + first)), mask, outline + np.array((0, first)), *measures[k], **crop)
        )
    return pieces
