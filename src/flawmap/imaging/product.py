"""Find the product in a frame: leave out the flat margin beside a strip or web, or the table around a part."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flawmap._arrays import Array
from flawmap.imaging.filters import quantile, shrink
from flawmap.imaging.part import find_part

BLOCK = 4
# Brightness is compared as a ratio. A margin varies by less than the first, and its edge jumps by the second.
_FLAT, _JUMP = np.log(1.3), np.log(1.45)
_EVEN = 0.08  # Of that jump: how much a margin may vary along its length.
GUARD = 2  # Blocks of the product given up beside an edge, where the picture is blurred and shadowed.
_SMOOTHING = 33  # Blocks along the edge. A notch shorter than half of this stays in the product, as a defect.
_NARROWEST = 6  # Blocks of product; anything narrower is a line on the surface.
_OFFSET = 0.05  # Of the brightest block, added to every level before ratios are taken.
_GLINT = 3.0  # A lone block counts as at most this many times the brightest broad area.
_ALIKE = 1.3  # Two grains within this ratio are the same surface.
# Of the product's brightness. Under the first a side is unlit, whatever its noise; over the second it may be shaded.
_UNLIT, _DIMMEST = 0.1, 0.24


def blocks(grey: Array) -> Array:
    """Means of 4 x 4 blocks. A last row or column that does not fill a block is left out."""
    height, width = (side // BLOCK * BLOCK for side in grey.shape)
    return shrink(shrink(grey[:height, :width]))


def find_product(grey: Array, *, endless: bool = False) -> Array | None:
    """The pixels on the product, or None if that is all of them. An `endless` strip has margins only at its sides."""
    if min(grey.shape) < 2 * _NARROWEST * BLOCK:
        return None
    coarse = blocks(grey)
    logs = _logarithms(coarse)
    if not endless and (part := find_part(grey, logs, BLOCK)) is not None:
        return part
    across, along = _margins(logs), None if endless else _margins(cv2.transpose(logs))
    product = None
    if across is not None:
        product = between(*across, grey.shape)
    if along is not None:
        upright = between(*along, grey.shape[::-1]).T
        product = np.ascontiguousarray(upright) if product is None else product & upright
    return product


def between(left: Array, right: Array, shape: tuple[int, ...]) -> Array:
    """The mask that leaves out margins of these widths, given in blocks for each row of blocks."""
    columns = np.arange(-(-shape[1] // BLOCK))
    last = np.where(right > 0, shape[1] // BLOCK - right - GUARD, len(columns))
    inside = (columns >= np.where(left > 0, left + GUARD, 0)[:, None]) & (columns < last[:, None])
    rows = cv2.resize(inside.view(np.uint8), None, fx=BLOCK, fy=1, interpolation=cv2.INTER_NEAREST)[:, : shape[1]]
    return rows.view(bool)[np.minimum(np.arange(shape[0]) // BLOCK, len(rows) - 1)]


def _logarithms(coarse: Array) -> Array:
    """0 for black. The offset keeps the noise of a black margin from looking like a large ratio."""
    brightest = min(float(coarse.max()), _GLINT * float(cv2.erode(coarse, np.ones((3, 3), np.uint8)).max()))
    return np.log(np.maximum(coarse, 0) / np.float32(_OFFSET * max(brightest, 1e-20)) + 1)


def _margins(logs: Array) -> tuple[Array, Array] | None:
    """The widths of the left and right margins in each row of blocks, or None if there is neither."""
    sides = [_margin(logs), _margin(cv2.flip(logs, 1))]
    left, right = (np.zeros(len(logs), int) if side is None else side[0] for side in sides)
    if sides[0] and sides[1] and np.median(left + right) > logs.shape[1] - _NARROWEST:
        # One edge, seen from both sides: the side that is more surely a margin wins.
        (right if sides[0][1] > sides[1][1] else left)[:] = 0
    return (left, right) if any(sides) else None


def _margin(logs: Array) -> tuple[Array, tuple[bool, bool, float]] | None:
    """The left margin's width in each row, and how sure it is, if there is a margin."""
    height, width = logs.shape
    for level in {quantile(logs[:, 0], share) for share in (0.25, 0.75)}:
        if (np.abs(logs[:: max(1, height // 8)] - level) < _JUMP).all():
            continue
        found = cv2.inRange(logs, level - _FLAT, level + _FLAT).argmin(axis=1)
        padded = np.pad(found, _SMOOTHING // 2, "reflect", reflect_type="odd")
        edge = np.maximum(np.sort(sliding_window_view(padded, _SMOOTHING))[:, _SMOOTHING // 2], 0)
        rows = np.flatnonzero((edge > 0) & (edge <= width - _NARROWEST) & (np.abs(found - edge) <= 1))
        straight = np.abs(np.diff(edge)).max() <= 2 and np.ptp(edge) <= 0.3 * height + 2
        if not straight or len(rows) < max(0.4 * height, 0.75 * np.count_nonzero(edge)):
            continue
        across = logs[rows[:, None], np.clip(edge[rows, None] + np.arange(-_NARROWEST, _NARROWEST), 0, width - 1)]
        outside, inside = across[:, : _NARROWEST - 2], across[:, _NARROWEST + 2 :]
        jumps = np.median(inside, axis=0) - np.median(outside[:, -1])
        if not (np.all(jumps > _JUMP) or np.all(jumps < -_JUMP)):
            continue
        # A margin has no texture and no blotches, and the product is most of what is left.
        beside = logs[rows[:: len(rows) // 32 + 1]]
        margin = np.arange(width) < np.maximum(edge[rows[:: len(rows) // 32 + 1], None] - 1, 1)
        if quantile(np.abs(beside - np.median(beside, axis=0))[margin], 0.9) > _EVEN * np.abs(jumps).mean():
            continue
        black = bool(jumps.min() > np.log(4) or (jumps.min() > 0 and level < np.log(1.6)))
        rough_outside, rough_inside = (np.abs(np.diff(np.exp(side), axis=0)).mean() for side in (outside, inside))
        blank = bool(rough_outside < 0.05 * rough_inside)
        product = np.mean(np.sign(jumps[0]) * (beside - level) > _JUMP)
        if (black or blank or product > 0.4) and not _is_stain(logs, rows, edge[rows]):
            return edge, (blank, black, float(jumps.mean()))
    return None


def _is_stain(logs: Array, rows: Array, edge: Array) -> bool:
    """Whether the product's grain carries on beyond the edge, as it is or dimmed with the light."""
    steps = np.arange(_NARROWEST * 2) + GUARD
    levels, roughness = [], []
    for columns in (edge[:, None] - 1 - steps, edge[:, None] + steps):
        seen = (columns >= 0) & (columns < logs.shape[1])
        if not seen.any():
            return False
        columns = np.clip(columns, 0, logs.shape[1] - 1)
        here, below = (np.expm1(logs[at[:, None], columns][seen]) for at in (rows, np.where(rows, rows - 1, 1)))
        levels.append(float(here.mean()) + 1e-9)
        roughness.append(quantile(np.abs(here - below), 0.75) + 1e-9)
    level, grain = levels[0] / levels[1], roughness[0] / roughness[1]
    if level < _UNLIT:
        return False
    dimming = level if level > _DIMMEST else 1
    return min(1, dimming) / _ALIKE < grain < max(1, dimming) * _ALIKE
