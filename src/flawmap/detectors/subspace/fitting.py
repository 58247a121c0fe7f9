"""Fit one view in folds, so that every image is judged by experts that have not seen it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.subspace.probe import Probe
from flawmap.detectors.subspace.survey import DEFECTIVE, SOUND, Sight
from flawmap.detectors.subspace.union import Union, k_means, nearest
from flawmap.detectors.subspace.view import Experts, Scales, View, flat, in_context

_MOST_FROM_A_DEFECT = 200  # So that one broad defect does not drown the small ones.
_KINDS, _TOKENS_A_KIND = 16, 100
# Some kinds of surface always leave a larger residual. This share of their high quantile is forgiven.
_FORGIVEN, _HIGH = 0.6, 0.8
_USUAL_PEAK = 0.75  # The quantile of good images' peaks that counts as 2 units of a cue.
_LEAST_UNIT = 0.05


class Pool(NamedTuple):
    """Vectors, and the fold that each comes from."""

    vectors: Array
    folds: Array

    @classmethod
    def of(cls, sights: Sequence[tuple[int, Sight]], label: int, form: Callable[[Array], Array], most: int) -> "Pool":
        """At most `most` tokens with this label from each sight."""
        random, parts = np.random.default_rng(0), []
        for _, sight in sights:
            places = np.flatnonzero(sight.labels == label)
            parts.append(form(sight.tokens)[random.permutation(places)[:most]])
        folds = np.repeat([fold for fold, _ in sights], [len(part) for part in parts])
        order = random.permutation(len(folds))
        return cls(np.vstack(parts)[order], folds[order])

    def without(self, fold: int) -> Array:
        """If nothing else is left, the fold must serve after all."""
        others = self.folds != fold
        return self.vectors[others] if others.any() else self.vectors


class Effort(NamedTuple):
    """The most good tokens to fit, and a probe's steps of training."""

    tokens: int
    steps: int


FULL = Effort(20_000, 240)  # More gains nothing.
ROUGH = Effort(8_000, 80)  # Enough to rank the good images.
Folded = Sequence[tuple[int, Sight]]


def fit_view(
    good: Folded, drawn: Folded, real: Folded, count: int, effort: Effort, says: Sequence[float]
) -> list[View]:
    """So many views, each fitted without the sights that come with its number as their fold. Each cue has a say."""
    each = -(-effort.tokens // len(good))
    sound = Pool.of(good, SOUND, flat, each)
    plain = Pool.of([*good, *drawn], SOUND, in_context, each)
    flawed = Pool.of(drawn, DEFECTIVE, in_context, effort.tokens)
    taught = Pool.of(real, DEFECTIVE, flat, _MOST_FROM_A_DEFECT) if real else None
    experts = []
    for fold in range(count):
        # The same start for every fold, so that their scores differ only by what they have seen.
        random, own = np.random.default_rng(0), sound.without(fold)
        probe = Probe.fit(plain.without(fold), flawed.without(fold), effort.steps, random)
        # A fold that holds the only real defect is judged without that probe.
        knows = taught is not None and (taught.folds != fold).any()
        second = Probe.fit(own, taught.without(fold), effort.steps, random) if taught and knows else None
        experts.append(Experts(Union.fit(own, random), probe, second))
    scales = _scales(good, experts, sound.vectors, says)
    return [View(own, scales) for own in experts]


def _scales(good: Folded, experts: list[Experts], sample: Array, says: Sequence[float]) -> Scales:
    kinds = k_means(sample, int(np.clip(len(sample) // _TOKENS_A_KIND, 1, _KINDS)), np.random.default_rng(0))
    cues, owners = [], []
    for fold, sight in good:
        inside = sight.labels.ravel() == SOUND
        if inside.any():
            tiles = sight.tokens.reshape(-1, *sight.tokens.shape[2:])
            cues.append(np.vstack([experts[fold].cues(tile) for tile in tiles])[inside])
            owners.append(nearest(flat(sight.tokens), kinds)[inside])
    every, owner = np.vstack(cues), np.concatenate(owners)
    usual = np.zeros((len(kinds), len(says)), np.float32)
    for kind in range(len(kinds)):
        usual[kind, 0] = _FORGIVEN * np.quantile(every[owner == kind, 0] if kind in owner else every[:, 0], _HIGH)
    usual += np.median(every - usual[owner], axis=0)
    peaks = [(own - usual[kind]).max(axis=0) for own, kind in zip(cues, owners, strict=True)]
    units = np.maximum(np.quantile(peaks, _USUAL_PEAK, axis=0) / 2, _LEAST_UNIT)
    return Scales(kinds, usual, np.divide(says, units).astype(np.float32))
