"""Inspect by a recipe of format 1: marks, each divided by what good images showed in its zone of the frame."""

from dataclasses import replace

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import Detection
from flawmap.detectors.marks import detector as marks
from flawmap.imaging.picture import Picture
from flawmap.imaging.regions import Regions
from flawmap.imaging.tiles import CELL
from flawmap.records.recipe import ZONES, Recipe

_MIDDLE = ZONES // 2
_BAND = 16  # Pixels: there are two such zones along each border.
# One part's edge or a few scratched images could raise an allowance until nothing was found.
_MOST_ALLOWANCE = 1.5
_SPECK, _MOST_FOR_A_SPECK = 30, 5.0  # Pixels, and the limit for a mark that small: good pieces often carry them.


def detect(picture: Picture, recipe: Recipe, *, endless: bool = False) -> Detection:
    assert recipe.normal
    found = marks.detect(picture, recipe, endless=endless)
    rows, columns = map(_zones_along, picture.grey.shape)
    table = np.array(recipe.normal.mark_allowance)
    allowance = table[np.ix_(np.full_like(rows, _MIDDLE) if endless else rows, columns)]
    regions, scores = Regions(found.scores > 0), np.zeros_like(found.scores)
    most = np.where(regions.areas <= _SPECK, _MOST_FOR_A_SPECK, _MOST_ALLOWANCE)
    allowed = regions.maxima(found.scores) * np.maximum(regions.maxima(1 / allowance, CELL), 1 / most)
    regions.paint(allowed, scores)
    return replace(found, scores=scores, top=float(allowed.max()) if regions.count else found.top / table.max())


def _zones_along(size: int) -> Array:
    centres = np.arange(0, size, CELL) + CELL // 2
    from_start, from_end = np.minimum(centres // _BAND, _MIDDLE), np.clip((size - centres) // _BAND, 0, _MIDDLE)
    return np.where(from_start <= from_end, from_start, ZONES - 1 - from_end)
