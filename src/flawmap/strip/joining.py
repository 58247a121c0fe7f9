"""Join the pieces of a defect that crosses from one band into the next."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.outlines import Outlines
from flawmap.inspection.measuring import Measures, wanted
from flawmap.naming.crops import encloses
from flawmap.naming.namer import Name, shared_name
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Box
from flawmap.strip.bands import Band
from flawmap.strip.pieces import Pieces

# Two bands outline a defect separately, so their pieces may miss each other by a pixel or two.
_SLACK = 3
# Beyond this many pieces only their convex hull is kept, so that a line along the whole strip costs no memory.
_MOST_OUTLINES = 6


class _Shown(NamedTuple):
    """The piece whose crop and name stand for a defect."""

    area: int
    crop: Array
    crop_box: Box
    name: Name | None


@dataclass(eq=False)
class _Growing:
    outlines: list[Array]
    sums: Array  # Area, then x, y, contrast and the two edges, each times the area.
    score: float
    largest: _Shown
    names: set[Name | None]
    box: Box

    @classmethod
    def of(cls, pieces: Pieces, k: int) -> "_Growing":
        own = pieces.measures
        sums = own.areas[k] * np.array((1, *own.centroids[k], own.contrasts[k], *own.edges[k]), float)
        shown = _Shown(own.areas[k], pieces.crops[k], tuple(pieces.crop_boxes[k].tolist()), pieces.names[k])
        box = tuple(own.boxes[k].tolist())
        return cls([own.outlines[k].copy()], sums, float(own.scores[k]), shown, {shown.name}, box)

    def absorb(self, other: "_Growing") -> None:
        self.outlines += other.outlines
        self.sums = self.sums + other.sums
        self.score, self.names = max(self.score, other.score), self.names | other.names
        (x0, y0, x1, y1), (left, top, right, bottom) = self.box, other.box
        self.box = min(x0, left), min(y0, top), max(x1, right), max(y1, bottom)
        self.largest = max(self.largest, other.largest, key=lambda piece: piece.area)
        if len(self.outlines) > _MOST_OUTLINES:
            self.outlines = [_hull(np.vstack(self.outlines))]


def joined_outline(outlines: list[Array]) -> Array:
    if len(outlines) == 1:
        return outlines[0]
    points = np.vstack(outlines)
    corner = points.min(axis=0)
    width, height = points.max(axis=0) - corner + 1
    if width * height <= 16_000_000:
        canvas = np.zeros((height, width), np.uint8)
        for outline in outlines:
            cv2.fillPoly(canvas, [(outline - corner).astype(np.int32)], 1)
        contours, _ = cv2.findContours(canvas, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if len(contours) == 1:
            return contours[0][:, 0] + corner
    return _hull(points)


def _hull(points: Array) -> Array:
    return points[cv2.convexHull((points - points[0]).astype(np.float32), returnPoints=False).ravel().astype(int)]


class Joiner:
    """Takes bands in order, and gives each defect once the strip has moved past it."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        # Each stretch of the last row seen that a defect reaches: its first column, the one after, and the defect.
        self._reaching: list[tuple[int, int, _Growing]] = []

    def add(self, band: Band, first_id: int) -> list[Defect]:
        absorbed: dict[_Growing, _Growing] = {}

        def whole(part: _Growing) -> _Growing:
            while part in absorbed:
                part = absorbed[part]
            return part

        cut = band.cut()
        new = {k: _Growing.of(band.pieces, k) for k in np.flatnonzero(cut).tolist()}
        parts = [*self._growing(), *new.values()]
        starts, stops = np.array([stretch[:2] for stretch in self._reaching]).reshape(-1, 2).T
        for k, start, stop in band.pieces.in_row(band.start):
            for at in np.flatnonzero((starts < stop + _SLACK) & (stops > start - _SLACK)).tolist():
                if (other := whole(self._reaching[at][2])) is not new[k]:
                    new[k].absorb(other)
                    absorbed[other] = new[k]
        self._reaching = [(start, stop, whole(new[k])) for k, start, stop in band.pieces.in_row(band.stop - 1)]
        unfinished = set(self._growing())
        ended = self._as_pieces([part for part in parts if part not in absorbed and part not in unfinished])
        return self._describe(ended + band.pieces, np.append(np.ones(len(ended), bool), ~cut), first_id)

    @property
    def busy(self) -> bool:
        return bool(self._reaching)

    def growing_boxes(self) -> list[Box]:
        return [part.box for part in self._growing()]

    def unfinished(self, first_id: int = 0) -> list[Defect]:
        """The defects that reach the last row, as they stand. Without a `first_id` they are not numbered."""
        pieces = self._as_pieces(self._growing())
        return self._describe(pieces, np.ones(len(pieces), bool), first_id)

    def _growing(self) -> list[_Growing]:
        return list(dict.fromkeys(part for _, _, part in self._reaching))

    def _as_pieces(self, parts: list[_Growing]) -> Pieces:
        """One for each part. They have no runs."""
        if not parts:
            return Pieces.none()
        sums, outlines = np.array([part.sums for part in parts]), [joined_outline(part.outlines) for part in parts]
        areas, means = sums[:, 0].astype(int), sums[:, 1:] / sums[:, :1]
        boxes, scores = np.array([part.box for part in parts]), np.array([part.score for part in parts])
        edges = np.rint(means[:, 3:]).astype(int)
        return replace(
            Pieces.none(),
            measures=Measures(Outlines.of(outlines), boxes, areas, means[:, :2], means[:, 2], scores, edges),
            crops=[part.largest.crop for part in parts],
            crop_boxes=np.array([part.largest.crop_box for part in parts]),
            names=[part.largest.name and shared_name([part.largest.name, *part.names], self._recipe) for part in parts],
        )

    def _describe(self, pieces: Pieces, whole: Array, first_id: int) -> list[Defect]:
        """The pieces that are `whole` defects, in the order in which they end."""
        measures, recipe = pieces.measures, self._recipe
        order = measures.in_order(measures.boxes[:, 3])
        order = order[(whole & wanted(measures.areas, measures.contrasts, recipe))[order]]
        crops = map(pieces.crops.__getitem__, order.tolist())
        found = measures.take(order).defects(recipe.pixel_size, first_id, crops, pieces.crop_boxes[order])
        for at, k in enumerate(order.tolist()) if recipe.teaching else ():
            doubted = not encloses(pieces.crop_boxes[k], found[at].box)
            if name := shared_name([pieces.names[k]], recipe, doubted=doubted):
                found[at] = replace(found[at], **name._asdict())
        return found
