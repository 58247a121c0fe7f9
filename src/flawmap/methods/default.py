"""The default method: what a smooth low-rank background and the ordinary texture leave over."""

from dataclasses import dataclass

import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.background import Background, fit_background
from flawmap.imaging.filters import blur, enlarge, shrink, wide_blur
from flawmap.imaging.marks import Marks, find_marks
from flawmap.imaging.ordinary import Ordinary, distance_map, oddness
from flawmap.imaging.outlines import LEAST_SCORE, SEED, Outliner
from flawmap.imaging.picture import Picture
from flawmap.imaging.pyramid import CELL, Pyramid, in_cells
from flawmap.imaging.texture import GREY_FEATURES, texture_features
from flawmap.imaging.tiles import Tile, tiles
from flawmap.imaging.zones import MIDDLE, zones_along
from flawmap.methods.detection import Detection
from flawmap.recipe import Normal, Recipe

THRESHOLD = 1.0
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


def analyse(picture: Picture, recipe: Recipe, zones: tuple[Array, Array]) -> Analysis:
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
    if normal := recipe.normal:
        cells = np.ix_(*zones)
        new = novelty(features, ordinary(normal)) / np.array(normal.novelty_allowance, np.float32)[cells]
        outliner.rescore(np.array(normal.mark_allowance, np.float32)[cells], new)
        outliner.outline_odd_areas(new, threshold(recipe))
        top = float(new.max())
    top = top if outliner.empty else max(top, float(outliner.scores.max()))
    return Analysis(pyramid, background, marks, features, odd, outliner.scores, top)


def threshold(recipe: Recipe) -> float:
    return THRESHOLD if recipe.threshold is None else recipe.threshold


def ordinary(normal: Normal) -> Ordinary:
    components = np.reshape(normal.components, (-1, len(normal.centre)))
    return Ordinary(np.array(normal.centre), np.array(normal.scale), components)


def novelty(features: Array, model: Ordinary) -> Array:
    """Each cell's distance from the good images' model."""
    return blur(distance_map(model, as_many(features, len(model.centre))), 0.8)


def as_many(features: Array, count: int) -> Array:
    """Drop the colour features, or add them as zeros, to suit a model."""
    return np.pad(features[:count], [(0, max(0, count - len(features)))] + [(0, 0)] * (features.ndim - 1))


def tile_zones(tile: Tile, shape: tuple[int, ...]) -> tuple[Array, Array]:
    return zones_along(tile.seen[0], shape[0]), zones_along(tile.seen[1], shape[1])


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
    """A piece of an `endless` strip has no top or bottom border, and needs no score map."""
    shape = picture.grey.shape
    scores, score_map = np.zeros(shape, np.float32), np.zeros((0, 0) if endless else shape, np.float32)
    surface, odd = np.zeros((2, -(-shape[0] // CELL), -(-shape[1] // CELL)), np.float32)
    top = 0.0
    for tile in tiles(shape):
        if not picture.valid[tile.core].any():
            continue
        rows, columns = tile_zones(tile, shape)
        analysis = analyse(picture.crop(tile.seen), recipe, (np.full_like(rows, MIDDLE) if endless else rows, columns))
        if analysis.top > threshold(recipe):
            kept = analysis.scores[tile.kept]
            np.copyto(scores[tile.core], kept, where=kept > 0)
        if not endless:
            score_map[tile.core] = heat(analysis)[tile.kept]
        surface[in_cells(tile.core)] = analysis.background.surface[in_cells(tile.kept)]
        odd[in_cells(tile.core)] = analysis.odd[in_cells(tile.kept)]
        top = max(top, analysis.top)
    return Detection(scores, score_map, threshold(recipe), top, surface, {"background": surface, "oddness": odd})
