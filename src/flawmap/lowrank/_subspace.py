"""A learned subspace, and how new samples that are corrupted too are placed in it."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from flawmap._arrays import Array

_RHO, _LONG_RHO = 1.12, 1.4  # A long sample has so many values for each coordinate that it settles faster.
_LAST_LIMIT = 4e-8
_PROBES, _PROBES_PER_COMPONENT = 1024, 100
_BLOCK_VALUES = 100_000


@dataclass(frozen=True, eq=False)
class Subspace:
    """Samples near `mean + coordinates @ components`.

    Attributes:
        components: Orthonormal rows.
        variances: Those of the coordinates, largest first.
        total_variance: Their sum, with the components that were left out.
        deviation: The mean size of what the subspace leaves of a value.
    """

    mean: Array
    components: Array
    variances: Array
    total_variance: float
    deviation: float

    def coordinates(self, samples: Array) -> Array:
        """By least absolute deviations, which corrupted values do not move."""
        used = probes(len(self.mean), len(self.components))
        basis, height = self.components[:, used].astype(np.float64), _BLOCK_VALUES // len(self.mean[used]) + 1
        blocks = (samples[at : at + height, used] - self.mean[used] for at in range(0, len(samples), height))
        return np.vstack([_least_deviations(block, basis) for block in blocks]).astype(samples.dtype)

    def log_likelihood(self, samples: Array) -> Array:
        """Of each sample, if coordinates are normal and what is left is Laplace. Missing values count as usual ones."""
        coordinates = self.coordinates(samples)
        sizes = np.abs(samples - self.mean - coordinates @ self.components)
        (rank, width), least = self.components.shape, 1e-6 * np.sqrt(self.total_variance / len(self.mean)) or 1.0
        variances = np.maximum(self.variances, least**2)
        inside = -(coordinates**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1) / 2
        # The fit passes through as many values as it has coordinates, and the others share the deviation.
        scale = max(self.deviation * width / max(width - rank, 1), least)
        left = np.where(np.isnan(sizes), self.deviation, sizes).sum(axis=1)
        return inside - left / scale - (width - rank) * np.log(2 * scale) if rank < width else inside


@cache
def probes(width: int, rank: int) -> Array | slice:
    """The values that place a sample: all of a short one, and enough of a long one."""
    count = max(_PROBES, _PROBES_PER_COMPONENT * rank)
    return slice(None) if width <= count else np.sort(np.random.default_rng(0).choice(width, count, replace=False))


def _least_deviations(samples: Array, basis: Array) -> Array:
    """The solvers' own iteration with the subspace fixed. Each row has its own scale and the same rounds."""
    known = ~np.isnan(samples)
    data, inverse = np.where(known, samples, 0).astype(np.float64), np.linalg.pinv(basis)
    sizes = np.where((data != 0) | ~data.any(axis=1, keepdims=True), np.abs(data), np.inf)
    middle = np.isfinite(sizes).sum(axis=1, keepdims=True) // 2
    limit = 3 * np.take_along_axis(np.sort(sizes, axis=1), middle, axis=1) * known
    rho = _LONG_RHO if data.shape[1] >= max(_PROBES, _PROBES_PER_COMPONENT * len(basis)) else _RHO
    fitted, multiplier = np.zeros((2, *data.shape))
    for _ in range(round(-math.log(_LAST_LIMIT, rho)) if len(basis) else 1):
        pull = np.minimum(np.maximum(data - fitted + multiplier, -limit), limit)
        coordinates = (fitted + (1 + 1 / rho) * pull - multiplier) @ inverse
        fitted, multiplier, limit = coordinates @ basis, pull / rho, limit / rho
    return coordinates
