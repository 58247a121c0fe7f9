"""Prove that one side of a frame is background: it ends at a sharp edge, lacks the product's grain, and is empty."""

from typing import NamedTuple

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.detail import is_noise
from flawmap.imaging.filters import quantile
from flawmap.imaging.picture import Picture

BLOCK = 4  # Pixels. Margins are found in blocks, which calms the noise and saves time.
GUARD = 2  # Blocks of the product given up beside an edge, where the picture is blurred and shadowed.
NARROWEST = 6  # Blocks of product; anything narrower is a line on the surface.

# Brightness is compared as a ratio, so these are logarithms.
_JUMP = np.log(1.45)  # Across an edge, at least.
_FLATS = np.log([1.3, 1.8, 2.6])  # Limits on the margin's own range, tried in turn: light spills into a black one.

_LEVEL_SHARES = (0.25, 0.75)  # Quantiles of the outermost blocks to try as its level: it may run only part of the way.
_GLANCE = 8  # Rows in a first look for any jump, which is all that most frames cost.
_LEAST_LENGTH, _LEAST_ON_EDGE = 0.4, 0.6  # Rows with a sharp, steady edge: of all rows, and of those with a margin.
_SAMPLE_ROWS = 64  # At most, in the tests, to bound their cost.
_GRAIN_WIDTH = 2 * NARROWEST  # Blocks on each side of the edge in which the grains are compared.
_GRAIN_SHARE = 0.75  # The quantile of the differences between rows that measures a grain, clear of a few marks.
# Of the product's brightness. Under the first a side is unlit, whatever its noise; over the second it may be shaded.
_UNLIT, _DIMMEST = 0.1, 0.24
_SMOOTHER = 0.7  # A margin's grain, at most, against what the product would show in its place.
_SHADE_ROWS = 256  # And columns, in which a dark side's structure is sought.
_WIDEST_GREY = 0.6  # Of the frame. Beside a wider grey side, the "product" may be a band on a surface.
_BLANK = 0.05  # Of the product's grain. A smoother side shows no surface at all.
_STRETCH, _BENT = 8, 2  # An edge is straight where it bends by no more pixels than the second, over twice the first.
_LEAST_STRAIGHT = 0.7  # Of its length.
# A mark in a margin voids it: one that stands out by this share of the product's brightness, and this many grains.
_MARK, _MARK_GRAINS = 0.03, 6.0
_AROUND = 9  # Blocks against which a mark stands out.


class Margin(NamedTuple):
    """`reach` is its width in pixels in each row. `contrast` is its brightness against the product's."""

    reach: Array
    contrast: float
    grain: float


def find_margin(picture: Picture, coarse: Array, logs: Array, *, endless: bool) -> Margin | None:
    """The margin on the left, if there is one. `coarse` has the means of blocks, and `logs` their logarithms."""
    levels = [quantile(logs[:, 0], share) for share in _LEVEL_SHARES]
    # An endless strip's edge may be coming into view, or leaving it, at one end.
    levels += [float(logs[0, 0]), float(logs[-1, 0])] * endless
    edges: list[Array] = []
    for number, level in enumerate(levels):
        tried = any(abs(level - other) < _FLATS[0] / 2 for other in levels[:number])
        if tried or (np.abs(logs[:: max(1, len(logs) // _GLANCE)] - level) < _JUMP).all():
            continue
        for flat in _FLATS:
            edge = cv2.inRange(logs, level - flat, level + flat).argmin(axis=1)
            if not edge.any() or any(np.array_equal(edge, other) for other in edges):
                continue
            edges.append(edge)
            if margin := _proven(picture, coarse, logs, edge, may_be_short=endless and bool(edge[0] or edge[-1])):
                return margin
    return None


def _proven(picture: Picture, coarse: Array, logs: Array, edge: Array, *, may_be_short: bool) -> Margin | None:
    """`edge` is a guess at the margin's width in each row of blocks."""
    rows = _on_a_sharp_edge(logs, edge)
    short = len(rows) < _LEAST_LENGTH * len(logs)
    if len(rows) <= _LEAST_ON_EDGE * np.count_nonzero(edge) or (short and not may_be_short):
        return None
    rows = rows[:: len(rows) // _SAMPLE_ROWS + 1]
    (outside, calm), (inside, grain) = (_beside(coarse, rows, edge[rows], way) for way in (-1, 1))
    plain = outside < _UNLIT * inside or calm < _BLANK * grain
    level, rough = outside / inside, calm / grain
    smoother = not short and _is_smoother(level, rough, edge, logs.shape[1])
    if not plain and (not smoother or _is_shaded(picture, edge, level, rough)):
        return None
    last, first = (float(np.median(coarse[rows, np.maximum(edge[rows] + at, 0)])) for at in (-GUARD, 1))
    reach = _trace(picture, edge, last, first)
    if (plain or _is_straight(reach)) and _is_empty(coarse, reach[::BLOCK][: len(edge)] // BLOCK, inside, calm):
        return Margin(reach, level - 1, calm)
    return None


def _on_a_sharp_edge(logs: Array, edge: Array) -> Array:
    """The rows in which the edge is steady, and the brightness jumps across it in the usual direction."""
    steady = np.abs(edge - np.concatenate([edge[:1], edge[:-1]])) <= 1
    rows = np.flatnonzero((edge > 0) & (edge <= logs.shape[1] - NARROWEST) & steady)
    inside = logs[rows[:, None], edge[rows, None] + np.arange(GUARD, NARROWEST)].mean(axis=1)
    jumps = inside - logs[rows, np.maximum(edge[rows] - GUARD - 1, 0)]
    # Lighting fades over many blocks, and an edge does not.
    near = logs[rows, edge[rows] + GUARD] - logs[rows, np.maximum(edge[rows] - GUARD, 0)]
    way = np.sign(jumps.sum())
    return rows[(way * jumps > _JUMP) & (way * near > _JUMP)]


def _beside(coarse: Array, rows: Array, edge: Array, way: int) -> tuple[float, float]:
    """The brightness and the grain just outside the edge, or just inside."""
    steps = np.arange(_GRAIN_WIDTH) + GUARD
    columns = edge[:, None] + (steps if way > 0 else -1 - steps)
    seen = (columns >= 0) & (columns < coarse.shape[1])
    seen[:, 0] = True
    columns = np.clip(columns, 0, coarse.shape[1] - 1)
    here, next_row = (coarse[at[:, None], columns][seen] for at in (rows, np.where(rows, rows - 1, 1)))
    return abs(quantile(here, 0.5)) + 1e-9, quantile(np.abs(here - next_row), _GRAIN_SHARE) + 1e-9


def _is_smoother(level: float, grain: float, edge: Array, width: int) -> bool:
    """From ratios to the product's. A stain keeps the product's grain, as it is or dimmed with the light."""
    # A side that is neither black nor blank needs room to be measured, all along the frame.
    smoother = grain < _SMOOTHER * (min(level, 1) if level > _DIMMEST else 1)
    fits = edge.min() >= NARROWEST and (level < _DIMMEST or edge.max() < _WIDEST_GREY * width)
    return smoother and fits and abs(np.log(level)) > _JUMP


def _is_shaded(picture: Picture, edge: Array, level: float, grain: float) -> bool:
    """Whether a dark side has the product's grain, dimmed with the light, where a background has the camera's noise."""
    grey = picture.grey_in(np.s_[:_SHADE_ROWS])
    side = grey[:, : (int(edge.min()) - GUARD) * BLOCK][:, -_SHADE_ROWS:]
    product = grey[:, int(np.median(edge) + GUARD) * BLOCK :][:, :_SHADE_ROWS]
    faint, full = (float(np.abs(np.diff(part, axis=0)).mean()) for part in (side, product))
    return _SMOOTHER < grain / level < 1 / _SMOOTHER and faint > _SMOOTHER * level * full and not is_noise(side)


def _is_straight(reach: Array) -> bool:
    """A cut edge runs on between its notches. A stain's is ragged all the way."""
    reach = cv2.medianBlur(reach.astype(np.float32)[:, None], 5)[:, 0]
    early, middle, late = (reach[at : len(reach) - 2 * _STRETCH + at] for at in (0, _STRETCH, 2 * _STRETCH))
    straight = (np.abs(early + late - 2 * middle) <= _BENT) & (np.abs(late - early) <= _STRETCH)
    return bool(np.count_nonzero(straight & (middle > 0)) > _LEAST_STRAIGHT * np.count_nonzero(middle))


def _is_empty(coarse: Array, edge: Array, product: float, grain: float) -> bool:
    """A background has no pits or scratches. What runs along its whole length, such as a rail, is no mark."""
    # A notch may end within a block, so one more block is kept clear of it at each end.
    clear = cv2.erode(edge.astype(np.float32)[:, None], np.ones((_AROUND + 2, 1), np.uint8)) - _AROUND // 2 - GUARD
    if (width := int(clear.max())) < 1:
        return True
    side = np.ascontiguousarray(coarse[:, : width + _AROUND // 2])
    marks = np.where(np.arange(width) < clear, (side - cv2.blur(side, (_AROUND, _AROUND)))[:, :width], 0)
    usual = marks.sum(axis=0) / np.maximum((np.arange(width) < clear).sum(axis=0), 1)
    return bool(np.abs(marks - usual * (marks != 0)).max() < max(_MARK * product, _MARK_GRAINS * grain))


def _trace(picture: Picture, edge: Array, outside: float, inside: float) -> Array:
    """The edge to a pixel in each row: where the brightness has come half way to the product's."""
    start, half_way = max(0, (int(edge.min()) - GUARD) * BLOCK), (inside + outside) / 2
    # A thin crack may run deeper than the blocks showed.
    for stop in ((int(edge.max()) + NARROWEST) * BLOCK, picture.shape[1]):
        strip = cv2.blur(np.ascontiguousarray(picture.grey_in(np.s_[:, start:stop])), (3, 3))
        beyond = strip > half_way if inside > outside else strip < half_way
        first = beyond.argmax(axis=1)
        if (reached := beyond[np.arange(len(first)), first]).all():
            break
    return start + np.where(reached, first, beyond.shape[1])
