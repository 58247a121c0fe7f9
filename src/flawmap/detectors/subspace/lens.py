"""Show a picture to the feature extractor: at a scale, at a standard brightness, and in tiles or small crops."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.subspace.network import TOKEN
from flawmap.imaging.filters import quantile
from flawmap.imaging.picture import Picture, fill_from_nearest

CROP = 5  # Tokens a side around a candidate.
ZOOMS = (1.0, 0.5)  # Two views an octave apart: fine cracks show in one, and broad patches in the other.
LARGEST = ((20, 20),) * len(ZOOMS)  # Tokens in a tile: attention costs the square of its area.
_MID_GREY, _BRIGHTEST = 0.45, 1.3  # The usual brightness is shown as the first; glare is cut off at the second.
_DARK_FIELD = 0.15  # The usual brightness counts as at least this share of the bright parts'.
_SAMPLE = 20_000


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
        shown = self._shown(picture, brightness(picture), down * rows, across * columns)
        cut = shown.reshape(down, rows * TOKEN, across, columns * TOKEN, 3).swapaxes(1, 2)
        return np.array([[self.extract(np.ascontiguousarray(tile)).astype(np.float16) for tile in row] for row in cut])

    def crops(self, picture: Picture, windows: list[tuple[slice, slice]]) -> Array:
        """As `tiles`, with one column of them."""
        level = brightness(picture)
        shown = (self._shown(picture.crop(window), level, CROP, CROP) for window in windows)
        return np.array([[self.extract(crop).astype(np.float16)] for crop in shown])

    def window(self, y: int, x: int, shape: tuple[int, ...], tokens: int = CROP) -> tuple[slice, slice]:
        """The square around a pixel, moved to lie within the picture."""
        side = round(tokens * self.pitch)
        top, left = (max(0, min(at - side // 2, size - side)) for at, size in zip((y, x), shape, strict=True))
        return np.s_[top : top + side, left : left + side]

    def _shown(self, picture: Picture, level: tuple[float, float], rows: int, columns: int) -> Array:
        grey, *chroma = (_resized(plane, rows * TOKEN, columns * TOKEN) for plane in (picture.grey, *picture.chroma))
        middle, unit = level
        grey = 1 + (grey - middle) * np.float32(self.gain / unit)
        planes = Picture.rgb(grey, [plane / np.float32(unit) for plane in chroma])
        if not picture.valid.all():
            inside = _resized(picture.valid.view(np.uint8) * np.uint8(255), *grey.shape) == 255
            planes = fill_from_nearest(planes, inside) if inside.any() else planes
        return np.clip(planes * np.float32(_MID_GREY), 0, _BRIGHTEST)


def brightness(picture: Picture) -> tuple[float, float]:
    """The median, and the brightness that contrasts are a share of."""
    stride = int((picture.grey.size / _SAMPLE) ** 0.5) | 1
    values = picture.grey[::stride, ::stride][picture.valid[::stride, ::stride]]
    values = values if values.size else picture.grey[picture.valid]
    middle = quantile(values, 0.5)
    return middle, max(abs(middle), _DARK_FIELD * quantile(np.abs(values), 0.98), 1e-6)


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


def _resized(plane: Array, height: int, width: int) -> Array:
    shrinking = height * width < plane.size
    return cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
