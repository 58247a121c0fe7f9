"""Tell a surface from a camera's own noise, and from a blur, by how its detail grows with scale."""

from collections.abc import Iterator

import cv2
import numpy as np

from flawmap._arrays import Array, Window
from flawmap.imaging.filters import quantile, shrink
from flawmap.imaging.picture import Picture

UNLIT = "unlit: only the camera's noise shows. Has the lamp failed?"
BLURRED = "blurred: no detail is left. Is the lens out of focus, or dirty?"
_WINDOW = (192, 384)  # Pixels in one sample. The first that shows detail settles it.
_FEWEST = 40  # Differences from which a scale is judged.

_DARK = 85  # On the 8-bit scale: no camera's black level is higher. A brighter, even frame is a very plain surface.
_LIT = 3.0  # Times the noise. Broad parts that differ by more show a light's falloff, not the sensor's pattern.
# Noise is as strong at 4 and 8 pixels as at 2, within these ratios. JPEG and demosaicing take most from 1 pixel.
_WHITE, _SMOOTHED = (0.7, 1.4), 3.0
_PATTERN = 2.0  # Times the noise: the most by which a sensor's rows or columns differ.
# Strong JPEG leaves of faint noise only blocks: this much more at 2 pixels than at 1, and under so many grey levels.
_PACKED, _FAINT = 2.4, 4.0

# Rounding alone gives 0.29 grey levels. The smoothest real surface measured has 0.9.
_LEAST_DETAIL = 0.5
_STEEPEST = 35.0  # Detail at 4 pixels against that at 1. Real surfaces reach 24, and a blur of 3 pixels gives 45.
# A blur under sensor noise: nothing but noise up to 2 pixels, yet blotches at 8. Real surfaces start from 1.14.
_ONLY_NOISE, _BLOTCHY = 1.12, 2.4
_SMALL = 8000  # Pixels. In fewer, blotches cannot be told from chance.


def why_no_detail(picture: Picture) -> str | None:
    """Why the picture shows no surface, if no sample of it does."""
    why = None
    for grey in _samples(picture):
        if not (why := _why(grey, picture)):
            break
    return why


def is_noise(grey: Array) -> bool:
    """Whether there is no structure at any scale, but for the sensor's own in rows and columns."""
    known = np.where(np.isnan(grey), np.nanmean(grey), grey)
    columns, rows = known.mean(axis=0), known.mean(axis=1, keepdims=True)
    fine, *others = _details(grey - columns - rows) or [0.0]
    if not others or max(columns.std(), rows.std()) > _PATTERN * others[0]:
        return False
    return others[0] < _SMOOTHED * fine and all(_WHITE[0] * others[0] < own < _WHITE[1] * others[0] for own in others)


def _why(grey: Array, picture: Picture) -> str | None:
    one, two, four, eight = [*_details(grey), *[np.nan] * 4][:4]
    if np.nanmean(grey[::8]) < _DARK * picture.byte:
        packed = _PACKED * one < two < _FAINT * picture.step and eight < _SMOOTHED * two
        if (packed or is_noise(grey)) and _falloff(picture) < _LIT * two:
            return UNLIT
    smooth = one < _LEAST_DETAIL * picture.step or four > _STEEPEST * one
    return BLURRED if smooth or (two < _ONLY_NOISE * one and eight > _BLOTCHY * two and grey.size > _SMALL) else None


def _falloff(picture: Picture) -> float:
    """By how much the brightness differs between broad parts of the picture."""
    coarse = picture.block_means(4)[0] if min(picture.shape) > _WINDOW[0] else picture.grey
    return float(np.ptp(cv2.resize(coarse, (6, 6), interpolation=cv2.INTER_AREA)))


def _samples(picture: Picture) -> Iterator[Array]:
    """Windows along the diagonal, with NaN for what is not inspected."""
    spare = [max(0, side - most) for side, most in zip(picture.shape, _WINDOW, strict=True)]
    corners = dict.fromkeys((int(spare[0] * share), int(spare[1] * share)) for share in (0.5, 0, 1, 0.25, 0.75))
    windows: list[Window] = [np.s_[top : top + _WINDOW[0], left : left + _WINDOW[1]] for top, left in corners]
    for window in [own for own in windows if picture.valid[own][::8, ::8].mean() > 0.25] or [np.s_[:, :]]:
        grey, valid = picture.grey_in(window), picture.valid[window]
        yield grey if valid.all() else np.where(valid, grey, np.float32(np.nan))


def _details(grey: Array) -> list[float]:
    """The detail at 1, 2, 4 and 8 pixels, scaled so that white noise gives its standard deviation at each."""
    found: list[float] = []
    for size in (1, 2, 4, 8):
        sizes = []
        for turned in (grey, grey.T):
            lines = turned[:, :: turned.shape[1] // 48 + 1]
            bends = np.abs(lines[2:] + lines[:-2] - 2 * lines[1:-1]).ravel()
            if len(bends := bends[~np.isnan(bends)]) < _FEWEST:
                return found
            # The mean resolves less than one grey level. At larger scales the median keeps defects out.
            sizes.append(1.253 * float(bends.mean()) if size < 4 else 1.483 * quantile(bends, 0.5))
        found.append(max(sizes) * size / 6**0.5)
        grey = shrink(grey[: len(grey) // 2 * 2, : grey.shape[1] // 2 * 2])
    return found
