"""Tell kinds apart by ridge regression, and tell a stranger by its distance from each kind's own low-rank model."""

from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array

_RIDGE = 0.03
_NOISE = 0.02  # The squared distance between two crops that are as good as the same.
_OFFSET = 10.0  # Added to every product of features, so that a kind's model is affine.
_USUAL_DISTANCE = 0.7  # Between two real crops of one kind, where a single example cannot show it.
_STRANGENESS = 0.5  # What a fit loses for each usual distance beyond the first.
_ALONE = 0.55  # With one kind there is no regression, and this stands for its score.
# The fit from which a crop has a kind, by the number of that kind's examples: a few cannot show all that it may be.
_EXAMPLES, _BARS = (1, 5, 10, 20), (0.05, 0.15, 0.37, 0.39)
# The fit from which a kind is sure, by the number of kinds: the fewer, the likelier that a defect is of none of them.
_KINDS, _SURE_BARS = (1, 2, 4, 6), (0.52, 0.55, 0.46, 0.32)
# A sure fit also tops that of every example of another kind: by the first, and by the second times the error rate.
_CLEARANCE, _CLEARANCE_IF_WRONG = 0.05, 0.7
_SHORTFALL = 0.2  # Nor is it further than this, or than their spread, under all of its own kind's: it may be a mixture.
_FOLDS = 10


class _Span(NamedTuple):
    """One kind's examples, the inverse of their kernel, and how far each usually lies from the others."""

    examples: Array
    inverse: Array
    usual: float

    @classmethod
    def of(cls, examples: Array) -> "_Span":
        inverse = np.linalg.inv(examples @ examples.T + _OFFSET + _NOISE * np.eye(len(examples)))
        if (count := len(examples)) == 1:
            return cls(examples, inverse, _USUAL_DISTANCE)
        # A new crop is compared with one example more than each of these was.
        return cls(examples, inverse, float(np.median(np.diag(inverse) ** -0.5)) * (1 - count**-2) ** 0.5)

    def distances(self, vectors: Array) -> Array:
        """In units of the usual one."""
        products = vectors @ self.examples.T + _OFFSET
        explained = ((products @ self.inverse) * products).sum(axis=1)
        return np.sqrt(np.square(vectors).sum(axis=1) + _OFFSET + _NOISE - explained) / self.usual


class Classifier:
    """`labels` number the kinds from 0, and every kind has an example. `bars` has the least fit for each."""

    def __init__(self, vectors: Array, labels: Array) -> None:
        counts = np.bincount(labels)
        self._spans = [_Span.of(vectors[labels == kind]) for kind in range(len(counts))]
        self._centre = np.mean([span.examples.mean(axis=0) for span in self._spans], axis=0)
        self.bars = np.interp(counts, _EXAMPLES, _BARS)
        # The target is 1 for a crop's own kind, and sums to 0 over all kinds.
        targets = (len(counts) * np.eye(len(counts))[labels] - 1) / max(len(counts) - 1, 1)
        units = self._directions(vectors)
        self._weights = units.T @ np.linalg.solve(units @ units.T + _RIDGE * np.eye(len(units)), targets)

    def fits(self, vectors: Array) -> Array:
        """Crops x kinds: about 1 for a crop like that kind's examples, and 0 or less for another."""
        scores = self._directions(vectors) @ self._weights if len(self.bars) > 1 else _ALONE
        return scores - _STRANGENESS * (np.column_stack([span.distances(vectors) for span in self._spans]) - 1)

    def _directions(self, vectors: Array) -> Array:
        centred = vectors - self._centre
        return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)


def held_out_fits(vectors: Array, labels: Array) -> Array:
    """Each example's fits by a classifier that has not seen it. A kind's only example fits nothing."""
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    fold = np.empty(len(labels), int)
    fold[order] = np.arange(len(labels)) % _FOLDS
    fold[counts[labels] == 1] = -1
    fits = np.full((len(labels), len(counts)), -np.inf)
    for out in (fold == number for number in range(_FOLDS)):
        if out.any():
            fits[out] = Classifier(vectors[~out], labels[~out]).fits(vectors[out])
    return fits


def sure_bars(held_out: Array, labels: Array) -> Array:
    """For each kind, the fit from which it can be trusted. Kinds that are confused are trusted less."""
    kinds, tested = held_out.shape[1], np.isfinite(held_out[:, 0])
    right = tested & (held_out.argmax(axis=1) == labels)
    errors = (tested & ~right).sum() / max(int(tested.sum()), 1)
    bars = np.full(kinds, np.interp(kinds, _KINDS, _SURE_BARS))
    for kind in range(kinds):
        own, impostors = held_out[right & (labels == kind), kind], held_out[labels != kind, kind]
        clear = impostors.max(initial=-np.inf) + _CLEARANCE + _CLEARANCE_IF_WRONG * errors
        usual = own.min() - max(_SHORTFALL, own.std()) if len(own) else -np.inf
        bars[kind] = max(bars[kind], clear, usual)
    return bars
