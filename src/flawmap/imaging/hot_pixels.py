"""Mend a sensor's hot pixels, which would otherwise set the scale of the whole image."""

import cv2
import numpy as np

from flawmap._arrays import Array

# A lens spreads even a pinhole over its neighbours, so only the sensor lights one pixel this far above all eight.
_OVER_NEIGHBOURS = 1.5
_OVER_IMAGE = 2.0  # A lone pixel that is not at full scale must also be this far above the rest of the image.
# More lone pixels than a few, plus one in this many, may be specks on the product, and are all left in.
_FEW, _ONE_IN = 4, 100_000
_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


def is_full_scale(value: float) -> bool:
    """Whether a value is the most that some camera gives: 255, 1023, 4095 and so on, shifted or not, or 1.0."""
    return value == 1 or any(value / shift + 1 in (256, 1024, 4096, 16384, 65536) for shift in (1, 4, 16, 64, 256))


def without_hot_pixels(pixels: Array, valid: Array) -> Array:
    """The pixels, or a copy in which each hot one has the median of its valid neighbours."""
    if pixels.dtype.kind == "b":
        return pixels
    lit = pixels if valid.all() else np.where(valid if pixels.ndim == 2 else valid[..., None], pixels, 0)
    if not _may_have_any(lit):
        return pixels
    hot = _hot_places(lit)
    if not 0 < len({place[:2] for place in hot}) <= _FEW + valid.size // _ONE_IN:
        return pixels
    mended = pixels.copy()
    for place in hot:
        # The last is the hot pixel. Taking one of the others, not a mean, keeps to the camera's grey levels.
        around = np.sort(pixels[_around(place)][valid[_around(place[:2])]])[:-1]
        if around.size:
            mended[place] = around[around.size // 2]
    return mended


def _around(place: tuple[int, ...]) -> tuple[slice | int, ...]:
    y, x, *channel = place
    return slice(max(y - 1, 0), y + 2), slice(max(x - 1, 0), x + 2), *channel


def _may_have_any(pixels: Array) -> bool:
    """A look at the brightest pixel alone clears most images."""
    place = tuple(map(int, np.unravel_index(pixels.argmax(), pixels.shape)))
    *others, top = sorted(pixels[_around(place)].ravel().tolist())
    if not others or not top > 0:
        return False
    return top > _OVER_IMAGE * others[-1] or (is_full_scale(top) and _any_alone(pixels, top))


def _any_alone(pixels: Array, top: float) -> bool:
    """Whether a pixel at `top` is far above the four beside it. That is quick, and clears most saturated images."""
    # A limit of the pixels' own type saves converting every one of them.
    alone, dim = pixels == top, pixels <= pixels.dtype.type(top / _OVER_NEIGHBOURS)
    alone[1:] &= dim[:-1]
    alone[:-1] &= dim[1:]
    rows = alone.reshape(len(alone), -1).any(axis=1)  # Few are left, and comparing across is slower.
    alone, dim = alone[rows], dim[rows]
    alone[:, 1:] &= dim[:, :-1]
    alone[:, :-1] &= dim[:, 1:]
    return bool(alone.any())


def _hot_places(pixels: Array) -> list[tuple[int, ...]]:
    values = np.ascontiguousarray(pixels, None if pixels.dtype in (np.uint8, np.uint16) else np.float64)
    neighbours = cv2.dilate(values, _RING)
    top, rest = float(values.max()), float(cv2.min(values, neighbours).max())
    bright = values >= top if is_full_scale(top) and top <= _OVER_IMAGE * rest else values > _OVER_IMAGE * max(rest, 0)
    places = np.flatnonzero(bright)
    places = places[values.take(places) / _OVER_NEIGHBOURS > neighbours.take(places)]
    return list(zip(*(axis.tolist() for axis in np.unravel_index(places, values.shape)), strict=True))
