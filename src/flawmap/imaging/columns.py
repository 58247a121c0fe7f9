"""A line camera's fixed pattern: each column of its sensor is a little brighter or darker than its neighbours."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flawmap._arrays import Array
from flawmap.imaging.picture import Picture

_NEIGHBOURS = 31


def _typical_columns(picture: Picture) -> tuple[Array, Array]:
    """Each column's brightness, unmoved by defects in it, and that of the columns around it."""
    rows = np.sort(picture.grey[:: len(picture.grey) // 96 + 1], axis=0)
    own = rows[len(rows) // 4 : len(rows) - len(rows) // 4].mean(axis=0)
    windows = sliding_window_view(np.pad(own, _NEIGHBOURS // 2, "reflect", reflect_type="odd"), _NEIGHBOURS)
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


def without_pattern(picture: Picture, pattern: Array) -> Picture:
    """Divide by each column's gain. A nearly dead column, which that would fill with noise, copies a neighbour."""
    grey = picture.grey / np.maximum(1 + pattern, 0.5)
    alive, dead = np.flatnonzero(pattern > -0.5), np.flatnonzero(pattern <= -0.5)
    if len(alive):
        grey[:, dead] = grey[:, alive[np.minimum(np.searchsorted(alive, dead), len(alive) - 1)]]
    return replace(picture, grey=grey)
