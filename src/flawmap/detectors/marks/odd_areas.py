"""Outline broad areas of odd texture or colour."""

from collections.abc import Iterator

import cv2
import numpy as np

from flawmap._arrays import Array, Window
from flawmap.detectors.marks.background import Background
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.detectors.marks.windows import SEED
from flawmap.imaging.filters import blur, enlarge, shrink
from flawmap.imaging.regions import Regions
from flawmap.imaging.tiles import CELL, scaled_window

_ODD_CUT, _LEAST_ODD = 0.6, 0.45  # Cut at this share of the peak nearby, and no lower than this. Lower outlines wider.
_ODD_PEAK, _ODD_PEAK_BLUR = np.ones((7, 7), np.uint8), 1  # Cells: where that peak is sought, and a blur on its steps.
_HALO = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))  # Blocks of 4 pixels: too wide for a thin mark's halo.
_BALANCED = 0.25  # Net over total cubed contrast. Under it an area is both darker and brighter: texture, not a mark.
_SQUARE = np.ones((3, 3), np.uint8)

_Outlined = tuple[Regions, Array, Window]  # Regions, their scores, and the window of cells that they lie in.


def odd_areas(evidence: Array, pyramid: Pyramid, background: Background, accounted: Array) -> Iterator[_Outlined]:
    """The areas of cells whose evidence exceeds `SEED`, unless they are the halo of a mark.

    `accounted` has the blocks of 4 pixels that hold marks.
    """
    if evidence.max() <= SEED:
        return
    excess = evidence - np.maximum(_ODD_CUT * blur(cv2.dilate(evidence, _ODD_PEAK), _ODD_PEAK_BLUR), _LEAST_ODD)
    inside = (enlarge(excess, pyramid.quarter) > 0).view(np.uint8)
    left, top, width, height = cv2.boundingRect(inside)
    if not width:
        return
    # Only the cells around the areas are worked on, with room for the filters.
    cells = np.s_[max(top // 2 - 2, 0) : (top + height) // 2 + 3, max(left // 2 - 2, 0) : (left + width) // 2 + 3]
    inside = inside[scaled_window(cells, 2)].copy()
    regions = Regions(inside)
    score = regions.maxima(evidence[cells], 2)
    marked = regions.maxima(accounted[scaled_window(cells, 2)])
    # A line or spot upsets the texture too, but in a narrow halo, and with contrast of one sign.
    broad = regions.maxima(cv2.erode(inside, _HALO)) > 0
    score[(marked & ~broad) | (score <= SEED)] = 0
    if score[marked].any():
        residual = background.residual[scaled_window(cells, 4)]
        cubes = residual * residual * residual
        one_sided = np.abs(regions.means(shrink(cubes))) >= _BALANCED * regions.means(shrink(np.abs(cubes)))
        score[marked & one_sided] = 0
    if score.any():
        yield from _at_full_size(pyramid, cv2.dilate(regions.with_values(score).plane(), _SQUARE), excess[cells], cells)


def _at_full_size(pyramid: Pyramid, scores: Array, excess: Array, cells: Window) -> Iterator[_Outlined]:
    """The scores of blocks of 4 pixels, in a window of cells, where the interpolated `excess` is positive."""
    boxes = Regions(cv2.dilate(shrink(scores), _SQUARE) > 0).boxes
    for left, top, right, bottom in boxes.tolist():
        box, (rows, columns) = np.s_[top:bottom, left:right], cells
        window = np.s_[rows.start + top : rows.start + bottom, columns.start + left : columns.start + right]
        valid = pyramid.pixels[scaled_window(window, CELL)]
        regions = Regions((enlarge(excess[box], valid) > 0) & valid)
        yield regions, regions.maxima(scores[scaled_window(box, 2)], 4), window
