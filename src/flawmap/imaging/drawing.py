"""Pictures for people to look at. All colours are RGB."""

import cv2
import numpy as np

from flawmap._arrays import Array

OUTLINE = (255, 64, 32)
_NOT_INSPECTED = np.array([40, 70, 130], np.uint8)


def viewable(pixels: Array) -> Array:
    """8-bit pixels. Deeper images are stretched over their own range, which the file does not state."""
    if pixels.dtype == np.uint8:
        return np.ascontiguousarray(pixels)
    values = pixels.astype(np.float32)
    finite = np.isfinite(values)
    if not finite.all():
        values[~finite] = values[finite].min(initial=0)
    low, high = min(float(values.min()), 0), float(values.max())
    return np.rint((values - low) * (255 / (high - low or 1))).astype(np.uint8)


def overlay(pixels: Array, mask: Array, inspected: Array | None = None) -> Array:
    """The image with each defect outlined, just outside its own pixels, and blue over what was left out."""
    view = viewable(pixels)
    view = cv2.cvtColor(view, cv2.COLOR_GRAY2RGB) if view.ndim == 2 else view.copy()
    if inspected is not None and not inspected.all():
        view[~inspected] = view[~inspected] // 2 + _NOT_INSPECTED // 2
    if mask.any():
        size = 2 * max(1, min(mask.shape) // 500) + 1
        grown = cv2.dilate(mask.view(np.uint8), np.ones((size, size), np.uint8))
        view[grown.view(bool) & ~mask] = OUTLINE
    return view
