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
from flawmap.lowrank._svd import Factors, Shrinker
from flawmap.lowrank.penalties import L1


def inductive_rpca(matrix: ArrayLike, **options: Unpack[Options]) -> InductiveDecomposition:
    """IRPCA: minimise `|P|_* + lam |S|_1` subject to `P @ matrix + S = matrix`, for samples in columns.

    `P @ matrix` is linear in the corrupted data, so it is never exact. In return, `clean` on the result
    treats a new sample with two small products.

    Args:
        matrix: Any real 2-D array. It is not changed.
        **options: See `Options`. `lam` is for the matrix divided by its largest singular value; the
            default keeps the directions that stand out from its median one.
    """
    problem = Problem(matrix, options, may_turn=False)
    inputs = problem.data
    if problem.missing is not None:
        # P needs whole samples to act on.
        filled = rpca(np.where(problem.missing, np.nan, inputs)).low_rank
        inputs = np.where(problem.missing, filled, inputs)
    # Only P's action on the span of the samples matters: P = Q basis.T, and P @ matrix = Q @ coordinates.
    basis, values, right = np.linalg.svd(inputs, full_matrices=False)
    top = float(values[0]) or 1.0
    coordinates = values[:, None] * right
    bulk = max(float(np.median(values)), 0.02 * top)
    lam = problem.setting("lam", 0.25 * top / bulk / math.sqrt(max(problem.shape)), above=0) / top
    q = Factors(basis[:, :0], basis[:0])
    shrinker, eta = Shrinker(len(values)), 1.01 * top**2

    def step(target: Array, mu: float) -> Factors:
        nonlocal q
        # One proximal gradient step on Q. The coordinates' rows are orthogonal, so their Gram is diagonal.
        moved = target @ (coordinates.T / eta) + q.left @ (q.right * (1 - values**2 / eta))
        q = shrinker(moved, lambda own: L1().prox(own, 1 / (mu * eta)))
        return Factors(q.left, q.right @ coordinates)

    parts = problem.run(step, Loss(lam), rho=1.12, mu=1.25 / top**2)
    return InductiveDecomposition(**vars(parts), projection_factors=(q.left, q.right @ basis.T))
