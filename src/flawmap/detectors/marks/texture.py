"""Features that describe texture and colour, on the grid of cells."""

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.marks.background import Background
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.imaging.filters import blur, shrink, wide_blur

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
_DETAIL = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]], np.float32) / 4


def energies(pyramid: Pyramid, background: Background) -> list[Array]:
    """Mean squared detail in each cell: at pixel scale, then slopes in four directions at two scales."""
    fine = cv2.filter2D(pyramid.full, -1, _DETAIL)
    planes = [shrink(shrink(shrink(cv2.multiply(fine, fine, dst=fine))))]
    for residual in (background.residual, shrink(background.residual)):
        along_x, along_y = cv2.Sobel(residual, -1, 1, 0), cv2.Sobel(residual, -1, 0, 1)
        xy = along_x * along_y
        xx, yy = np.square(along_x, out=along_x), np.square(along_y, out=along_y)
        while xx.shape != pyramid.cells.shape:
            xx, yy, xy = shrink(xx), shrink(yy), shrink(xy)
        mean = (xx + yy) / 2
        planes += [xx, yy, np.abs(mean + xy), np.abs(mean - xy)]
    # A filter's mirrored border breaks a regular pattern, so the outermost cells borrow from their neighbours.
    if min(pyramid.cells.shape) > 2:
        planes = [cv2.copyMakeBorder(plane[1:-1, 1:-1], 1, 1, 1, 1, cv2.BORDER_REPLICATE) for plane in planes]
    return planes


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
    cover = {} if pyramid.whole else {sigma: wide_blur(valid, sigma) + np.float32(1e-6) for sigma in (_NEAR, _WIDE)}

    def mean(plane: Array, sigma: float) -> Array:
        smooth = blur if sigma == _NEAR else wide_blur
        return smooth(plane, sigma) if pyramid.whole else smooth(plane * valid, sigma) / cover[sigma]

    def tone(plane: Array, least: float) -> list[Array]:
        plane = (plane - mean(plane, _WIDE)) * np.float32(1 / least)
        return [plane, mean(plane, _NEAR)]

    features = tone(pyramid.cells - background.surface, _LEAST_GREY * background.level)
    for plane in energies(pyramid, background):
        strength = np.sqrt(mean(plane, _NEAR) + np.float32((_LEAST_STRENGTH * pyramid.least_spread) ** 2))
        ratio = strength / (mean(strength, _WIDE) + np.float32(1e-20))
        features.append((np.sqrt(ratio) - 1) * np.float32(1 / _LEAST_TEXTURE))
    if pyramid.chroma:
        banding = _banding(pyramid)
        least = max(_LEAST_COLOUR * background.level, _LEAST_BANDED * pyramid.step * banding)
        for plane in pyramid.chroma:
            # Colour rises with the light, and banding turns that slope into steps that look like stains.
            # So where there are bands, the colour that the lighting explains is taken out first.
            hue = np.float32(banding * pyramid.sample(plane).mean() / background.level)
            features += tone(plane - hue * background.surface, least)
    stack = np.array(features)
    if not pyramid.whole:
        # Cells that are not valid get the median features, since zeros might be odd.
        inside = np.flatnonzero(valid)
        sample = stack.reshape(len(stack), -1)[:, inside[:: len(inside) // _MEDIAN_SAMPLE + 1]]
        stack[:, valid == 0] = np.median(sample, axis=1, keepdims=True) if len(inside) else 0
    return stack
