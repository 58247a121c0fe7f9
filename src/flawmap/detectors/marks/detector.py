"""Run the stages on each tile of a picture."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import THRESHOLD, Detection, threshold
from flawmap.detectors.marks.background import Background, fit_background
from flawmap.detectors.marks.evidence import Marks, find_marks
from flawmap.detectors.marks.heat import heat
from flawmap.detectors.marks.ordinary import oddness
from flawmap.detectors.marks.outlines import LEAST_SCORE, Outliner
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.detectors.marks.sides import add_stain, borders_on_another_level, only
from flawmap.detectors.marks.stains import find_stain
from flawmap.detectors.marks.texture import GREY_FEATURES, texture_features
from flawmap.detectors.marks.weave import find_waves, rebuild
from flawmap.imaging.filters import blur
from flawmap.imaging.picture import Picture
from flawmap.imaging.run_lengths import RunLengths
from flawmap.imaging.tiles import CELL, in_cells, tiles
from flawmap.records.recipe import Recipe

# Oddness, against a typical cell's, at which a broad change of texture or a spot of colour is a defect.
# Lower values find fainter changes, and flag more of a surface's own variety.
_ODD_TEXTURE, _ODD_COLOUR = 3.7, 5.0
_TEXTURE_BLUR, _COLOUR_BLUR = 2.0, 0.7  # Cells. Odd texture must be broad to count, but odd colour may be a spot.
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
    signs = _SIGNS[recipe.polarity]
    pyramid = Pyramid(picture)
    # A weave's threads hide part of a mark and cut its outline to pieces, so they are taken out first.
    if waves := find_waves(pyramid.full, pyramid.pixels):
        height, width = picture.grey.shape
        pattern = rebuild(pyramid.full, pyramid.pixels, waves)
        pyramid = Pyramid(only(picture.with_planes(picture.grey - pattern[:height, :width]), picture.valid))
    background = fit_background(pyramid)
    marks = find_marks(pyramid, background)
    features, odd, strange = _judge_texture(pyramid, background)
    outliner = Outliner(pyramid, background, marks)
    outliner.outline(signs)
    outliner.outline_odd_areas(strange)
    # With nothing to outline, the evidence still ranks one clean image against another.
    top = LEAST_SCORE * min(1.0, max(float(strange.max()), *(marks.strongest[sign] for sign in signs)))
    return Analysis(pyramid, background, marks, features, odd, outliner.scores, max(top, outliner.top))


class _Texture(NamedTuple):
    """Each cell's features, its oddness, and the evidence of a defect in that: about 1 where it starts to count."""

    features: Array
    odd: Array
    evidence: Array


def _judge_texture(pyramid: Pyramid, background: Background) -> _Texture:
    features = texture_features(pyramid, background)
    odd = oddness(features, pyramid.places(CELL))
    # Averaging logarithms favours broad areas over one very odd cell, which is likely to be a mark.
    strange = (np.exp(blur(np.log(odd + 1), _TEXTURE_BLUR)) - 1) / np.float32(_ODD_TEXTURE)
    if pyramid.chroma:
        tint = oddness(features[GREY_FEATURES:], pyramid.places(CELL))
        strange = np.maximum(strange, blur(tint, _COLOUR_BLUR) / np.float32(_ODD_COLOUR))
    return _Texture(features, odd, strange)


def detect(picture: Picture, recipe: Recipe, *, endless: bool = False) -> Detection:
    """A piece of an `endless` strip has no top or bottom border, and needs no score map.

    `scores` holds every candidate, also those under the threshold.
    """
    if borders_on_another_level(picture):
        picture = only(picture, picture.valid)
    found = _detect_in_tiles(picture, recipe, endless)
    # Marks outline a blotchy stain better, so it is sought only if the frame would otherwise pass.
    stain = find_stain(picture, only_clear=found.scores.highest > THRESHOLD)
    if stain is None or stain.sign not in _SIGNS[recipe.polarity]:
        return found
    return add_stain(found, stain, picture, lambda side: _detect_in_tiles(side, recipe, endless))


def _detect_in_tiles(picture: Picture, recipe: Recipe, endless: bool) -> Detection:
    shape, parts = picture.shape, []
    score_map = np.zeros((0, 0) if endless else [-(-side // 2) for side in shape], np.float32)
    surface, odd = np.zeros((2, -(-shape[0] // CELL), -(-shape[1] // CELL)), np.float32)
    top = 0.0
    for tile in tiles(shape):
        if not picture.valid[tile.core].any():
            continue
        analysis = analyse(picture.crop(tile.seen), recipe)
        if analysis.top >= LEAST_SCORE:
            parts.append((RunLengths.of(analysis.scores).crop(tile.kept), (tile.core[1].start, tile.core[0].start)))
        if not endless:
            graded = heat(analysis.pyramid, analysis.background, analysis.marks.visible, analysis.odd, analysis.scores)
            score_map[in_cells(tile.core, 2)] = graded[in_cells(tile.kept, 2)]
        surface[in_cells(tile.core)] = analysis.background.surface[in_cells(tile.kept)]
        odd[in_cells(tile.core)] = analysis.odd[in_cells(tile.kept)]
        top = max(top, analysis.top)
    stages = {"background": surface, "oddness": odd}
    return Detection(RunLengths.joined(shape, parts), score_map, threshold(recipe), top, surface, stages)
