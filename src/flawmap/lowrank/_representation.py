"""Low-rank representation: each column is written in terms of the others."""

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap.errors import FlawmapError
from flawmap.lowrank._alm import Schedule, solve
from flawmap.lowrank._checks import real_matrix
from flawmap.lowrank._result import Decomposition, scaled_back
from flawmap.lowrank._svd import Factors
from flawmap.lowrank.penalties import L1, L21, Spectral


def low_rank_representation(matrix: ArrayLike, lam: float | Array = 3.0) -> Decomposition:
    """Minimise `|Z|_* + sum(lam_j |e_j|)` subject to `X = X Z + E`, for X scaled to a spectral norm of 1.

    `lam` is one weight, or one for each column. The result has `X Z` as `low_rank` and E as `sparse`.
    """
    data = real_matrix(matrix).astype(np.float64)
    if np.isnan(data).any():
        raise FlawmapError("low_rank_representation cannot fill missing entries")
    u, s, _ = np.linalg.svd(data, full_matrices=False)
    scale = float(s[0]) or 1.0
    model = _Representation(data / scale, u, s / scale, L21(lam))
    outcome = solve(model, Schedule(1.25, 1.2, 1e10, 1e-6, 500))
    low_rank = Factors(model.basis, model.coordinates)
    return scaled_back(matrix, data.dtype, scale, np.matmul(*low_rank), model.errors, low_rank.svd(1e-6), outcome)


class _Representation:
    """The best Z lies in X's row space, so only its coordinates there are sought."""

    pace = 1.0

    def __init__(self, data: Array, u: Array, s: Array, sparsity: L21) -> None:
        self.data, self.basis, self.gain, self.sparsity = data, u * s, 1 / (1 + s[:, None] ** 2), sparsity
        self.errors = self.of_sum = np.zeros_like(data)
        self.coordinates = self.of_copy = np.zeros((len(s), data.shape[1]))

    def sweep(self, mu: float, next_mu: float) -> float:
        copy = Spectral(L1()).prox(self.coordinates + self.of_copy, 1 / mu)
        self.coordinates = self.gain * (self.basis.T @ (self.data - self.errors + self.of_sum) + copy - self.of_copy)
        rest = self.data - self.basis @ self.coordinates
        self.errors = self.sparsity.prox(rest + self.of_sum, 1 / mu)
        gaps = rest - self.errors, self.coordinates - copy
        self.of_sum, self.of_copy = (self.of_sum + gaps[0]) * (mu / next_mu), (self.of_copy + gaps[1]) * (mu / next_mu)
        return max(float(np.linalg.norm(gap)) for gap in gaps)
