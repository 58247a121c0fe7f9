"""Shrink singular values without a full SVD."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.lowrank._blocks import row_blocks

_SPARE = 6


class Factors(NamedTuple):
    """A matrix held as `left @ right`."""

    left: Array
    right: Array

    def svd(self, least: float = 0.0) -> tuple[Array, Array, Array]:
        """Its thin SVD, without the singular values up to `least`."""
        basis, triangle = np.linalg.qr(self.right.T.astype(np.float64))
        left = self.left @ triangle.T
        # Two rounds of whitening give a basis that is orthonormal to rounding, far faster than a QR.
        for _ in range(2):
            whitening, inverse = _whitening(left.T @ left)
            left, basis = left @ whitening, basis @ inverse.T
        u, s, vt = np.linalg.svd(basis.T, full_matrices=False)
        rank = int((s > least).sum())
        return left @ u[:, :rank], s[:rank], vt[:rank]


def _whitening(gram: Array) -> tuple[Array, Array]:
    """T that makes `P @ T` orthonormal, and its inverse, from `P.T @ P`. Dependent directions are dropped."""
    lengths = np.sqrt(gram.diagonal())
    lengths = np.where(lengths > 0, lengths, 1)
    squares, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    kept = squares > 1e-13
    roots, vectors = np.sqrt(squares[kept]), vectors[:, kept]
    return vectors / roots / lengths[:, None], (vectors * roots * lengths[:, None]).T


def gram(matrix: Array) -> Array:
    """`matrix.T @ matrix`, always in double precision: single would lose the small singular values."""
    if matrix.dtype == np.float64:
        return matrix.T @ matrix
    return sum(gram(matrix[start : start + 4096].astype(np.float64)) for start in range(0, len(matrix), 4096))  # type: ignore[return-value]


class Shrinker:
    """Applies a shrinkage to the singular values of a tall matrix that changes little between calls.

    While the rank is low, it takes one step of subspace iteration from the last call's singular
    vectors and a few spare ones. Otherwise it takes every eigenvector of the Gram matrix.
    """

    def __init__(self, columns: int) -> None:
        self._random = np.random.default_rng(0)
        self._basis = np.zeros((columns, 0))
        self._size = 2 * _SPARE
        self.values = np.zeros(0)

    def __call__(self, matrix: Array, shrink: Callable[[Array], Array]) -> Factors:
        while 5 * self._size < matrix.shape[1]:
            product, mixing, values, vectors = self._iterate(matrix)
            shrunk = shrink(values)
            if np.count_nonzero(shrunk) < self._size - 1:
                rank = self._remember(shrunk, vectors)
                left = product @ (mixing[:, :rank] * shrunk[:rank]).astype(matrix.dtype)
                return Factors(left, np.ascontiguousarray(vectors[:, :rank].T, matrix.dtype))
            # Nearly every value passed, so there may be more beyond them.
            self._basis, self._size = vectors, 2 * self._size
        squares, vectors = np.linalg.eigh(gram(matrix))
        values, vectors = np.sqrt(np.maximum(squares[::-1], 1e-300)), vectors[:, ::-1]
        shrunk = shrink(values)
        rank = self._remember(shrunk, vectors)
        right = np.ascontiguousarray(vectors[:, :rank].T, matrix.dtype)
        return Factors(matrix @ (right.T * (shrunk / values)[:rank].astype(matrix.dtype)), right)

    def _remember(self, shrunk: Array, vectors: Array) -> int:
        rank = int(np.flatnonzero(shrunk).max(initial=-1)) + 1
        self._size = rank + _SPARE
        self._basis, self.values = vectors[:, : self._size], shrunk[:rank]
        return rank

    def _iterate(self, matrix: Array) -> tuple[Array, Array, Array, Array]:
        """P, M, s and V such that `matrix` is about `(P @ M * s) @ V.T`, from one pass over it."""
        basis = self._basis
        if (missing := self._size - basis.shape[1]) > 0:
            fresh = self._random.standard_normal((len(basis), missing))
            basis = np.hstack([basis, (fresh - basis @ (basis.T @ fresh)) / np.sqrt(len(basis))])
        basis = np.ascontiguousarray(basis, matrix.dtype)
        product = np.empty((len(matrix), basis.shape[1]), matrix.dtype)

        def both_ways(rows: slice) -> Array:
            return np.matmul(matrix[rows], basis, out=product[rows]).T @ matrix[rows]

        back = reduce(np.add, map(both_ways, row_blocks(matrix.shape)))
        whitening, _ = _whitening(gram(product))
        vectors, values, turn = np.linalg.svd(back.T @ whitening, full_matrices=False)
        return product, whitening @ turn.T, values, vectors


def leading_values(matrix: Array, count: int) -> tuple[Array, Array]:
    """Estimates of the largest singular values, and their right vectors in columns."""
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], min(count, *matrix.shape)))
    for _ in range(2):
        basis, squares, _ = np.linalg.svd(((matrix @ basis.astype(matrix.dtype)).T @ matrix).T, full_matrices=False)
    return np.sqrt(squares), basis
