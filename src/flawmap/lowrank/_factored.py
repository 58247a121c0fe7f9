"""The solvers that hold the low-rank part as a product U V of bounded rank."""

from collections.abc import Callable
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap.lowrank._checks import require
from flawmap.lowrank._problem import LowRankStep, Options, Problem
from flawmap.lowrank._result import Decomposition
from flawmap.lowrank._sparse import Loss
from flawmap.lowrank._svd import Factors, gram, leading_values
from flawmap.lowrank.penalties import L1

_FIRST_RANK = 24


def bilinear_rpca(matrix: ArrayLike, *, rank: int | None = None, **options: Unpack[Options]) -> Decomposition:
    """BRPCA: minimise `(|U|_F^2 + |V|_F^2) / 2 + lam |S|_1` subject to `U V + S = matrix`.

    Args:
        matrix: Any real 2-D array. It is not changed.
        rank: The most that the rank may be. Left out, it is raised until it is no longer the limit.
        **options: See `Options`. `lam` is `1 / sqrt(max(m, n))`.
    """
    return _solve(Problem(matrix, options), rank, _Bilinear)


def orthonormal_rpca(matrix: ArrayLike, *, rank: int | None = None, **options: Unpack[Options]) -> Decomposition:
    """ORPCA: minimise `|V|_* + lam |S|_1` subject to `U V + S = matrix`, where U has orthonormal columns.

    The arguments are those of `bilinear_rpca`.
    """
    return _solve(Problem(matrix, options), rank, _Orthonormal)


def _solve(problem: Problem, rank: int | None, step: Callable[[Array, Array], LowRankStep]) -> Decomposition:
    if rank is not None:
        require("rank", rank, at_least=1)
    loss = Loss(problem.setting("lam", problem.usual_lam, above=0))
    full = min(problem.shape)
    limit = min(int(rank or _FIRST_RANK), full)
    while True:
        parts = problem.run(step(*leading_values(problem.tamed(), limit)), loss, rho=1.2)
        if rank or limit == full or parts.rank < limit or not parts.converged:
            return parts
        limit = min(3 * limit, full)


class _Bilinear:
    def __init__(self, values: Array, vectors: Array) -> None:
        self._right = np.sqrt(values)[:, None] * vectors.T

    def __call__(self, target: Array, mu: float) -> Factors:
        # A row of V that has shrunk to nothing could never grow again, so each keeps a seed.
        _, values, rows = np.linalg.svd(self._right, full_matrices=False)
        values = np.maximum(values, 0.002 / np.sqrt(mu))
        left = target @ (rows.T * (values / (values**2 + 1 / mu))).astype(target.dtype)
        ridge = np.eye(len(values)) / mu
        self._right = np.linalg.solve(gram(left) + ridge, left.T @ target).astype(target.dtype)
        return Factors(left, self._right)


class _Orthonormal:
    def __init__(self, values: Array, vectors: Array) -> None:
        self._span = vectors.T

    def __call__(self, target: Array, mu: float) -> Factors:
        # The Procrustes step fixes U only on V's rows that survive shrinking. Taking its span from all of
        # them keeps the others turning towards what is still unexplained, and gives the same U V.
        left = np.linalg.qr(target @ self._span.T.astype(target.dtype))[0]
        turn, values, self._span = np.linalg.svd(left.T @ target, full_matrices=False)
        return Factors(left @ turn, L1().prox(values, 1 / mu)[:, None] * self._span)
