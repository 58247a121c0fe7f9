"""Control: each pixel's distance from the median grey level."""

import numpy as np

from flawmap.detectors.detection import Detection
from flawmap.detectors.papers.thresholding import split_by_otsu
from flawmap.imaging.filters import blur, stretch
from flawmap.imaging.picture import Picture
from flawmap.records.recipe import Recipe


def detect(picture: Picture, recipe: Recipe) -> Detection:
    grey = blur(picture.grey, 1.0)
    return split_by_otsu(stretch(np.abs(grey - np.median(grey[picture.valid]))), picture, recipe)
