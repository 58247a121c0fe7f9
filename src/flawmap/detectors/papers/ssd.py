"""Baseline: smooth-sparse decomposition (Yan, Paynabar and Shi, 2017), as its authors code it."""

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import Detection
from flawmap.detectors.papers.thresholding import split_by_otsu
from flawmap.imaging import spline
from flawmap.imaging.filters import at_most, enlarge, otsu, stretch
from flawmap.imaging.picture import Picture
from flawmap.records.recipe import Recipe

_LARGEST_SIDE = 1024


def detect(picture: Picture, recipe: Recipe) -> Detection:
    image = at_most(picture.grey, _LARGEST_SIDE).astype(np.float64)
    coarse = [spline.basis(side, 5, degree=2) for side in image.shape]
    down, across = (spline.basis(side, max(1, side // 4), degree=1) for side in image.shape)
    left, right = min((_smoothers(coarse, lam) for lam in np.logspace(-2, 3, 11)), key=lambda h: _gcv(image, coarse, h))
    step = 1 / (np.linalg.norm(down, 2) * np.linalg.norm(across, 2)) ** 2

    # Accelerated proximal gradient on the anomaly's spline coefficients.
    coefficients = ahead = np.zeros((down.shape[1], across.shape[1]))
    anomaly, momentum = np.zeros_like(image), 1.0
    for turn in range(20):
        background = coarse[0] @ (left @ (image - anomaly) @ right.T) @ coarse[1].T
        moved = ahead + step * down.T @ (image - background - down @ ahead @ across.T) @ across
        if turn % 5 == 0:
            level = otsu(np.abs(moved))
        fresh, faster = moved * (np.abs(moved) > level), (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        ahead = fresh + (momentum - 1) / faster * (fresh - coefficients)
        coefficients, momentum, before, anomaly = fresh, faster, anomaly, down @ fresh @ across.T
        if ((anomaly - before) ** 2).sum() < 1e-6:
            break
    score_map = stretch(enlarge(np.abs(anomaly).astype(np.float32), picture.grey))
    return split_by_otsu(score_map, picture, recipe, background=background)


def _smoothers(bases: list[Array], lam: float) -> list[Array]:
    """For each axis, the map from pixels to penalised spline coefficients."""
    return [np.linalg.solve(b.T @ b + lam * spline.difference_penalty(b.shape[1], 1), b.T) for b in bases]


def _gcv(image: Array, bases: list[Array], smoothers: list[Array]) -> float:
    fitted = bases[0] @ (smoothers[0] @ image @ smoothers[1].T) @ bases[1].T
    freedom = np.trace(smoothers[0] @ bases[0]) * np.trace(smoothers[1] @ bases[1])
    return float(((image - fitted) ** 2).sum() / (1 - freedom / image.size) ** 2)
