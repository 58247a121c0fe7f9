"""Fill a table's missing cells, and find the cells that do not fit."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap._threads import one_blas_thread
from flawmap.lowrank._alm import ConvergenceWarning
from flawmap.lowrank._checks import real_table
from flawmap.lowrank._columns import Columns
from flawmap.lowrank._pandas import filled_dataframe, is_dataframe, labelled_like
from flawmap.lowrank._regression import SUSPECT, predict_cells
from flawmap.lowrank._spectral import rpca

_MOST_COLUMNS = 150  # For regression, where each row costs the cube of the columns.
_EXACT = 1e-4  # In standard deviations of the column.


@dataclass(frozen=True, eq=False)
class Completion:
    """What `examine` finds. Each part has the table's shape, and is a DataFrame if the table was one.

    Attributes:
        filled: The table with its missing cells filled, and the others unchanged.
        suspect: True where a cell is far from what the rest of the table predicts.
        cleaned: As `filled`, with the suspect cells replaced by their predictions.
    """

    filled: Any
    suspect: Any
    cleaned: Any


def complete(table: ArrayLike) -> Any:
    """The table with its missing cells filled, and the others unchanged.

    Wrong cells do not spoil what is filled in, and no column's unit or offset matters.

    Args:
        table: Samples in rows, as a 2-D array or a DataFrame. NaN, NA or a masked entry is a missing cell.
    """
    return examine(table).filled


def examine(table: ArrayLike) -> Completion:
    """As `complete`, and it also says which cells are suspect and what they should have been."""
    given = real_table(table)
    missing = np.isnan(given)
    values = given.astype(np.float64)
    columns = Columns.of(values)
    expected, suspect = _predict(columns.standardised(values))
    expected = columns.restored(expected).astype(given.dtype)
    filled = np.where(missing, expected, given)
    cleaned = np.where(suspect, expected, filled)
    if is_dataframe(table):
        filled, cleaned = filled_dataframe(table, filled, missing), filled_dataframe(table, cleaned, missing | suspect)
    return Completion(filled, labelled_like(table, suspect), cleaned)


def _predict(table: Array) -> tuple[Array, Array]:
    """By robust PCA where that is exact or the table is wide, and otherwise by regression."""
    with warnings.catch_warnings():
        # A table with no structure has a low-rank part of zero, which rightly predicts each column's centre.
        warnings.filterwarnings("ignore", "the low-rank part is zero", ConvergenceWarning)
        parts = rpca(table, noise="auto")
    suspect = np.abs(parts.sparse) > max(SUSPECT * parts.noise, _EXACT)
    exact = parts.rank and not parts.noise and suspect.mean(axis=1).max() < 0.5
    if exact or table.shape[1] > _MOST_COLUMNS:
        return parts.low_rank, suspect
    with one_blas_thread():
        return predict_cells(table)
