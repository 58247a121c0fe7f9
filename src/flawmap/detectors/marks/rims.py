"""Measure regions along their rims."""

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap._jit import IndexRows, Indices, Mask, PlaneWindow, Sums, pixel_loop
from flawmap.imaging.regions import Regions

_SQUARE = np.ones((3, 3), np.uint8)


def on_rims(regions: Regions, mask: Array, coarse: Array) -> tuple[Array, Array]:
    """The share of each region's pixels that touch the mask's outside, and their mean in a plane of half the size."""
    # Compiled loops check no bounds.
    assert mask.shape == regions.shape == (2 * coarse.shape[0], 2 * coarse.shape[1])
    counts, sums = np.zeros((2, regions.count))
    _add_rims(regions.runs.spans, regions.owners, cv2.erode(mask, _SQUARE), coarse, counts, sums)
    return counts / regions.areas, sums / np.maximum(counts, 1)


@pixel_loop
def _add_rims(spans: IndexRows, owners: Indices, inner: Mask, coarse: PlaneWindow, counts: Sums, sums: Sums) -> None:
    height, width = coarse.shape
    for run in range(len(owners)):
        y, count, total = spans[run, 0], 0, 0.0
        # Each pixel lies between two coarse ones, three times as near to the first.
        near, far = np.uintp(y >> 1), np.uintp(min(max((y >> 1) + 2 * (y & 1) - 1, 0), height - 1))
        for x in range(spans[run, 1], spans[run, 2]):
            if not inner[y, np.uintp(x)]:
                own, other = np.uintp(x >> 1), np.uintp(min(max((x >> 1) + 2 * (x & 1) - 1, 0), width - 1))
                total += 9 * coarse[near, own] + 3 * (coarse[near, other] + coarse[far, own]) + coarse[far, other]
                count += 1
        counts[owners[run]] += count
        sums[owners[run]] += total / 16
