"""Measure the connected regions of a mask."""

import math

import cv2
import numpy as np

from flawmap._arrays import Array, Window


class Regions:
    """The 8-connected regions of a mask, numbered from 0. Work is per marked pixel, not per region."""

    def __init__(self, mask: Array) -> None:
        self.mask = np.ascontiguousarray(mask)
        count, self._labels = cv2.connectedComponents(self.mask.view(np.uint8), connectivity=8)
        self.count = count - 1
        self._pixels = np.flatnonzero(self.mask)
        rows = self._pixels // self.mask.shape[1]
        self._places = rows, self._pixels - rows * self.mask.shape[1]
        self._owners = self._labels.take(self._pixels).astype(np.intp) - 1
        self.areas = np.bincount(self._owners, minlength=self.count)

    def means(self, values: Array, block: int = 1) -> Array:
        """Each region's mean of an array that has one value for each `block` x `block` pixels."""
        return self._average(self._gather(values, block))

    def maxima(self, values: Array, block: int = 1) -> Array:
        gathered = self._gather(values, block)
        highest = np.full(self.count, gathered.min(initial=0))
        np.maximum.at(highest, self._owners, gathered)
        return highest

    def minima(self, values: Array) -> Array:
        gathered = self._gather(values, 1)
        lowest = np.full(self.count, gathered.max(initial=0))
        np.minimum.at(lowest, self._owners, gathered)
        return lowest

    def at(self, x: int, y: int) -> int | None:
        """The region that holds this pixel, if any does."""
        height, width = self.mask.shape
        return int(self._labels[y, x]) - 1 if 0 <= x < width and 0 <= y < height and self.mask[y, x] else None

    def paint(self, values: Array, canvas: Array) -> None:
        """Raise the canvas to each region's value, over the region's pixels."""
        canvas[self._places] = np.maximum(canvas[self._places], values[self._owners])

    def patch(self, region: int, window: Window) -> Array:
        """One region's own pixels within a window."""
        return self._labels[window] == region + 1

    def pixel_shares(self) -> Array:
        """For each marked pixel in row order, the share of its region that it is."""
        return 1 / self.areas[self._owners]

    def centroids(self) -> Array:
        y, x = self._places
        return np.column_stack([self._average(x), self._average(y)])

    def select(self, chosen: Array) -> Array:
        """The mask of the regions for which `chosen` is true."""
        mask = np.zeros(self.mask.shape, bool)
        mask.ravel()[self._pixels] = chosen[self._owners]
        return mask

    def outlines(self, mask: Array) -> dict[int, Array]:
        """The outer boundary (N x 2, x then y) of each region in a selection."""
        contours, tree = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        outer = (contour[:, 0] for number, contour in enumerate(contours) if tree[0, number, 3] < 0)
        return {int(self._labels[points[0, 1], points[0, 0]]) - 1: points for points in outer}

    def _gather(self, values: Array, block: int) -> Array:
        if values.shape == self.mask.shape and block == 1 and values.flags.c_contiguous:
            return values.take(self._pixels)
        y, x = self._places
        return values[y, x] if block == 1 else values[y // block, x // block]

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
