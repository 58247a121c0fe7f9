"""What calibration asks of this detector: choose a scale, measure pictures, and fit models in folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.subspace.builtin import builtin_features
from flawmap.detectors.subspace.drawn import draw_defects
from flawmap.detectors.subspace.fitting import FULL, ROUGH, fit_view
from flawmap.detectors.subspace.lens import LARGEST, ZOOMS, Lens
from flawmap.detectors.subspace.model import NO_MARK, Model, Weights
from flawmap.detectors.subspace.storage import pack
from flawmap.detectors.subspace.survey import Sight, Survey, survey
from flawmap.detectors.subspace.variants import variant
from flawmap.imaging.filters import quantile
from flawmap.imaging.network import Network, load_weights
from flawmap.imaging.picture import Picture
from flawmap.imaging.showing import brightness
from flawmap.records.learnt import Features, looks_afforded

# Users frame their defects: the larger the image, the more pixels a defect has, though not in proportion.
_MEGAPIXELS, _SCALES = (0.0092, 0.0655, 1.0), (1.5, 0.74, 0.4)
_LEAST_CONTRAST, _MOST_GAIN = 0.015, 20.0  # A surface with less contrast than the first is shown with that much.
# For each view, the say of the residual, the probe of drawn defects and the probe of real ones.
# The coarse view sees few drawn defects, and most of them are too small for it.
_SAYS = ((0.5, 0.35, 1.4), (0.5, 0.2, 1.4), (0.5, 0.35, 1.4))
_RARE = 0.997  # The quantile of good tokens' sums that is made the same on the rim as within it.
# Another product's median sum is over this many times that of nearly all good images.
_LEVEL_MARGIN, _HIGH_LEVEL = 1.3, 0.95
# The untaught sum's high peak on good images is lifted to this share of the whole sum's, so it adds few false alarms.
_HIGH_PEAK, _LIFTED_TO = 0.9, 0.85
_MARKS_SAY, _USUAL_PEAK, _LEAST_RANGE = 0.55, 0.75, 0.7
_SPENT = 0.6  # Of the budget, on average, on a sound strip. The rest is kept for bands with defects.

Glance = tuple[tuple[int, ...], float]
Folded = Sequence[tuple[int, Survey]]


@lru_cache(maxsize=1)
def _network(path: Path) -> Network:
    return Network(load_weights(path))


def _sights(surveys: Folded, view: int) -> list[tuple[int, Sight]]:
    return [(fold, one.sights[view]) for fold, one in surveys]


def _with_allowances(weights: Weights, models: list[Model], good: Folded) -> Weights:
    judged = [(one.sights[0], *models[fold].fields(one.sights[0], one.sights[1], one.marks)) for fold, one in good]
    on_rim = np.concatenate([sums[fine.rim] for fine, _, sums in judged])
    within = np.concatenate([sums[fine.inside & ~fine.rim] for fine, _, sums in judged])
    rim = max(0.0, float(np.quantile(on_rim, _RARE) - np.quantile(within, _RARE))) if within.size else 0.0
    untaught, whole = np.quantile([(first.max(), sums.max()) for _, first, sums in judged], _HIGH_PEAK, axis=0)
    weights = weights._replace(rim=rim, lift=max(1.0, _LIFTED_TO * float(whole / max(untaught, 1e-6))))
    levels = [np.median(weights.higher(first, sums)[fine.inside]) for fine, first, sums in judged if fine.inside.any()]
    return weights._replace(level=_LEVEL_MARGIN * float(np.quantile(levels, _HIGH_LEVEL)))


@dataclass(frozen=True)
class Learner:
    """`network` is the pretrained file, or None for built-in features."""

    network: Path | None
    scale: float = 1.0
    gain: float = 1.0
    budget: float = 0.0
    largest: tuple[tuple[int, ...], ...] = LARGEST

    @property
    def features(self) -> Features:
        return "dinov2-small" if self.network else "builtin"

    @property
    def lens(self) -> Lens:
        return Lens(_network(self.network) if self.network else builtin_features, self.scale, self.gain, self.largest)

    @staticmethod
    def glance(picture: Picture) -> Glance:
        """What `suited_to` needs of a picture: its shape, and its contrast as a share of its brightness."""
        middle, unit = brightness(picture)
        values = picture.grey[picture.valid][:: picture.grey.size // 20_000 | 1]
        return picture.grey.shape, quantile(np.abs(values - middle), 0.68) / unit

    def suited_to(self, glances: Sequence[Glance], line_speed: float) -> Self:
        """With the scale for pictures like these, and the budget for a line of so many megapixels a second."""
        megapixels, contrast = np.median([(math.prod(shape) / 1e6, own) for shape, own in glances], axis=0)
        scale = np.exp(np.interp(np.log(megapixels), np.log(_MEGAPIXELS), np.log(_SCALES)))
        gain = np.clip(_LEAST_CONTRAST / (contrast + 1e-9), 1, _MOST_GAIN)
        budget = looks_afforded(line_speed, self.features)
        lens = Lens(builtin_features, round(float(scale), 2), round(float(gain), 1), LARGEST)
        splits = np.array([[lens.split(shape, view) for view in range(len(ZOOMS))] for shape, _ in glances])
        largest = tuple(map(tuple, splits[..., 1].max(axis=0).tolist()))
        return replace(self, scale=lens.scale, gain=lens.gain, budget=budget, largest=largest)

    def survey(self, picture: Picture, defects: Array | None = None) -> Survey:
        return survey(picture, self.lens, self.budget, defects)

    def rehearse(self, picture: Picture, seed: int) -> Survey:
        """A survey of a good picture with defects drawn on it."""
        return self.survey(*draw_defects(picture, self.lens, np.random.default_rng(seed)))

    def vary(self, picture: Picture, mask: Array, host: Picture, number: int) -> Survey:
        """A survey of a real defect, mirrored or laid on a good picture."""
        varied, marked = variant(picture, mask, host, self.lens, number)
        return self.survey(varied, marked.view(np.uint8))

    def fit(self, good: Folded, drawn: Folded, real: Folded, folds: int, *, rough: bool = False) -> list[Model]:
        """Each survey comes with its fold. The answer has a model without each fold, and then one from all.

        A `rough` fit is quick, has no model from all, and serves only for `Model.sums`.
        """
        count, effort, sights = (folds, ROUGH, len(ZOOMS)) if rough else (folds + 1, FULL, len(ZOOMS) + 1)
        views = [
            fit_view(_sights(good, view), _sights(drawn, view), _sights(real, view), count, effort, _SAYS[view])
            for view in range(sights)
        ]
        peaks = np.log([max(one.marks.max() / NO_MARK, 1) for _, one in good])
        say = 2 * _MARKS_SAY / max(float(np.quantile(peaks, _USUAL_PEAK)), _LEAST_RANGE)
        ranked = np.sort(np.concatenate([one.ranked for _, one in good]))[::-1]
        afforded = math.floor(_SPENT * self.budget * sum(one.megapixels for _, one in good))
        weights = Weights(say, float(ranked[afforded]) if afforded < len(ranked) else 0.0)
        models = [Model(own, weights) for own in zip(*views, strict=True)]
        weights = weights if rough else _with_allowances(weights, models, good)
        return [replace(model, weights=weights) for model in models]

    def pack(self, model: Model) -> bytes:
        return pack(model, self.lens, load_weights(self.network) if self.network else {})
