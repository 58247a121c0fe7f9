"""Measure the connected regions of a mask."""

import math

import cv2
import numpy as np

from flawmap._arrays import Array, Window

_SQUARE = np.ones((3, 3), np.uint8)
_SHORT_LABELS = 60_000  # With fewer runs than this, 16 bits hold every label.


class Regions:
    """The 8-connected regions of a mask, numbered from 0. They are held as runs along the rows."""

    def __init__(self, mask: Array) -> None:
        self.mask = np.ascontiguousarray(mask)
        pixels = self.mask.view(np.uint8)
        # With an empty column on each side, no run goes on into the next.
        line = cv2.copyMakeBorder(pixels, 0, 0, 1, 1, cv2.BORDER_CONSTANT).ravel()
        starts, stops = np.flatnonzero(line[1:] != line[:-1]).reshape(-1, 2).T
        self._rows, self._starts = np.divmod(starts, pixels.shape[1] + 2)
        self._lengths = stops - starts
        kind = cv2.CV_16U if len(starts) < _SHORT_LABELS else cv2.CV_32S
        count, self._labels = cv2.connectedComponents(pixels, connectivity=8, ltype=kind)
        self.count = count - 1
        self._owners = self._labels[self._rows, self._starts].astype(np.intp) - 1
        self.areas = np.bincount(self._owners, self._lengths, self.count).astype(np.intp)

    def means(self, values: Array, block: int = 1) -> Array:
        """Each region's mean of an array that has one value for each `block` x `block` pixels."""
        line, first, last = self._along(values, block)
        kind = np.result_type(line, np.float32)
        before_last = np.add.reduceat(line, np.column_stack([first, last]).ravel(), dtype=kind)[::2]
        # A run may cover only part of its first block and of its last.
        sums = np.where(first < last, before_last, 0.0) * block - line[first] * (self._starts % block)
        return self._average(sums + line[last] * ((self._starts + self._lengths - 1) % block + 1))

    def maxima(self, values: Array, block: int = 1) -> Array:
        return self._extremes(np.maximum, values, block)

    def minima(self, values: Array) -> Array:
        return self._extremes(np.minimum, values, 1)

    def on_rims(self, values: Array) -> tuple[Array, Array]:
        """The share of each region's pixels that touch its outside, and the mean of the values there."""
        pixels = self.mask.view(np.uint8)
        rim = np.flatnonzero(pixels > cv2.erode(pixels, _SQUARE))
        owners = self._labels.take(rim).astype(np.intp) - 1
        counts = np.bincount(owners, minlength=self.count)
        return counts / self.areas, np.bincount(owners, values.take(rim), self.count) / np.maximum(counts, 1)

    def at(self, x: int, y: int) -> int | None:
        """The region that holds this pixel, if any does."""
        height, width = self.mask.shape
        return int(self._labels[y, x]) - 1 if 0 <= x < width and 0 <= y < height and self.mask[y, x] else None

    def paint(self, values: Array, canvas: Array) -> None:
        """Raise the canvas to each region's value, over the region's pixels."""
        if self.count:
            rows = canvas[self._rows[0] : self._rows[-1] + 1, : self.mask.shape[1]]
            np.maximum(rows, self._spread(values.astype(canvas.dtype), -np.inf), out=rows)

    def patch(self, region: int, window: Window) -> Array:
        """One region's own pixels within a window."""
        return self._labels[window] == region + 1

    def pixel_shares(self) -> Array:
        """For each marked pixel in row order, the share of its region that it is."""
        return np.repeat(1 / self.areas[self._owners], self._lengths)

    def centroids(self) -> Array:
        middles = self._starts + (self._lengths - 1) / 2
        return np.column_stack([self._average(middles * self._lengths), self._average(self._rows * self._lengths)])

    def select(self, chosen: Array) -> Array:
        """The mask of the regions for which `chosen` is true."""
        mask = np.zeros(self.mask.shape, bool)
        if self.count:
            mask[self._rows[0] : self._rows[-1] + 1] = self._spread(chosen, False)
        return mask

    def outlines(self, mask: Array) -> dict[int, Array]:
        """The outer boundary (N x 2, x then y) of each region in a selection."""
        contours, tree = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        outer = (contour[:, 0] for number, contour in enumerate(contours) if tree[0, number, 3] < 0)
        return {int(self._labels[points[0, 1], points[0, 0]]) - 1: points for points in outer}

    def _along(self, values: Array, block: int) -> tuple[Array, Array, Array]:
        """The values in one line, from the first run's row to the last's, and each run's first and last place in it."""
        rows, width = self._rows // block, -(-self.mask.shape[1] // block)
        top, bottom = rows[[0, -1]] if self.count else (0, 0)
        line, begins = values[top : bottom + 1, :width].ravel(), (rows - top) * width
        return line, begins + self._starts // block, begins + (self._starts + self._lengths - 1) // block

    def _extremes(self, pick: np.ufunc, values: Array, block: int) -> Array:
        line, first, last = self._along(values, block)
        of_runs = pick(pick.reduceat(line, np.column_stack([first, last]).ravel())[::2], line[last])
        found = np.empty(self.count, line.dtype)
        found[self._owners] = of_runs
        pick.at(found, self._owners, of_runs)
        return found

    def _spread(self, values: Array, elsewhere: float) -> Array:
        """Each region's value at its pixels, in the rows from the first run's to the last's."""
        width = self.mask.shape[1]
        starts, size = (self._rows - self._rows[0]) * width + self._starts, (np.ptp(self._rows) + 1) * width
        ends = np.concatenate([[0], np.column_stack([starts, starts + self._lengths]).ravel(), [size]])
        levels = np.full(len(ends) - 1, elsewhere, values.dtype)
        levels[1::2] = values[self._owners]
        return np.repeat(levels, np.diff(ends)).reshape(-1, width)

    def _average(self, values: Array) -> Array:
        return np.bincount(self._owners, values, self.count) / self.areas


def extent(outline: Array, area: float, pixel: tuple[float, float] = (1, 1)) -> tuple[float, float, float]:
    """Length, width and angle of a region, as `Defect` defines them, for pixels of this width and height."""
    # Measured from its own corner: far down a coil, single precision would lose whole pixels.
    _, (along, across), turn = cv2.minAreaRect(((outline - outline[0]) * pixel).astype(np.float32))
    if along < across:
        along, across, turn = across, along, turn + 90
    cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
    # The outline runs through the centres of pixels, so each side is one pixel short.
    length, breadth = (
        along + math.hypot(pixel[0] * cos, pixel[1] * sin),
        across + math.hypot(pixel[0] * sin, pixel[1] * cos),
    )
    angle = round(-turn % 180, 1) % 180 if along > across else 0.0
    return round(max(length, breadth), 3), round(min(length, breadth, 4 / math.pi * area / length), 3), angle
