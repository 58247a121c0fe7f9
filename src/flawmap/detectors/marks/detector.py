"""Run the stages on each tile of a picture."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import THRESHOLD, Detection, threshold
from flawmap.detectors.marks.background import Background, fit_background
from flawmap.detectors.marks.evidence import Marks, find_marks
from flawmap.detectors.marks.ordinary import oddness
from flawmap.detectors.marks.outlines import LEAST_SCORE, SEED, Outliner
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.detectors.marks.stains import Stain, find_stain
from flawmap.detectors.marks.texture import GREY_FEATURES, texture_features
from flawmap.detectors.marks.weave import find_waves, rebuild
from flawmap.imaging.filters import blur, enlarge, shrink, wide_blur
from flawmap.imaging.picture import Picture, fill_from_nearest
from flawmap.imaging.tiles import CELL, in_cells, tiles
from flawmap.records.recipe import Recipe

# Oddness, against a typical cell's, at which a broad change of texture or a spot of colour is a defect.
_ODD_TEXTURE, _ODD_COLOUR = 3.7, 5.0
_STAIN_EDGE = np.ones((7, 7), np.uint8)  # Three pixels either way belong to neither side: the edge is blurred.
_OUTLINED = 0.85  # Intersection over union from which marks have outlined a stain already.
_ANOTHER_LEVEL = 0.05  # Of the brightness: a step that would show as a mark.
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
    first = _analyse_once(picture, recipe)
    pyramid = first.pyramid
    # A weave's threads hide part of a mark and cut its outline to pieces, so any hint of one earns a look without them.
    if first.top <= LEAST_SCORE * SEED or not (waves := find_waves(pyramid.full, pyramid.pixels)):
        return first
    pattern = rebuild(pyramid.full - enlarge(first.background.surface, pyramid.full), pyramid.pixels, waves)
    plain = replace(picture, grey=picture.grey - pattern[: pyramid.shape[0], : pyramid.shape[1]])
    return _analyse_once(_only(plain, plain.valid), recipe)


def _analyse_once(picture: Picture, recipe: Recipe) -> Analysis:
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
    if _borders_on_another_level(picture):
        picture = _only(picture, picture.valid)
    found, stain = _detect_in_tiles(picture, recipe, endless), find_stain(picture)
    if stain is None or stain.sign not in _SIGNS[recipe.polarity]:
        return found
    marked = found.scores > THRESHOLD
    if stain.clear and np.count_nonzero(marked & stain.mask) < _OUTLINED * np.count_nonzero(marked | stain.mask):
        return _with_stain(_detect_around(stain, picture, recipe, endless), stain)
    # Marks outline a blotchy stain better, but its frame must not pass if they missed it.
    return found if marked.any() else _with_stain(found, stain)


def _with_stain(found: Detection, stain: Stain) -> Detection:
    scores, score_map = np.maximum(found.scores, stain.mask * np.float32(stain.score)), found.score_map
    if score_map.size:
        score_map = score_map + stain.mask * np.float32(np.log1p(stain.score))
    surface = np.where(stain.mask[::CELL, ::CELL], stain.surface, found.stages["background"])
    stages = found.stages | {"background": surface}
    return Detection(scores, score_map, found.threshold, max(found.top, stain.score), surface, stages)


def _detect_around(stain: Stain, picture: Picture, recipe: Recipe, endless: bool) -> Detection:
    """Each side of a stain's edge is a surface of its own, with its own marks."""
    edge = cv2.morphologyEx(stain.mask.view(np.uint8), cv2.MORPH_GRADIENT, _STAIN_EDGE) > 0
    sound, stained = (
        _detect_in_tiles(_only(picture, picture.valid & side & ~edge), recipe, endless)
        for side in (~stain.mask, stain.mask)
    )
    scores, score_map = np.maximum(sound.scores, stained.scores), np.maximum(sound.score_map, stained.score_map)
    cells = (stain.mask | edge)[::CELL, ::CELL]
    surface = np.where(cells, stain.surface, sound.stages["background"])
    stages = {"background": surface, "oddness": np.where(cells, stained.stages["oddness"], sound.stages["oddness"])}
    return Detection(scores, score_map, sound.threshold, max(sound.top, stained.top), surface, stages)


def _borders_on_another_level(picture: Picture) -> bool:
    """Whether the filters would see a step just beyond the valid area, as from a table close around a part."""
    if picture.valid.all():
        return False
    grey, valid = picture.grey[::4, ::4], np.ascontiguousarray(picture.valid[::4, ::4]).view(np.uint8)
    square = np.ones((3, 3), np.uint8)
    within, beyond = grey[valid > cv2.erode(valid, square)], grey[cv2.dilate(valid, square) > valid]
    return bool(within.size) and abs(beyond.mean() - within.mean()) > _ANOTHER_LEVEL * abs(within.mean())


def _only(picture: Picture, valid: Array) -> Picture:
    """The picture with nothing left in it of what lies outside `valid`."""
    if valid.all() or not valid.any():
        return replace(picture, valid=valid)
    grey, *chroma = cv2.split(fill_from_nearest(np.dstack([picture.grey, *picture.chroma]), valid))
    return replace(picture, grey=grey, chroma=tuple(chroma), valid=valid)


def _detect_in_tiles(picture: Picture, recipe: Recipe, endless: bool) -> Detection:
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
