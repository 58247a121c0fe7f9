"""Small filters that several stages share."""

import cv2
import numpy as np

from flawmap._arrays import Array


def blur(values: Array, sigma: float) -> Array:
    """Gaussian blur with mirrored borders."""
    size = 2 * int(np.ceil(3 * sigma)) + 1
    return cv2.GaussianBlur(values, (size, size), sigma, borderType=cv2.BORDER_REFLECT)


def separable(values: Array, along_x: Array, along_y: Array) -> Array:
    """Correlate with one set of taps along each axis, with mirrored borders."""
    return cv2.sepFilter2D(values, cv2.CV_32F, along_x, along_y, borderType=cv2.BORDER_REFLECT)


def stretch(values: Array) -> Array:
    """Scale to the range 0 to 1. Values that are all equal become 0."""
    low = values.min()
    return (values - low) / (values.max() - low or 1)


def otsu(values: Array, weights: Array | None = None) -> float:
    """The level that best splits the values in two: Otsu's method on 256 bins."""
    low, high = float(values.min()), float(values.max())
    if high == low:
        return high
    bins = np.minimum(((values - low) * (256 / (high - low))).astype(np.intp), 255)
    counts = np.bincount(bins.ravel(), None if weights is None else weights.ravel(), 256).astype(np.float64)
    below = np.cumsum(counts)
    mass = np.cumsum(counts * np.arange(256))
    between = (mass[-1] * below - mass * below[-1]) ** 2 / np.maximum(below * (below[-1] - below), 1e-30)
    return low + (int(between[:-1].argmax()) + 1) * (high - low) / 256
