"""Find the product in a frame: leave out the flat margin beside a strip or web, or the table around a part."""

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import quantile, shrink
from flawmap.imaging.part import find_part

BLOCK = 4  # Pixels. Margins are found in blocks, which calms the noise and saves time.
GUARD = 2  # Blocks of the product given up beside an edge, where the picture is blurred and shadowed.
_NARROWEST = 6  # Blocks of product; anything narrower is a line on the surface.

# Brightness is compared as a ratio, so these are logarithms.
_FLAT, _JUMP = np.log(1.3), np.log(1.45)  # A margin varies by less than the first, and its edge jumps by the second.
_OFFSET = 0.05  # Of the brightest block, added to every level before ratios are taken.
_GLINT = 3.0  # A lone block counts as at most this many times the brightest broad area.

# Tracing the edge. Looser values accept more ragged margins, and leave more defects at a border uninspected.
_LEVEL_SHARES = (0.25, 0.75)  # Quantiles of the outermost blocks to try as its level: it may run only part of the way.
_GLANCE = 8  # Rows in a first look for any jump, which is all that most frames cost.
_SMOOTHING = 33  # Blocks along the edge. A notch shorter than half of this stays in the product, as a defect.
_ON_EDGE = 1  # Blocks by which a row may miss the smoothed edge, as an edge can fall within a block.
_MOST_STEP, _MOST_SLANT = 2, 0.3  # Blocks that a straight edge may move: between two rows, and for each row overall.
_LEAST_LENGTH, _LEAST_ON_EDGE = 0.4, 0.75  # Rows on the edge, as shares of all rows and of those with a margin.

# Telling a margin from a stain along the side. Again, looser values leave more stains uninspected.
_SAMPLE_ROWS = 32  # At most, in these tests, to bound their cost.
_EVEN, _EVEN_SHARE = 0.08, 0.9  # Along its length, that share of a margin varies by less than this much of the jump.
_BLACK_JUMP, _BLACK_LEVEL = np.log(4), np.log(1.6)  # Black: this far under the product, or under 3% of the brightest.
_BLANK = 0.05  # Of the product's roughness. A smoother side shows no surface at all.
_LEAST_PRODUCT = 0.4  # Of the frame, beside a margin that is neither. A narrower "product" may be a band on a surface.
_GRAIN_WIDTH = 2 * _NARROWEST  # Blocks on each side of the edge in which the grains are compared.
_GRAIN_SHARE = 0.75  # The quantile of the differences between rows that measures a grain, clear of a few marks.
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
    y, x = divmod(int(coarse.argmax()), coarse.shape[1])
    brightest = float(coarse[y, x])
    if brightest > _GLINT * float(coarse[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].min()):
        brightest = min(brightest, _GLINT * float(cv2.erode(coarse, np.ones((3, 3), np.uint8)).max()))
    _, logs = cv2.threshold(coarse, 0, 0, cv2.THRESH_TOZERO)
    logs /= np.float32(_OFFSET * max(brightest, 1e-20))
    logs += 1
    return np.log(logs, out=logs)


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
    for level in {quantile(logs[:, 0], share) for share in _LEVEL_SHARES}:
        if (np.abs(logs[:: max(1, height // _GLANCE)] - level) < _JUMP).all():
            continue
        found = cv2.inRange(logs, level - _FLAT, level + _FLAT).argmin(axis=1)
        edge = np.maximum(_running_median(found), 0)
        rows = np.flatnonzero((edge > 0) & (edge <= width - _NARROWEST) & (np.abs(found - edge) <= _ON_EDGE))
        if len(rows) < max(_LEAST_LENGTH * height, _LEAST_ON_EDGE * np.count_nonzero(edge)):
            continue
        straight = np.abs(np.diff(edge)).max() <= _MOST_STEP and np.ptp(edge) <= _MOST_SLANT * height + _MOST_STEP
        if not straight:
            continue
        across = logs[rows[:, None], np.clip(edge[rows, None] + np.arange(-_NARROWEST, _NARROWEST), 0, width - 1)]
        outside, inside = across[:, : _NARROWEST - GUARD], across[:, _NARROWEST + GUARD :]
        jumps = _medians(inside) - _medians(outside[:, -1])
        if not (np.all(jumps > _JUMP) or np.all(jumps < -_JUMP)):
            continue
        # A margin is even along its length. Unless it is black or blank, the product must fill much of the frame.
        beside = logs[rows[:: len(rows) // _SAMPLE_ROWS + 1]]
        margin = np.arange(width) < np.maximum(edge[rows[:: len(rows) // _SAMPLE_ROWS + 1], None] - 1, 1)
        if quantile(np.abs(beside - _medians(beside))[margin], _EVEN_SHARE) > _EVEN * np.abs(jumps).mean():
            continue
        black = bool(jumps.min() > _BLACK_JUMP or (jumps.min() > 0 and level < _BLACK_LEVEL))
        rough_outside, rough_inside = (np.abs(np.diff(np.exp(side), axis=0)).mean() for side in (outside, inside))
        blank = bool(rough_outside < _BLANK * rough_inside)
        product = np.mean(np.sign(jumps[0]) * (beside - level) > _JUMP)
        if (black or blank or product > _LEAST_PRODUCT) and not _is_stain(logs, rows, edge[rows]):
            return edge, (blank, black, float(jumps.mean()))
    return None


def _running_median(values: Array) -> Array:
    """Over `_SMOOTHING` values. Each end is continued by turning it about its last value, which keeps a slant."""
    half = _SMOOTHING // 2
    if len(values) > half:  # The same as np.pad, which takes longer than all the rest.
        padded = np.concatenate(
            [2 * values[0] - values[half:0:-1], values, 2 * values[-1] - values[::-1][1 : half + 1]]
        )
    else:
        padded = np.pad(values, half, "reflect", reflect_type="odd")
    padded = padded.astype(np.int32)
    windows = np.ndarray((len(values), _SMOOTHING), padded.dtype, padded, strides=padded.strides * 2)
    return np.sort(windows)[:, half].astype(np.intp)


def _medians(values: Array) -> Array:
    """Down each column. On so few values, sorting is several times as fast as np.median."""
    ordered = np.sort(values, axis=0)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def _is_stain(logs: Array, rows: Array, edge: Array) -> bool:
    """Whether the product's grain carries on beyond the edge, as it is or dimmed with the light."""
    steps = np.arange(_GRAIN_WIDTH) + GUARD
    levels, roughness = [], []
    for columns in (edge[:, None] - 1 - steps, edge[:, None] + steps):
        seen = (columns >= 0) & (columns < logs.shape[1])
        if not seen.any():
            return False
        columns = np.clip(columns, 0, logs.shape[1] - 1)
        here, below = (np.expm1(logs[at[:, None], columns][seen]) for at in (rows, np.where(rows, rows - 1, 1)))
        levels.append(float(here.mean()) + 1e-9)
        roughness.append(quantile(np.abs(here - below), _GRAIN_SHARE) + 1e-9)
    level, grain = levels[0] / levels[1], roughness[0] / roughness[1]
    if level < _UNLIT:
        return False
    dimming = level if level > _DIMMEST else 1
    return min(1, dimming) / _ALIKE < grain < max(1, dimming) * _ALIKE
