"""Show a picture as the network takes it: in RGB, in whole tokens, at a standard brightness."""

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filling import fill_from_nearest
from flawmap.imaging.filters import quantile
from flawmap.imaging.network import TOKEN
from flawmap.imaging.picture import Picture

_MID_GREY, _BRIGHTEST = 0.45, 1.3  # The usual brightness is shown as the first; glare is cut off at the second.
_DARK_FIELD = 0.15  # The usual brightness counts as at least this share of the bright parts'.
_SAMPLE = 20_000


def shown(picture: Picture, level: tuple[float, float], rows: int, columns: int, gain: float = 1.0) -> Array:
    """`level` is from `brightness`, and `gain` raises the contrast."""
    grey, *chroma = (_resized(plane, rows * TOKEN, columns * TOKEN) for plane in (picture.grey, *picture.chroma))
    middle, unit = level
    grey = 1 + (grey - middle) * np.float32(gain / unit)
    planes = Picture.rgb(grey, [plane / np.float32(unit) for plane in chroma])
    if not picture.valid.all():
        inside = _resized(picture.valid.view(np.uint8) * np.uint8(255), *grey.shape) == 255
        planes = fill_from_nearest(planes, inside) if inside.any() else planes
    return np.clip(planes * np.float32(_MID_GREY), 0, _BRIGHTEST)


def brightness(picture: Picture) -> tuple[float, float]:
    """The median, and the brightness that contrasts are a share of."""
    stride = int((picture.grey.size / _SAMPLE) ** 0.5) | 1
    values = picture.grey[::stride, ::stride][picture.valid[::stride, ::stride]]
    values = values if values.size else picture.grey[picture.valid]
    middle = quantile(values, 0.5)
    return middle, max(abs(middle), _DARK_FIELD * quantile(np.abs(values), 0.98), 1e-6)


def _resized(plane: Array, height: int, width: int) -> Array:
    shrinking = height * width < plane.size
    return cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
