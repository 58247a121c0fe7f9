"""The solvers that hold the low-rank part as a product U V of bounded rank."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from flawmap.lowrank._checks import require
from flawmap.lowrank._problem import Options, Problem
from flawmap.lowrank._result import Decomposition
from flawmap.lowrank._sparse import Loss
from flawmap.lowrank._spectral import Shrinking
from flawmap.lowrank._svd import FIRST_SIZE, Factors, Target, adjoint, right_singular, room_for, widened

# Rows of V are measured in units of 1 / sqrt(mu). One that has shrunk to nothing could never grow again, so each
# is multiplied as if it had at least this length.
_SEED = 0.1


def bilinear_rpca(matrix: ArrayLike, *, rank: int | None = None, **options: Unpack[Options]) -> Decomposition:
    """BRPCA: minimise `(|U|_F^2 + |V|_F^2) / 2 + lam |S|_1` subject to `U V + S = matrix`.

    Args:
        matrix: Any 2-D array or DataFrame. It is not changed.
        rank: The most that the rank may be. Left out, U and V grow as they need to.
        **options: See `Options`. `lam` is `1 / sqrt(max(m, n))`.
    """
    problem, most, loss = _prepare(matrix, rank, options)
    return problem.run(_Bilinear(problem.data.shape[1], most), loss, rho=1.4)


def orthonormal_rpca(matrix: ArrayLike, *, rank: int | None = None, **options: Unpack[Options]) -> Decomposition:
    """ORPCA: minimise `|V|_* + lam |S|_1` subject to `U V + S = matrix`, where U has orthonormal columns.

    The arguments are those of `bilinear_rpca`.
    """
    problem, most, loss = _prepare(matrix, rank, options)
    # Turning U towards the target and then shrinking V is the subspace iteration that `rpca` runs, with a limit.
    return problem.run(Shrinking(problem, most=most), loss, rho=1.4)


def _prepare(matrix: ArrayLike, rank: int | None, options: Options) -> tuple[Problem, int, Loss]:
    if rank is not None:
        require("rank", rank, at_least=1)
    problem = Problem(matrix, options)
    most = min(int(rank or max(problem.shape)), *problem.shape)
    return problem, most, Loss(problem.setting("lam", problem.usual_lam, above=0))


class _Bilinear:
    """A ridge regression for U, then one for V."""

    def __init__(self, columns: int, most: int) -> None:
        self._random, self._most = np.random.default_rng(0), most
        self._directions, self._lengths = np.zeros((columns, 0)), np.zeros(0)
        self._size, self._rank, self.cut_short = min(FIRST_SIZE, most), 0, False

    def __call__(self, target: Target, mu: float) -> Factors:
        size = self._size
        lengths = np.maximum(
            np.pad(self._lengths, (0, size), constant_values=1 / np.sqrt(mu))[:size], _SEED / np.sqrt(mu)
        )
        directions = widened(self._directions, size, self._random)
        left, back, squares = target.sketch(directions * (lengths / (lengths**2 + 1 / mu)))
        right = np.linalg.solve(squares + np.eye(size) / mu, back)
        self._lengths, turn = right_singular(adjoint(right))
        self._directions = adjoint(right) @ turn / np.maximum(self._lengths, 1e-7 * self._lengths[0])
        rank = int((self._lengths > _SEED / np.sqrt(mu)).sum())
        self.cut_short = size - 1 <= rank and size < self._most
        self._size, self._rank = min(room_for(rank, self._rank, size), self._most), rank
        kept = turn[:, :rank].astype(left.dtype)
        return Factors(left @ kept, adjoint(kept) @ right.astype(left.dtype))
