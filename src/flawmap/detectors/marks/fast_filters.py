"""The two filters that see the most pixels, compiled: each takes under half of OpenCV's time."""

from functools import cache

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap._jit import Line, Plane, Stack, pixel_loop

_NEARER, _FARTHER = np.float32(0.75), np.float32(0.25)


def narrow_blur(values: Array, sigma: float, *, mirrored: bool = True) -> Array:
    """`blur` of a plane or a stack of planes, for a sigma of at most 1. Beyond the border is a mirror, or zeros."""
    planes = np.ascontiguousarray(values, np.float32).reshape(-1, *values.shape[-2:])
    _blur(planes, _taps(sigma), mirrored, np.empty(values.shape[-1] + 6, np.float32), out := np.empty_like(planes))
    return out.reshape(values.shape)


def less_enlarged(plane: Array, coarse: Array, corner: tuple[int, int] = (0, 0)) -> Array:
    """A window of the plane, less `coarse` at twice its size. `corner` is the window's first row and column."""
    out = np.empty((2 * coarse.shape[0], 2 * coarse.shape[1]), np.float32)
    # Compiled loops check no bounds.
    assert corner[0] + out.shape[0] <= plane.shape[0] and corner[1] + out.shape[1] <= plane.shape[1]
    _subtract_enlarged(plane, *corner, coarse, out)
    return out


@cache
def _taps(sigma: float) -> Array:
    assert sigma <= 1
    return cv2.getGaussianKernel(7, sigma, cv2.CV_32F)[3:, 0].copy()


@pixel_loop
def _blur(planes: Stack, taps: Line, beyond: float, line: Line, out: Stack) -> None:
    """`taps` run from the middle outwards. Mirrored pixels count `beyond` times."""
    count, height, width = planes.shape
    middle, one, two, three = taps[0], taps[1], taps[2], taps[3]
    for p in range(count):
        for y in range(height):
            # The rows above and below, with their weights.
            a, ta = (y - 3, three) if y >= 3 else (min(2 - y, height - 1), three * beyond)
            b, tb = (y - 2, two) if y >= 2 else (min(1 - y, height - 1), two * beyond)
            c, tc = (y - 1, one) if y >= 1 else (0, one * beyond)
            d, td = (y + 1, one) if y + 1 < height else (y, one * beyond)
            e, te = (y + 2, two) if y + 2 < height else (max(2 * height - 3 - y, 0), two * beyond)
            f, tf = (y + 3, three) if y + 3 < height else (max(2 * height - 4 - y, 0), three * beyond)
            for x in range(width):
                above = ta * planes[p, a, x] + tb * planes[p, b, x] + tc * planes[p, c, x]
                below = td * planes[p, d, x] + te * planes[p, e, x] + tf * planes[p, f, x]
                line[x + 3] = above + middle * planes[p, y, x] + below
            for x in range(3):
                line[2 - x], line[width + 3 + x] = beyond * line[3 + x], beyond * line[width + 2 - x]
            for x in range(width):
                outer = three * (line[x] + line[x + 6]) + two * (line[x + 1] + line[x + 5])
                out[p, y, x] = outer + one * (line[x + 2] + line[x + 4]) + middle * line[x + 3]


@pixel_loop
def _subtract_enlarged(plane: Plane, top: int, left: int, coarse: Plane, out: Plane) -> None:
    height, width = coarse.shape
    for y in range(2 * height):
        near, far, row = y // 2, min(max(y // 2 + 2 * (y % 2) - 1, 0), height - 1), plane[top + y, left:]
        for x in range(width - 1):
            here = _NEARER * coarse[near, x] + _FARTHER * coarse[far, x]
            after = _NEARER * coarse[near, x + 1] + _FARTHER * coarse[far, x + 1]
            out[y, 2 * x + 1] = row[2 * x + 1] - (_NEARER * here + _FARTHER * after)
            out[y, 2 * x + 2] = row[2 * x + 2] - (_FARTHER * here + _NEARER * after)
        out[y, 0] = row[0] - (_NEARER * coarse[near, 0] + _FARTHER * coarse[far, 0])
        out[y, -1] = row[2 * width - 1] - (_NEARER * coarse[near, -1] + _FARTHER * coarse[far, -1])
