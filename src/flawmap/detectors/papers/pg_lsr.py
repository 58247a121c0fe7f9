"""Baseline: prior-guided least squares regression (Cao and others, 2017), in closed form."""

import numpy as np

from flawmap.detectors.detection import Detection
from flawmap.detectors.papers import patch_features
from flawmap.detectors.papers.thresholding import split_by_otsu
from flawmap.imaging.filters import distance_from_median
from flawmap.imaging.picture import Picture
from flawmap.records.recipe import Recipe

_LAMBDA = 0.75


def detect(picture: Picture, recipe: Recipe) -> Detection:
    features, grid = patch_features.patch_features(picture.grey)
    weights = np.exp(-(distance_from_median(features) ** 2))
    # Column by column, the error is (I + lambda w^2 X X')^-1 x: diagonal in the eigenvectors of X X'.
    squares, vectors = np.linalg.eigh(features @ features.T)
    errors = vectors.T @ features / (1 + _LAMBDA * np.outer(squares, weights**2))
    return split_by_otsu(patch_features.paint_patches((errors**2).sum(axis=0), grid, picture.grey), picture, recipe)
