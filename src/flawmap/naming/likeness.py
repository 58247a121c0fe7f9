"""Describe a crop by the network's features, and by the size and strength of its marks."""

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.errors import ImageError
from flawmap.imaging.filters import blur
from flawmap.imaging.network import Network
from flawmap.imaging.picture import Picture, finite_pixels, make_picture
from flawmap.imaging.showing import brightness, shown
from flawmap.naming.crops import LEAST_SIDE

# Along a crop's longer side. With 8, one more real defect in a hundred gets a wrong name; more would slow teaching.
_TOKENS, _FEWEST_TOKENS = 12, 2
_WEIGHTS = (1.0, 2.6, 0.5)  # Of the tokens' mean, spread and range, so that each varies as much from crop to crop.
_TRAITS = 5
_BLUR_WIDTH = 3  # Pixels, added to a mark's sides: a speck has no shape.
_FAINTEST = 0.02  # Of the brightness, added to a mark's strength: less is noise.
_SMALLEST, _LARGEST = 8, 4096  # Pixels a side.
_APART = np.ones((5, 5), np.uint8)  # Marks any closer are one.
_OVER_GRAIN, _OF_OWN = 9.0, 0.25  # Another mark tops both: times the usual contrast, and times the defect's own.


def describe(pixels: Array, network: Network) -> Array:
    """One row of half floats, to take apart with `features` and `traits`."""
    picture = as_picture(pixels)
    scale = _TOKENS / max(*picture.grey.shape, LEAST_SIDE)
    rows, columns = (max(_FEWEST_TOKENS, round(side * scale)) for side in picture.grey.shape)
    tokens = network(shown(picture, brightness(picture), rows, columns)).reshape(rows * columns, -1)
    pooled = tokens.mean(axis=0), tokens.std(axis=0), np.ptp(tokens, axis=0)
    contrast = _contrast(picture)
    marks = np.abs(contrast) >= np.abs(contrast).max() / 2
    hull = cv2.convexHull(cv2.findNonZero(marks.view(np.uint8)))
    long, short = 2 * cv2.minEnclosingCircle(hull)[1] + _BLUR_WIDTH, min(cv2.minAreaRect(hull)[1]) + _BLUR_WIDTH
    sizes = max(*contrast.shape, LEAST_SIDE), np.count_nonzero(marks), long / short
    strengths = np.maximum([-contrast.min(), contrast.max()], 0) + _FAINTEST
    parts = (
        *(weight * part for weight, part in zip(_WEIGHTS, pooled, strict=True)),
        np.log(np.append(np.array(sizes), strengths)),
    )
    return np.concatenate(parts).astype(np.float16)


def features(rows: Array) -> Array:
    return rows[:, :-_TRAITS].astype(np.float64)


def traits(rows: Array) -> Array:
    """The logarithms of a crop's side, its marks' area and elongation, and its darkest and brightest contrast."""
    return rows[:, -_TRAITS:].astype(np.float64)


def as_picture(pixels: Array) -> Picture:
    height, width = pixels.shape[:2]
    if min(height, width) < _SMALLEST or max(height, width) > _LARGEST:
        raise ImageError(f"it is {width} x {height} pixels, and a crop's sides must be from {_SMALLEST} to {_LARGEST}")
    if not (valid := finite_pixels(pixels)).any():
        raise ImageError("every pixel is transparent or NaN")
    return make_picture(pixels, valid)


def alone(pixels: Array, outline: Array) -> Array | None:
    """The crop with the marks around this defect painted out, or None if it has none."""
    contrast = np.abs(_contrast(as_picture(pixels)))
    own = cv2.fillPoly(np.zeros(contrast.shape, np.uint8), [outline.astype(np.int32)], 1)
    faintest = max(_OVER_GRAIN * float(np.median(contrast)), _OF_OWN * float(contrast[own > 0].max()))
    marks = cv2.dilate(np.maximum(own, contrast > faintest), _APART)
    cv2.drawContours(marks, cv2.findContours(marks, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, 1, cv2.FILLED)
    labels = cv2.connectedComponents(marks)[1]
    others = (labels > 0) & (labels != labels[own > 0].max())
    if not others.any() or labels.all():
        return None
    painted = pixels.copy()
    painted[others] = np.random.default_rng(0).choice(pixels[labels == 0], np.count_nonzero(others))
    return painted


def _contrast(picture: Picture) -> Array:
    middle, unit = brightness(picture)
    return (blur(picture.grey, 1.0) - middle) / unit
