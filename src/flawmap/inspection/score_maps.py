"""Lay a detector's score map over the whole image. An image that could not be analysed has no area, and gets zeros."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.drawing import HEAT_SIDE, thumbnail
from flawmap.imaging.filters import shrink
from flawmap.imaging.run_lengths import RunLengths
from flawmap.inspection.area import Area
from flawmap.inspection.measuring import Scored

MapDrawer = Callable[[tuple[int, ...], Area | None, Array, Sequence[Scored]], Array]


def whole_map(shape: tuple[int, ...], area: Area | None, found: Array, notches: Sequence[Scored]) -> Array:
    if area and found.shape != area.picture.shape:
        found = cv2.resize(found, None, fx=2, fy=2)[: area.picture.shape[0], : area.picture.shape[1]]
    return _placed(shape, area, found, notches, 1)


def small_map(shape: tuple[int, ...], area: Area | None, found: Array, notches: Sequence[Scored]) -> Array:
    """To store. It is made small before it is placed, which spares a large frame a second map."""
    step = 1 if area and found.shape == area.picture.shape else 2
    while max(shape) >= 2 * step * HEAT_SIDE and (not area or min(found.shape) > 1):
        found, step = shrink(found[: len(found) & ~1, : found.shape[1] & ~1]) if area else found, 2 * step
    return thumbnail(_placed(shape, area, found, notches, step), HEAT_SIDE)


def _placed(shape: tuple[int, ...], area: Area | None, found: Array, notches: Sequence[Scored], step: int) -> Array:
    """With a value for each square of `step` pixels a side, as `found` has."""
    size = tuple(-(-side // step) for side in shape)
    if not area:
        return np.zeros(size, np.float32)
    if not area.picture.valid.all():
        found = found * area.picture.valid[::step, ::step][: len(found), : found.shape[1]]
    score_map = found
    if found.shape != size:
        score_map, (left, top) = np.zeros(size, np.float32), area.corner
        score_map[top // step :, left // step :][: len(found), : found.shape[1]] = found
    for regions, _, scores, corner in notches:
        RunLengths.joined(shape, [(regions.with_values(scores), corner)]).in_blocks(step).paint(score_map)
    return score_map
