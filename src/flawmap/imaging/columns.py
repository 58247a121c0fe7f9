"""A line camera's fixed pattern: each column of its sensor is a little brighter or darker than its neighbours."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flawmap._arrays import Array
from flawmap.imaging.filters import runs_of
from flawmap.imaging.picture import Picture

_NEIGHBOURS = 31
# Columns are a line, rather than the sensor's ordinary unevenness, from this share and this many times the median.
_LINE, _OVER_MEDIAN = 0.03, 8.0
_PRESENT = 0.8  # Of a line's strength: a frame that shows this much has all of it.


def _beyond(columns: Array) -> Array:
    """Columns before the first, which carry on the lighting's slope however odd the first column is."""
    near = np.resize(columns, _NEIGHBOURS) if len(columns) < _NEIGHBOURS else columns[:_NEIGHBOURS]
    slope, steps = np.polyfit(np.arange(_NEIGHBOURS), near, 1)[0], np.arange(1, _NEIGHBOURS // 2 + 1)
    return (near[steps] - 2 * slope * steps).astype(columns.dtype)


def _typical_columns(picture: Picture) -> tuple[Array, Array]:
    """Each column's brightness, unmoved by defects in it, and that of the columns around it."""
    rows = np.sort(picture.grey[:: len(picture.grey) // 96 + 1], axis=0)
    own = rows[len(rows) // 4 : len(rows) - len(rows) // 4].mean(axis=0)
    padded = np.concatenate([_beyond(own)[::-1], own, _beyond(own[::-1])])
    windows = sliding_window_view(padded, _NEIGHBOURS)
    return own, np.sort(windows)[:, _NEIGHBOURS // 4 : -(_NEIGHBOURS // 4)].mean(axis=1)


def column_profile(picture: Picture) -> Array:
    """How much brighter each column is than its neighbours, as a share. NaN where it is not all valid."""
    own, around = _typical_columns(picture)
    return np.where(picture.valid.all(axis=0), own / np.maximum(around, 1e-3) - 1, np.nan)


def fixed_pattern(profiles: Sequence[Array]) -> list[float]:
    """What the profiles of frames of one width share, or nothing if that is no more than chance."""
    if len(profiles) < 3 or len({len(profile) for profile in profiles}) > 1:
        return []
    stack = np.array(profiles)
    seen = np.isfinite(stack).sum(axis=0) >= max(3, len(stack) / 2)
    if not seen.any():
        return []
    shared = np.nanmedian(stack[:, seen], axis=0)
    chance = 2 * np.nanmedian(np.abs(stack[:, seen] - shared)) / np.sqrt(len(stack))
    pattern = np.zeros(len(seen))
    # Either the columns differ throughout, or only a few stand out.
    pattern[seen] = shared if np.median(np.abs(shared)) > 2 * chance else shared * (np.abs(shared) > 8 * chance)
    return pattern.tolist() if pattern.any() else []


def lines(pattern: Array) -> list[slice]:
    """The runs of columns that stand out from a pattern, each with the column on either side."""
    far = np.abs(pattern) > max(_LINE, _OVER_MEDIAN * float(np.median(np.abs(pattern))))
    near = np.convolve(far, np.ones(3), "same") > 0
    return [slice(*ends) for ends in runs_of(near)]


def _as_far_as_shown(picture: Picture, pattern: Array) -> Array:
    """A line may be dirt that has since been wiped off. Dividing by it would then draw its opposite."""
    if not (runs := lines(pattern)):
        return pattern
    own, around = _typical_columns(picture)
    profile, shown = own / np.maximum(around, 1e-3) - 1, pattern.copy()
    for run in runs:
        share = float(profile[run] @ pattern[run] / (pattern[run] @ pattern[run]))
        shown[run] *= 1 if share > _PRESENT else max(share, 0)
    return shown


def without_pattern(picture: Picture, pattern: Array) -> Picture:
    """Divide by each column's gain. A nearly dead column, which that would fill with noise, copies a neighbour."""
    pattern = _as_far_as_shown(picture, pattern)
    grey = picture.grey / np.maximum(1 + pattern, 0.5)
    alive, dead = np.flatnonzero(pattern > -0.5), np.flatnonzero(pattern <= -0.5)
    if len(alive):
        grey[:, dead] = grey[:, alive[np.minimum(np.searchsorted(alive, dead), len(alive) - 1)]]
    return picture.with_planes(grey)
