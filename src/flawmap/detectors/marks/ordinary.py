"""A low-rank model of ordinary features, and how far others lie from it."""

from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import quantile

_ROUNDS = 3  # Of fitting, and dropping the oddest columns. Each leaves less of a defect in the model.
_ORDINARY_SHARE = 0.6  # Of an image's cells. Lower withstands broader defects, but makes more sound texture odd.
_MOST_CELLS = 1500  # In the sample that is fitted: about a hundred for each feature, at a bounded cost.
_LEAST_VARIANCE = 0.1  # Of each feature's variance, taken as noise, so that no direction is trusted to be very narrow.
_LEAST_COMPONENT = 0.3  # Of the noise's variance. Weaker directions change distances little, and are left out.
_LEAST_TYPICAL = 2.0  # A floor on the median squared distance. Without it, any trifle on a very even surface is odd.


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
        strong = variances > _LEAST_COMPONENT
        model = Ordinary(centre, scale, (vectors[:, strong] * np.sqrt(variances[strong])).T[::-1])
        distances = model.squared_distances(sample)
        kept = sample.compress(distances <= quantile(distances, share), axis=1)
    return model, float(np.sqrt(max(quantile(distances, 0.5), _LEAST_TYPICAL)))


def distance_map(model: Ordinary, features: Array) -> Array:
    return np.sqrt(model.squared_distances(features.reshape(len(features), -1))).reshape(features.shape[1:])


def oddness(features: Array, places: Array) -> Array:
    """How odd each cell is among the image's own cells at `places`; about 1 for a typical one."""
    sample = features.reshape(len(features), -1).take(places[:: len(places) // _MOST_CELLS + 1], axis=1)
    model, typical = fit_ordinary(sample, _ORDINARY_SHARE)
    return distance_map(model, features) / np.float32(typical)
