"""Inspect by a recipe of format 1: marks, each divided by what good images showed in its zone of the frame."""

from dataclasses import replace

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import THRESHOLD, Detection
from flawmap.detectors.marks import detector as marks
from flawmap.detectors.marks.background import fit_background
from flawmap.detectors.marks.ordinary import Ordinary, distance_map
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.detectors.marks.texture import texture_features
from flawmap.imaging.filters import blur
from flawmap.imaging.picture import Picture
from flawmap.imaging.regions import Regions
from flawmap.imaging.tiles import CELL, in_cells, tiles
from flawmap.records.recipe import ZONES, Normal, Recipe

_MIDDLE = ZONES // 2
_NOVELTY_BLUR = 0.8  # Cells, as when the allowances were measured.
_BAND = 16  # Pixels: there are two such zones along each border.
# One part's edge or a few scratched images could raise an allowance until nothing was found.
_MOST_ALLOWANCE = 1.5
_SPECK, _MOST_FOR_A_SPECK = 30, 5.0  # Pixels, and the limit for a mark that small: good pieces often carry them.


def detect(picture: Picture, recipe: Recipe, *, endless: bool = False) -> Detection:
    normal = recipe.normal
    assert normal
    found = marks.detect(picture, recipe, endless=endless)
    rows, columns = map(_zones_along, picture.grey.shape)
    zones = np.ix_(np.full_like(rows, _MIDDLE) if endless else rows, columns)
    regions = Regions(found.scores)
    own, most = regions.peaks(), np.where(regions.areas <= _SPECK, _MOST_FOR_A_SPECK, _MOST_ALLOWANCE)
    allowed = own * np.maximum(regions.maxima(1 / np.array(normal.mark_allowance)[zones], CELL), 1 / most)
    if (plain := own > THRESHOLD).any():
        # Faint marks gain nothing: around a defect they are sound surface that shares its novelty.
        novelty = _novelty(picture, normal) / np.array(normal.novelty_allowance)[zones]
        allowed = np.maximum(allowed, regions.maxima(novelty, CELL) * plain)
    top = allowed.max() if regions.count else found.top / np.max(normal.mark_allowance)
    return replace(found, scores=regions.with_values(allowed), top=float(top))


def _novelty(picture: Picture, normal: Normal) -> Array:
    """Each cell's distance from the good images' texture. Colour is dropped, or added as zeros, to suit them."""
    count, novelty = len(normal.centre), np.zeros([-(-side // CELL) for side in picture.grey.shape], np.float32)
    model = Ordinary(np.array(normal.centre), np.array(normal.scale), np.reshape(normal.components, (-1, count)))
    for tile in tiles(picture.grey.shape):
        if (seen := picture.crop(tile.seen)).valid.any():
            features = texture_features(pyramid := Pyramid(seen), fit_background(pyramid))[:count]
            features = np.pad(features, [(0, count - len(features)), (0, 0), (0, 0)])
            novelty[in_cells(tile.core)] = blur(distance_map(model, features), _NOVELTY_BLUR)[in_cells(tile.kept)]
    return novelty


def _zones_along(size: int) -> Array:
    centres = np.arange(0, size, CELL) + CELL // 2
    from_start, from_end = np.minimum(centres // _BAND, _MIDDLE), np.clip((size - centres) // _BAND, 0, _MIDDLE)
    return np.where(from_start <= from_end, from_start, ZONES - 1 - from_end)
