"""Checks made once, at a solver's entrance."""

import math

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap.errors import FlawmapError, SettingError
from flawmap.limits import MATRIX_VALUES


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


def real_matrix(matrix: ArrayLike, name: str = "the matrix", missing: ArrayLike | None = None) -> Array:
    """The input as float64, unless it is float32, with NaN where missing. It may share the input's memory."""
    array = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)
    if array.dtype.kind not in "biuf":
        raise FlawmapError(f"{name} must hold real numbers, not {array.dtype}")
    if array.ndim != 2:
        raise FlawmapError(f"{name} must be 2-D, but its shape is {array.shape}")
    if array.size == 0:
        raise FlawmapError(f"{name} is empty: its shape is {array.shape}")
    MATRIX_VALUES.admit(array.size, name)
    single = array.dtype.kind == "f" and array.dtype.itemsize == 4
    array = array.astype(np.float32 if single else np.float64, copy=False)
    if isinstance(matrix, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(matrix), np.nan, array)
    if missing is not None:
        hidden = np.asarray(missing)
        if hidden.shape != array.shape or hidden.dtype != bool:
            raise FlawmapError(f"mask must be boolean and of shape {array.shape}, not {hidden.dtype} {hidden.shape}")
        array = np.where(hidden, np.nan, array)
    if np.isinf(array).any():
        raise FlawmapError(f"{name} holds infinite values")
    return array
