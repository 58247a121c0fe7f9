"""Control: Otsu's threshold on the grey levels. The smaller class is the defect."""

import numpy as np

from flawmap.detectors.detection import Detection
from flawmap.detectors.papers.thresholding import split_by_otsu
from flawmap.imaging.filters import otsu, stretch
from flawmap.imaging.picture import Picture
from flawmap.records.recipe import Recipe


def detect(picture: Picture, recipe: Recipe) -> Detection:
    grey = stretch(picture.grey)
    values = grey[picture.valid]
    return split_by_otsu(grey if np.mean(values > otsu(values)) < 0.5 else 1 - grey, picture, recipe)
