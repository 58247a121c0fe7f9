"""The sound surface under the defects: a smooth, low-rank fit that ignores what does not follow it."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.imaging.filters import blur, enlarge, quantile, shrink, wide_blur
from flawmap.imaging.spline import spline_fit

_KNOT_SPACING = 7  # Cells: 56 pixels follow the lighting and bridge a patch.
_CUTOFF = 2.25  # Spreads from the fit at which a cell has half its weight.
_BRIGHT_SKEW = 0.65  # Broad defects are mostly dark, so bright ones must show clearly to lead the fit.
_STIFFENING = (7.5, 3.0, 1.0, 1.0)  # A stiff start keeps the first fits out of the defects.


@dataclass(frozen=True, eq=False)
class Background:
    """What the surface would look like without its defects.

    Attributes:
        surface: The fit, on the grid of cells.
        level: Its typical brightness.
        grain: The spread of its fine texture.
        sign: +1 if the defects that matter most are bright, -1 if they are dark.
        residual: The image less the fit, at half size, and 0 where not valid.
        local: The residual at quarter size, less the gentle shading that the fit was too stiff for.
    """

    surface: Array
    level: float
    grain: float
    sign: int
    residual: Array
    local: Array


def fit_background(pyramid: Pyramid) -> Background:
    cells, valid = pyramid.cells, pyramid.valid[8] + np.float32(1e-9)
    fit = spline_fit(cells.shape, _KNOT_SPACING)
    level = max(abs(float(pyramid.sample(cells).mean())), 1e-6)
    # The mixed derivative is blind to streaks along either axis, so scratches do not raise it.
    grain = pyramid.spread(cv2.Sobel(pyramid.quarter, -1, 1, 1), 0.5)
    # A quiet surface pins the fit down, and a blotchy one must not be allowed to bend it.
    blotchiness = float(np.clip(grain / (0.02 * level), 0.4, 20))
    # Third differences cost a lamp's dome nothing. Second ones keep the fit out of a patch at a border,
    # so they count only as far as the dome alone leaves something unexplained.
    stiffness = np.sqrt(blotchiness) * np.array([1e-3, 1, 3])
    dome = fit.surface(fit(cells, valid, stiffness * (1e-3, 1e-3, _STIFFENING[0])))
    stiffness[:2] *= np.clip(pyramid.spread(cells - dome, 0.5) / min(0.02 * level, 2 * grain), 0.1, 1) ** 4

    surface = fit.surface(fit(cells, valid, _STIFFENING[0] * stiffness))
    sign = 1 if _skewness(pyramid.quarter - enlarge(surface, pyramid.quarter), pyramid) > _BRIGHT_SKEW else -1
    for stiffening in _STIFFENING[1:]:
        weights = _trust(sign * (cells - surface), pyramid) * valid
        coefficients = fit(cells, weights, stiffening * stiffness * float(weights.sum() / valid.sum()))
        surface, before = fit.surface(coefficients), surface
        if np.abs(surface - before).max() < 0.25 * grain:
            break

    residual = fit.fine_surface(coefficients)
    np.subtract(pyramid.half, residual, out=residual)
    if not pyramid.whole:
        residual *= pyramid.valid[2]
    local = shrink(residual)
    weights = _trust(sign * blur(local, 0.7), pyramid) * pyramid.valid[4]
    shading = wide_blur(shrink(local * weights), 4) / (wide_blur(shrink(weights), 4) + np.float32(0.05))
    return Background(surface, level, grain, sign, residual, (local - enlarge(shading, local)) * pyramid.valid[4])


def _skewness(residual: Array, pyramid: Pyramid) -> float:
    residual = residual[pyramid.valid[4] > 0] if not pyramid.whole and pyramid.valid[4].any() else residual.ravel()
    residual = residual - residual.mean()
    squares = residual * residual
    return float(squares @ residual) / len(residual) / (float(squares.mean()) ** 1.5 + 1e-30)


def _trust(excess: Array, pyramid: Pyramid) -> Array:
    """Weights that fall as the excess rises, measured by the spread on the other side, which has no defects."""
    sample = pyramid.sample(excess)
    shortfall = -sample[sample <= 0]
    spread = pyramid.least_spread
    if shortfall.size:
        spread += float(np.sqrt(np.mean(np.minimum(shortfall, 3 * quantile(shortfall, 0.68)) ** 2)))
    # Only a very strong mark of the other sign loses weight: the rest may be sound surface between patches.
    ratio = np.maximum(excess, excess * np.float32(-0.1)) * np.float32(1 / (_CUTOFF * spread))
    np.minimum(ratio, 1e4, out=ratio)
    ratio *= ratio
    return 1 / (1 + ratio * ratio)
