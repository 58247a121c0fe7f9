"""Find plain defects that are too common among the good images to stand out from them."""

from collections.abc import Sequence

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import THRESHOLD
from flawmap.imaging.regions import Regions

# Such a mark is this strong, so many tokens long, clear of the rim, and nearly alone. A product's own edges, grooves
# and specks are not: at most one real good image in eight has one.
_PLAIN, _LENGTH, _OFF_THE_RIM, _MOST_MARKS = 1.5, 3, 0.7, 2
_COMMON = 0.2  # Of the images. Rarer ones are left out by screening, or fall within the false-alarm rate.
_IN_PLACE = 0.8  # Of a mark, that must lie where this share of the images have one, for a hole or a stamp.


def with_stray_marks(images: Sequence[Array]) -> Array:
    """Which images have one, by the marks detector's score in each token. None, unless that is common."""
    shape = images[0].shape
    near = [_resized(cv2.dilate((marks > THRESHOLD).view(np.uint8), np.ones((3, 3))), shape) for marks in images]
    shared = (np.mean(near, axis=0) >= _IN_PLACE).view(np.uint8)
    found = np.array([_has_stray(marks, _resized(shared, marks.shape)) for marks in images])
    return found & (found.mean() >= _COMMON)


def _has_stray(marks: Array, shared: Array) -> bool:
    regions = Regions(marks > THRESHOLD)
    if regions.count > _MOST_MARKS:
        return False
    for number in np.flatnonzero((regions.maxima(marks) > _PLAIN) & (regions.means(shared) < _IN_PLACE)):
        mark = regions.select(np.arange(regions.count) == number)
        sides = np.ptp(np.nonzero(mark), axis=1) + 1
        free = (sides < marks.shape).all() and mark[1:-1, 1:-1].sum() >= _OFF_THE_RIM * mark.sum()
        if free and sides.max() >= _LENGTH:
            return True
    return False


def _resized(grid: Array, shape: tuple[int, ...]) -> Array:
    return cv2.resize(grid, shape[::-1], interpolation=cv2.INTER_NEAREST)
