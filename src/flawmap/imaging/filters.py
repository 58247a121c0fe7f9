"""Small filters that several stages share."""

import math
from functools import lru_cache

import cv2
import numpy as np

from flawmap._arrays import Array


def blur(values: Array, sigma: float, border: int = cv2.BORDER_REFLECT) -> Array:
    """Gaussian blur, with mirrored borders unless told otherwise."""
    return cv2.GaussianBlur(values, (_span(sigma),) * 2, sigma, borderType=border)


def _span(sigma: float) -> int:
    return 2 * math.ceil(3 * sigma) + 1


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


def shrink(values: Array, factor: int = 2) -> Array:
    """Average square blocks. The sides should be multiples of the factor."""
    size = (max(1, values.shape[1] // factor), max(1, values.shape[0] // factor))
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA)


def block_means(plane: Array, block: int) -> Array:
    """Of whole squares. Halving first is much the fastest way."""
    plane = plane[: plane.shape[0] // block * block, : plane.shape[1] // block * block]
    while block % 2 == 0:
        plane, block = shrink(plane), block // 2
    return shrink(plane, block) if block > 1 else plane


def enlarge(values: Array, like: Array) -> Array:
    """Interpolate to the height and width of another array."""
    return cv2.resize(values, like.shape[1::-1], interpolation=cv2.INTER_LINEAR)


def wide_blur(values: Array, sigma: float) -> Array:
    """A blur whose cost does not grow with sigma, made on a coarser grid."""
    small = values
    for _ in range(_halvings(sigma, min(values.shape[:2]))):
        half = (small.shape[1] // 2, small.shape[0] // 2)
        small, sigma = cv2.resize(small, half, interpolation=cv2.INTER_LINEAR), sigma / 2
    return enlarge(blur(small, sigma), values)


def wide_blurs(planes: Array, sigma: float) -> Array:
    """`wide_blur` of each plane in a small stack. It is linear and of low rank, so two thin matrices do each axis."""
    height, width = planes.shape[-2:]
    halvings = _halvings(sigma, min(height, width))
    (gather_rows, spread_rows), (gather, spread) = (_wide_factors(n, sigma, halvings) for n in (height, width))
    coarse = gather_rows @ planes @ gather.T
    return spread_rows @ (coarse @ spread.T)


def _halvings(sigma: float, side: int) -> int:
    count = 0
    while sigma >= 3 * 2**count and side >> count >= 4:
        count += 1
    return count


@lru_cache(maxsize=64)
def _wide_factors(size: int, sigma: float, halvings: int) -> tuple[Array, Array]:
    """What halving and blurring make of each place along an axis, and what enlarging makes of the result."""
    gather: Array = np.eye(size, dtype=np.float32)
    for _ in range(halvings):
        gather = cv2.resize(gather, (size, len(gather) // 2), interpolation=cv2.INTER_LINEAR)
    narrower = sigma / 2**halvings
    gather = separable(gather, np.ones(1), cv2.getGaussianKernel(_span(narrower), narrower))
    return gather, cv2.resize(np.eye(len(gather), dtype=np.float32), gather.shape, interpolation=cv2.INTER_LINEAR)


def quantile(values: Array, share: float) -> float:
    """The value that this share of a sample lies under."""
    place = int(share * (values.size - 1))
    return float(np.partition(values, place, axis=None)[place])


def at_most(values: Array, side: int) -> Array:
    """The image, averaged down if need be so that neither side exceeds `side`."""
    return cv2.resize(values, fitting_size(values.shape, side), interpolation=cv2.INTER_AREA)


def fitting_size(shape: tuple[int, ...], side: int) -> list[int]:
    """The width and height that `at_most` gives."""
    factor = min(1.0, side / max(shape[:2]))
    return [max(min(length, 8), round(length * factor)) for length in shape[1::-1]]


def distance_from_median(columns: Array) -> Array:
    return np.linalg.norm(columns - np.median(columns, axis=1, keepdims=True), axis=0)


def texture_prior(columns: Array) -> Array:
    """Weights near 1 for ordinary columns, and down to 0.05 for the oddest."""
    distances = distance_from_median(columns)
    return np.exp(-3 * distances / (distances.max() or 1))


def long_runs(flags: Array, least: int) -> Array:
    """The flags that lie in a run of at least this many, which is odd."""
    return (
        cv2.morphologyEx(
            flags.view(np.uint8)[:, None], cv2.MORPH_OPEN, np.ones((least, 1), np.uint8), borderValue=(0,)
        )[:, 0]
        > 0
    )


def runs_of(flags: Array) -> list[list[int]]:
    """The start of each run of true flags, and the place after its end."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).tolist()
