"""Woven cloth: its edge is where the weave stops, and the stripes of its selvedge are no defects."""

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import quantile
from flawmap.imaging.margins import BLOCK, NARROWEST, Margin
from flawmap.imaging.picture import Picture

_PATCH = 96  # Pixels a side in which a weave is sought.
_LONGEST_WAVE = 16.0  # Pixels.
_PEAK, _NEAR = 15.0, 11  # A wave has this many times the power of so many frequencies around it.
_MOST_PEAKS = 192  # Frequencies. A wave takes up about 18.
_WOVEN = 0.3  # Of the detail, in waves. Steel, wood and tile have at most 0.15, and nearly all cloth over 0.4.
_SMOOTHER = 0.4  # Of the cloth's detail across the web, at most, in a roller or table beyond its edge.
_NARROWEST_ROLLER = 48  # Pixels.
_STRETCH = 32  # Rows over which the edge is placed.
_MARK = 4.0  # Times the cloth's own detail: something so sharp does not lie behind the web.
_SELVEDGE, _SELVEDGE_SHARE = 112, 0.03  # How far in stripes are expected, at most: in pixels, and of the frame.
_SPREAD = 0.8  # The quantile of a stripe's variation that measures it, so that a hole in it still stands out.

_WINDOW = np.outer(*[np.hanning(_PATCH)] * 2).astype(np.float32)
_FINE = np.hypot(np.fft.fftfreq(_PATCH)[:, None], np.fft.fftfreq(_PATCH)) > 1 / _LONGEST_WAVE


def is_woven(picture: Picture) -> bool:
    """Whether the detail in the middle of the picture is a few regular waves."""
    if min(picture.shape) < _PATCH:
        return False
    top, spare = (picture.shape[0] - _PATCH) // 2, picture.shape[1] - _PATCH
    grey = picture.grey_in(np.s_[top : top + _PATCH])
    return any(_has_waves(grey[:, left : left + _PATCH]) for left in (spare // 2, 2 * spare // 3))


def _has_waves(patch: Array) -> bool:
    spectrum = cv2.dft((patch - patch.mean()) * _WINDOW, flags=cv2.DFT_COMPLEX_OUTPUT)
    power = spectrum[..., 0] ** 2 + spectrum[..., 1] ** 2
    detail = (power * _FINE).ravel()
    strongest = np.argpartition(detail, -_MOST_PEAKS)[-_MOST_PEAKS:]
    (y, x), near = np.divmod(strongest[:, None], _PATCH), np.arange(_NEAR) - _NEAR // 2
    # A streak's power lies along a line, and a wave's in a point, which stands out in both directions.
    around = np.sort([power[y, (x + near) % _PATCH], power[(y + near) % _PATCH, x]])[..., _NEAR // 2].max(axis=0)
    return bool(detail[strongest][detail[strongest] > _PEAK * around].sum() > _WOVEN * detail.sum())


def _detail(grey: Array) -> Array:
    """Across the web. A line camera smears whatever is out of focus behind it into streaks, which have none."""
    return np.abs(cv2.filter2D(np.ascontiguousarray(grey), -1, np.array([[-1, 0, 2, 0, -1]], np.float32)))


def find_roller(picture: Picture) -> Margin | None:
    """A background on the left of woven cloth that is about as bright as the cloth."""
    middle, half = picture.shape[1] // 2, _NARROWEST_ROLLER // 2
    if middle < 2 * _NARROWEST_ROLLER:
        return None
    few = picture.grey_in(np.s_[:: picture.shape[0] // 16 + 1])
    cloth = float(_detail(few[:, middle - half : middle + half]).mean())
    if (roller := float(_detail(few[:, : 2 * half]).mean())) >= _SMOOTHER * cloth or not is_woven(picture):
        return None
    grey = picture.grey
    detail = _detail(grey[:, :middle])
    stretches = cv2.resize(detail, (middle, max(1, len(grey) // _STRETCH)), interpolation=cv2.INTER_AREA)
    woven = cv2.blur(stretches, (NARROWEST + 1, 1)) > max(roller / _SMOOTHER, _SMOOTHER**2 * cloth)
    edge = np.pad(woven.argmax(axis=1), 1, "reflect" if len(woven) > 1 else "edge")
    edge = np.median([edge[:-2], edge[1:-1], edge[2:]], axis=0)
    if edge.min() < _NARROWEST_ROLLER or np.abs(np.diff(edge)).max(initial=0) > _STRETCH:
        return None
    reach = np.interp(np.arange(len(grey)), (np.arange(len(edge)) + 0.5) * len(grey) / len(edge), edge).astype(int)
    behind = detail[:, : reach.min() - BLOCK * NARROWEST]
    # Cloth in shadow keeps its weave, dimmed with the light. Cloth out of focus loses it gradually.
    level = float(grey[:, : reach.min()].mean() / grey[:, middle:].mean())
    cloth *= min(level, 1)
    abrupt = behind[:, -half:].mean() < _SMOOTHER * detail[:, reach.max() :][:, : 2 * half].mean()
    if not abrupt or behind.mean() >= _SMOOTHER * cloth or cv2.blur(behind, (3, 3)).max() > _MARK * cloth:
        return None
    return Margin(reach, level - 1, 0.0)


def without_selvedge(picture: Picture, reach: Array, *, right: bool) -> Picture:
    """Even out what runs beside the edge for the picture's whole length. `reach` is the edge, from that side."""
    grey = picture.grey.copy()
    width = min(_SELVEDGE, int(_SELVEDGE_SHARE * grey.shape[1]))
    side = grey[:, ::-1] if right else grey
    if reach.max() + 2 * width > grey.shape[1]:
        return picture
    at = np.arange(len(grey))[:, None], reach[:, None] + np.arange(2 * width)
    stripes, body = np.hsplit(side[at], 2)
    level = np.median(stripes, axis=0)
    spread = np.quantile(np.abs(stripes - level), _SPREAD, axis=0)
    usual = float(body.mean())
    calm = quantile(np.abs(body[::4] - usual), _SPREAD)
    side[at[0], at[1][:, :width]] = usual + (stripes - level) * np.minimum(calm / (spread + 1e-9), 1)
    return picture.with_planes(grey)
