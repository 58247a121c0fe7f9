"""The graph over superpixels, and DLMD's smoothing of a score over it."""

import numpy as np

from flawmap._arrays import Array
from flawmap.lowrank.penalties import GraphSmoothness

# In units of the image's longer side.
_SPATIAL_SIGMA = 0.25
# The weight between identical neighbours. At 1, thin defects are smoothed into their surroundings.
_TIE = 0.6


def laplacian(features: Array, centres: Array, pairs: Array) -> Array:
    """Equation A2-2. Touching superpixels are tied by how near and how alike they are."""
    one, other = pairs
    apart = ((centres[one] - centres[other]) ** 2).sum(axis=1)
    unlike = ((features[:, one] - features[:, other]) ** 2).sum(axis=0)
    usual = unlike.sum() / max(len(unlike), 1) or 1.0
    weights = _TIE * np.exp(-apart / (2 * _SPATIAL_SIGMA**2) - unlike / (2 * usual))
    matrix = np.zeros((len(centres), len(centres)))
    matrix[one, other] = matrix[other, one] = -weights
    np.fill_diagonal(matrix, -matrix.sum(axis=1))
    return matrix


def enhance(foreground: Array, background: Array, graph: Array) -> Array:
    """Equation 7: scores drawn to 1 by the foreground, to 0 by the background, and together by the graph."""
    return GraphSmoothness(graph).anchored(foreground, foreground + background + 1e-9)
