"""Join the pieces of a defect that crosses from one band into the next."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import runs_of
from flawmap.inspection.measuring import make_defect, wanted
from flawmap.naming.crops import encloses
from flawmap.naming.namer import Name, shared_name
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Box
from flawmap.strip.bands import Band, Piece

# Two bands outline a defect separately, so their pieces may miss each other by a pixel or two.
_SLACK = 3
# Beyond this many pieces only their convex hull is kept, so that a line along the whole strip costs no memory.
_MOST_OUTLINES = 6


@dataclass(eq=False)
class _Growing:
    outlines: list[Array]
    sums: list[float]  # Area, then x, y, contrast and the two edges, each times the area.
    score: float
    largest: Piece
    names: set[Name | None]
    box: Box

    @classmethod
    def of(cls, piece: Piece) -> "_Growing":
        sums = [piece.area * value for value in (1, *piece.centroid.tolist(), piece.contrast, *piece.edges.tolist())]
        (left, top), (height, width) = piece.corner.tolist(), piece.mask.shape
        return cls([piece.outline], sums, piece.score, piece, {piece.name}, (left, top, left + width, top + height))

    def absorb(self, other: "_Growing") -> None:
        self.outlines += other.outlines
        self.sums = [own + more for own, more in zip(self.sums, other.sums, strict=True)]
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

        parts, reaching = self._growing(), []
        starts, stops = np.array([stretch[:2] for stretch in self._reaching]).reshape(-1, 2).T
        for piece in band.pieces:
            parts.append(own := _Growing.of(piece))
            left, top, _, bottom = own.box
            for start, stop in runs_of(piece.mask[0]) if top == band.start else ():
                for at in np.flatnonzero((starts < left + stop + _SLACK) & (stops > left + start - _SLACK)).tolist():
                    if (other := whole(self._reaching[at][2])) is not own:
                        own.absorb(other)
                        absorbed[other] = own
            if bottom == band.stop:
                reaching += [(left + start, left + stop, own) for start, stop in runs_of(piece.mask[-1])]
        self._reaching = [(start, stop, whole(part)) for start, stop, part in reaching]
        unfinished = set(self._growing())
        return self._describe([part for part in parts if part not in absorbed and part not in unfinished], first_id)

    @property
    def busy(self) -> bool:
        return bool(self._reaching)

    def growing_boxes(self) -> list[Box]:
        return [part.box for part in self._growing()]

    def unfinished(self, first_id: int = 0) -> list[Defect]:
        """The defects that reach the last row, as they stand. Without a `first_id` they are not numbered."""
        return self._describe(self._growing(), first_id)

    def _growing(self) -> list[_Growing]:
        return list(dict.fromkeys(part for _, _, part in self._reaching))

    def _describe(self, parts: list[_Growing], first_id: int) -> list[Defect]:
        found: list[Defect] = []
        for part in sorted(parts, key=lambda part: (part.box[3], part.box)):
            area, x, y, contrast, left, right = part.sums
            if wanted(area, contrast / area, self._recipe):
                piece = part.largest
                more: dict[str, Any] = {"crop": piece.crop, "crop_box": piece.crop_box}
                more["id"] = first_id + len(found) if first_id else 0
                if piece.name:
                    doubted = not encloses(piece.crop_box, part.box)
                    name = shared_name([piece.name, *part.names], self._recipe, doubted=doubted)
                    more |= name._asdict() if name else {}
                shape = joined_outline(part.outlines), round(area), (x / area, y / area)
                looks, edges = (contrast / area, part.score), (round(left / area), round(right / area))
                found.append(make_defect(*shape, *looks, edges, self._recipe.pixel_size, part.box, **more))
        return found
