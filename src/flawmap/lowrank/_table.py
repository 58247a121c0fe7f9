"""Robust PCA for a table, whose columns each have their own unit and offset."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flawmap.lowrank._alm import finite_or_warn
from flawmap.lowrank._checks import real_table
from flawmap.lowrank._columns import Columns
from flawmap.lowrank._pandas import labelled_like
from flawmap.lowrank._result import Decomposition
from flawmap.lowrank._spectral import rpca
from flawmap.lowrank._svd import Factors


@dataclass(frozen=True, eq=False, repr=False)
class TableDecomposition(Decomposition):
    """A split in the table's own units. `factors` and `rank` are for `(low_rank - mean) / scale`.

    Attributes:
        mean: Of each column of `low_rank`.
        scale: A standard deviation of each column that outliers do not move.
    """

    mean: Any
    scale: Any


def table_rpca(table: ArrayLike, solver: Callable[..., Decomposition] = rpca, **settings: Any) -> TableDecomposition:
    """Split a table so that no column's unit or offset matters: standardise it, solve, and scale the parts back.

    Args:
        table: Samples in rows, as a 2-D array or a DataFrame.
        solver: Any of the matrix solvers.
        **settings: For the solver. A number for `noise` says that the columns share its unit, so they are only centred.
    """
    given = real_table(table, settings.pop("mask", None))
    kind = given.dtype
    if np.nanmax(np.abs(given)) > np.finfo(kind).max / 4:
        given = given.astype(np.float64)  # Differences would overflow.
    columns = Columns.of(given, same_unit=settings.get("noise") not in (None, "auto", 0))
    parts = solver(columns.standardised(given), **settings)
    u, s, vt = parts.factors
    # Centring by medians may have added a component, which centring by means takes away.
    centred = Factors((u - u.mean(axis=0)) * s, vt)
    least = (settings.get("tolerance") or 1e-5) * float(np.linalg.norm(s.astype(np.float64)))
    left, values, right = (factor.astype(kind) for factor in centred.svd(least))
    with np.errstate(over="ignore"):
        low_rank, sparse = columns.restored(parts.low_rank).astype(kind), columns.scaled_back(parts.sparse).astype(kind)
    converged = parts.converged and finite_or_warn(bool(np.isfinite(low_rank).all() and np.isfinite(sparse).all()))
    mean = columns.restored((u.mean(axis=0) * s) @ vt)
    low_rank, sparse = labelled_like(table, low_rank), labelled_like(table, sparse)
    return TableDecomposition(
        low_rank, sparse, (left, values, right), parts.residuals, converged, mean, columns.scale, noise=parts.noise
    )
