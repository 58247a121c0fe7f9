"""Adaptive SLIC superpixels (SLICO), and sums over them."""

from collections.abc import Iterable

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.papers import _slic
from flawmap.imaging.filters import stretch

_ROUNDS = 4


def slico(grey: Array, count: int) -> Array:
    """Label about `count` connected regions that follow the image's edges, numbered from 0 in row order."""
    height, width = grey.shape
    side = max(1.0, np.sqrt(grey.size / count))
    rows = int(np.clip(round(height / side), 1, count))
    columns = int(np.clip(round(min(count, grey.size) / rows), 1, width))
    labels = _slic.cluster(np.ascontiguousarray(stretch(grey.astype(np.float32))), rows, columns, _ROUNDS)
    return _slic.connect(labels, grey.size // (2 * rows * columns))


def pool(labels: Array, planes: Iterable[Array]) -> Array:
    """Average C planes over the K superpixels, as C x K. A smaller plane is first stretched to size."""
    areas = np.bincount(labels.ravel())
    rows = []
    for plane in planes:
        rows.append(np.zeros(len(areas)))
        _slic.add_up(labels, cv2.resize(plane, labels.shape[::-1]), rows[-1])
    return np.array(rows) / areas


def layout(labels: Array) -> tuple[Array, Array, Array]:
    """Each superpixel's area and centre (K x 2), and the pairs (2 x N) that touch."""
    areas, centres, touching = _slic.layout(labels, int(labels.max()) + 1)
    return areas, centres, np.array(np.nonzero(touching))
