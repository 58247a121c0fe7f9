"""Linear systems with a graph Laplacian, whose entries lie near the diagonal when nodes come in order."""

import numpy as np

from flawmap._arrays import Array
from flawmap._jit import kernel


@kernel
def lower_band(matrix: Array) -> Array:
    """Row i holds `matrix[i, i - reach : i + 1]`, where nothing lies further than `reach` from the diagonal."""
    size = len(matrix)
    reach = 0
    for i in range(size):
        for j in range(i - reach):
            if matrix[i, j] != 0:
                reach = i - j
                break
    band = np.zeros((size, reach + 1))
    for i in range(size):
        for j in range(max(0, i - reach), i + 1):
            band[i, j - i + reach] = matrix[i, j]
    return band


@kernel
def _cholesky(band: Array, scale: float, diagonal: Array) -> Array:
    """The factor in the same layout, with the reciprocal of each diagonal entry."""
    size, reach = band.shape[0], band.shape[1] - 1
    factor = np.zeros_like(band)
    for i in range(size):
        first = 0
        while first < reach and band[i, first] == 0:
            first += 1
        for k in range(first, reach + 1):
            j = i - reach + k
            total = scale * band[i, k]
            for n in range(np.uint64(first), np.uint64(k)):
                total -= factor[i, n] * factor[j, n + np.uint64(reach - k)]
            factor[i, k] = total * factor[j, reach] if k < reach else 1 / np.sqrt(total + diagonal[i])
    return factor


@kernel
def solve(band: Array, scale: float, diagonal: Array, rows: Array) -> Array:
    """`rows @ inverse(diag(diagonal) + scale * matrix)`, for a matrix given by its `lower_band`."""
    factor = _cholesky(band, scale, diagonal)
    size, reach, count = band.shape[0], band.shape[1] - 1, len(rows)
    # A node's values lie side by side, padded to whole vector registers.
    lanes = (count + 3) // 4 * 4
    x = np.zeros((size, lanes))
    own = np.zeros(lanes)
    # Most of the factor is fill-in, which fades fast once the diagonal dominates.
    negligible = 1e-11 / factor[:, reach].max()
    for i in range(size):
        for c in range(count):
            own[c] = rows[c, i]
        for k in range(reach):
            entry, j = factor[i, k], np.uint64(i - reach + k)
            if abs(entry) > negligible:
                for c in range(lanes):
                    own[c] -= entry * x[j, c]
        for c in range(lanes):
            x[i, c] = own[c] * factor[i, reach]
    solution = np.empty((count, size))
    for i in range(size - 1, -1, -1):
        for c in range(lanes):
            own[c] = x[i, c] * factor[i, reach]
        for k in range(reach):
            entry, j = factor[i, k], np.uint64(i - reach + k)
            if abs(entry) > negligible:
                for c in range(lanes):
                    x[j, c] -= entry * own[c]
        for c in range(count):
            solution[c, i] = own[c]
    return solution
