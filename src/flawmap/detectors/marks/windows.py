"""The windows around a tile's evidence, which alone are worked on at full size."""

from collections.abc import Iterator

import cv2
import numpy as np

from flawmap._arrays import Array, Window
from flawmap.detectors.marks.background import Background
from flawmap.detectors.marks.fast_filters import less_enlarged, narrow_blur
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.imaging.filters import enlarge
from flawmap.imaging.regions import Regions
from flawmap.imaging.tiles import CELL, scaled_window

SEED = 0.65  # Evidence from which a place is worth outlining; white noise seldom gets there.
_REACH = 4  # Cells around the seeds that an outline may enter.
# Beyond a few groups of seeds, the tile is one window if that is quicker. A window's fixed cost is in cells.
_FEW_WINDOWS, _WINDOW_COST = 16, 1300
CONTRAST_BLUR = 0.85  # Pixels: enough to calm noise, while a 2-pixel scratch keeps its width.
_SLOPE_BLUR = 0.7  # Blocks of 2 pixels, so that noise does not pass for a sharp edge.


def seeded_windows(peaks: Array) -> Iterator[tuple[Window, Array]]:
    """Boxes of cells around each group of seeds, with the group's own cells."""
    seeds = (peaks > SEED).view(np.uint8)
    groups = Regions(cv2.dilate(seeds, np.ones((2 * _REACH + 1,) * 2, np.uint8)))
    areas = np.prod(groups.boxes[:, 2:] - groups.boxes[:, :2], axis=1)
    if (areas + _WINDOW_COST).sum() > seeds.size and groups.count >= _FEW_WINDOWS:
        yield np.s_[0 : len(seeds), 0 : seeds.shape[1]], seeds
        return
    for (left, top, right, bottom), own in zip(groups.boxes.tolist(), groups.patches(), strict=True):
        yield (window := np.s_[top:bottom, left:right]), seeds[window] & own


class Surroundings:
    """What outlining needs within a window of cells, whatever the mark's sign."""

    def __init__(self, pyramid: Pyramid, background: Background, window: Window) -> None:
        self._corner = window[0].start, window[1].start
        half, full = scaled_window(window, 4), scaled_window(window, CELL)
        self._residual, valid = background.residual[half], pyramid.pixels[full]
        self.surface = pyramid.half[half] - self._residual
        if not (whole := pyramid.whole or valid.all()):
            fitted = enlarge(background.surface[window], self._residual)
            self.surface = np.where(pyramid.valid[2][half], self.surface, fitted)
        self.smooth = narrow_blur(self._residual, CONTRAST_BLUR / 2)
        contrast = less_enlarged(pyramid.full, self.surface, (full[0].start, full[1].start))
        if not whole:
            contrast *= valid
        self.contrast = narrow_blur(contrast, CONTRAST_BLUR)
        self._slope: Array | None = None

    @property
    def slope(self) -> Array:
        if self._slope is None:
            smooth = narrow_blur(self._residual, _SLOPE_BLUR)
            self._slope = cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))
        return self._slope

    def place(self, window: Window, factor: int) -> Window:
        """Where a window of the tile's cells lies in a plane of these with `factor` values a cell."""
        (rows, columns), (top, left) = window, self._corner
        return scaled_window(
            np.s_[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left], factor
        )
