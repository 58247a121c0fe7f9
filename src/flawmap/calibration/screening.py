"""Find the images that do not belong among the good ones."""

import math
from collections.abc import Sequence

import numpy as np

from flawmap._arrays import Array
from flawmap.records.calibration import Limits, Trait

_TRAIT_MARGIN = 1.45
_VARIETY = 0.25  # If more of the images than this share differ in their traits, that is the product's own variety.
# A defective image's peak is this many times the median peak, and this many lower quartiles' distances above it.
_LEAST_RATIO, _SPREADS = 1.7, 4.0
_MOST_DEFECTIVE = 0.4

Traits = dict[Trait, float]


def unlike_the_rest(images: Sequence[Traits]) -> dict[int, str]:
    """By Tukey's far-out rule on each trait's logarithm: the places of the odd images, and why."""
    odd: dict[int, str] = {}
    for name in images[0]:
        values = np.log([traits[name] for traits in images])
        low, high = np.quantile(values, [0.25, 0.75])
        reach = max(3 * (high - low), math.log(_TRAIT_MARGIN))
        far = np.flatnonzero((values > high + reach) | (values < low - reach))
        odd |= dict.fromkeys(far.tolist(), f"it is unlike the others in {name.replace('_', ' ')}")
    return odd if len(odd) <= _VARIETY * len(images) else {}


def limits(images: Sequence[Traits]) -> Limits:
    seen = {name: [traits[name] for traits in images] for name in images[0]}
    return {
        name: (float(f"{min(values) / _TRAIT_MARGIN:.4g}"), float(f"{max(values) * _TRAIT_MARGIN:.4g}"))
        for name, values in seen.items()
    }


def far_above(peaks: Array, least: float) -> Array:
    """Which peaks are over `least` and far above the rest. Defects cannot widen the lower half, so it is the gauge."""
    low, middle = np.log(np.maximum(np.quantile(peaks, [0.2, 0.5]), least / _LEAST_RATIO))
    far = peaks > math.exp(middle + max(_SPREADS * (middle - low), math.log(_LEAST_RATIO)))
    return far & (far.mean() <= _MOST_DEFECTIVE)
