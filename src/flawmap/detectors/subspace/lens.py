"""Show a picture to the feature extractor: at a scale, at a standard brightness, and in tiles or small crops."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.network import TOKEN
from flawmap.imaging.picture import Picture
from flawmap.imaging.showing import brightness, shown

CROP = 5  # Tokens a side around a candidate.
ZOOMS = (1.0, 0.5)  # Two views an octave apart: fine cracks show in one, and broad patches in the other.
LARGEST = ((20, 20),) * len(ZOOMS)  # Tokens in a tile: attention costs the square of its area.


@dataclass(frozen=True)
class Lens:
    """`extract` gives a tile's token vectors. `gain` raises the contrast of a product that has very little.

    `largest` has the most rows and columns of a tile, for each zoom. The network's vectors change with a tile's size,
    so an image larger than the good ones is cut into tiles like theirs.
    """

    extract: Callable[[Array], Array]
    scale: float
    gain: float
    largest: tuple[tuple[int, ...], ...]

    @property
    def pitch(self) -> float:
        """A token's side in the picture's pixels."""
        return TOKEN / self.scale

    def split(self, shape: tuple[int, ...], view: int) -> list[tuple[int, int]]:
        """For each axis: how many tiles lie along it, and how many tokens along each."""
        tokens = [side * ZOOMS[view] / self.pitch for side in shape]
        counts = [math.ceil(along / (most + 0.5)) for along, most in zip(tokens, self.largest[view], strict=True)]
        return [(count, max(2, round(along / count))) for along, count in zip(tokens, counts, strict=True)]

    def tiles(self, picture: Picture, view: int) -> Array:
        """Tile rows x tile columns x rows x columns x features."""
        (down, rows), (across, columns) = self.split(picture.grey.shape, view)
        whole = shown(picture, brightness(picture), down * rows, across * columns, self.gain)
        cut = whole.reshape(down, rows * TOKEN, across, columns * TOKEN, 3).swapaxes(1, 2)
        return np.array([[self.extract(np.ascontiguousarray(tile)).astype(np.float16) for tile in row] for row in cut])

    def crops(self, picture: Picture, windows: list[tuple[slice, slice]]) -> Array:
        """As `tiles`, with one column of them."""
        level = brightness(picture)
        crops = (shown(picture.crop(window), level, CROP, CROP, self.gain) for window in windows)
        return np.array([[self.extract(crop).astype(np.float16)] for crop in crops])

    def window(self, y: int, x: int, shape: tuple[int, ...], tokens: int = CROP) -> tuple[slice, slice]:
        """The square around a pixel, moved to lie within the picture."""
        side = round(tokens * self.pitch)
        top, left = (max(0, min(at - side // 2, size - side)) for at, size in zip((y, x), shape, strict=True))
        return np.s_[top : top + side, left : left + side]


def as_grid(values: Array) -> Array:
    """One value for each token of some tiles, laid out as in the picture."""
    down, across, rows, columns = values.shape
    return values.swapaxes(1, 2).reshape(down * rows, across * columns)


def as_tiles(grid: Array, like: Array) -> Array:
    down, across, rows, columns = like.shape[:4]
    return grid.reshape(down, rows, across, columns).swapaxes(1, 2)


def grid_shape(tokens: Array) -> tuple[int, int]:
    return tokens.shape[0] * tokens.shape[2], tokens.shape[1] * tokens.shape[3]


def token_of(pixels: int, tokens: int) -> Array:
    """Along one axis, the token that each pixel lies in."""
    return np.arange(pixels) * tokens // pixels


def pooled(plane: Array, shape: tuple[int, ...]) -> Array:
    """The highest value in each token."""
    for axis, count in enumerate(shape):
        starts = np.searchsorted(token_of(plane.shape[axis], count), np.arange(count))
        plane = np.maximum.reduceat(plane, np.minimum(starts, plane.shape[axis] - 1), axis)
    return plane
