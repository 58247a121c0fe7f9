"""Smooth surfaces of low rank: tensor-product cubic B-splines, fitted by weighted least squares."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from flawmap._arrays import Array

_REACH = 3


def basis(size: int, intervals: int, degree: int = 3) -> Array:
    """Uniform B-splines at the centres of `size` pixels, one spline a column."""
    x = (np.arange(size)[:, None] + 0.5) * (intervals / size) - np.arange(-degree, intervals + degree)
    values = ((x >= 0) & (x < 1)).astype(np.float64)
    for order in range(1, degree + 1):
        x = x[:, :-1]
        values = (x * values[:, :-1] + (order + 1 - x) * values[:, 1:]) / order
    return values


def difference_penalty(count: int, order: int) -> Array:
    differences = np.diff(np.eye(count), order, axis=0)
    return differences.T @ differences


class _Axis:
    """One axis's basis, with each spline's products with its neighbours: index (spline, offset)."""

    def __init__(self, size: int, span: float) -> None:
        self.basis = basis(size, max(1, round(size / span)))
        self.fine = basis(4 * size, max(1, round(size / span))).astype(np.float32)
        self.count = self.basis.shape[1]
        self.own, offset = np.divmod(np.arange(self.count * (2 * _REACH + 1)), 2 * _REACH + 1)
        self.other = self.own + offset - _REACH
        real = (self.other >= 0) & (self.other < self.count)
        self.own, self.other = self.own[real], self.other[real]
        # A product is the same both ways round, so each is formed once. `pair` gives its number.
        pairs, self.pair = np.unique(np.sort([self.own, self.other], axis=0), axis=1, return_inverse=True)
        self.products = self.basis[:, pairs[0]] * self.basis[:, pairs[1]]
        self.penalties = [difference_penalty(self.count, order)[*pairs] for order in range(4)]


class SplineFit:
    """Fits surfaces on one grid. The normal equations are banded, so the cost follows the grid's area."""

    def __init__(self, shape: tuple[int, ...], span: float) -> None:
        self._rows, self._columns = rows, columns = _Axis(shape[0], span), _Axis(shape[1], span)
        # Numbering along the shorter axis first keeps the band narrow.
        self._order = "C" if columns.count <= rows.count else "F"
        down, across = (columns.count, 1) if self._order == "C" else (1, rows.count)
        own = rows.own[:, None] * down + columns.own * across
        apart = (rows.other[:, None] * down + columns.other * across - own).ravel()
        lower = np.flatnonzero(apart >= 0)
        self._band_shape = (rows.count * columns.count, int(apart.max()) + 1)
        self._places = np.ravel_multi_index((own.ravel()[lower], apart[lower]), self._band_shape)
        self._entries = (rows.pair.reshape(-1, 1) * columns.products.shape[1] + columns.pair.ravel()).ravel()[lower]
        self._roughness = np.array(
            [
                (
                    np.outer(rows.penalties[n], columns.penalties[0])
                    + np.outer(rows.penalties[0], columns.penalties[n])
                ).ravel()
                for n in (1, 2, 3)
            ]
        )

    def __call__(self, values: Array, weights: Array, stiffness: Array) -> Array:
        """The coefficients that minimise weighted squared error plus penalties on its first three differences."""
        return self.for_each(values, weights)(stiffness)

    def for_each(self, values: Array, weights: Array) -> Callable[[Array], Array]:
        """The same, as a function of the stiffness alone."""
        rows, columns, flipped = self._rows, self._columns, self._order == "F"
        normal = (rows.products.T @ weights @ columns.products).ravel()
        right = rows.basis.T @ (weights * values) @ columns.basis

        def solve(stiffness: Array) -> Array:
            band = np.zeros(self._band_shape)
            band.ravel()[self._places] = (normal + stiffness @ self._roughness).take(self._entries)
            _, solution, _ = lapack.dpbsv(band.T, (right.T if flipped else right).ravel(), lower=1, overwrite_ab=1)
            return solution.reshape(right.T.shape).T if flipped else solution.reshape(right.shape)

        return solve

    def surface(self, coefficients: Array) -> Array:
        return (self._rows.basis @ coefficients @ self._columns.basis.T).astype(np.float32)

    def fine_surface(self, coefficients: Array) -> Array:
        """The surface on a grid four times as fine. Interpolating would flatten it at the borders."""
        return self._rows.fine @ coefficients.astype(np.float32) @ self._columns.fine.T


spline_fit = lru_cache(maxsize=32)(SplineFit)
