"""Features that describe texture and colour, on the grid of cells."""

import cv2
import numpy as np
from scipy.linalg import block_diag

from flawmap._arrays import Array
from flawmap.detectors.marks.background import Background
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.imaging.filters import blur, shrink, wide_blur
from flawmap.imaging.tiles import CELL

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
# From mean products of slopes (xx, yy, xy) to the energy across, down, and along both diagonals.
_TO_DIRECTIONS = block_diag(1, *[[[1, 0, 0.5, 0.5], [0, 1, 0.5, 0.5], [0, 0, 1, -1]]] * 2).astype(np.float32)


def energies(pyramid: Pyramid, background: Background) -> Array:
    """Mean squared detail in each cell (H x W x 9): at pixel scale, then slopes in four directions at two scales."""
    fine = cv2.filter2D(pyramid.full, -1, _DETAIL)
    planes = [_mean_products(fine, fine, CELL)]
    for residual, block in ((background.residual, CELL // 2), (shrink(background.residual), CELL // 4)):
        along_x, along_y = cv2.Sobel(residual, -1, 1, 0), cv2.Sobel(residual, -1, 0, 1)
        planes += [_mean_products(*pair, block) for pair in ((along_x,) * 2, (along_y,) * 2, (along_x, along_y))]
    stack = np.abs(cv2.merge(planes) @ _TO_DIRECTIONS)
    # A filter's mirrored border breaks a regular pattern, so the outermost cells borrow from their neighbours.
    if min(pyramid.cells.shape) > 2:
        stack[[0, -1]] = stack[[1, -2]]
        stack[:, [0, -1]] = stack[:, [1, -2]]
    return stack


def _mean_products(one: Array, other: Array, block: int) -> Array:
    """In square blocks, with no plane of products in between."""
    shape = (len(one) // block, block, -1)
    down = np.einsum("ijk,ijk->ik", one.reshape(shape), other.reshape(shape))
    return (down.reshape(-1, block) @ np.full(block, 1 / block**2, np.float32)).reshape(len(down), -1)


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
    whole, weights = pyramid.whole, valid[..., None]
    cover = {} if whole else {sigma: wide_blur(valid, sigma)[..., None] + np.float32(1e-6) for sigma in (_NEAR, _WIDE)}

    def mean(planes: Array, sigma: float) -> Array:
        smooth = blur if sigma == _NEAR else wide_blur
        blurred = smooth(planes if whole else planes * weights, sigma).reshape(planes.shape)
        return blurred if whole else np.divide(blurred, cover[sigma], out=blurred)

    def tone(plane: Array, least: float) -> list[Array]:
        plane = (plane[..., None] - mean(plane[..., None], _WIDE)) * np.float32(1 / least)
        return [plane, mean(plane, _NEAR)]

    strength = mean(energies(pyramid, background), _NEAR)
    strength += np.float32((_LEAST_STRENGTH * pyramid.least_spread) ** 2)
    np.sqrt(strength, out=strength)
    strength /= mean(strength, _WIDE) + np.float32(1e-20)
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
    stack = np.concatenate(
        [planes.transpose(2, 0, 1) for planes in features],
        out=np.empty((sum(p.shape[2] for p in features), *valid.shape), np.float32),
    )
    if not whole:
        # Cells that are not valid get the median features, since zeros might be odd.
        inside = np.flatnonzero(valid)
        sample = stack.reshape(len(stack), -1)[:, inside[:: len(inside) // _MEDIAN_SAMPLE + 1]]
        stack[:, valid == 0] = np.median(sample, axis=1, keepdims=True) if len(inside) else 0
    return stack
