"""The sound surface under the defects: a smooth, low-rank fit that ignores what does not follow it."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.marks.fast_filters import less_enlarged, narrow_blur
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.imaging.filters import quantile, shrink, wide_blur
from flawmap.imaging.spline import spline_fit

DIMMEST_LIGHT = 0.15  # Of the level. Contrast is divided by no less light than this, or noise in shadows would swell.

_KNOT_SPACING = 7  # Cells: 56 pixels follow the lighting and bridge a patch.

# Stiffness is the penalty on differences between neighbouring spline coefficients. A stiffer surface passes over
# broader defects, but follows the lighting less closely.
_PENALTIES = (1e-3, 1, 3)  # On first, second and third differences. An even slope of light costs almost nothing.
_STIFFENING = (7.5, 3.0, 1.0, 1.0)  # A factor for each refit. The first does not yet know where the defects are.
# A surface with a coarse grain has blotches that must not be followed, so its fit is stiffer.
_USUAL_GRAIN = 0.02  # As a share of the brightness: the grain for which the penalties above are meant.
_BLOTCHINESS = (0.4, 20)  # Limits on the ratio of a tile's grain to that.
# A lamp lights the middle most, and the first two penalties would flatten that dome. So a trial fit almost drops
# them. If it matches the tile, they stay low; if it does not, the tile has defects or blotches, and they come back.
_DOME_RELAXING = 1e-3  # The factor on those two penalties in the trial.
_MISFIT_GRAINS = 2  # They come back in full if the trial misses by this many grains, or by the usual grain.
_LEAST_MISFIT, _MISFIT_POWER = 0.1, 4  # Under that, the factor is the miss to this power, with a floor on the miss.
_SETTLED = 0.25  # Grains. A refit that moves the surface by less is the last.

# Weights, which keep defects from pulling the fit.
_BRIGHT_SKEW = 0.65  # Broad defects are mostly dark, so the residual must be this skewed for bright ones to lead.
_CUTOFF = 2.25  # Spreads from the fit at which a cell has half its weight. Lower also drops sound texture.
_OTHER_SIGN = 0.1  # How much an excess of the other sign counts. Little, as it may be sound surface between patches.
_ONE_SIGMA = 0.68  # The share of normal values within one standard deviation.
_OUTLIER = 3  # Standard deviations at which values are clipped, so that a few marks do not raise the spread.
_LARGEST_RATIO = 1e4  # Keeps a fourth power within float32.

# The shading that is left after the fit.
_TRUST_BLUR = 0.7  # Blocks of 4 pixels, so that the weights follow marks and not noise.
_SHADING_BLUR = 4  # Cells. Narrower removes more shading, and more of a broad mark with it.
_LEAST_COVER = 0.05  # Added to the weights, so that the shading fades to 0 where nothing is trusted.


@dataclass(frozen=True, eq=False)
class Background:
    """What the surface would look like without its defects.

    Attributes:
        surface: The fit, on the grid of cells.
        level: Its typical brightness.
        grain: The spread of its fine texture.
        sign: +1 if the defects that matter most are bright, -1 if they are dark.
        residual: The image less the fit, at half size, and 0 where not valid.
        coarse_residual: The same at quarter size.
        local: That, less the gentle shading that the fit was too stiff for.
    """

    surface: Array
    level: float
    grain: float
    sign: int
    residual: Array
    coarse_residual: Array
    local: Array


def fit_background(pyramid: Pyramid) -> Background:
    cells, valid = pyramid.cells, pyramid.valid[8] + np.float32(1e-9)
    fit = spline_fit(cells.shape, _KNOT_SPACING)
    level = max(abs(float(pyramid.sample(cells).mean())), 1e-6)
    # The mixed derivative is blind to streaks along either axis, so scratches do not raise it.
    grain = pyramid.spread(cv2.Sobel(pyramid.quarter, -1, 1, 1), 0.5)
    blotchiness = float(np.clip(grain / (_USUAL_GRAIN * level), *_BLOTCHINESS))
    stiffness = np.sqrt(blotchiness) * np.array(_PENALTIES)
    unweighted = fit.for_each(cells, valid)
    dome = fit.surface(unweighted(stiffness * (_DOME_RELAXING, _DOME_RELAXING, _STIFFENING[0])))
    misfit = pyramid.spread(cells - dome, 0.5) / min(_USUAL_GRAIN * level, _MISFIT_GRAINS * grain)
    stiffness[:2] *= np.clip(misfit, _LEAST_MISFIT, 1) ** _MISFIT_POWER

    surface = fit.surface(unweighted(_STIFFENING[0] * stiffness))
    sign = 1 if _skewness(less_enlarged(pyramid.quarter, surface), pyramid) > _BRIGHT_SKEW else -1
    for stiffening in _STIFFENING[1:]:
        weights = _trust(sign * (cells - surface), pyramid) * valid
        coefficients = fit(cells, weights, stiffening * stiffness * float(weights.sum() / valid.sum()))
        surface, before = fit.surface(coefficients), surface
        if np.abs(surface - before).max() < _SETTLED * grain:
            break

    residual = fit.fine_surface(coefficients)
    np.subtract(pyramid.half, residual, out=residual)
    if not pyramid.whole:
        residual *= pyramid.valid[2]
    coarse = shrink(residual)
    weights = _trust(sign * narrow_blur(coarse, _TRUST_BLUR), pyramid) * pyramid.valid[4]
    cover = wide_blur(shrink(weights), _SHADING_BLUR) + np.float32(_LEAST_COVER)
    shading = wide_blur(shrink(coarse * weights), _SHADING_BLUR) / cover
    return Background(surface, level, grain, sign, residual, coarse, less_enlarged(coarse, shading) * pyramid.valid[4])


def _skewness(residual: Array, pyramid: Pyramid) -> float:
    residual = residual[pyramid.valid[4] > 0] if not pyramid.whole and pyramid.valid[4].any() else residual.ravel()
    residual = residual - residual.mean()
    squares = residual * residual
    return float(squares @ residual) / len(residual) / (float(squares.mean()) ** 1.5 + 1e-30)


def _trust(excess: Array, pyramid: Pyramid) -> Array:
    """Weights that fall from 1 as the excess rises. Its spread is taken from the negative values: no defect's."""
    sample = pyramid.sample(excess)
    shortfall = -sample[sample <= 0]
    spread = pyramid.least_spread
    if shortfall.size:
        bound = _OUTLIER * quantile(shortfall, _ONE_SIGMA)
        spread += float(np.sqrt(np.mean(np.minimum(shortfall, bound) ** 2)))
    ratio = np.maximum(excess, excess * np.float32(-_OTHER_SIGN)) * np.float32(1 / (_CUTOFF * spread))
    np.minimum(ratio, _LARGEST_RATIO, out=ratio)
    ratio *= ratio
    return 1 / (1 + ratio * ratio)
