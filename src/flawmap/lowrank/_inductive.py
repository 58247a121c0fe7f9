"""Inductive robust PCA, which learns a linear map that cleans new samples."""

import math
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap.lowrank._problem import Options, Problem
from flawmap.lowrank._result import InductiveDecomposition
from flawmap.lowrank._sparse import Loss
from flawmap.lowrank._spectral import rpca
from flawmap.lowrank._svd import Factors, Held, Shrinker, Target, adjoint
from flawmap.lowrank.penalties import L1


def inductive_rpca(matrix: ArrayLike, **options: Unpack[Options]) -> InductiveDecomposition:
    """IRPCA: minimise `|P|_* + lam |S|_1` subject to `P @ matrix + S = matrix`, for samples in columns.

    `P @ matrix` is linear in the corrupted data, so it is never exact. In return, `clean` on the result
    treats a new sample with two small products.

    Args:
        matrix: Any 2-D array or DataFrame. It is not changed.
        **options: See `Options`. `lam` is for the matrix divided by its largest singular value; the
            default keeps the directions that stand out from its median one.
    """
    problem = Problem(matrix, options, may_turn=False)
    inputs = problem.data
    if problem.known_share < 1:
        # P needs whole samples to act on.
        inputs = np.where(np.isnan(inputs), rpca(inputs).low_rank, inputs)
    # Only P's action on the span of the samples matters: P = Q basis.T, and P @ matrix = Q @ coordinates.
    basis, values, right = np.linalg.svd(inputs, full_matrices=False)
    top = float(values[0]) or 1.0
    coordinates = values[:, None] * right
    bulk = max(float(np.median(values)), 0.02 * top)
    lam = problem.setting("lam", 0.25 * top / bulk / math.sqrt(max(problem.shape)), above=0) / top
    step = _Projecting(coordinates, values)
    parts = problem.run(step, Loss(lam), rho=1.12, mu=1.25 / top**2)
    return InductiveDecomposition(**vars(parts), projection_factors=(step.q.left, step.q.right @ adjoint(basis)))


class _Projecting:
    """One proximal gradient step on Q. The coordinates' rows are orthogonal, so their Gram matrix is diagonal."""

    cut_short = False

    def __init__(self, coordinates: Array, values: Array) -> None:
        self._coordinates, self._shrinker = coordinates, Shrinker(len(values))
        self._eta = 1.01 * (float(values[0]) or 1.0) ** 2
        self._kept = 1 - values**2 / self._eta
        self.q = Factors(np.zeros((1, 0), values.dtype), np.zeros((0, len(values)), values.dtype))

    def __call__(self, target: Target, mu: float) -> Factors:
        moved = target.whole() @ (adjoint(self._coordinates) / self._eta) + self.q.left @ (self.q.right * self._kept)
        while True:
            self.q = self._shrinker(Held(moved), lambda own: L1().prox(own, 1 / (mu * self._eta)))
            if not self._shrinker.cut_short:
                return Factors(self.q.left, self.q.right @ self._coordinates)
