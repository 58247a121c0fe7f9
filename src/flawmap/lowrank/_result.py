"""What a solver returns."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from flawmap._arrays import Array
from flawmap.errors import FlawmapError
from flawmap.lowrank._alm import Outcome, finite_or_warn
from flawmap.lowrank._pandas import labelled_like


@dataclass(frozen=True, eq=False)
class Decomposition:
    """A matrix split as `low_rank + sparse`.

    Attributes:
        low_rank: The regular part, in the input's shape. Both parts are DataFrames if the input was one.
        sparse: What the regular part does not explain.
        factors: `(u, s, vt)`, the thin SVD of `low_rank`: it equals `(u * s) @ vt`.
        residuals: After each round, the part of the input in neither matrix, relative to the input.
        converged: Whether the solver reached its tolerance with a split that is finite and not trivial.
        noise: The standard deviation of the dense noise that was left in neither part, given or measured.
    """

    low_rank: Array = field(repr=False)
    sparse: Array = field(repr=False)
    factors: tuple[Array, Array, Array] = field(repr=False)
    residuals: Array = field(repr=False)
    converged: bool
    noise: float = field(default=0.0, kw_only=True)

    @property
    def rank(self) -> int:
        """The rank of `low_rank`."""
        return len(self.factors[1])

    @property
    def iterations(self) -> int:
        """The number of rounds run."""
        return len(self.residuals)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(shape={self.low_rank.shape}, rank={self.rank}, "
            f"iterations={self.iterations}, converged={self.converged})"
        )


def scaled_back(
    given: object,
    dtype: DTypeLike,
    scale: float,
    low_rank: Array,
    sparse: Array,
    factors: tuple[Array, Array, Array],
    outcome: Outcome,
) -> Decomposition:
    """The result for a matrix that was solved in units of `scale`."""
    u, s, vt = factors
    with np.errstate(over="ignore"):
        low_rank, sparse, s = (low_rank * scale).astype(dtype), (sparse * scale).astype(dtype), s * scale
    finite = finite_or_warn(all(np.isfinite(part).all() for part in (low_rank, sparse, s)))
    parts = labelled_like(given, low_rank), labelled_like(given, sparse)
    return Decomposition(
        *parts, (u.astype(dtype), s, vt.astype(dtype)), outcome.residuals, outcome.converged and finite
    )


@dataclass(frozen=True, eq=False, repr=False)
class TensorDecomposition(Decomposition):
    """A split of an array with three or more axes. `factors` and `rank` are for `low_rank.reshape(len(low_rank), -1)`.

    Attributes:
        ranks: The rank of `low_rank` along each axis.
    """

    ranks: tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class InductiveDecomposition(Decomposition):
    """A split whose low-rank part is `projection @ matrix`, so that new samples need no solving."""

    projection_factors: tuple[Array, Array]

    @property
    def projection(self) -> Array:
        """P, which is m x m for samples of length m."""
        return self.projection_factors[0] @ self.projection_factors[1]

    def clean(self, samples: ArrayLike) -> Array:
        """`projection @ samples`, for one sample or for samples in columns."""
        left, right = self.projection_factors
        columns = np.asarray(samples)
        if columns.shape[:1] != (len(left),) or not np.isfinite(columns).all():
            raise FlawmapError(f"samples must be finite columns of length {len(left)}; the shape is {columns.shape}")
        return left @ (right @ columns)
