"""The solvers that put a penalty on the singular values of the low-rank part."""

import math
from collections.abc import Callable
from typing import Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap.errors import SettingError
from flawmap.lowrank._alternation import USUAL_RHO
from flawmap.lowrank._checks import require
from flawmap.lowrank._problem import Options, Problem
from flawmap.lowrank._result import Decomposition
from flawmap.lowrank._sparse import Loss
from flawmap.lowrank._svd import Factors, Shrinker, Target
from flawmap.lowrank.penalties import L1, Concave, Etp, Gamma, Log, Lp, Penalty, Power, Scad

LossName = Literal["l1", "l21"]
# Each penalty, and its knee in units of the data's root mean square.
_CONCAVE: dict[str, tuple[Callable[[float], Concave], float]] = {
    "lp": (Lp, 0.5),
    "log": (Log, 1.0),
    "etp": (Etp, 1.0),
    "scad": (Scad, 0.5),
}


def rpca(
    matrix: ArrayLike, *, loss: LossName = "l1", column_weights: ArrayLike | None = None, **options: Unpack[Options]
) -> Decomposition:
    """Convex robust PCA: minimise `|L|_* + lam |S|` subject to `L + S = matrix`.

    Args:
        matrix: Any 2-D array or DataFrame, real or complex. It is not changed.
        loss: `l1` for corrupted entries, `l21` for corrupted columns.
        column_weights: With `l21`, a factor on `lam` for each column.
        **options: See `Options`. For an m x n matrix, `lam` is `1 / sqrt(max(m, n))` with `l1`,
            and `0.75 / (1 + sqrt(0.1 n / m))` with `l21`.
    """
    problem = Problem(matrix, options)
    by_columns = _by_columns(loss)
    # Just under the weight at which outliers in a tenth of the columns would rather join L.
    usual = 0.75 / (1 + math.sqrt(0.1 * problem.shape[1] / problem.shape[0])) if by_columns else problem.usual_lam
    lam: float | Array = problem.setting("lam", usual, above=0)
    if column_weights is not None:
        weights = np.asarray(column_weights, float)
        if not by_columns or weights.shape != problem.shape[1:] or not (weights >= 0).all():
            raise SettingError(f"column_weights needs loss='l21' and {problem.shape[1]} weights, none negative")
        lam = lam * weights
    return problem.run(Shrinking(problem), Loss(lam, by_columns=by_columns), rho=USUAL_RHO)


def nonconvex_rpca(
    matrix: ArrayLike,
    *,
    penalty: Literal["lp", "log", "etp", "scad"] = "log",
    gamma: float = 0.15,
    **options: Unpack[Options],
) -> Decomposition:
    """NCA-RPCA: the gamma rank function on L and a concave penalty on S, both linearised each round.

    It recovers higher ranks and heavier corruption than `rpca`.

    Args:
        matrix: Any 2-D array or DataFrame, real or complex. It is not changed.
        penalty: The penalty on the sparse part.
        gamma: Where the rank function levels off, as a share of the largest singular value.
        **options: See `Options`. `lam` is `1 / sqrt(max(m, n))`.
    """
    require("gamma", gamma, above=0)
    if penalty not in _CONCAVE:
        raise SettingError(f"penalty must be one of {', '.join(_CONCAVE)}, not {penalty!r}")
    problem = Problem(matrix, options)
    kind, knee = _CONCAVE[penalty]
    concave = kind(knee * problem.norm / math.sqrt(problem.data.size * problem.known_share) or 1)
    rank_function = Gamma(gamma * problem.spectral_norm or 1)

    def tangent(last: Array, count: int) -> Penalty:
        return L1(rank_function.slope(np.pad(last, (0, count))[:count]))

    loss = Loss(problem.setting("lam", problem.usual_lam, above=0), concave)
    return problem.run(Shrinking(problem, tangent), loss, rho=1.15)


def schatten_rpca(
    matrix: ArrayLike, *, loss: LossName = "l21", p: float = 0.7, c: float | None = None, **options: Unpack[Options]
) -> Decomposition:
    """WLSRPCA: minimise `sum(w_i s_i(L)^p) + lam |S|`, with weights `w_i = c / s_i(matrix)`.

    Singular values are measured in units of the matrix's mean one.

    Args:
        matrix: Any 2-D array or DataFrame, real or complex. It is not changed.
        loss: `l21` finds corrupted columns, as in the paper. Corrupted entries need `l1`.
        p: The power, above 0 and at most 1.
        c: The weights' scale: 3 with `l21`, 1.5 with `l1`.
        **options: See `Options`. `lam` is `1.5 / (n min(m, n))^(1/4)` with `l21`,
            and `1 / sqrt(max(m, n))` with `l1`.
    """
    by_columns = _by_columns(loss)
    c = (3.0 if by_columns else 1.5) if c is None else c
    require("p", p, above=0, at_most=1)
    require("c", c, above=0)
    problem = Problem(matrix, options)
    # An offset makes one huge singular value, which must not set the unit for all the others.
    values = problem.singular_values
    unit = float(np.minimum(values, max(3 * values[:2].min(), 0.01 * values[0])).mean()) or 1.0
    weights = c / (problem.singular_values / unit + 1e-6) * unit ** (1 - p)
    rows, columns = problem.shape
    lam = problem.setting(
        "lam", 1.5 / (columns * min(rows, columns)) ** 0.25 if by_columns else problem.usual_lam, above=0
    )
    step = Shrinking(problem, lambda _, count: Power(p, weights[:count]))
    # With a low first penalty, wild entries pull hard enough to start a component, which a concave cost then keeps.
    mu = None if by_columns else 2.5 / (problem.spectral_norm or 1)
    return problem.run(step, Loss(lam, by_columns=by_columns), rho=1.2, mu=mu)


def _by_columns(loss: str) -> bool:
    if loss not in ("l1", "l21"):
        raise SettingError(f"loss must be 'l1' or 'l21', not {loss!r}")
    return loss == "l21"


class Shrinking:
    """The low-rank step that shrinks singular values.

    `penalty` is given the last round's singular values, and the number that it is to shrink.
    """

    def __init__(
        self, problem: Problem, penalty: Callable[[Array, int], Penalty] = lambda *_: L1(), most: int | None = None
    ) -> None:
        self._shrinker, self._penalty = Shrinker(problem.data.shape[1], most), penalty

    @property
    def cut_short(self) -> bool:
        return self._shrinker.cut_short

    def __call__(self, target: Target, mu: float) -> Factors:
        last = self._shrinker.values
        return self._shrinker(target, lambda values: self._penalty(last, len(values)).prox(values, 1 / mu))
