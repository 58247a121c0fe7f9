"""Baseline: weighted low-rank reconstruction, rebuilt from a description of Huangpeng and others (2018)."""

import numpy as np

from flawmap import lowrank
from flawmap.detectors.detection import Detection
from flawmap.detectors.papers import patch_features
from flawmap.detectors.papers.thresholding import split_by_otsu
from flawmap.imaging.filters import texture_prior
from flawmap.imaging.picture import Picture
from flawmap.records.recipe import Recipe


def detect(picture: Picture, recipe: Recipe) -> Detection:
    features, grid = patch_features.patch_features(picture.grey)
    parts = lowrank.low_rank_representation(features, 3 * texture_prior(features))
    score_map = patch_features.paint_patches(np.linalg.norm(parts.sparse, axis=0), grid, picture.grey)
    return split_by_otsu(score_map, picture, recipe, residuals=parts.residuals)
