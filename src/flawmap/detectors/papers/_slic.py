"""Compiled loops behind `superpixels`. Unsigned indices let the inner loops vectorise."""

import numpy as np

from flawmap._arrays import Array
from flawmap._jit import kernel

# A cluster's squared grey range never counts as less than this, or noise would shred flat areas.
_LEAST_RANGE = 0.01


@kernel
def cluster(grey: Array, rows: int, columns: int, rounds: int) -> Array:
    height, width = grey.shape
    tall, wide = height / rows, width / columns
    count = rows * columns
    labels = np.empty((height, width), np.int32)
    for y in range(height):
        for x in range(width):
            labels[y, x] = int(y / tall) * columns + int(x / wide)
    nearest = np.empty((height, width), np.float32)
    spread = np.full(count, _LEAST_RANGE, np.float32)
    per_area = np.float32(1 / (tall * wide))
    for turn in range(rounds):
        sums = _run_sums(grey, labels, count)
        nearest[:] = np.inf
        for k in range(count):
            area, row, column, level, lowest, highest = sums[k]
            if area == 0:
                continue
            cy, cx, mean = np.float32(row / area), np.float32(column / area), np.float32(level / area)
            if turn > 0:
                spread[k] = max(_LEAST_RANGE, (highest - mean) ** 2, (mean - lowest) ** 2)
            per_spread = np.float32(1) / spread[k]
            left, right = np.uint64(max(0, cx - wide)), np.uint64(min(width, cx + wide + 2))
            for y in range(int(max(0, cy - tall)), int(min(height, cy + tall + 2))):
                dy = np.float32(y) - cy
                for u in range(left, right):
                    dx, dg = np.float32(np.int32(u)) - cx, grey[y, u] - mean
                    distance = (dx * dx + dy * dy) * per_area + dg * dg * per_spread
                    best = nearest[y, u]
                    labels[y, u] = np.int32(k) if distance < best else labels[y, u]
                    nearest[y, u] = min(distance, best)
    return labels


@kernel
def _run_sums(grey: Array, labels: Array, count: int) -> Array:
    """For each label: area, sums of y, x and grey, lowest and highest grey. Adds a run of pixels at a time."""
    height, width = grey.shape
    sums = np.zeros((count, 6))
    sums[:, 4] = np.inf
    for y in range(height):
        x = np.uint64(0)
        while x < width:
            k, start = labels[y, x], x
            total, lowest, highest = np.float32(0), grey[y, x], grey[y, x]
            while x < width and labels[y, x] == k:
                total += grey[y, x]
                lowest, highest = min(lowest, grey[y, x]), max(highest, grey[y, x])
                x += np.uint64(1)
            run = float(x - start)
            sums[k, 0] += run
            sums[k, 1] += run * y
            sums[k, 2] += run * (start + (run - 1) / 2)
            sums[k, 3] += total
            sums[k, 4], sums[k, 5] = min(sums[k, 4], lowest), max(sums[k, 5], highest)
    return sums


@kernel
def _root(parent: Array, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def connect(labels: Array, least: int) -> Array:
    """Give each connected piece its own number; a piece under `least` pixels joins an earlier neighbour."""
    height, width = labels.shape
    runs = np.empty((height, width), np.int32)
    parent = np.empty(labels.size, np.int32)
    area = np.empty(labels.size, np.int32)
    neighbour = np.empty(labels.size, np.int32)
    run = -1
    for y in range(height):
        for x in range(width):
            starts = x == 0 or labels[y, x] != labels[y, x - 1]
            if starts:
                run += 1
                parent[run], area[run] = run, 0
                neighbour[run] = run - 1 if x > 0 else runs[y - 1, 0] if y > 0 else -1
            runs[y, x] = run
            area[run] += 1
            if y > 0 and (starts or runs[y - 1, x] != runs[y - 1, x - 1]) and labels[y - 1, x] == labels[y, x]:
                one, other = _root(parent, run), _root(parent, runs[y - 1, x] + 0)
                parent[max(one, other)] = min(one, other)
    for piece in range(run + 1):
        if parent[piece] != piece:
            area[_root(parent, piece)] += area[piece]
    number = np.empty(run + 1, np.int32)
    count = 0
    for piece in range(run + 1):
        if parent[piece] != piece:
            number[piece] = number[parent[piece]]
        elif area[piece] < least and neighbour[piece] >= 0:
            number[piece] = number[neighbour[piece]]
        else:
            number[piece] = count
            count += 1
    for y in range(height):
        for x in range(width):
            runs[y, x] = number[runs[y, x]]
    return runs


@kernel
def add_up(labels: Array, plane: Array, sums: Array) -> None:
    # Two rows at a time, so that one sum does not wait for the one before.
    height, width = labels.shape
    half = (height + 1) // 2
    for y in range(half):
        for x in range(width):
            sums[np.uint64(labels[y, x])] += plane[y, x]
            if y + half < height:
                sums[np.uint64(labels[y + half, x])] += plane[y + half, x]


@kernel
def layout(labels: Array, count: int) -> tuple[Array, Array, Array]:
    areas = np.zeros(count)
    centres = np.zeros((count, 2))
    touching = np.zeros((count, count), np.bool_)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            k = labels[y, x]
            areas[k] += 1
            centres[k, 0] += x
            centres[k, 1] += y
            for other in (labels[max(y - 1, 0), x], labels[y, max(x - 1, 0)]):
                if other != k:
                    touching[min(k, other), max(k, other)] = True
    return areas, centres / areas.reshape(-1, 1), touching
