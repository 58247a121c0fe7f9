"""Penalties: immutable objects with a `value` and a `prox`.

`prox(x, step)` returns the z that minimises `step * value(z) + |z - x|^2 / 2`.
"""

from abc import ABC, abstractmethod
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
        return x * (np.maximum(lengths - step * self.weight, 0) / np.where(lengths > 0, lengths, 1))


@dataclass(frozen=True, eq=False)
class Power:
    """The sum of `weight * |x|^p` for 0 < p <= 1. On singular values it is the weighted Schatten-p norm."""

    p: float
    weight: float | Array = 1.0

    def value(self, x: Array) -> float:
        return float((self.weight * np.abs(x) ** self.p).sum())

    def prox(self, x: Array, step: float) -> Array:
        """Generalised soft thresholding."""
        if self.p == 1:
            return L1(self.weight).prox(x, step)
        p, pull, size = self.p, step * self.weight, np.abs(x)
        jump = (2 * pull * (1 - p)) ** (1 / (2 - p))
        kept = size > jump * (2 - p) / (2 - 2 * p)
        z = size = np.where(kept, size, 1.0)
        for _ in range(20):
            z = size - kept * pull * p * z ** (p - 1)
        return np.copysign(z * kept, x)


@dataclass(frozen=True)
class Concave(ABC):
    """A penalty that starts like `|x|` and levels off beyond `knee`, so that large values are not shrunk."""

    knee: float = 1.0

    @abstractmethod
    def _curve(self, t: Array) -> Array:
        """The penalty at `t` knees from zero, in knees."""

    @abstractmethod
    def _slope(self, t: Array) -> Array:
        """Its derivative, which is 1 at zero."""

    def value(self, x: Array) -> float:
        return float(self.knee * self._curve(np.abs(x) / self.knee).sum())

    def slope(self, x: Array) -> Array:
        """The weights of the l1 penalty that touches this one at x."""
        return self._slope(np.abs(x) / self.knee)

    def prox(self, x: Array, step: float) -> Array:
        # Reweighting from above and from below finds the two outer local minima, and one of them is lowest.
        size = np.abs(x)
        z = np.stack([size, np.zeros_like(size)])
        for _ in range(500):
            z, before = np.maximum(size - step * self.slope(z), 0), z
            if np.abs(z - before).max() <= 1e-12 * self.knee:
                break
        costs = (z - size) ** 2 / 2 + step * self.knee * self._curve(z / self.knee)
        return np.copysign(np.where(costs[0] < costs[1], z[0], z[1]), x)


@dataclass(frozen=True)
class Gamma(Concave):
    """`t / (1 + t)`. On singular values it is the gamma rank function."""

    def _curve(self, t: Array) -> Array:
        return t / (1 + t)

    def _slope(self, t: Array) -> Array:
        return 1 / (1 + t) ** 2


@dataclass(frozen=True)
class Lp(Concave):
    """`((1 + t)^p - 1) / p`. The offset keeps the slope finite at zero, which a bare `t^p` does not."""

    p: float = 0.5

    def _curve(self, t: Array) -> Array:
        return ((1 + t) ** self.p - 1) / self.p

    def _slope(self, t: Array) -> Array:
        return 1 / (1 + t) ** (1 - self.p)


@dataclass(frozen=True)
class Log(Concave):
    """`log(1 + t)`."""

    def _curve(self, t: Array) -> Array:
        return np.log1p(t)

    def _slope(self, t: Array) -> Array:
        return 1 / (1 + t)


@dataclass(frozen=True)
class Etp(Concave):
    """The exponential-type penalty, `1 - exp(-t)`."""

    def _curve(self, t: Array) -> Array:
        return -np.expm1(-t)

    def _slope(self, t: Array) -> Array:
        return np.exp(-np.minimum(t, 80))


@dataclass(frozen=True)
class Scad(Concave):
    """Smoothly clipped absolute deviation: straight up to one knee, flat from `a` knees."""

    a: float = 3.7

    def _curve(self, t: Array) -> Array:
        t = np.minimum(t, self.a)
        return t - np.maximum(t - 1, 0) ** 2 / (2 * (self.a - 1))

    def _slope(self, t: Array) -> Array:
        return np.clip((self.a - t) / (self.a - 1), 0, 1)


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
