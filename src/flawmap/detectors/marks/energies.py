"""How much detail each cell holds, by scale and direction."""

import numpy as np

from flawmap._arrays import Array
from flawmap._jit import Line, Plane, Stack, pixel_loop
from flawmap.imaging.tiles import CELL

_FOUR = np.float32(4)


def energies(full: Array, half: Array, quarter: Array) -> Array:
    """Mean squared detail in each cell (9 x H x W): at pixel scale, then slopes in four directions at two scales."""
    stack = np.empty((9, full.shape[0] // CELL, full.shape[1] // CELL), np.float32)
    _curvature_energy(full, np.empty(full.shape[1], np.float32), stack[0])
    for plane, directions in ((half, stack[1:5]), (quarter, stack[5:])):
        _slope_energies(plane, np.empty((3, plane.shape[1]), np.float32), directions)
    # A filter has no neighbours at the border, so the outermost cells borrow from those next to them.
    for lines in (stack.swapaxes(0, 1), stack.T):
        if len(lines) > 2:
            lines[0], lines[-1] = lines[1], lines[-2]
    return stack


@pixel_loop
def _curvature_energy(plane: Plane, sums: Line, out: Plane) -> None:
    """Of each pixel's difference from the mean of its four neighbours."""
    height, width = plane.shape
    for row in range(out.shape[0]):
        for x in range(width):
            sums[x] = 0
        for y in range(max(CELL * row, 1), min(CELL * row + CELL, height - 1)):
            for x in range(width - 2):
                around = plane[y - 1, x + 1] + plane[y + 1, x + 1] + plane[y, x] + plane[y, x + 2]
                detail = _FOUR * plane[y, x + 1] - around
                sums[x + 1] += detail * detail
        for column in range(out.shape[1]):
            total = np.float32(0)
            for x in range(CELL):
                total += sums[CELL * column + x]
            out[row, column] = total / (4 * CELL) ** 2


@pixel_loop
def _slope_energies(plane: Plane, sums: Plane, out: Stack) -> None:
    """Of Sobel's slopes: across, down, and along both diagonals."""
    (height, width), block = plane.shape, plane.shape[0] // out.shape[1]
    for row in range(out.shape[1]):
        for x in range(width):
            sums[0, x] = sums[1, x] = sums[2, x] = 0
        for y in range(max(block * row, 1), min(block * row + block, height - 1)):
            for x in range(width - 2):
                falling, rising = plane[y + 1, x + 2] - plane[y - 1, x], plane[y - 1, x + 2] - plane[y + 1, x]
                sideways, upright = plane[y, x + 2] - plane[y, x], plane[y + 1, x + 1] - plane[y - 1, x + 1]
                across, down = falling + rising + sideways + sideways, falling - rising + upright + upright
                sums[0, x + 1] += across * across
                sums[1, x + 1] += down * down
                sums[2, x + 1] += across * down
        share = 1 / block**2
        for column in range(out.shape[2]):
            xx = yy = xy = np.float32(0)
            for x in range(np.uintp(block * column), np.uintp(block * column + block)):
                xx, yy, xy = xx + sums[0, x], yy + sums[1, x], xy + sums[2, x]
            out[0, row, column], out[1, row, column] = share * xx, share * yy
            out[2, row, column] = share * abs((xx + yy) / 2 + xy)
            out[3, row, column] = share * abs((xx + yy) / 2 - xy)
