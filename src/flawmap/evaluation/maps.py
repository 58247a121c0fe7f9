"""Another tool's score maps, as a method."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.evaluation.datasets import Sample, read_score_map
from flawmap.evaluation.summary import alarm_bar
from flawmap.imaging.filters import enlarge, otsu
from flawmap.inspection.area import load

_VALUES_A_MAP = 4096  # For Otsu's method, which needs only the shape of the histogram.


class StoredMaps(NamedTuple):
    threshold: float


def map_of(sample: Sample, pixels: Array) -> Array:
    """At the size of its image."""
    assert sample.score_map
    return enlarge(read_score_map(sample.score_map), pixels)


def common_threshold(samples: Sequence[Sample]) -> float:
    """One for the set: from the peaks of the clean images, or with none, by Otsu's method over all the maps."""
    clean_peaks, values, random = [], [], np.random.default_rng(0)
    for sample in samples:
        score_map = map_of(sample, load(sample.image))
        values.append(random.choice(score_map.ravel(), _VALUES_A_MAP))
        if not sample.truth(score_map.shape).any():
            clean_peaks.append(float(score_map.max()))
    return alarm_bar(np.array(clean_peaks)) if clean_peaks else float(otsu(np.array(values)))
