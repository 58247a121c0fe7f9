"""DLMD's 25 features: grey, 16 Gabor magnitudes and 8 steerable pyramid magnitudes."""

from collections.abc import Iterator
from functools import cache
from itertools import chain

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.papers.superpixels import pool
from flawmap.imaging.filters import separable

_GABOR_SIGMA = 2.0
_GABOR_WAVELENGTH = 5.0
# A third derivative at this width peaks at a quarter cycle a pixel, the pyramid's first band.
_STEERABLE_SIGMA = np.sqrt(3) / (np.pi / 2)


def superpixel_features(grey: Array, labels: Array) -> Array:
    """One unit column for each superpixel.

    Gabor filters half a turn apart give the same magnitude, so the 16 come as 8 rows weighted by
    sqrt(2). All lengths and angles between columns are those of the 25-row matrix.
    """
    # The second scale is the same bank on the image at half size.
    half = cv2.pyrDown(grey, borderType=cv2.BORDER_REFLECT)
    features = pool(labels, chain([grey], _gabor(grey), _steerable(grey), _gabor(half), _steerable(half)))
    return features / np.maximum(np.linalg.norm(features, axis=0), 1e-12)


@cache
def _gabor_taps(frequency: float) -> tuple[Array, Array]:
    x = np.arange(-6, 7)
    envelope = np.exp(-(x**2) / (2 * _GABOR_SIGMA**2))
    envelope /= envelope.sum()
    return (envelope * np.cos(frequency * x)).astype(np.float32), (envelope * np.sin(frequency * x)).astype(np.float32)


def _gabor(grey: Array) -> Iterator[Array]:
    frequency = 2 * np.pi / _GABOR_WAVELENGTH
    flat, _ = _gabor_taps(0.0)
    even, odd = _gabor_taps(frequency)
    slant_even, slant_odd = _gabor_taps(frequency / np.sqrt(2))
    # The even filters pass a little of the mean level; take that out beforehand.
    detail = cv2.subtract(grey, cv2.blur(grey, (13, 13), borderType=cv2.BORDER_REFLECT))
    # A gain of 2 returns a wave's amplitude, and each filter stands in for two.
    detail = detail * np.float32(2 * np.sqrt(2))
    ee, oo = separable(detail, slant_even, slant_even), separable(detail, slant_odd, slant_odd)
    eo, oe = separable(detail, slant_even, slant_odd), separable(detail, slant_odd, slant_even)
    yield cv2.magnitude(ee - oo, oe + eo)
    yield cv2.magnitude(ee + oo, oe - eo)
    del ee, oo, eo, oe
    yield cv2.magnitude(separable(detail, even, flat), separable(detail, odd, flat))
    yield cv2.magnitude(separable(detail, flat, even), separable(detail, flat, odd))


@cache
def _derivative_taps() -> list[Array]:
    """A Gaussian and its first three derivatives, scaled so that a third derivative has peak gain 3."""
    t = np.arange(-5, 6) / _STEERABLE_SIGMA
    bell = np.exp(-(t**2) / 2)
    bell *= np.sqrt(3 * (np.e / 3) ** 1.5) / bell.sum()
    return [(bell * shape).astype(np.float32) for shape in (1, t, t**2 - 1, t**3 - 3 * t)]


def _steerable(grey: Array) -> Iterator[Array]:
    taps = _derivative_taps()
    xxx, xxy, xyy, yyy = (separable(grey, taps[3 - order], taps[order]) for order in range(4))
    slant = 0.5**1.5
    one, other = (
        cv2.addWeighted(xxx, slant, xyy, 3 * slant, 0),
        cv2.addWeighted(yyy, slant, xxy, 3 * slant, 0),
    )
    for band in (xxx, one + other, yyy, one - other):
        yield np.abs(band)
