"""Follow the subspace of an endless stream of corrupted samples, in memory that does not grow."""

import math
from typing import Any, Self

import numpy as np

from flawmap._arrays import Array
from flawmap._jit import kernel
from flawmap.lowrank._noise import NOISE_BOUND
from flawmap.lowrank._subspace import Subspace, probes

BATCH = 16
_SPARE = 4  # Directions that gather evidence before they become components.
_MOST_RANK = 60
_HURRY = 5  # How much faster the past is forgotten while the samples do not fit it.
_SAMPLES_PER_COMPONENT = 4  # The shortest memory from which the components can still be told apart.
_TO_JOIN, _TO_STAY = 1.4, 0.9  # How far a component must stand above the noise's strongest direction.
_LEAST_SHARE = 0.003  # Of the strongest component. It ends the ones that only early errors made.
_ODD_SAMPLE = 1.5  # Times the batch's usual noise.
_SPIKE, _SPIKE_WIDTH = 0.7, 20  # From this width, a direction with so large an entry is that position's outliers.
_LOST_RISE, _LOST_SHARE = 2.0, 0.3  # Of the last batch's noise, and of the variation that is explained.
_SPREAD_STEP, _PICTURE_SPREAD_STEP = 3.0, 1.5  # Over the memory.
_PICTURE_STRENGTH = 0.5  # People who linger move the average pixel by less than this share of the noise.
_LEAST_PICTURE_NOISE = 0.003  # Of the contrast. With no noise at all, a parked thing would never join the background.
_NORMAL_MEDIAN = 0.6745


class Tracker:
    """An incremental SVD of samples whose outliers have been cut down.

    Args:
        start: What is known so far. It may have no components.
        centred: Whether the mean follows the samples too.
        most: The most components that there may be.
        memory: After this many samples, one counts for 1 / e of what it did.
        pictures: Whether outliers linger, as people do. Then a run of them must not pass for a change.

    Attributes:
        subspace: What is known now.
        lost: Whether the last batch suddenly had little to do with it.
    """

    def __init__(
        self, start: Subspace, *, centred: bool, most: int | None = None, memory: float = 100, pictures: bool = False
    ) -> None:
        self.subspace, self._centred, self._memory, self._pictures = start, centred, memory, pictures
        width = len(start.mean)
        self._most = min(most or max(min(_MOST_RANK, width // 3), len(start.components), 1), width)
        self._directions, self._variances = start.components, start.variances
        self._weight = float(memory) if len(start.components) else 0.0
        self._noise, self.lost = start.deviation or math.inf, False
        self._step = 1 + (_PICTURE_SPREAD_STEP if pictures else _SPREAD_STEP) / memory
        self._spreads = np.zeros(width, start.mean.dtype)

    @classmethod
    def from_scratch(cls, samples: Array, mean: Array, **settings: Any) -> Self:
        """Start from a mean alone, and learn from the first samples. This finds only a few, strong components."""
        tracker = cls(Subspace(mean, samples[:0], np.zeros(0), 0.0, 0.0), **settings)
        for start in range(0, len(samples), BATCH):
            tracker.follow(samples[start : start + BATCH])
        return tracker

    def follow(self, samples: Array) -> tuple[Array, Array]:
        """Split a batch by what was known before it, then learn from it. Gives the low-rank and the sparse part."""
        known = self.subspace
        coordinates = known.coordinates(samples)
        rank, held = len(known.components), len(self._directions)
        low_rank = np.hstack([coordinates, np.ones_like(samples[:, :1])]) @ np.vstack([known.components, known.mean])
        used = probes(len(known.mean), rank)
        sizes = np.abs(samples[:, used] - low_rank[:, used])
        usual = math.sqrt(known.total_variance / len(known.mean) + known.mean[used].var())
        noises = np.maximum(_noises(sizes, rank), _LEAST_PICTURE_NOISE * usual * self._pictures)
        rows, sparse = np.empty((held + len(samples), samples.shape[1]), samples.dtype), np.empty_like(samples)
        rows[:held] = self._directions
        # A sample that is odd throughout is cut down to what the others leave.
        noises = np.minimum(noises, _ODD_SAMPLE * np.median(noises))
        _cut_outliers(samples, low_rank, noises, self._spreads, self._step, not self._pictures, rows[held:], sparse)
        deviation = float(np.nansum(sizes)) / max(int((sizes >= 0).sum()), 1)
        noise = float(np.median(noises))
        self.lost = noise > max(_LOST_RISE * self._noise, _LOST_SHARE * usual)
        self._noise = noise
        self._learn(rows, coordinates, deviation)
        return low_rank, sparse

    def _learn(self, rows: Array, coordinates: Array, deviation: float) -> None:
        """`rows` are the directions held, then what each sample left. All else is mixtures of them."""
        (count, rank), width = coordinates.shape, rows.shape[1]
        held, gram = len(rows) - count, (rows @ rows.T).astype(np.float64)
        noise = math.sqrt(gram.diagonal()[held:].mean() / width)
        strongest_left = math.sqrt(max(np.linalg.eigvalsh(gram[held:, held:])[-1], 0) / count)
        stale = strongest_left > self._least(noise, count, _TO_JOIN)
        memory = self._memory / _HURRY if stale and not self._pictures else self._memory
        past = self._weight * math.exp(-count / np.maximum(memory, rank * _SAMPLES_PER_COMPONENT))
        self._weight = past + count
        samples = np.hstack([coordinates, np.zeros((count, held - rank)), np.eye(count)])
        shift = samples.sum(axis=0) / self._weight * self._centred
        history = np.sqrt(past * self._variances)[:, None] * np.eye(held, len(rows))
        mixtures = np.vstack([history, samples - shift, math.sqrt(past) * shift]) / math.sqrt(self._weight)
        variances, turn = (part[..., ::-1] for part in np.linalg.eigh(mixtures @ gram @ mixtures.T))
        sizes = np.sqrt(np.maximum(variances, 0))
        to_join, to_stay = (self._least(noise, self._weight, margin) for margin in (_TO_JOIN, _TO_STAY))
        strong = (sizes > np.where(np.arange(len(sizes)) < rank, to_stay, to_join)) & (sizes > _LEAST_SHARE * sizes[0])
        kept = min(
            min(int(strong.sum()), self._most) * 3 // 2 + _SPARE, int((sizes > _LEAST_SHARE / 3 * sizes[0]).sum())
        )
        new = np.vstack([turn[:, :kept].T @ mixtures / sizes[:kept, None], shift]).astype(rows.dtype) @ rows
        spread_out = (np.maximum(new[:kept].max(axis=1), -new[:kept].min(axis=1)) < _SPIKE) | (width < _SPIKE_WIDTH)
        self._directions, self._variances = new[:kept][spread_out], variances[:kept][spread_out]
        rank = min(int(strong[:kept][spread_out].sum()), self._most)
        deviation += (self.subspace.deviation - deviation) * past / self._weight
        total = float(variances[strong].sum())
        mean = self.subspace.mean + new[kept]
        self.subspace = Subspace(mean, self._directions[:rank], self._variances[:rank], total, deviation)

    def _least(self, noise: float, count: float, margin: float) -> float:
        """The standard deviation from which a direction is more than noise, judged from this many samples."""
        width = len(self._spreads)
        return noise * max(
            margin * (1 + math.sqrt(width / count)), _PICTURE_STRENGTH * self._pictures * math.sqrt(width)
        )


def _noises(sizes: Array, rank: int) -> Array:
    """Each sample's standard deviation, from the median of the values that the fit did not pass through."""
    known = np.count_nonzero(sizes >= 0, axis=1)
    middle = np.clip((known + rank) // 2, 0, np.maximum(known - 1, 0))
    return np.nan_to_num(np.sort(sizes, axis=1)[np.arange(len(sizes)), middle] / _NORMAL_MEDIAN)


@kernel
def _cut_outliers(
    samples: Array, low_rank: Array, noises: Array, spreads: Array, step: float, cut: bool, left: Array, sparse: Array
) -> None:
    """Put what each sample leaves in `left`, and its outliers in `sparse`. In `left` they are `cut` down, or zero.

    `spreads` creeps towards each position's own standard deviation. Where a position stays wrong, it widens until
    the truth gets through.
    """
    bound, median = np.float32(NOISE_BOUND), np.float32(_NORMAL_MEDIAN)
    up, down = np.float32(step), np.float32(1 / step)
    for i in range(samples.shape[0]):
        noise = noises[i]
        for j in range(samples.shape[1]):
            rest, spread = samples[i, j] - low_rank[i, j], max(spreads[j], noise / np.float32(2))
            rest = rest if rest == rest else np.float32(0)
            limit = bound * max(spread, noise)
            left[i, j] = min(max(rest, -limit), limit) if cut or abs(rest) <= limit else np.float32(0)
            sparse[i, j] = rest if abs(rest) > limit else np.float32(0)
            spreads[j] = spread * (up if abs(rest) > median * spread else down)
