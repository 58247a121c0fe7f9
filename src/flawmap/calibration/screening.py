"""Find the images that do not belong among the good ones."""

import math
from collections.abc import Sequence

import numpy as np

from flawmap._arrays import Array
from flawmap.calibration.thresholds import short
from flawmap.detectors.detection import THRESHOLD
from flawmap.imaging.usability import Limits, Traits

_TRAIT_MARGIN = 1.45
_SLIVER = 0.03  # Of the frame: an edge that only just comes into view.
_VARIETY = 0.1  # If more of the images than this share differ in their traits, that is the product's own variety.
# Leaving out a rare but good kind of surface costs more than keeping a faint defect, so the fences are wide.
# An image looks defective from so many times the median peak: more, where the good images differ more.
_RATIOS, _SPREAD_POWER = (1.9, 3.5), 2
# The least of those will do if its strongest mark is plain to see, and this many times the median.
_PLAIN_MARK, _MARK_RATIO = 2.5, 3.0
_LEAST_PEAK = 4.5  # Noise alone reaches nearly this.
# Many defective images raise the median and the fences. So if this share of the images stand out from a lower gauge,
# which is the good ones' median when a quarter are defective, they go too. A good product's own tail is thinner.
_CROWD, _FEWEST_IN_A_CROWD, _CROWD_GAUGE = 0.18, 5, 0.375
_BAND = 0.25  # Of the frame: the most that lies beyond the product's edge.
_MOST_DEFECTIVE = 0.4  # Any more, and they are what the product is like.


def unlike_the_rest(images: Sequence[Traits]) -> dict[int, str]:
    """By Tukey's far-out rule on each trait's logarithm: the places of the odd images, and why."""
    odd: dict[int, str] = {}
    for name in images[0]:
        values = np.log([traits[name] for traits in images])
        low, high = np.quantile(values, [0.25, 0.75])
        reach = max(3 * (high - low), math.log(_TRAIT_MARGIN))
        far = np.flatnonzero((values > high + reach) | (values < low - reach))
        odd |= dict.fromkeys(far.tolist(), f"it is unlike the others in {name.replace('_', ' ')}")
    return odd if len(odd) <= max(1, _VARIETY * len(images)) else {}


def limits(images: Sequence[Traits]) -> Limits:
    seen = {name: [traits[name] for traits in images] for name in images[0]}
    lows = {name: min(values) / _TRAIT_MARGIN for name, values in seen.items()}
    # A margin may grow by half, but none may appear where the good images had none.
    lows["product_share"] = max(lows["product_share"], 1 - _TRAIT_MARGIN * (1 - min(seen["product_share"])) - _SLIVER)
    return {name: (short(lows[name]), short(max(values) * _TRAIT_MARGIN)) for name, values in seen.items()}


def peaks_on_the_product(images: Sequence[Array]) -> Array:
    """Each image's highest score, but for a band along a whole border that several images show.

    That is where the camera sometimes sees past the product's edge, which the fit must learn.
    """
    peaks = np.array([scores.max() for scores in images])
    usual = np.median(peaks)
    for turns in range(4):
        turned = {place: np.rot90(scores, turns) for place, scores in enumerate(images)}
        banded = {place: scores for place, scores in turned.items() if np.median(scores[0]) > usual}
        for place, scores in banded.items() if len(banded) > 1 else ():
            peaks[place] = min(peaks[place], scores[round(_BAND * len(scores)) :].max())
    return peaks


def looks_defective(peaks: Array, marks: Array) -> Array:
    """By each image's highest score and strongest mark. Defects cannot widen the lower half, so it is the gauge."""
    low, middle = np.maximum(np.quantile(peaks, [0.2, 0.5]), 1e-3)
    far = peaks > middle * np.clip((middle / low) ** _SPREAD_POWER, *_RATIOS)
    far |= (peaks > middle * _RATIOS[0]) & (marks > max(_PLAIN_MARK, _MARK_RATIO * np.median(marks)))
    crowd = (peaks > max(_RATIOS[0] * np.quantile(peaks, _CROWD_GAUGE), _LEAST_PEAK)) & (marks > THRESHOLD)
    far |= crowd & (crowd.sum() >= max(_FEWEST_IN_A_CROWD, _CROWD * len(peaks)))
    far &= peaks > _LEAST_PEAK
    return far & (far.mean() <= _MOST_DEFECTIVE)
