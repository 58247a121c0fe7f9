"""Run the stages on each tile of a picture."""

from dataclasses import dataclass

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import Detection, threshold
from flawmap.detectors.marks.background import Background, fit_background
from flawmap.detectors.marks.evidence import Marks, find_marks
from flawmap.detectors.marks.ordinary import oddness
from flawmap.detectors.marks.outlines import LEAST_SCORE, SEED, Outliner
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.detectors.marks.texture import GREY_FEATURES, texture_features
from flawmap.imaging.filters import blur, enlarge, shrink, wide_blur
from flawmap.imaging.picture import Picture
from flawmap.imaging.tiles import CELL, in_cells, tiles
from flawmap.records.recipe import Recipe

# Oddness, against a typical cell's, at which a broad change of texture or a spot of colour is a defect.
_ODD_TEXTURE, _ODD_COLOUR = 3.7, 5.0
_SIGNS = {"dark": (-1,), "bright": (1,), "both": (-1, 1)}


@dataclass(frozen=True, eq=False)
class Analysis:
    """Everything known about one tile. `scores` has each candidate defect's score over its pixels."""

    pyramid: Pyramid
    background: Background
    marks: Marks
    features: Array
    odd: Array
    scores: Array
    top: float


def analyse(picture: Picture, recipe: Recipe) -> Analysis:
    """Inspect one tile. A crop, a large frame and a moving strip all come through here."""
    pyramid = Pyramid(picture)
    background = fit_background(pyramid)
    marks = find_marks(pyramid, background)
    features = texture_features(pyramid, background)
    odd = oddness(features, pyramid.places(CELL))
    # The mean of logarithms favours breadth: one very odd cell is a mark's doing.
    strange = np.expm1(blur(np.log1p(odd), 2.0)) / np.float32(_ODD_TEXTURE)
    if pyramid.chroma:
        tint = oddness(features[GREY_FEATURES:], pyramid.places(CELL))
        strange = np.maximum(strange, blur(tint, 0.7) / np.float32(_ODD_COLOUR))

    outliner = Outliner(pyramid, background, marks)
    signs = _SIGNS[recipe.polarity]
    outliner.outline(signs)
    outliner.outline_odd_areas(strange, SEED)
    # With nothing to outline, the evidence still ranks one clean image against another.
    top = LEAST_SCORE * min(1.0, float(max(strange.max(), *(marks.evidence[sign].max() for sign in signs))))
    top = top if outliner.empty else max(top, float(outliner.scores.max()))
    return Analysis(pyramid, background, marks, features, odd, outliner.scores, top)


def heat(analysis: Analysis) -> Array:
    """A graded map for the tile: near 0.2 on a sound surface, and 1 or more on a clear defect."""
    background = analysis.background
    contrast = blur(background.residual, 0.8) + 0.3 * wide_blur(background.residual, 3)
    pattern = analysis.pyramid.spread(contrast - blur(contrast, 2), 0.25)
    contrast *= np.float32(background.sign / max(analysis.marks.visible, 3 * pattern))
    if background.sign < 0:
        contrast *= enlarge(background.level / np.maximum(background.surface, 0.15 * background.level), contrast)
    texture = enlarge(0.8 * blur(analysis.odd, 1) + 0.2 * wide_blur(analysis.odd, 3.5), contrast)
    found = shrink(analysis.scores)
    total = (
        0.9 * np.maximum(contrast, -0.1 * contrast) ** 2 + texture + 1.5 * blur(np.minimum(found, 2) * (found > 1), 2)
    )
    return enlarge(np.log1p(total / 4), analysis.scores) * analysis.pyramid.pixels


def detect(picture: Picture, recipe: Recipe, *, endless: bool = False) -> Detection:
    """A piece of an `endless` strip has no top or bottom border, and needs no score map.

    `scores` holds every candidate, also those under the threshold.
    """
    shape = picture.grey.shape
    scores, score_map = np.zeros(shape, np.float32), np.zeros((0, 0) if endless else shape, np.float32)
    surface, odd = np.zeros((2, -(-shape[0] // CELL), -(-shape[1] // CELL)), np.float32)
    top = 0.0
    for tile in tiles(shape):
        if not picture.valid[tile.core].any():
            continue
        analysis = analyse(picture.crop(tile.seen), recipe)
        if analysis.top >= LEAST_SCORE:
            kept = analysis.scores[tile.kept]
            np.copyto(scores[tile.core], kept, where=kept > 0)
        if not endless:
            score_map[tile.core] = heat(analysis)[tile.kept]
        surface[in_cells(tile.core)] = analysis.background.surface[in_cells(tile.kept)]
        odd[in_cells(tile.core)] = analysis.odd[in_cells(tile.kept)]
        top = max(top, analysis.top)
    return Detection(scores, score_map, threshold(recipe), top, surface, {"background": surface, "oddness": odd})
