"""Fill the pixels that are not inspected."""

from collections.abc import Callable

import cv2
import numpy as np

from flawmap._arrays import Array

_SQUARE = np.ones((3, 3), np.uint8)


def fill_from_nearest(values: Array, valid: Array) -> Array:
    """Replace what is not valid by the nearest valid value, so that filters see no false edge."""
    return filler(valid)(values)


def filler(valid: Array) -> Callable[[Array], Array]:
    """`fill_from_nearest` for several planes."""
    if valid.all():
        return lambda values: values
    left, top, width, height = cv2.boundingRect((~valid).view(np.uint8))
    window = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
    holes = ~valid[window]
    # Only a valid pixel beside a hole can be the nearest.
    rim = cv2.dilate(holes.view(np.uint8), _SQUARE).view(bool) & valid[window]
    _, labels = cv2.distanceTransformWithLabels((~rim).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    nearest = labels[holes] - 1

    def fill(values: Array) -> Array:
        filled = values.copy()
        filled[window][holes] = values[window][rim].take(nearest, axis=0)
        return filled

    return fill
