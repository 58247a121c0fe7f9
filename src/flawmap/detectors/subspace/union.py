"""A union of low-rank subspaces. What the nearest one cannot rebuild of a token is its residual."""

from typing import NamedTuple, Self

import numpy as np

from flawmap._arrays import Array

_GROUPS, _RANK = 32, 24  # More of either fits good images better, and defects too.
_TOKENS_A_DIRECTION = 6  # Fewer would fit a group's noise.
_FEATURES_A_DIRECTION = 8  # The subspaces must stay far thinner than the space.
_ROUNDS = 6  # Of k-means. The subspaces forgive rough groups.


def nearest(vectors: Array, centres: Array) -> Array:
    return np.argmin(np.square(centres).sum(axis=1) - 2 * vectors @ centres.T, axis=1)


def k_means(vectors: Array, count: int, random: np.random.Generator) -> Array:
    """The centres of at most `count` groups, none of them empty."""
    centres = vectors[random.choice(len(vectors), count, replace=False)]
    for _ in range(_ROUNDS):
        members = np.eye(len(centres), dtype=np.float32)[nearest(vectors, centres)]
        members = members[:, members.any(axis=0)]
        centres = members.T @ vectors / members.sum(axis=0)[:, None]
    return centres


class Union(NamedTuple):
    """`centres` is groups x features. `bases` is groups x rank x features, each row of unit length or zero."""

    centres: Array
    bases: Array

    @classmethod
    def fit(cls, vectors: Array, random: np.random.Generator) -> Self:
        rank = min(_RANK, vectors.shape[1] // _FEATURES_A_DIRECTION)
        centres = k_means(vectors, int(np.clip(len(vectors) // (rank * _TOKENS_A_DIRECTION), 1, _GROUPS)), random)
        owners, bases = nearest(vectors, centres), np.zeros((len(centres), rank, vectors.shape[1]), np.float32)
        for group, centre in enumerate(centres):
            members = vectors[owners == group] - centre
            if own := min(rank, len(members) // _TOKENS_A_DIRECTION):
                bases[group, :own] = _leading_directions(members, own, random)
        return cls(centres, bases)

    def residuals(self, vectors: Array) -> Array:
        """The least squared distance from a subspace."""
        along = (vectors @ self.bases.reshape(-1, vectors.shape[1]).T).reshape(len(vectors), *self.bases.shape[:2])
        along -= np.einsum("grf,gf->gr", self.bases, self.centres)
        apart = np.square(self.centres).sum(axis=1) - 2 * vectors @ self.centres.T
        return (apart - np.einsum("ngr,ngr->ng", along, along)).min(axis=1) + np.einsum("nf,nf->n", vectors, vectors)


def _leading_directions(rows: Array, rank: int, random: np.random.Generator) -> Array:
    """By subspace iteration: a full SVD of every group would be most of a calibration."""
    basis = random.standard_normal((rows.shape[1], rank + 8), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    inside = rows @ basis
    return (basis @ np.linalg.eigh(inside.T @ inside)[1][:, ::-1][:, :rank]).T
