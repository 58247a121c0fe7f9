"""Put a table's columns on one footing, so that no result depends on a column's unit or offset."""

from typing import NamedTuple, Self

import numpy as np

from flawmap._arrays import Array

_QUANTILE, _OF_NORMAL = 0.75, 1.15  # Above the median, so that a column with two crowded values has their distance.


class Columns(NamedTuple):
    """Each column's median, and a standard deviation that a quarter of its cells cannot spoil."""

    centre: Array
    scale: Array

    @classmethod
    def of(cls, table: Array, *, same_unit: bool = False) -> Self:
        columns = np.array(table.T, order="C")
        known = np.count_nonzero(~np.isnan(columns), axis=1)
        columns.sort(axis=1)
        centre = np.nan_to_num(_ranked(columns, (known - 1) // 2) / 2 + _ranked(columns, known // 2) / 2)
        if same_unit:
            return cls(centre, np.ones_like(centre))
        distances = np.sort(np.abs(columns - centre[:, None]), axis=1)
        scale = _ranked(distances, (_QUANTILE * known).astype(int)) / _OF_NORMAL
        # Where most cells are equal, the usual one of the others gives the unit.
        equal = np.count_nonzero(distances == 0, axis=1)
        rare = _ranked(distances, (equal + known) // 2) * np.sqrt((known - equal) / np.maximum(known, 1))
        return cls(centre, np.where(scale > 0, scale, np.where(rare > 0, rare, 1)).astype(table.dtype))

    @classmethod
    def none(cls, table: Array) -> Self:
        """Those that change nothing."""
        return cls(np.zeros(1, table.dtype), np.ones(1, table.dtype))

    def standardised(self, table: Array) -> Array:
        if self._change_nothing:
            return table
        values = table - self.centre.astype(table.dtype, copy=False)
        values /= self.scale
        return values

    def restored(self, values: Array) -> Array:
        return values if self._change_nothing else (values * self.scale + self.centre).astype(values.dtype, copy=False)

    def scaled_back(self, differences: Array) -> Array:
        return differences if self._change_nothing else differences * self.scale

    @property
    def _change_nothing(self) -> bool:
        return not self.centre.any() and bool((self.scale == 1).all())


def _ranked(rows: Array, places: Array) -> Array:
    return rows[np.arange(len(rows)), np.clip(places, 0, rows.shape[1] - 1)]
