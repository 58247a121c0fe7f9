"""Checks made once, at a solver's entrance."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap.errors import FlawmapError, SettingError
from flawmap.limits import MATRIX_VALUES
from flawmap.lowrank._pandas import dataframe_values, is_dataframe


def require(
    name: str,
    value: float,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    at_most: float = math.inf,
) -> None:
    """Refuse a setting that is not a finite number within the bounds."""
    if not (math.isfinite(value) and value > above and at_least <= value <= at_most):
        bounds = {"above": above, "at least": at_least, "at most": at_most}
        wanted = " and ".join(f"{word} {bound:g}" for word, bound in bounds.items() if math.isfinite(bound))
        raise SettingError(f"{name} must be {wanted}, not {value}")


def numbers(given: Any, name: str = "the matrix", missing: ArrayLike | None = None, *, axes: int | None = 2) -> Array:
    """The input in double precision, unless it is in single, with NaN where missing. It may share its memory."""
    if hasattr(given, "toarray"):
        MATRIX_VALUES.admit(math.prod(given.shape), name)
        given = given.toarray()
    array = dataframe_values(given, name) if is_dataframe(given) else np.asarray(given)
    if array.dtype.kind not in "biufc":
        raise FlawmapError(f"{name} must hold numbers, not {array.dtype}")
    if axes and array.ndim != axes:
        raise FlawmapError(f"{name} must be {axes}-D, but its shape is {array.shape}")
    if array.size == 0:
        raise FlawmapError(f"{name} is empty: its shape is {array.shape}")
    MATRIX_VALUES.admit(array.size, name)
    single, double = (np.complex64, np.complex128) if array.dtype.kind == "c" else (np.float32, np.float64)
    array = array.astype(single if array.dtype.type is single else double, copy=False)
    if isinstance(given, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(given), np.nan, array)
    if missing is not None:
        hidden = np.asarray(missing)
        if hidden.shape != array.shape or hidden.dtype != bool:
            raise FlawmapError(f"mask must be boolean and of shape {array.shape}, not {hidden.dtype} {hidden.shape}")
        array = np.where(hidden, np.nan, array)
    return array


def real_matrix(given: ArrayLike, name: str = "the matrix", missing: ArrayLike | None = None) -> Array:
    """As `numbers`, where complex and infinite values are errors."""
    array = numbers(given, name, missing)
    if np.iscomplexobj(array):
        raise FlawmapError(f"{name} must hold real numbers, not {array.dtype}")
    if np.isinf(array).any():
        raise FlawmapError(f"{name} holds infinite values")
    return array


def real_table(given: Any, missing: ArrayLike | None = None) -> Array:
    """As `real_matrix`, where a column with no value is an error too."""
    array = real_matrix(given, "the table", missing)
    if (empty := np.flatnonzero(np.isnan(array).all(axis=0))).size:
        name = repr(given.columns[empty[0]]) if is_dataframe(given) else empty[0] + 1
        raise FlawmapError(f"column {name} of the table has no value")
    return array
