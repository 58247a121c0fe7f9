"""Evidence of marks that are darker or brighter than the surface: lines, spots and blots."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap._jit import IndexRows, Indices, Line, Plane, pixel_loop
from flawmap.detectors.marks.background import Background
from flawmap.detectors.marks.fast_filters import less_enlarged, narrow_blur
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.imaging.filters import blur, enlarge, quantile, shrink

# A mark is visible when its contrast exceeds these multiples of the grain, the streaks and the brightness.
# Lower values find fainter marks, and flag more sound texture.
_OVER_GRAIN, _OVER_STREAKS, _OVER_LEVEL = 2.6, 6.6, 0.05
_DETAIL_BLUR = 1.0  # Blocks of 4 pixels. Streaks are measured on finer detail, which a broad defect does not inflate.
_STREAK_BLUR = 2.0  # Cells over which the energy of that detail is averaged, to steady it.
_STREAK_SHARE = 0.2  # The quantile of that energy that is used: low, so that it comes from sound places.

# In spreads of a filter's own response. Noise reaches 5 or 6, so a mark past _SURE counts however faint it is;
# under _DOUBTFUL it is the surface's own pattern however strong.
_DOUBTFUL, _SURE, _SURE_SPOT = 2.25, 10.0, 8.0
_MOST_VISIBLE = 0.9 * _SURE  # Spreads of the coarse residual: a contrast that is nearly sure is also visible.
_QUIET = 0.25  # Spreads come from this smallest share of the responses, as defects may cover much of the tile.

# Lines. Lengths are in blocks of 4 pixels.
_DIRECTIONS = 8  # More would catch fainter slanting scratches, at one more pass each.
_LINE_LENGTH = 24  # Longer averages more noise away, but dilutes short and curved scratches.
_LINE_BLUR = 0.5  # Widens a scratch, so that the points of a line near its direction still fall on it.
_SPARE_BORDER = 4  # Padding beyond half a line, for the rounding of its steps.

# Blots and spots. Blurs are in blocks of 4 pixels. A wider one calms more noise, and dilutes a small mark more.
_COARSE_BLUR = 1.0  # Shared by the next two, which blur its result further.
_BLOT_BLUR = 1.5
_SURROUND_BLUR = 1.2  # The surround that a spot is compared with.
_SPOT_BLUR = 0.8  # The spot itself, in blocks of 2 pixels.
_BLOT_MARGIN = 1.8  # A blot needs this many times a line's contrast. Lower flags more of a sound surface's blotches.
_SPOT_SHARE = 0.9  # The spots' spread comes from most of the tile, so that one speck among many counts for little.
_LEAST_SPOT_SPREAD = 0.2  # Of the residual's spread, so that a tiny speck on a smooth but blotchy surface is no mark.


@dataclass(frozen=True, eq=False)
class Marks:
    """Where the surface is marked.

    Attributes:
        evidence: For dark (-1) and bright (+1) marks, at half size. About 1 where a mark starts to count.
        peaks: The highest evidence in each cell.
        visible: The contrast at which a mark stands out from this surface.
        strongest: The highest evidence of each sign.
    """

    evidence: dict[int, Array]
    peaks: dict[int, Array]
    visible: float
    strongest: dict[int, float]


def find_marks(pyramid: Pyramid, background: Background) -> Marks:
    visible = _visible_contrast(pyramid, background)
    brightest, darkest = _lines(pyramid, narrow_blur(background.local, _LINE_BLUR), visible)

    # Zeros beyond the border: a mirror would double the noise there.
    residual, zeros = background.residual, cv2.BORDER_CONSTANT
    coarse = narrow_blur(background.coarse_residual, _COARSE_BLUR)
    visible = min(visible, _MOST_VISIBLE * pyramid.spread(coarse, _QUIET))
    blots = blur(coarse, _BLOT_BLUR, zeros)
    blots *= np.float32(1 / (_BLOT_MARGIN * max(visible, _DOUBTFUL * pyramid.spread(blots, _QUIET))))

    fine = narrow_blur(residual, _SPOT_BLUR, mirrored=False)
    spots = less_enlarged(fine, blur(coarse, _SURROUND_BLUR, zeros))
    spread = max(pyramid.spread(spots, _SPOT_SHARE), _LEAST_SPOT_SPREAD * pyramid.spread(residual, 0.5))

    evidence = {1: enlarge(np.maximum(brightest, blots), spots), -1: enlarge(np.minimum(darkest, blots), spots)}
    peaks = {sign: np.empty_like(pyramid.cells) for sign in evidence}
    for sign, plane in evidence.items():
        _add_spots(plane, spots, fine, sign, 1 / (_SURE_SPOT * spread), np.empty_like(plane[0]), peaks[sign])
    return Marks(evidence, peaks, visible, {sign: float(plane.max()) for sign, plane in peaks.items()})


@pixel_loop
def _add_spots(evidence: Plane, spots: Plane, fine: Plane, sign: float, scale: float, line: Line, peaks: Plane) -> None:
    """Turn `evidence` to this sign, raise it to that of the spots, and leave its highest in each cell in `peaks`."""
    zero = np.float32(0)
    for y in range(evidence.shape[0]):
        for x in range(evidence.shape[1]):
            # No response exceeds the residual. That removes the ring of the other sign around a strong mark.
            spot = max(min(sign * spots[y, x], sign * fine[y, x]), zero)
            evidence[y, x] = own = max(sign * evidence[y, x], scale * spot)
            line[x] = max(line[x], own) if y % 4 else own
        if y % 4 == 3:
            for x in range(peaks.shape[1]):
                peaks[y // 4, x] = max(max(line[4 * x], line[4 * x + 1]), max(line[4 * x + 2], line[4 * x + 3]))


def _visible_contrast(pyramid: Pyramid, background: Background) -> float:
    """The least contrast that stands out from the grain, the brightness and the streaks."""
    detail = background.local - narrow_blur(background.local, _DETAIL_BLUR)
    streaks = np.sqrt(quantile(pyramid.sample(blur(shrink(detail * detail), _STREAK_BLUR)), _STREAK_SHARE))
    return float(max(np.hypot(_OVER_GRAIN * background.grain, _OVER_LEVEL * background.level), _OVER_STREAKS * streaks))


def _lines(pyramid: Pyramid, residual: Array, visible: float) -> tuple[Array, Array]:
    """The highest and lowest average along a line through each block, each direction in its own units."""
    (height, width), reach = residual.shape, _LINE_LENGTH // 2 + _SPARE_BORDER
    padded = cv2.copyMakeBorder(residual * np.float32(1 / 16), reach, reach + 1, reach, reach, cv2.BORDER_REFLECT)
    # In the flattened plane a step in any direction is one shift.
    stride, steps = padded.shape[1], _doublings()
    firsts = (reach - steps.sum(axis=1) // 2) @ (stride, 1)
    means = np.empty((_DIRECTIONS, padded.size), np.float32)
    _add_shifted(padded.ravel(), np.abs(steps @ (stride, 1)), np.empty(padded.size, np.float32), means)
    places = pyramid.places(4)
    places = (firsts + padded.size * np.arange(_DIRECTIONS))[:, None] + places + places // width * (stride - width)
    spreads = pyramid.spreads(means.take(places), _QUIET)
    units = np.minimum(np.maximum(visible, _DOUBTFUL * spreads), _SURE * spreads)
    brightest, darkest = np.zeros((2, height, width), np.float32)
    _extremes(means, firsts, stride, (1 / units).astype(np.float32), brightest, darkest)
    return brightest, darkest


@pixel_loop
def _add_shifted(values: Line, shifts: IndexRows, pairs: Line, sums: Plane) -> None:
    """For each direction, the sum of 16 points along a line, by adding a shifted copy four times over."""
    for direction in range(len(shifts)):
        source, length = values, len(values)
        for step in range(4):
            target, shifted = sums[direction] if step % 2 else pairs, source[shifts[direction, step] :]
            length -= shifts[direction, step]
            for x in range(length):
                target[x] = source[x] + shifted[x]
            source = target


@pixel_loop
def _extremes(means: Plane, firsts: Indices, stride: int, scales: Line, highest: Plane, lowest: Plane) -> None:
    for y in range(highest.shape[0]):
        for direction in range(len(scales)):
            row, scale = means[direction, firsts[direction] + y * stride :], scales[direction]
            for x in range(highest.shape[1]):
                highest[y, x], lowest[y, x] = max(highest[y, x], scale * row[x]), min(lowest[y, x], scale * row[x])


@cache
def _doublings() -> Array:
    """For each direction, four steps (down, right). Each makes up for the rounding of those before it."""
    turns = np.arange(_DIRECTIONS) * (np.pi / _DIRECTIONS)
    directions = np.column_stack([np.sin(turns), np.cos(turns)])
    spans = np.rint(directions[:, None] * np.array([0, 1, 3, 7, 15])[:, None] * (_LINE_LENGTH / 15))
    return np.diff(spans.astype(int), axis=1)
