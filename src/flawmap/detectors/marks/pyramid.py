"""A tile of an image at four resolutions, and robust measures of spread on it."""

from functools import cache
from statistics import NormalDist

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import shrink
from flawmap.imaging.picture import Picture
from flawmap.imaging.tiles import CELL

_SAMPLE = 3000  # Places from which a spread is judged: enough for a few percent, at a cost that ignores the area.
_LEAST_SAMPLE = _SAMPLE // 4  # With fewer valid places, they are scattered afresh over the valid area alone.
_MOSTLY_VALID = 170  # Two thirds of 255.
_ROUNDING = 0.15  # Grey levels. Rounding to them leaves about this much in any filter, even on a perfect surface.
_FLOAT_ROUNDING = 1e-5  # Of the brightness: the same for an image with no grey levels, well above float32's error.
_GOLDEN = 0.6180339887  # The multiples of the golden ratio spread evenly, with no period.


class Pyramid:
    """Grey levels in blocks of 1, 2, 4 and 8 pixels, padded to whole cells.

    `valid[n]` is 1 where a block of n pixels is over two thirds valid, else 0.
    """

    def __init__(self, picture: Picture) -> None:
        self.shape, self.step = picture.shape, picture.step
        self.full = np.ascontiguousarray(self._pad(picture.grey))
        self.half = shrink(self.full)
        self.quarter = shrink(self.half)
        self.cells = shrink(self.quarter)
        self.chroma = [shrink(self._pad(plane), CELL) for plane in picture.chroma]
        self.pixels = self._pad(picture.valid.view(np.uint8), cv2.BORDER_CONSTANT)
        self.whole = self.full.shape == self.shape and bool(picture.valid.all())
        self.valid: dict[int, Array] = {}
        if self.whole:
            self.valid = {
                size: np.ones_like(grid) for size, grid in ((2, self.half), (4, self.quarter), (8, self.cells))
            }
        else:
            covered = self.pixels * np.uint8(255)
            for size in (2, 4, 8):
                covered = shrink(covered)
                self.valid[size] = (covered > _MOSTLY_VALID).astype(np.float32)
        self._samples: dict[tuple[int, ...], Array] = {}
        self.least_spread = max(_ROUNDING * picture.step, _FLOAT_ROUNDING * abs(float(self.cells.mean())), 1e-12)

    def sample(self, values: Array) -> Array:
        """The values, on any of the coarse grids, at a fixed scatter of valid places."""
        return values.reshape(-1, *values.shape[2:]).take(self.places(self.full.shape[0] // values.shape[0]), axis=0)

    def places(self, size: int) -> Array:
        """Flat indices of that scatter on the grid of blocks of `size` pixels."""
        valid = self.valid[size]
        if valid.shape not in self._samples:
            places = _scatter(valid.size)
            if (inside := valid.ravel()[places] > 0).sum() < _LEAST_SAMPLE and not self.whole:
                everywhere = np.flatnonzero(valid)
                places = everywhere[_scatter(len(everywhere))] if len(everywhere) else places
            else:
                places = places[inside] if inside.any() else places
            self._samples[valid.shape] = places
        return self._samples[valid.shape]

    def spread(self, values: Array, share: float) -> float:
        """The standard deviation, were the values normal, judged from the smallest `share` of them."""
        return float(self.spreads(self.sample(values), share))

    def spreads(self, samples: Array, share: float) -> Array:
        """The same for each row of values that were taken at `places`. It reorders them."""
        place = int(share * (samples.shape[-1] - 1))
        np.abs(samples, out=samples).partition(place)
        return np.maximum(samples[..., place] / _normal_bound(share), self.least_spread)

    def _pad(self, plane: Array, border: int = cv2.BORDER_REFLECT) -> Array:
        below, right = (-side % CELL for side in self.shape)
        return cv2.copyMakeBorder(plane, 0, below, 0, right, border) if below or right else plane


def _scatter(size: int) -> Array:
    if size <= _SAMPLE:
        return np.arange(size)
    return (_jitter() * size).astype(np.intp)


@cache
def _jitter() -> Array:
    """One place in each equal stretch. A fixed stride could lock on to a column or a weave."""
    steps = np.arange(_SAMPLE)
    return (steps + (steps * _GOLDEN) % 1) / _SAMPLE


@cache
def _normal_bound(share: float) -> float:
    return NormalDist().inv_cdf(0.5 + share / 2)
