"""Pictures for people to look at. All colours are RGB."""

from functools import cache

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import at_most

OUTLINE = (255, 64, 32)
NOT_INSPECTED = (50, 100, 200)
_SHADED = np.arange(256, dtype=np.uint8).reshape(1, -1, 1) // 2 + np.array(NOT_INSPECTED, np.uint8) // 2
_BAND = 256  # Rows shaded at a time, so that a large image is not held twice.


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
        for rows in _bands(view):
            shaded = cv2.LUT(view[rows], _SHADED)
            cv2.copyTo(shaded, (~inspected[rows]).view(np.uint8), view[rows])
    if mask.any():
        size = 2 * max(1, min(mask.shape) // 500) + 1
        grown = cv2.dilate(mask.view(np.uint8), np.ones((size, size), np.uint8))
        view.reshape(-1, 3)[np.flatnonzero(np.greater(grown, mask, out=grown.view(bool)))] = OUTLINE
    return view


def _bands(view: Array) -> list[slice]:
    return [slice(top, top + _BAND) for top in range(0, len(view), _BAND)]


def crop_around(pixels: Array, box: tuple[int, int, int, int], side: int = 192) -> Array:
    """A small 8-bit picture of a box and its surroundings."""
    x0, y0, x1, y1 = box
    pad_x, pad_y = (max(12, (64 - length) // 2, max(x1 - x0, y1 - y0) // 6) for length in (x1 - x0, y1 - y0))
    return thumbnail(viewable(pixels[max(0, y0 - pad_y) : y1 + pad_y, max(0, x0 - pad_x) : x1 + pad_x]), side)


def thumbnail(view: Array, side: int) -> Array:
    return at_most(view, side) if max(view.shape[:2]) > side else view


def preview_png(view: Array) -> bytes:
    """An RGB picture as a notebook shows it."""
    return cv2.imencode(".png", thumbnail(view, 1200)[..., ::-1])[1].tobytes()


def heat_picture(score_map: Array, top: float) -> Array:
    """Scores from 0 to `top` in viridis, which is safe for colour-blind readers. It is never stretched."""
    levels = cv2.convertScaleAbs(score_map, alpha=255 / top)
    return cv2.applyColorMap(levels, _viridis())


@cache
def _viridis() -> Array:
    ramp = np.arange(256, dtype=np.uint8)[:, None]
    return np.ascontiguousarray(cv2.applyColorMap(ramp, cv2.COLORMAP_VIRIDIS)[..., ::-1])
