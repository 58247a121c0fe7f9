"""Cut a defect out. Inspection, stored runs and exports all use this one window, so their crops are alike."""

import numpy as np

from flawmap._arrays import Array, Window
from flawmap.imaging.outlines import Outlines
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Box

LEAST_SIDE, MOST_SIDE = 64, 384  # Pixels. Small defects share one scale, and a long one is shown in part.
_GROWTH, _SURROUNDINGS = 1.25, 24  # A crop's side: times the defect's, plus pixels.


def crop_boxes(boxes: Array, outlines: Outlines, shape: tuple[int, ...], recipe: Recipe) -> Array:
    """A square around each box, moved to lie within an image of this shape."""
    longest, middles = (boxes[:, 2:] - boxes[:, :2]).max(axis=1), (boxes[:, :2] + boxes[:, 2:]) // 2
    for k in np.flatnonzero(longest > MOST_SIDE).tolist():
        # The middle of a broad or curved defect may show nothing of its edge.
        points = np.vstack([outlines[k], (outlines[k] + np.roll(outlines[k], 1, axis=0)) // 2])
        middles[k] = points[np.square(points - middles[k]).sum(axis=1).argmin()]
    least, size = recipe.teaching.crop_side if recipe.teaching else LEAST_SIDE, np.array(shape[1::-1])
    sides = np.minimum(np.maximum(least, np.rint(_GROWTH * longest).astype(int) + _SURROUNDINGS), MOST_SIDE)[:, None]
    corners = np.maximum(0, np.minimum(middles - sides // 2, size - sides))
    return np.hstack([corners, np.minimum(corners + sides, size)])


def encloses(outer: Box, inner: Box) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def window(box: Box) -> Window:
    return np.s_[box[1] : box[3], box[0] : box[2]]
