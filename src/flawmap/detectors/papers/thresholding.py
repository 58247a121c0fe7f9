"""The ending that the papers' methods share."""

from flawmap._arrays import Array
from flawmap.detectors.detection import Detection
from flawmap.imaging.filters import otsu
from flawmap.imaging.picture import Picture
from flawmap.imaging.regions import Regions
from flawmap.records.recipe import Recipe


def split_by_otsu(score_map: Array, picture: Picture, recipe: Recipe, **stages: Array) -> Detection:
    """Unless the recipe sets one, the threshold is chosen for this one image."""
    values = score_map[picture.valid]
    threshold = otsu(values) if recipe.threshold is None else recipe.threshold
    regions = Regions((score_map > threshold) & picture.valid)
    scores = regions.with_values(regions.maxima(score_map))
    return Detection(scores, score_map, threshold, float(values.max()), None, stages)
