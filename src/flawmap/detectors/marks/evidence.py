"""Evidence of marks that are darker or brighter than the surface: lines, spots and blots."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.marks.background import Background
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
        visible: The contrast at which a mark stands out from this surface.
        strongest: The highest evidence of each sign.
    """

    evidence: dict[int, Array]
    visible: float
    strongest: dict[int, float]


def find_marks(pyramid: Pyramid, background: Background) -> Marks:
    visible = _visible_contrast(pyramid, background)
    brightest, darkest = _lines(pyramid, blur(background.local, _LINE_BLUR), visible)

    # Zeros beyond the border: a mirror would double the noise there.
    residual, zeros = background.residual, cv2.BORDER_CONSTANT
    coarse = blur(shrink(residual), _COARSE_BLUR)
    visible = min(visible, _MOST_VISIBLE * pyramid.spread(coarse, _QUIET))
    blots = blur(coarse, _BLOT_BLUR, zeros)
    blots *= np.float32(1 / (_BLOT_MARGIN * max(visible, _DOUBTFUL * pyramid.spread(blots, _QUIET))))

    fine = blur(residual, _SPOT_BLUR, zeros)
    spots = fine - enlarge(blur(coarse, _SURROUND_BLUR, zeros), residual)
    spread = max(pyramid.spread(spots, _SPOT_SHARE), _LEAST_SPOT_SPREAD * pyramid.spread(residual, 0.5))
    # Clip each response to between 0 and the residual. That removes the ring of the other sign around a strong mark.
    np.maximum(spots, cv2.threshold(fine, 0, 0, cv2.THRESH_TRUNC)[1], out=spots)
    np.minimum(spots, cv2.threshold(fine, 0, 0, cv2.THRESH_TOZERO, fine)[1], out=spots)
    spots *= np.float32(1 / (_SURE_SPOT * spread))

    bright = np.maximum(enlarge(np.maximum(brightest, blots), spots), spots)
    dark = np.minimum(enlarge(np.minimum(darkest, blots), spots), spots)
    evidence = {-1: np.negative(dark, out=dark), 1: bright}
    return Marks(evidence, visible, {sign: float(plane.max()) for sign, plane in evidence.items()})


def _visible_contrast(pyramid: Pyramid, background: Background) -> float:
    """The least contrast that stands out from the grain, the brightness and the streaks."""
    detail = background.local - blur(background.local, _DETAIL_BLUR)
    streaks = np.sqrt(quantile(pyramid.sample(blur(shrink(detail * detail), _STREAK_BLUR)), _STREAK_SHARE))
    return float(max(np.hypot(_OVER_GRAIN * background.grain, _OVER_LEVEL * background.level), _OVER_STREAKS * streaks))


def _lines(pyramid: Pyramid, residual: Array, visible: float) -> tuple[Array, Array]:
    """The highest and lowest average along a line through each block, each direction in its own units."""
    brightest, darkest = np.zeros_like(residual), np.zeros_like(residual)
    for mean in line_means(residual):
        spread = pyramid.spread(mean, _QUIET)
        mean *= np.float32(1 / min(max(visible, _DOUBTFUL * spread), _SURE * spread))
        np.maximum(brightest, mean, out=brightest)
        np.minimum(darkest, mean, out=darkest)
    return brightest, darkest


def line_means(values: Array) -> Iterator[Array]:
    """For each direction, the mean of 16 points along a line, by adding a shifted copy four times over."""
    height, width = values.shape
    reach = _LINE_LENGTH // 2 + _SPARE_BORDER
    padded = cv2.copyMakeBorder(values * np.float32(1 / 16), reach, reach + 1, reach, reach, cv2.BORDER_REFLECT)
    stride = padded.shape[1]
    for steps in _doublings():
        total = padded.ravel()
        for down, right in steps:
            shift = abs(down * stride + right)
            total = total[: len(total) - shift] + total[shift:]
        down, right = map(sum, zip(*steps, strict=True))
        first = (reach - down // 2) * stride + reach - right // 2
        yield total[first : first + height * stride].reshape(height, stride)[:, :width].copy()


@cache
def _doublings() -> list[list[list[int]]]:
    """For each direction, four steps (down, right). Each makes up for the rounding of those before it."""
    turns = np.arange(_DIRECTIONS) * (np.pi / _DIRECTIONS)
    directions = np.column_stack([np.sin(turns), np.cos(turns)])
    spans = np.rint(directions[:, None] * np.array([0, 1, 3, 7, 15])[:, None] * (_LINE_LENGTH / 15))
    return np.diff(spans.astype(int), axis=1).tolist()
