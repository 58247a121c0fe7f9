"""Measure the dense noise in a matrix that is also of low rank and sparsely corrupted."""

import math
import warnings

import numpy as np

from flawmap._arrays import Array
from flawmap.lowrank._alm import ConvergenceWarning

NOISE_BOUND = 3  # Standard deviations within which a value is taken for noise.
_SAMPLED_VALUES, _SAMPLED_COLUMNS = 160_000, 400
_GAP = 2.0  # One singular value over the next. Those of noise lie far closer together.
_FEW = 8  # With no gap, only an eighth of the components can count as strong.
_ROUNDING = 30  # What an exact split leaves, in rounding errors.


def noise_level(matrix: Array) -> float:
    """The standard deviation of what is neither a strong component of a tall matrix nor an outlier."""
    from flawmap.lowrank._spectral import rpca

    sample = _sample(matrix)
    if np.isnan(sample).all():
        return 0.0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        u, s, vt = rpca(sample).factors
    most = max(1, min(sample.shape) // 3)

    def rest(rank: int) -> Array:
        return sample - (u[:, :rank] * s[:rank]) @ vt[:rank]

    if len(s) <= most:
        level = spread(rest(len(s)))
        return level if level > _ROUNDING * max(np.finfo(s.dtype).eps, 1e-7) else 0.0
    rank = before_gap = int(np.flatnonzero(s[:most] > _GAP * s[1 : most + 1]).max(initial=0)) + 1
    # White noise has singular values up to a known edge, and is all that is left once those above it are gone.
    edge = sum(math.sqrt(side) for side in sample.shape)
    while rank <= max(before_gap + 2, min(sample.shape) // _FEW):
        level = spread(rest(rank))
        if (above := int((s > level * edge).sum())) <= rank:
            return level
        rank = above
    # In compressed video the components fade into the noise, which is then all that follows the last gap.
    return spread(rest(before_gap))


def spread(values: Array) -> float:
    """The standard deviation of values about zero, without the outliers."""
    sizes = np.sort(np.abs(values[np.isfinite(values)])).astype(np.float64)
    if not sizes.size:
        return 0.0
    level = 1.4826 * float(sizes[len(sizes) // 2])
    for _ in range(8):
        inside = sizes[: np.searchsorted(sizes, NOISE_BOUND * level, "right")]
        level = math.sqrt(inside @ inside / len(inside)) / 0.9866  # What a normal curve keeps when it is cut there.
    return level


def _sample(matrix: Array) -> Array:
    random, (rows, columns) = np.random.default_rng(0), matrix.shape
    across = random.permutation(columns)[:_SAMPLED_COLUMNS]
    down = np.sort(random.permutation(rows)[: _SAMPLED_VALUES // len(across)])
    return matrix[np.ix_(down, across)]
