"""DLMD: double low-rank matrix decomposition of superpixel features."""

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import Detection
from flawmap.detectors.papers import graph, superpixels
from flawmap.detectors.papers.filter_bank import superpixel_features
from flawmap.detectors.papers.thresholding import split_by_otsu
from flawmap.imaging.filters import blur, distance_from_median, stretch
from flawmap.imaging.picture import Picture
from flawmap.lowrank import double_low_rank
from flawmap.records.recipe import Recipe


def detect(picture: Picture, recipe: Recipe) -> Detection:
    settings = recipe.dlmd
    denoised = blur(picture.grey, 1.3)
    labels = superpixels.slico(denoised, settings.superpixels)
    features = superpixel_features(denoised, labels)
    _, centres, pairs = superpixels.layout(labels)
    laplacian = graph.laplacian(features, centres / max(labels.shape), pairs)
    parts = double_low_rank(features, laplacian, **settings.model_dump(exclude={"superpixels"}))
    # All that the background leaves: on a faint image a short schedule stops before the defect part fills.
    leftover = features - parts.low_rank
    foreground, background = (stretch(np.abs(part).max(axis=0)) for part in (leftover, parts.low_rank))
    scores = _upright(graph.enhance(foreground, background, laplacian), features)

    def paint(values: Array) -> Array:
        return values.astype(np.float32).take(labels)

    pictures = {"denoised": denoised, "superpixels": labels, "background": paint(background)}
    return split_by_otsu(
        paint(scores), picture, recipe, **pictures, foreground=paint(foreground), residuals=parts.residuals
    )


def _upright(scores: Array, features: Array) -> Array:
    """Turn the map over if it favours the ordinary superpixels, as some settings and images make it."""
    return scores if np.vdot(scores - scores.mean(), distance_from_median(features)) >= 0 else 1 - scores
