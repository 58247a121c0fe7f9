"""The outlines of many regions in one array, so that they are traced and measured together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap._jit import IndexRows, Indices, pixel_loop

# The x and y of a step to each neighbour, anticlockwise from the right.
_STEPS = np.array([(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)], np.intp)
_CORNERS_A_RUN = 4  # At most: an outline passes each of a run's two ends once, and turns twice between ends.


@dataclass(frozen=True, eq=False)
class Outlines:
    """Outline `k` has the corners `points[bounds[k] : bounds[k + 1]]`, x then y."""

    points: Array
    bounds: Array

    @classmethod
    def of(cls, outlines: Sequence[ArrayLike]) -> "Outlines":
        arrays = [np.zeros((0, 2), np.intp), *(np.asarray(outline, np.intp) for outline in outlines)]
        return cls(np.concatenate(arrays), np.cumsum(list(map(len, arrays))))

    @classmethod
    def joined(cls, parts: Sequence["Outlines"]) -> "Outlines":
        sizes = np.concatenate([[0], *(part.sizes for part in parts)])
        return cls(np.concatenate([part.points for part in parts]), sizes.cumsum())

    @classmethod
    def traced(cls, spans: Array, firsts: Array) -> "Outlines":
        """Of the 8-connected regions that begin at the runs `firsts`. It needs no mask, however large they are."""
        if not len(firsts):
            return cls.of([])
        distinct, places = np.unique(firsts, return_inverse=True)
        if len(distinct) < len(firsts):  # There is room to trace each region once.
            return cls.traced(spans, distinct).take(places)
        rows = spans[:, 0].searchsorted(np.arange(spans[0, 0] - 1, spans[-1, 0] + 3))
        points, bounds = np.empty((_CORNERS_A_RUN * len(spans) + 1, 2), np.intp), np.zeros(len(firsts) + 1, np.intp)
        _trace(spans, rows, firsts, _STEPS, points, bounds)
        assert bounds[-1] < len(points)
        return cls(points[: bounds[-1]].copy(), bounds)

    def __getitem__(self, k: int) -> Array:
        return self.points[self.bounds[k] : self.bounds[k + 1]]

    @property
    def sizes(self) -> Array:
        return self.bounds[1:] - self.bounds[:-1]

    def split(self, by_point: Any) -> Iterator[Any]:
        """Each outline's part of a sequence that has an item for each point."""
        return map(by_point.__getitem__, starmap(slice, pairwise(self.bounds.tolist())))

    def take(self, places: Array) -> "Outlines":
        sizes = self.sizes[places]
        bounds = np.concatenate([[0], sizes.cumsum()])
        sources = np.arange(bounds[-1]) + (self.bounds[places] - bounds[:-1]).repeat(sizes)
        return Outlines(self.points.take(sources, axis=0), bounds)

    def moved(self, by: tuple[int, int]) -> "Outlines":
        return Outlines(self.points + by, self.bounds)

    def boxes(self) -> Array:
        starts = self.bounds[:-1]
        return np.hstack([np.minimum.reduceat(self.points, starts), np.maximum.reduceat(self.points, starts) + 1])

    def as_tuples(self) -> Iterator[tuple[tuple[int, int], ...]]:
        return self.split(tuple(zip(*map(_numbers, self.points.T), strict=True)))

    def extents(self, areas: Array, pixel: tuple[float, float] = (1, 1)) -> tuple[Array, Array, Array]:
        """Lengths, widths and angles, as `Defect` defines them, for pixels of this width and height."""
        # Measured from its own corner: far down a coil, single precision would lose whole pixels.
        points = self.points - self.points[self.bounds[:-1]].repeat(self.sizes, axis=0)
        rectangles = map(cv2.minAreaRect, self.split((points * pixel).astype(np.float32)))
        first, second, turn = np.array([(*sides, turn) for _, sides, turn in rectangles]).T
        along, across, turn = np.maximum(first, second), np.minimum(first, second), turn + 90 * (first < second)
        cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
        # The outline runs through the centres of pixels, so each side is one pixel short.
        length = along + np.hypot(pixel[0] * cos, pixel[1] * sin)
        breadth = across + np.hypot(pixel[0] * sin, pixel[1] * cos)
        width = np.minimum(np.minimum(length, breadth), 4 / np.pi * areas / length)
        angle = (-turn % 180).round(1) % 180 * (along > across)
        return np.maximum(length, breadth).round(3), width.round(3), angle


def _numbers(values: Array) -> list[int]:
    """Where many are equal they are one object, which halves the memory of a crowded frame's outlines."""
    if not len(values) or (high := values.max()) - (low := values.min()) > len(values):
        return values.tolist()
    return np.arange(low, high + 1).astype(object).take(values - low).tolist()


@pixel_loop
def _trace(
    spans: IndexRows, rows: Indices, firsts: Indices, steps: IndexRows, points: IndexRows, bounds: Indices
) -> None:
    """Walk round each region, anticlockwise. `rows` has the first run of each row, from the one above the top."""
    count = 0
    for k in range(len(firsts)):
        top, left = spans[firsts[k], 0], spans[firsts[k], 1]
        x, y, looking, came, set_out = left, top, 4, -1, -1
        while count < len(points):
            going = -1
            for turn in range(1, 9):
                way = (looking + turn) & 7
                column, row = x + steps[way, 0], y + steps[way, 1] - spans[0, 0] + 1
                low, high = rows[row], rows[row + 1]
                while low < high:
                    middle = (low + high) >> 1
                    if spans[middle, 2] <= column:
                        low = middle + 1
                    else:
                        high = middle
                if low < rows[row + 1] and spans[low, 1] <= column:
                    going = way
                    break
            if x == left and y == top and going == set_out >= 0:
                break
            if going != came or going < 0:
                points[count, 0], points[count, 1] = x, y
                count += 1
            if going < 0:
                break
            set_out = going if set_out < 0 else set_out
            x, y, looking, came = x + steps[going, 0], y + steps[going, 1], going + 4, going
        bounds[k + 1] = count
