"""Penalties: immutable objects with a `value` and a `prox`.

`prox(x, step)` returns the z that minimises `step * value(z) + |z - x|^2 / 2`.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from flawmap._arrays import Array
from flawmap.lowrank import _graph

_TINY = np.finfo(np.float64).tiny


class Penalty(Protocol):
    def value(self, x: Array) -> float:
        """The penalty at x."""

    def prox(self, x: Array, step: float) -> Array:
        """The minimiser of `step * value(z) + |z - x|^2 / 2`."""


@dataclass(frozen=True, eq=False)
class L1:
    """The sum of `weight * |x|`. The weight is one number, or one for each entry."""

    weight: float | Array = 1.0

    def value(self, x: Array) -> float:
        return float((self.weight * np.abs(x)).sum())

    def prox(self, x: Array, step: float) -> Array:
        limit = step * self.weight
        return x - np.clip(x, -limit, limit)


@dataclass(frozen=True, eq=False)
class L21:
    """The sum of `weight * length` over the columns. The weight is one number, or one for each column."""

    weight: float | Array = 1.0

    def value(self, x: Array) -> float:
        return float((self.weight * np.linalg.norm(x, axis=0)).sum())

    def prox(self, x: Array, step: float) -> Array:
        lengths = np.sqrt(np.einsum("ij,ij->j", x, x))
        return x * (np.maximum(lengths - step * self.weight, 0) / (lengths + _TINY))


@dataclass(frozen=True)
class InverseWeighted:
    """DLMD's weighted l1: each value has the weight `sum(|x|) / |x|`, so large values shrink least.

    `prox` takes the weights from its argument and then holds them fixed, as the paper does.
    """

    def value(self, x: Array) -> float:
        return float(np.count_nonzero(x) * np.abs(x).sum())

    def prox(self, x: Array, step: float) -> Array:
        size = np.abs(x)
        return np.copysign(np.maximum(size - step * size.sum() / (size + 1e-12), 0), x)


@dataclass(frozen=True)
class Spectral:
    """A scalar penalty on the singular values, largest first. `Spectral(L1())` is the nuclear norm."""

    scalar: Penalty

    def value(self, x: Array) -> float:
        return self.scalar.value(np.linalg.svd(x, compute_uv=False))

    def prox(self, x: Array, step: float) -> Array:
        if x.shape[0] > x.shape[1]:
            return self.prox(x.T, step).T
        # The small Gram matrix has the same singular vectors, at a third of an SVD's cost.
        squares, vectors, _ = lapack.dsyevd(x @ x.T)
        values = np.sqrt(np.maximum(squares[::-1], _TINY))
        kept = self.scalar.prox(values, step) / values
        return (vectors * kept[::-1]) @ vectors.T @ x


class GraphSmoothness:
    """`weight * trace(x @ laplacian @ x.T)`: small when columns that are neighbours in a graph agree."""

    def __init__(self, laplacian: Array, weight: float = 1.0) -> None:
        self._weighted = weight * np.asarray(laplacian, np.float64)
        self._band = _graph.lower_band(self._weighted)

    def value(self, x: Array) -> float:
        return float(np.vdot(x @ self._weighted, x))

    def prox(self, x: Array, step: float) -> Array:
        return _graph.solve(self._band, 2 * step, np.ones(len(self._band)), x)

    def anchored(self, pull: Array, stiffness: Array) -> Array:
        """The vector z that solves `(diag(stiffness) + 2 weight laplacian) z = pull`."""
        return _graph.solve(self._band, 2.0, stiffness, pull[None])[0]
