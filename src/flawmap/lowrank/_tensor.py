"""Robust PCA for arrays with three or more axes."""

import math
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap.errors import FlawmapError
from flawmap.lowrank._checks import numbers
from flawmap.lowrank._problem import Options, Problem
from flawmap.lowrank._result import TensorDecomposition
from flawmap.lowrank._sparse import Loss
from flawmap.lowrank._svd import Factors, Held, Shrinker, Target, right_singular
from flawmap.lowrank.penalties import L1

_SHORTEST_AXIS = 8  # Along a shorter one, such as colour, the rank is usually full.
_LAM = 1.7  # An outlier must hide in every unfolding at once, so S can bear more weight than in a matrix.


def tensor_rpca(array: ArrayLike, **options: Unpack[Options]) -> TensorDecomposition:
    """Minimise the mean nuclear norm of L's unfoldings plus `lam |S|_1`, subject to `L + S = array`.

    An unfolding is the matrix whose rows are the slices across one axis. Axes shorter than 8 are not unfolded,
    unless all are.

    Args:
        array: Real or complex, with three or more axes. It is not changed.
        **options: See `Options`. `lam` is 1.7 times the mean of `rpca`'s for the unfoldings.
    """
    given = numbers(array, "the array", options.get("mask"), axes=None)
    if given.ndim < 3:
        raise FlawmapError(f"the array must have three or more axes, but its shape is {given.shape}: use rpca")
    problem = Problem(given.reshape(len(given), -1), options | {"mask": None})
    shape = (*given.shape[1:], len(given)) if problem.turned else given.shape
    axes = [axis for axis, length in enumerate(shape) if length >= _SHORTEST_AXIS] or list(range(len(shape)))
    longer_sides = np.array([max(shape[axis], given.size // shape[axis]) for axis in axes])
    lam = problem.setting("lam", _LAM * float(np.mean((longer_sides * problem.known_share) ** -0.5)), above=0)
    consensus = _Consensus(shape, axes)
    parts = problem.run(consensus, Loss(lam), rho=1.4)
    low_rank, sparse = parts.low_rank.reshape(given.shape), parts.sparse.reshape(given.shape)
    scaled, least = np.nan_to_num(low_rank / problem.unit), 2 * problem.tolerance * problem.norm
    ranks = [int((right_singular(_tall(_unfolded(scaled, axis)))[0] > least).sum()) for axis in range(given.ndim)]
    # The copies agree only to the tolerance, so their mean has small singular values that none of them has.
    for axis, shrinker in consensus.shrinkers.items():
        given_axis = (axis + problem.turned) % given.ndim
        ranks[given_axis] = min(ranks[given_axis], len(shrinker.values))
    u, s, vt = parts.factors
    factors = u[:, : ranks[0]], s[: ranks[0]], vt[: ranks[0]]
    return TensorDecomposition(
        low_rank, sparse, factors, parts.residuals, parts.converged, tuple(ranks), noise=parts.noise
    )


def _unfolded(tensor: Array, axis: int) -> Array:
    return np.moveaxis(tensor, axis, -1).reshape(-1, tensor.shape[axis])


def _tall(matrix: Array) -> Array:
    return matrix if len(matrix) >= matrix.shape[1] else matrix.T


class _Consensus:
    """Each unfolding shrinks its own copy of L, and a multiplier for each draws it to the mean of the copies."""

    def __init__(self, shape: tuple[int, ...], axes: list[int]) -> None:
        self._shape, size = shape, math.prod(shape)
        self.shrinkers = {axis: Shrinker(min(shape[axis], size // shape[axis])) for axis in axes}
        self._multipliers: list[Array | float] = [0.0] * len(axes)
        self._mu = 1.0

    @property
    def cut_short(self) -> bool:
        return any(shrinker.cut_short for shrinker in self.shrinkers.values())

    def __call__(self, target: Target, mu: float) -> Factors:
        matrix = target.whole()
        offsets = [multiplier * (self._mu / mu) for multiplier in self._multipliers]
        pairs = zip(self.shrinkers, offsets, strict=True)
        copies = [self._shrunk(matrix.reshape(self._shape) + offset, axis, 1 / mu) for axis, offset in pairs]
        mean = np.mean(copies, axis=0)
        self._multipliers, self._mu = [offset + mean - copy for offset, copy in zip(offsets, copies, strict=True)], mu
        return Factors(mean.reshape(matrix.shape), np.eye(matrix.shape[1], dtype=matrix.dtype))

    def _shrunk(self, tensor: Array, axis: int, step: float) -> Array:
        matrix = _unfolded(tensor, axis)
        shrunk = np.matmul(*self.shrinkers[axis](Held(_tall(matrix)), lambda values: L1().prox(values, step)))
        shrunk = shrunk if shrunk.shape == matrix.shape else shrunk.T
        return np.moveaxis(shrunk.reshape(np.moveaxis(tensor, axis, -1).shape), -1, axis)
