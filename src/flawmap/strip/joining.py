"""Join the pieces of a defect that crosses from one band into the next."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from flawmap._arrays import Array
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
    sums: Array  # Area, then x, y, contrast and the two edges, each times the area.
    score: float
    largest: Piece
    names: set[Name | None]

    @classmethod
    def of(cls, piece: Piece) -> "_Growing":
        sums = piece.area * np.array([1, *piece.centroid.tolist(), piece.contrast, *piece.edges.tolist()])
        return cls([piece.outline], sums, piece.score, piece, {piece.name})

    def absorb(self, other: "_Growing") -> None:
        self.outlines += other.outlines
        self.sums = self.sums + other.sums
        self.score, self.names = max(self.score, other.score), self.names | other.names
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
        # For each column of the last row seen, the defect that reaches it.
        self._reaching: dict[int, _Growing] = {}

    def add(self, band: Band) -> list[Defect]:
        absorbed: dict[_Growing, _Growing] = {}

        def whole(part: _Growing) -> _Growing:
            while part in absorbed:
                part = absorbed[part]
            return part

        parts = list(dict.fromkeys(self._reaching.values()))
        reaching: dict[int, _Growing] = {}
        for piece in band.pieces:
            parts.append(own := _Growing.of(piece))
            left, top = piece.corner.tolist()
            if top == band.start:
                near = {
                    left + x + d for x in np.flatnonzero(piece.mask[0]).tolist() for d in range(-_SLACK, _SLACK + 1)
                }
                for column in sorted(near & self._reaching.keys()):
                    if (other := whole(self._reaching[column])) is not own:
                        own.absorb(other)
                        absorbed[other] = own
            if top + len(piece.mask) == band.stop:
                reaching |= dict.fromkeys((left + np.flatnonzero(piece.mask[-1])).tolist(), own)
        self._reaching = {column: whole(part) for column, part in reaching.items()}
        unfinished = set(self._reaching.values())
        return self._describe([part for part in parts if part not in absorbed and part not in unfinished])

    @property
    def busy(self) -> bool:
        return bool(self._reaching)

    def growing_boxes(self) -> list[Box]:
        points = (np.vstack(part.outlines) for part in dict.fromkeys(self._reaching.values()))
        return [(*own.min(axis=0).tolist(), *(own.max(axis=0) + 1).tolist()) for own in points]

    def unfinished(self) -> list[Defect]:
        """The defects that reach the last row, as they stand."""
        return self._describe(list(dict.fromkeys(self._reaching.values())))

    def _describe(self, parts: list[_Growing]) -> list[Defect]:
        found = []
        for part in parts:
            area, *sums = part.sums.tolist()
            x, y, contrast, left, right = (total / area for total in sums)
            if wanted(area, contrast, self._recipe):
                piece, outline = part.largest, joined_outline(part.outlines)
                more: dict[str, Any] = {"crop": piece.crop, "crop_box": piece.crop_box}
                if piece.name:
                    box = (*outline.min(axis=0).tolist(), *(outline.max(axis=0) + 1).tolist())
                    name = shared_name(
                        [piece.name, *part.names], self._recipe, doubted=not encloses(piece.crop_box, box)
                    )
                    more |= name._asdict() if name else {}
                measures = round(area), (x, y), contrast, part.score, (round(left), round(right))
                found.append(make_defect(outline, *measures, self._recipe.pixel_size, **more))
        return sorted(found, key=lambda one: (one.box[3], one.box))
