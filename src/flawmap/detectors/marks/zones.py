"""Five zones along each axis: two bands at each border, where parts have edges and shadows, and the middle."""

import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.tiles import CELL

COUNT = 5
MIDDLE = 2
_BAND = 16  # Pixels.


def zones_along(span: slice, size: int) -> Array:
    """The zone of each cell in a stretch of an axis that is `size` pixels long."""
    centres = np.arange(span.start, span.stop, CELL) + CELL // 2
    from_start, from_end = np.minimum(centres // _BAND, MIDDLE), np.clip((size - centres) // _BAND, 0, MIDDLE)
    return np.where(from_start <= from_end, from_start, COUNT - 1 - from_end)


def zone_maxima(cells: Array, rows: Array, columns: Array) -> Array:
    table = np.zeros((COUNT, COUNT), cells.dtype)
    np.maximum.at(table, (rows[:, None], columns), cells)
    return table
