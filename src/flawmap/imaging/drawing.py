"""Pictures for people to look at. All colours are RGB."""

from functools import cache

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import fitting_size, shrink
from flawmap.imaging.run_lengths import RunLengths

OUTLINE = (255, 64, 32)
NOT_INSPECTED = (50, 100, 200)
_SHADED = np.arange(256, dtype=np.uint8).reshape(1, -1, 1) // 2 + np.array(NOT_INSPECTED, np.uint8) // 2
_BAND = 2_000_000  # Pixels drawn at a time, so that a large image is not held twice.
HEAT_SIDE = 2048  # Pixels along a stored heat map, at most.


def viewable(pixels: Array) -> Array:
    """8-bit pixels. Deeper images are stretched over their own range, which the file does not state."""
    if pixels.dtype == np.uint8:
        return np.ascontiguousarray(pixels)
    if pixels.dtype == np.uint16:
        return cv2.convertScaleAbs(np.ascontiguousarray(pixels), alpha=255 / (int(pixels.max()) or 1))
    values = pixels.astype(np.float32)
    finite = np.isfinite(values)
    if not finite.all():
        values[~finite] = values[finite].min(initial=0)
    low, high = min(float(values.min()), 0), float(values.max())
    return np.rint((values - low) * (255 / (high - low or 1))).astype(np.uint8)


def overlay(pixels: Array, marked: RunLengths, inspected: RunLengths | None = None, *, bgr: bool = False) -> Array:
    """The image with each defect outlined, just outside its own pixels, and blue over what was left out.

    `bgr` gives OpenCV's order of colours, which spares a large picture a copy before it is encoded.
    """
    view, order = viewable(pixels), np.s_[:: -1 if bgr else 1]
    if view.ndim == 2:
        view = cv2.cvtColor(view, cv2.COLOR_GRAY2RGB)
    else:
        view = cv2.cvtColor(view, cv2.COLOR_RGB2BGR) if bgr else view.copy()
    reach = max(1, min(marked.shape) // 500)
    square, shades = np.ones((2 * reach + 1,) * 2, np.uint8), np.ascontiguousarray(_SHADED[..., order])
    for top in range(0, len(view), rows := max(1, _BAND // view.shape[1])):
        band = view[top : top + rows]
        if inspected is not None and not (seen := inspected.crop(np.s_[top : top + rows, :]).mask()).all():
            left, _, width, _ = cv2.boundingRect(unseen := (~seen).view(np.uint8))
            box = np.s_[:, left : left + width]
            cv2.copyTo(cv2.LUT(band[box], shades), unseen[box], band[box])
        near = marked.crop(np.s_[(first := max(0, top - reach)) : top + rows + reach, :])
        if len(near.spans):
            mask = near.mask().view(np.uint8)
            around = (cv2.dilate(mask, square) > mask)[top - first :][:rows]
            band.reshape(-1, 3)[np.flatnonzero(around)] = OUTLINE[order]
    return view


def crop_around(pixels: Array, box: tuple[int, int, int, int], side: int = 192) -> Array:
    """A small 8-bit picture of a box and its surroundings."""
    x0, y0, x1, y1 = box
    pad_x, pad_y = (max(12, (64 - length) // 2, max(x1 - x0, y1 - y0) // 6) for length in (x1 - x0, y1 - y0))
    return thumbnail(viewable(pixels[max(0, y0 - pad_y) : y1 + pad_y, max(0, x0 - pad_x) : x1 + pad_x]), side)


def thumbnail(view: Array, side: int) -> Array:
    if max(view.shape[:2]) <= side:
        return view
    size = fitting_size(view.shape, side)
    # Halving is several times as fast as averaging by any other factor.
    while len(view) >= 2 * size[1] and view.shape[1] >= 2 * size[0] and not (len(view) % 2 or view.shape[1] % 2):
        view = shrink(view)
    return cv2.resize(view, size, interpolation=cv2.INTER_AREA)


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
