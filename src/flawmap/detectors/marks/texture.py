"""Features that describe texture and colour, on the grid of cells."""

from collections.abc import Callable

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.marks.background import Background
from flawmap.detectors.marks.energies import energies
from flawmap.detectors.marks.fast_filters import narrow_blur
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.imaging.filters import wide_blurs

GREY_FEATURES = 11  # Two of brightness, and the nine of `energies`.
_NEAR = 0.7  # Cells over which a feature is averaged. Wider steadies it, but dilutes a small defect.
_WIDE = 14.0  # Cells of surroundings that it is compared with. Wider sees broader defects, and more of the lighting.
# Changes smaller than these are never odd: shares of the brightness, and of the texture's strength.
_LEAST_GREY, _LEAST_COLOUR, _LEAST_TEXTURE = 3e-3, 3e-4, 0.025
_LEAST_STRENGTH = 3  # Times the least spread. Added to a texture's strength, so that rounding alone is no texture.
# Grey levels, where colour is banded. JPEG at quality 60 rounds colour in steps of two, which must not count.
_LEAST_BANDED = 0.6
_SAME_COLOUR = 0.06  # Grey levels between two cells. Sensor noise seldom leaves them so close.
_BANDED_SHARES = (0.2, 0.45)  # Of neighbouring cells with the same colour: where banding begins, and is certain.
_MEDIAN_SAMPLE = 500  # Cells: plenty for a median that only fills gaps.


def _banding(pyramid: Pyramid) -> float:
    """From 0 to 1: how surely compression has flattened the colour into bands, whose steps are no stains."""
    gaps = (pyramid.sample(np.abs(plane - np.roll(plane, 1, axis=0))) for plane in pyramid.chroma)
    same = max(float(np.mean(gap <= _SAME_COLOUR * pyramid.step)) for gap in gaps)
    return float(np.interp(same, _BANDED_SHARES, (0, 1)))


def texture_features(pyramid: Pyramid, background: Background) -> Array:
    """Each cell against its wide surroundings (C x H x W), in units of the least change that counts.

    The first `GREY_FEATURES` describe brightness and texture; a colour image has four more.
    """
    # The cells next to an edge of the valid area hold some of what lies beyond it.
    valid = pyramid.valid[8] if pyramid.whole else cv2.erode(pyramid.valid[8], np.ones((3, 3), np.uint8))
    whole = pyramid.whole
    blurs: list[Callable[[Array], Array]] = [] if whole else [_near_mean, _wide_mean]
    shares = {blur: 1 / (blur(valid) + np.float32(1e-6)) for blur in blurs}

    def mean(planes: Array, blur: Callable[[Array], Array]) -> Array:
        """Of the valid cells alone."""
        return blur(planes) if whole else blur(planes * valid) * shares[blur]

    def tone(plane: Array, least: float) -> list[Array]:
        plane = (plane - mean(plane, _wide_mean))[None] * np.float32(1 / least)
        return [plane, mean(plane, _near_mean)]

    strength = mean(energies(pyramid.full, background.residual, background.coarse_residual), _near_mean)
    strength += np.float32((_LEAST_STRENGTH * pyramid.least_spread) ** 2)
    np.sqrt(strength, out=strength)
    strength /= mean(strength, _wide_mean) + np.float32(1e-20)
    texture = (np.sqrt(strength, out=strength) - 1) * np.float32(1 / _LEAST_TEXTURE)
    features = [*tone(pyramid.cells - background.surface, _LEAST_GREY * background.level), texture]
    if pyramid.chroma:
        banding = _banding(pyramid)
        least = max(_LEAST_COLOUR * background.level, _LEAST_BANDED * pyramid.step * banding)
        for plane in pyramid.chroma:
            # Colour rises with the light, and banding turns that slope into steps that look like stains.
            # So where there are bands, the colour that the lighting explains is taken out first.
            hue = np.float32(banding * pyramid.sample(plane).mean() / background.level)
            features += tone(plane - hue * background.surface, least)
    stack = np.concatenate(features)
    if not whole:
        # Cells that are not valid get the median features, since zeros might be odd.
        columns, inside = stack.reshape(len(stack), -1), np.flatnonzero(valid)
        sample = np.sort(columns.take(inside[:: len(inside) // _MEDIAN_SAMPLE + 1], axis=1))
        middles = sample[:, (sample.shape[1] - 1) // 2 : sample.shape[1] // 2 + 1]
        columns[:, np.flatnonzero(valid == 0)] = middles.mean(axis=1, keepdims=True) if len(inside) else 0
    return stack


def _near_mean(planes: Array) -> Array:
    return narrow_blur(planes, _NEAR)


def _wide_mean(planes: Array) -> Array:
    return wide_blurs(planes, _WIDE)
