"""Baseline: entity sparsity pursuit, rebuilt from the abstract of Wang and others (2020)."""

import warnings

import numpy as np

from flawmap import lowrank
from flawmap.detectors.detection import Detection
from flawmap.detectors.papers import superpixels
from flawmap.detectors.papers.thresholding import split_by_otsu
from flawmap.imaging.filters import blur, stretch, texture_prior
from flawmap.imaging.picture import Picture
from flawmap.records.recipe import Recipe


def detect(picture: Picture, recipe: Recipe) -> Detection:
    grey = picture.grey
    labels = superpixels.slico(blur(grey, 1.0), recipe.dlmd.superpixels)
    padded, (height, width) = np.pad(grey, 3, "reflect"), grey.shape
    offsets = [(3 + r * dy, 3 + r * dx) for r in (1, 3) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
    differences = (np.abs(grey - padded[y : y + height, x : x + width]) for y, x in offsets)
    features = np.vstack([superpixels.pool(labels, planes) for planes in ([grey - np.median(grey)], differences)])
    lam = 4 / np.sqrt(features.shape[1])
    with warnings.catch_warnings():
        # The features are centred, so a low-rank part of zero is a fair answer here.
        warnings.filterwarnings("ignore", "the low-rank part is zero")
        parts = lowrank.rpca(features, loss="l21", lam=lam, column_weights=texture_prior(features), rho=1.2)
    scores = stretch(np.linalg.norm(parts.sparse, axis=0)).astype(np.float32)
    return split_by_otsu(scores[labels], picture, recipe, superpixels=labels, residuals=parts.residuals)
