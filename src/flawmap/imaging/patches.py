"""An image as a matrix of overlapping patches, and back."""

import numpy as np

from flawmap._arrays import Array


def _indices(shape: tuple[int, ...], size: int, stride: int) -> Array:
    """Rows of patches slant by different amounts. A stripe then has no one shape in them, and cannot look low-rank."""
    tops = np.unique(np.append(np.arange(0, shape[0] - size, stride), shape[0] - size))
    slants = 4 * (np.arange(len(tops)) * 0.618 % 1) - 2
    down, right, top, left = np.ix_(
        np.arange(size), np.arange(size), np.arange(len(tops)), np.arange(0, shape[1], stride)
    )
    columns = (left + right + np.rint(slants[top] * down).astype(int)) % shape[1]
    channels = int(np.prod(shape[2:]))
    first = ((tops[top] + down) * shape[1] + columns).reshape(size * size, 1, -1) * channels
    return (first + np.arange(channels)[:, None]).reshape(size * size * channels, -1)


def to_patches(image: Array, size: int, stride: int) -> Array:
    """One patch a column. Every pixel is in at least one."""
    return image.ravel()[_indices(image.shape, size, stride)]


def from_patches(columns: Array, shape: tuple[int, ...], size: int, stride: int) -> Array:
    """Each pixel's mean over the patches that hold it."""
    indices = _indices(shape, size, stride).ravel()
    return (np.bincount(indices, columns.ravel()) / np.bincount(indices)).reshape(shape)
