"""Features from a bank of filters, for when there is no pretrained network."""

import cv2
import numpy as np
from numpy.polynomial import Polynomial

from flawmap._arrays import Array
from flawmap.imaging.filters import blur, shrink, wide_blur
from flawmap.imaging.network import TOKEN

_SIGMAS = (0.7, 1.4, 2.8, 5.6)  # Pixels: octaves from a hairline to a token's width.
_FAINT = 0.002  # Responses are compared as ratios above this, which is about a camera's noise.
_SQUARE = np.ones((TOKEN, TOKEN), np.uint8)
_GAIN = 0.1  # Brings the vectors' spread near that of the network's, which the later steps are tuned for.


def builtin_features(tile: Array) -> Array:
    """A vector for each token of an RGB tile: how strong its spots, ridges and edges are at each size."""
    grey = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY)
    level, grey = _mean(grey), grey - _lighting(grey)
    smooth = [blur(grey, sigma) for sigma in _SIGMAS] + [wide_blur(grey, 2 * TOKEN)]
    sizes = [_mean(np.abs(grey - smooth[0]))]
    for sigma, plane, wider in zip(_SIGMAS, smooth, smooth[1:], strict=False):
        band = plane - wider
        x, y = (cv2.Sobel(plane, -1, *order, scale=sigma / 8) for order in ((1, 0), (0, 1)))
        sizes += [_peak(band), _peak(-band), _mean(np.abs(band)), _peak(cv2.magnitude(x, y))]
        sizes += [_mean(np.abs(slope)) for slope in (x, y, x + y, x - y)]
    planes = [np.log1p(np.maximum(size, 0) / _FAINT) for size in sizes]
    planes += [np.arcsinh(_mean(grey - smooth[-1]) / (10 * _FAINT)), 2 * np.log(level + 0.05)]
    for colour in (tile[..., 0] - tile[..., 1], grey - tile[..., 2]):
        planes += [np.arcsinh(summary(colour) / (10 * _FAINT)) for summary in (_mean, _peak)]
    own = np.dstack(planes)
    # A mark differs from the tokens around it, whatever the texture there is.
    return np.dstack([own, own - cv2.blur(own, (3, 3), borderType=cv2.BORDER_REFLECT_101)]) * np.float32(_GAIN)


def _lighting(grey: Array) -> Array:
    """The best sum of a parabola down the tile and one across it. The filters would respond to it at the borders."""
    down, across = (
        Polynomial.fit(np.arange(len(means)), means, 2).linspace(len(means))[1].astype(np.float32)
        for means in (grey.mean(axis=1), grey.mean(axis=0))
    )
    return down[:, None] + (across - across.mean())


def _mean(plane: Array) -> Array:
    return shrink(plane, TOKEN)


def _peak(plane: Array) -> Array:
    return cv2.dilate(plane, _SQUARE, anchor=(0, 0))[::TOKEN, ::TOKEN]
