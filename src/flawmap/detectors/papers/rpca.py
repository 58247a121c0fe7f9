"""Baseline: convex robust PCA of the superpixel features that DLMD uses."""

import numpy as np

from flawmap import lowrank
from flawmap.detectors.detection import Detection
from flawmap.detectors.papers import superpixels
from flawmap.detectors.papers.filter_bank import superpixel_features
from flawmap.detectors.papers.thresholding import split_by_otsu
from flawmap.imaging.filters import blur, stretch
from flawmap.imaging.picture import Picture
from flawmap.records.recipe import Recipe


def detect(picture: Picture, recipe: Recipe) -> Detection:
    denoised = blur(picture.grey, 1.3)
    labels = superpixels.slico(denoised, recipe.dlmd.superpixels)
    features = superpixel_features(denoised, labels)
    # Centred, as for any PCA: otherwise the grey row, which dwarfs the others, is taken for the sparse part.
    parts = lowrank.rpca(features - np.median(features, axis=1, keepdims=True), rho=1.5)
    scores = stretch(np.abs(parts.sparse).sum(axis=0)).astype(np.float32)
    return split_by_otsu(scores[labels], picture, recipe, superpixels=labels, residuals=parts.residuals)
