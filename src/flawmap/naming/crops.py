"""Cut a defect out. Inspection, stored runs and exports all use this one window, so their crops are alike."""

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Window
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Box

LEAST_SIDE, MOST_SIDE = 64, 384  # Pixels. Small defects share one scale, and a long one is shown in part.
_GROWTH, _SURROUNDINGS = 1.25, 24  # A crop's side: times the defect's, plus pixels.


def crop_box(box: Box, outline: ArrayLike, shape: tuple[int, ...], recipe: Recipe) -> Box:
    """A square around the box, moved to lie within an image of this shape."""
    x0, y0, x1, y1 = box
    longest, middle = max(x1 - x0, y1 - y0), ((x0 + x1) // 2, (y0 + y1) // 2)
    if longest > MOST_SIDE:
        # The middle of a broad or curved defect may show nothing of its edge.
        points = np.vstack([outline, np.add(outline, np.roll(outline, 1, axis=0)) // 2])
        middle = tuple(points[np.square(points - middle).sum(axis=1).argmin()].tolist())
    least = recipe.teaching.crop_side if recipe.teaching else LEAST_SIDE
    side = min(max(least, round(_GROWTH * longest) + _SURROUNDINGS), MOST_SIDE)
    left = max(0, min(middle[0] - side // 2, shape[1] - side))
    top = max(0, min(middle[1] - side // 2, shape[0] - side))
    return left, top, min(left + side, shape[1]), min(top + side, shape[0])


def encloses(outer: Box, inner: Box) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def window(box: Box) -> Window:
    return np.s_[box[1] : box[3], box[0] : box[2]]
