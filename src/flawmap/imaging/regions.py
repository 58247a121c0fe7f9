"""Measure the connected regions of a mask."""

import math

import cv2
import numpy as np

from flawmap._arrays import Array


class Regions:
    """The 8-connected regions of a mask, numbered from 0. Work is per marked pixel, not per region."""

    def __init__(self, mask: Array) -> None:
        self.mask = np.ascontiguousarray(mask)
        count, self._labels = cv2.connectedComponents(self.mask.view(np.uint8), connectivity=8)
        self.count = count - 1
        self._pixels = np.flatnonzero(self.mask)
        self._owners = self._labels.ravel()[self._pixels].astype(np.intp) - 1
        self.areas = np.bincount(self._owners, minlength=self.count)

    def means(self, values: Array) -> Array:
        return self._average(values.ravel()[self._pixels])

    def maxima(self, values: Array) -> Array:
        highest = np.full(self.count, -np.inf, values.dtype)
        np.maximum.at(highest, self._owners, values.ravel()[self._pixels])
        return highest

    def centroids(self) -> Array:
        y, x = np.divmod(self._pixels, self.mask.shape[1])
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

    def _average(self, values: Array) -> Array:
        return np.bincount(self._owners, values, self.count) / self.areas


def extent(outline: Array) -> tuple[float, float, float]:
    """Length, width and angle of the smallest rectangle around an outline's pixels."""
    # Measured from its own corner: far down a coil, single precision would lose whole pixels.
    _, (along, across), turn = cv2.minAreaRect((outline - outline[0]).astype(np.float32))
    if along < across:
        along, across, turn = across, along, turn + 90
    angle = round(-turn, 1) % 180 if along > across and math.isfinite(turn) else 0.0
    return round(along + 1, 2), round(across + 1, 2), round(angle, 1)
