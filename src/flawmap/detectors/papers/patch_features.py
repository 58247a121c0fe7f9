"""The overlapping patches and MR8 filter responses that the fabric methods work on."""

from functools import cache

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import blur, enlarge, shrink, stretch

_WIDTH, _STEP = 160, 8


def patch_features(grey: Array) -> tuple[Array, tuple[int, ...]]:
    """One column of 8 mean responses for each 16 x 16 patch, and the shape of the grid of patches."""
    rows = int(np.clip(round(len(grey) * _WIDTH / grey.shape[1] / _STEP), 3, 1000))
    image = cv2.resize(grey, (_WIDTH, rows * _STEP), interpolation=cv2.INTER_AREA)
    image = (image - image.mean()) / (image.std() or 1)
    groups = [[cv2.filter2D(image, -1, taps, borderType=cv2.BORDER_REFLECT) for taps in group] for group in _filters()]
    responses = [np.max(np.abs(group) if number in (2, 4, 6) else group, axis=0) for number, group in enumerate(groups)]
    cells = np.array([shrink(response, _STEP) for response in responses], np.float64)
    patches = (cells[:, 1:, 1:] + cells[:, 1:, :-1] + cells[:, :-1, 1:] + cells[:, :-1, :-1]) / 4
    return patches.reshape(8, -1), patches.shape[1:]


def paint_patches(scores: Array, grid: tuple[int, ...], like: Array) -> Array:
    """Each pixel's mean over the patches that cover it, blurred and scaled to 0 to 1."""
    padded = np.pad(scores.reshape(grid), 1, "edge").astype(np.float32)
    cells = (padded[1:, 1:] + padded[1:, :-1] + padded[:-1, 1:] + padded[:-1, :-1]) / 4
    return stretch(enlarge(blur(cells.repeat(_STEP, 0).repeat(_STEP, 1), 2), like))


@cache
def _filters() -> list[list[Array]]:
    """A Gaussian, its Laplacian, then an edge and a bar filter in 6 directions at each of 3 scales."""

    def unit(taps: Array) -> Array:
        taps = taps - taps.mean()
        return (taps / np.abs(taps).sum()).astype(np.float32)

    y, x = np.mgrid[-9:10, -9:10]
    bell = np.exp(-(x**2 + y**2) / (2 * 2.5**2))
    groups = [[(bell / bell.sum()).astype(np.float32)], [unit((x**2 + y**2 - 2 * 2.5**2) * bell)]]
    for sigma in (0.25, 0.5, 1.0):
        reach = int(np.ceil(9 * sigma))
        y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] / sigma
        axes = [(x * np.cos(t) + y * np.sin(t), y * np.cos(t) - x * np.sin(t)) for t in np.arange(6) * np.pi / 6]
        bells = [(across, np.exp(-(along**2 / 9 + across**2) / 2)) for along, across in axes]
        groups += [[unit(a * bell) for a, bell in bells], [unit((a**2 - 1) * bell) for a, bell in bells]]
    return groups
