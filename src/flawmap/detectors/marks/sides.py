"""Inspect each side of a step in brightness as a surface of its own, and add a broad stain to the marks."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import THRESHOLD, Detection
from flawmap.detectors.marks.stains import Stain
from flawmap.imaging.filling import filler
from flawmap.imaging.picture import Picture
from flawmap.imaging.run_lengths import RunLengths
from flawmap.imaging.tiles import CELL

_STAIN_EDGE = np.ones((7, 7), np.uint8)  # Three pixels either way belong to neither side: the edge is blurred.
_OUTLINED = 0.85  # Intersection over union from which marks have outlined a stain already.
_ANOTHER_LEVEL = 0.05  # Of the brightness: a step that would show as a mark.
_STRIDE = 4  # Pixels between the samples that look for such a step. Two means need few.


def add_stain(found: Detection, stain: Stain, picture: Picture, detect: Callable[[Picture], Detection]) -> Detection:
    """What `detect` has `found` in the picture, corrected for a stain that its background may have followed."""
    marked = found.scores.above(THRESHOLD).mask()
    if stain.clear and np.count_nonzero(marked & stain.mask) < _OUTLINED * np.count_nonzero(marked | stain.mask):
        return _with_stain(_detect_around(stain, picture, detect), stain)
    return found if marked.any() else _with_stain(found, stain)


def _with_stain(found: Detection, stain: Stain) -> Detection:
    found.scores.paint(scores := stain.mask * np.float32(stain.score))
    score_map = found.score_map
    if score_map.size:
        score_map = score_map + stain.mask[::2, ::2] * np.float32(np.log1p(stain.score))
    surface = np.where(stain.mask[::CELL, ::CELL], stain.surface, found.stages["background"])
    stages = found.stages | {"background": surface}
    return Detection(RunLengths.of(scores), score_map, found.threshold, max(found.top, stain.score), surface, stages)


def _detect_around(stain: Stain, picture: Picture, detect: Callable[[Picture], Detection]) -> Detection:
    """Each side of a stain's edge is a surface of its own, with its own marks."""
    edge = cv2.morphologyEx(stain.mask.view(np.uint8), cv2.MORPH_GRADIENT, _STAIN_EDGE) > 0
    sound, stained = (detect(only(picture, picture.valid & side & ~edge)) for side in (~stain.mask, stain.mask))
    stained.scores.paint(scores := sound.scores.plane())
    score_map = sound.score_map
    if score_map.size:
        score_map = np.where(stain.mask[::2, ::2], stained.score_map, score_map) * ~edge[::2, ::2]
    cells = (stain.mask | edge)[::CELL, ::CELL]
    surface = np.where(cells, stain.surface, sound.stages["background"])
    stages = {"background": surface, "oddness": np.where(cells, stained.stages["oddness"], sound.stages["oddness"])}
    return Detection(RunLengths.of(scores), score_map, sound.threshold, max(sound.top, stained.top), surface, stages)


def borders_on_another_level(picture: Picture) -> bool:
    """Whether the filters would see a step just beyond the valid area, as from a table close around a part."""
    if picture.valid.all():
        return False
    grey, valid = (
        picture.grey_in(np.s_[::_STRIDE, ::_STRIDE]),
        np.ascontiguousarray(picture.valid[::_STRIDE, ::_STRIDE]).view(np.uint8),
    )
    square = np.ones((3, 3), np.uint8)
    within, beyond = grey[valid > cv2.erode(valid, square)], grey[cv2.dilate(valid, square) > valid]
    return bool(within.size) and abs(beyond.mean() - within.mean()) > _ANOTHER_LEVEL * abs(within.mean())


def only(picture: Picture, valid: Array) -> Picture:
    """The picture with nothing left in it of what lies outside `valid`."""
    if valid.all() or not valid.any():
        return replace(picture, valid=valid)
    return replace(picture.view(filler(valid)), valid=valid)
