"""A low-rank model of ordinary features, and how far others lie from it."""

from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import quantile

_ROUNDS = 3
# Directions with less than this share of a feature's variance are not modelled one by one.
_LEAST_VARIANCE = 0.1


class Ordinary(NamedTuple):
    """Ordinary features are `centre + scale * (a mix of the components, plus unit noise)`.

    The components are orthogonal rows; each one's length is the spread along it, beyond that noise.
    """

    centre: Array
    scale: Array
    components: Array

    def squared_distances(self, columns: Array) -> Array:
        """Squared Mahalanobis distances of the columns, with no system to solve."""
        squares = np.einsum("ij,ij->i", self.components, self.components)
        kept = (1 / np.sqrt(1 + squares) - 1) / np.maximum(squares, 1e-30)
        whitening = (np.eye(len(self.scale)) + (self.components.T * kept) @ self.components) / self.scale
        white = whitening.astype(columns.dtype) @ (columns - self.centre.astype(columns.dtype)[:, None])
        return np.einsum("ij,ij->j", white, white)


def fit_ordinary(sample: Array, share: float) -> tuple[Ordinary, float]:
    """Fit the most ordinary `share` of the columns. Also gives the median distance of them all."""
    sample = kept = sample.astype(np.float64)
    for _ in range(_ROUNDS):
        centre = kept.mean(axis=1)
        centred = kept - centre[:, None]
        covariance = centred @ centred.T / kept.shape[1]
        scale = np.sqrt(_LEAST_VARIANCE * covariance.diagonal() + 1)
        variances, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
        strong = variances > 0.3
        model = Ordinary(centre, scale, (vectors[:, strong] * np.sqrt(variances[strong])).T[::-1])
        distances = model.squared_distances(sample)
        kept = sample[:, distances <= quantile(distances, share)]
    # On a surface more even than the features' least changes, the median would make a trifle look large.
    return model, float(np.sqrt(max(quantile(distances, 0.5), 2.0)))


def distance_map(model: Ordinary, features: Array) -> Array:
    return np.sqrt(model.squared_distances(features.reshape(len(features), -1))).reshape(features.shape[1:])


def oddness(features: Array, places: Array) -> Array:
    """How odd each cell is among the image's own cells at `places`; about 1 for a typical one."""
    model, typical = fit_ordinary(features.reshape(len(features), -1)[:, places[:: len(places) // 1500 + 1]], 0.6)
    return distance_map(model, features) / np.float32(typical)
