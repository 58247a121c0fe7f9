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

_DIRECTIONS = 8
_LINE_LENGTH = 24  # Blocks of 4 pixels.

# A mark is visible when its contrast exceeds these multiples of the grain, the streaks and the brightness.
_OVER_GRAIN, _OVER_STREAKS, _OVER_LEVEL = 2.6, 6.6, 0.05
# In spreads of a filter's own response. Noise reaches 5 or 6, so a mark past _SURE counts however faint it is;
# under _DOUBTFUL it is the surface's own pattern however strong.
_DOUBTFUL, _SURE, _SURE_SPOT = 2.25, 10.0, 8.0


@dataclass(frozen=True, eq=False)
class Marks:
    """Where the surface is marked.

    Attributes:
        evidence: For dark (-1) and bright (+1) marks, at half size. About 1 where a mark starts to count.
        visible: The contrast at which a mark stands out from this surface.
    """

    evidence: dict[int, Array]
    visible: float


def find_marks(pyramid: Pyramid, background: Background) -> Marks:
    visible = _visible_contrast(pyramid, background)
    brightest, darkest = _lines(pyramid, blur(background.local, 0.5), visible)

    # Zeros beyond the border: a mirror would double the noise there.
    residual, zeros = background.residual, cv2.BORDER_CONSTANT
    coarse = blur(shrink(residual), 1.0)
    visible = min(visible, 0.9 * _SURE * pyramid.spread(coarse, 0.25))
    blots = blur(coarse, 1.5, zeros)
    blots *= np.float32(1 / (1.8 * max(visible, _DOUBTFUL * pyramid.spread(blots, 0.25))))

    fine = blur(residual, 0.8, zeros)
    spots = fine - enlarge(blur(coarse, 1.2, zeros), residual)
    # Judged from nine tenths of the surface, so that one speck among many like it counts for little.
    spread = max(pyramid.spread(spots, 0.9), 0.2 * pyramid.spread(residual, 0.5))
    # The filter rings around a strong mark, with the other sign, where the residual itself shows nothing.
    np.minimum(np.maximum(spots, np.minimum(fine, 0), out=spots), np.maximum(fine, 0, out=fine), out=spots)
    spots *= np.float32(1 / (_SURE_SPOT * spread))

    bright = np.maximum(enlarge(np.maximum(brightest, blots), spots), spots)
    dark = np.minimum(enlarge(np.minimum(darkest, blots), spots), spots)
    return Marks({-1: np.negative(dark, out=dark), 1: bright}, visible)


def _visible_contrast(pyramid: Pyramid, background: Background) -> float:
    """Taken from fine detail in the quietest places, which a large defect does not inflate."""
    detail = background.local - blur(background.local, 1.0)
    streaks = np.sqrt(quantile(pyramid.sample(blur(shrink(detail * detail), 2.0)), 0.2))
    return float(max(np.hypot(_OVER_GRAIN * background.grain, _OVER_LEVEL * background.level), _OVER_STREAKS * streaks))


def _lines(pyramid: Pyramid, residual: Array, visible: float) -> tuple[Array, Array]:
    """The highest and lowest average along a line through each block, each direction in its own units."""
    brightest, darkest = np.zeros_like(residual), np.zeros_like(residual)
    places = np.unravel_index(pyramid.places(4), residual.shape)
    for mean in line_means(residual):
        spread = pyramid.spread_of_sample(mean[places], 0.25)
        mean = mean * np.float32(1 / min(max(visible, _DOUBTFUL * spread), _SURE * spread))
        np.maximum(brightest, mean, out=brightest)
        np.minimum(darkest, mean, out=darkest)
    return brightest, darkest


def line_means(values: Array) -> Iterator[Array]:
    """For each direction, the mean of 16 points along a line. Doubling the line four times makes it 4 sums."""
    height, width = values.shape
    reach = _LINE_LENGTH // 2 + 4
    padded = cv2.copyMakeBorder(values * np.float32(1 / 16), reach, reach + 1, reach, reach, cv2.BORDER_REFLECT)
    stride = padded.shape[1]
    for steps in _doublings():
        total = padded.ravel()
        for down, right in steps:
            shift = abs(down * stride + right)
            total = total[: len(total) - shift] + total[shift:]
        first = (reach - sum(down for down, _ in steps) // 2) * stride + reach - sum(right for _, right in steps) // 2
        yield total[first : first + height * stride].reshape(height, stride)[:, :width]


@cache
def _doublings() -> list[list[list[int]]]:
    """For each direction, four steps (down, right). Each makes up for the rounding of those before it."""
    turns = np.arange(_DIRECTIONS) * (np.pi / _DIRECTIONS)
    directions = np.column_stack([np.sin(turns), np.cos(turns)])
    spans = np.rint(directions[:, None] * np.array([0, 1, 3, 7, 15])[:, None] * (_LINE_LENGTH / 15))
    return np.diff(spans.astype(int), axis=1).tolist()
