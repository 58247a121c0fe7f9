"""Tell whether a frame shows a surface at all, and whether it looks like the frames of a calibration."""

import math
from typing import Literal

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.detail import is_noise
from flawmap.imaging.filters import long_runs, quantile, runs_of, shrink
from flawmap.imaging.hot_pixels import is_full_scale, without_hot_pixels
from flawmap.imaging.picture import Picture, finite_pixels

SMALLEST_SIDE = 16
_SHORTEST_RUN = 17  # Rows. Fewer dark or bright ones are a line across the strip, and a defect.
_DIM = 0.6  # Of the brightest rows.
# With this much of it blown out, an image may show defects, but it cannot be passed.
PARTLY_SATURATED = 0.25


def _sample(picture: Picture) -> Array:
    stride = int(math.sqrt(picture.valid.size / 10_000)) | 1
    values = picture.grey_in(np.s_[::stride, ::stride])[picture.valid[::stride, ::stride]]
    return values if values.size > 100 else picture.grey[picture.valid]


def saturated_share(picture: Picture) -> float:
    return float((_sample(picture) > 0.9999).mean()) if is_full_scale(picture.unit) else 0.0


def why_unusable(picture: Picture) -> str | None:
    if min(picture.shape) < SMALLEST_SIDE or np.count_nonzero(picture.valid) < SMALLEST_SIDE**2:
        return f"too small: under {SMALLEST_SIDE} x {SMALLEST_SIDE} pixels to inspect"
    values = _sample(picture)
    if (share := saturated_share(picture)) > 0.75:
        return f"saturated: {share:.0%} of the pixels are at full scale"
    if values.min() == values.max() and np.ptp(picture.grey[picture.valid]) == 0:
        return "constant: every pixel has the same value"
    low, high = quantile(values, 0.02), quantile(values, 0.98)
    if max(high, -low) < 24 * picture.step and high - low < 14 * picture.step:
        return "too dark: only a few grey levels remain"
    return None


Trait = Literal["product_share", "evenness", "sharpness", "texture", "direction", "redness", "blueness"]
Traits = dict[Trait, float]
Limits = dict[Trait, tuple[float, float]]
# Each trait, and what it means when a frame has too little or too much of it.
_MEANINGS: dict[Trait, tuple[str, str | None]] = {
    "product_share": ("less of the frame is lit product", None),
    "evenness": ("the light is uneven", None),
    "sharpness": ("out of focus, or another product", "another product: a finer texture"),
    "texture": ("out of focus, or another product", "another product, or too little light: more texture"),
    "direction": ("another product: the grain runs another way",) * 2,
    "redness": ("another product: another colour",) * 2,
    "blueness": ("another product: another colour",) * 2,
}


def traits(picture: Picture, product_share: float) -> Traits:
    """Ratios that do not depend on the bit depth, and that a few defects hardly change."""
    # Bands of whole rows keep the pixel-scale detail, at a bounded cost.
    height = len(picture.grey)
    rows = np.flatnonzero(np.arange(height) // 32 % (picture.grey.size // 300_000 + 1) == 0)
    grey, valid = picture.grey[rows], picture.valid[rows]
    if not valid.any():
        grey, valid = picture.grey, picture.valid
    floor = 0.2 * picture.step + 1e-6

    def typical(values: Array) -> float:
        """The mean size of the smaller nine tenths: robust, and finer than one grey level."""
        inside = cv2.resize(valid.view(np.uint8), values.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        sizes = np.abs(values[inside] if inside.any() else values.ravel())
        sizes = sizes[:: sizes.size // 20_000 | 1]
        return float(sizes[sizes <= quantile(sizes, 0.9)].mean()) + floor

    level, half = typical(grey), shrink(grey)
    fine, coarse = typical(cv2.Laplacian(grey, -1)), typical(cv2.Laplacian(shrink(half), -1))
    along_x, along_y = typical(cv2.Sobel(half, -1, 1, 0)), typical(cv2.Sobel(half, -1, 0, 1))
    # Scaled so that the margin allowed on every trait is a plain change of hue.
    hues = [math.exp(np.clip(8 * float(plane[rows].mean()) / level, -20, 20)) for plane in picture.chroma] or [1.0, 1.0]
    values = (product_share, _evenness(picture), fine / coarse, coarse / level, along_x / along_y, *hues)
    return dict(zip(_MEANINGS, values, strict=True))


def _evenness(picture: Picture) -> float:
    """The dimmest quarter of the frame against the brightest, across or along."""
    stride = min(picture.grey.shape) // 64 + 1
    grey, valid = picture.grey[::stride, ::stride], picture.valid[::stride, ::stride]
    ratios = []
    for axis in (0, 1):
        bands = zip(np.array_split(grey, 4, axis), np.array_split(valid, 4, axis), strict=True)
        levels = [abs(quantile(band[inside], 0.5)) + 1e-6 for band, inside in bands if inside.any()] or [1.0]
        ratios.append(min(levels) / max(levels))
    return min(ratios)


def why_unlike(found: Traits, limits: Limits) -> str | None:
    for name, (low, high) in limits.items():
        why = _MEANINGS[name][0] if found[name] < low else _MEANINGS[name][1] if found[name] > high else None
        if why:
            return f"unlike the recipe's images: {why} ({name} {found[name]:.3g}, expected {low:.3g} to {high:.3g})"
    return None


def unusable_rows(pixels: Array) -> Array:
    """Rows that never arrived, and runs of rows that are unlit or blown out, as when a lamp fails within a strip."""
    pixels = without_hot_pixels(pixels, finite_pixels(pixels))
    sample = pixels[:, :: pixels.shape[1] // 128 | 1].reshape(len(pixels), -1)
    high, low = (reduce.reduce(sample, axis=1).astype(np.float64) for reduce in (np.fmax, np.fmin))
    top = float(np.fmax.reduce(high))
    dark = high < 0.08 * top
    if pixels.dtype == np.uint8:
        dark |= (high < 24) & (high - low < 14)
    blown = (sample == top).mean(axis=1) > 0.75 if is_full_scale(top) else False
    # Above a high black level, only the lack of structure tells a failed lamp from a dark stretch of strip.
    dim = long_runs(high < _DIM * quantile(high[~np.isnan(high)], 0.98), _SHORTEST_RUN) if top > 0 else dark
    for start, stop in runs_of(dim & ~dark):
        rows = pixels[start:stop][:256, max(0, pixels.shape[1] // 2 - 256) :][:, :512].astype(np.float32)
        dark[start:stop] = is_noise(rows if rows.ndim == 2 else rows[..., 1])
    return long_runs(dark | blown, _SHORTEST_RUN) | ((high == 0) & (low == 0))


def why_incomplete(picture: Picture) -> str | None:
    """Rows that never arrived hold one value. So do those of padding, but that lies at both ends."""
    sample = picture.grey_in(np.s_[:, :: picture.shape[1] // 128 | 1])
    blank = (sample == sample[:, :1]).all(axis=1) & (sample[:, 0] < 1)
    if blank.any():
        blank[blank] = np.ptp(picture.view(lambda plane: plane[blank]).grey, axis=1) == 0
    if not blank.any() or (blank[0] and blank[-1]):
        return None
    return f"incomplete: {np.count_nonzero(blank)} of its rows are blank. Was it written whole?"
