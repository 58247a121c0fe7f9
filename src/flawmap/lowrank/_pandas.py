"""pandas tables in and out. pandas is never imported here: a caller who has a DataFrame has done that."""

import sys
from typing import Any

import numpy as np

from flawmap._arrays import Array
from flawmap.errors import FlawmapError


def is_dataframe(table: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(table, pandas.DataFrame)


def dataframe_values(frame: Any, name: str) -> Array:
    """The cells as floating point, with NaN for every kind of missing value."""
    frame = frame.convert_dtypes() if any(kind == "object" for kind in frame.dtypes) else frame
    for column, kind in frame.dtypes.items():
        if kind.kind not in "biufc":
            raise FlawmapError(f"{name}: column {column!r} holds {kind}, not numbers; drop it or make it the index")
    kinds = [getattr(kind, "numpy_dtype", kind) if kind.kind in "fc" else np.float64 for kind in set(frame.dtypes)]
    return frame.to_numpy(np.result_type(np.float32, *kinds), na_value=np.nan)


def labelled_like(table: Any, values: Array) -> Any:
    """The values with the table's index and columns, if it is a DataFrame."""
    if not is_dataframe(table):
        return values
    return sys.modules["pandas"].DataFrame(values, index=table.index, columns=table.columns, copy=False)


def filled_dataframe(frame: Any, values: Array, changed: Array) -> Any:
    """A copy of the frame with new values. Only a column that has changed and held whole numbers changes its type."""
    filled = frame.copy()
    for place in np.flatnonzero(changed.any(axis=0)).tolist():
        kind = frame.dtypes.iloc[place]
        kind = kind if kind.kind == "f" else "float64" if isinstance(kind, np.dtype) else "Float64"
        filled.isetitem(place, sys.modules["pandas"].array(values[:, place], dtype=kind))
    return filled
