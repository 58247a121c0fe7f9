"""Shrink singular values without a full SVD."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from flawmap._arrays import Array

FIRST_SIZE = 16
_SPARE = 3
_LANES = 4  # BLAS multiplies fastest by a number of columns that fills its registers.
_GRAM_SHARE = 5  # Once a fifth of the singular values are wanted, it is quicker to take them all.


def adjoint(matrix: Array) -> Array:
    return matrix.conj().T


def in_double(matrix: Array) -> Array:
    return matrix.astype(np.result_type(matrix, np.float64), copy=False)


class Factors(NamedTuple):
    """A matrix held as `left @ right`."""

    left: Array
    right: Array

    def svd(self, least: float = 0.0) -> tuple[Array, Array, Array]:
        """Its thin SVD, without the singular values up to `least`."""
        basis, triangle = np.linalg.qr(in_double(adjoint(self.right)))
        left = self.left @ adjoint(triangle)
        # Two rounds of whitening give a basis that is orthonormal to rounding, far faster than a QR.
        for _ in range(2):
            whitening, inverse = _whitening(gram(left))
            left, basis = left @ whitening, basis @ adjoint(inverse)
        u, s, vt = np.linalg.svd(adjoint(basis), full_matrices=False)
        rank = int((s > least).sum())
        return left @ u[:, :rank], s[:rank], vt[:rank]


class Target(Protocol):
    """A tall matrix T that may never be held whole. Each round, one of these may be asked of it, once."""

    def sketch(self, basis: Array) -> tuple[Array, Array, Array]:
        """`P = T @ basis`, `P' @ T` and `P' @ P`."""

    def whole(self) -> Array:
        """T itself."""


class Held(NamedTuple):
    """A target that is at hand."""

    matrix: Array

    def sketch(self, basis: Array) -> tuple[Array, Array, Array]:
        product = self.matrix @ basis.astype(self.matrix.dtype)
        return product, adjoint(product) @ self.matrix, gram(product)

    def whole(self) -> Array:
        return self.matrix


def _whitening(gram: Array) -> tuple[Array, Array]:
    """T that makes `P @ T` orthonormal, and its inverse, from `P' @ P`. Dependent directions are dropped."""
    lengths = np.sqrt(gram.diagonal().real)
    lengths = np.where(lengths > 0, lengths, 1)
    squares, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    kept = squares > 1e-13
    roots, vectors = np.sqrt(squares[kept]), vectors[:, kept]
    return vectors / roots / lengths[:, None], adjoint(vectors * roots * lengths[:, None])


def gram(matrix: Array) -> Array:
    """`matrix' @ matrix`, always in double precision: single would lose the small singular values."""
    blocks = (in_double(matrix[start : start + 4096]) for start in range(0, len(matrix), 4096))
    return sum(adjoint(block) @ block for block in blocks)  # type: ignore[return-value]


def right_singular(matrix: Array) -> tuple[Array, Array]:
    """The singular values of a tall matrix, largest first and never quite zero, and their right vectors in columns."""
    squares, vectors = np.linalg.eigh(gram(matrix))
    return np.sqrt(np.maximum(squares[::-1], 1e-300)), np.ascontiguousarray(vectors[:, ::-1])


def room_for(rank: int, before: int, size: int) -> int:
    """How many directions to follow next, if the rank has gone from `before` to `rank` with `size` followed."""
    if rank >= size - 1:
        return 2 * size
    return -(-(rank + _SPARE + 2 * max(rank - before, 0)) // _LANES) * _LANES


def widened(basis: Array, size: int, random: np.random.Generator) -> Array:
    """Exactly `size` columns: those of a nearly orthonormal basis, then random ones across it."""
    if size <= basis.shape[1]:
        return basis[:, :size]
    fresh = random.standard_normal((len(basis), size - basis.shape[1])) / np.sqrt(len(basis))
    return np.hstack([basis, fresh - basis @ (adjoint(basis) @ fresh)])


class Shrinker:
    """Applies a shrinkage to the singular values of a tall matrix that changes little between calls.

    While the rank is low, it takes one step of subspace iteration from the last call's singular
    vectors and a few spare ones. Otherwise it takes every eigenvector of the Gram matrix.

    Attributes:
        values: The last call's shrunk values that are not zero.
        cut_short: Whether there may be more such values than it found.
    """

    def __init__(self, columns: int, most: int | None = None) -> None:
        self._random = np.random.default_rng(0)
        self._basis = np.zeros((columns, 0))
        self._most = most or columns
        self._size = FIRST_SIZE
        self.values, self.cut_short = np.zeros(0), False

    def __call__(self, target: Target, shrink: Callable[[Array], Array]) -> Factors:
        size = min(self._size, self._most + _SPARE)
        if _GRAM_SHARE * size < len(self._basis):
            product, back, squares = target.sketch(widened(self._basis, size, self._random))
            whitening, _ = _whitening(squares)
            rows = adjoint(adjoint(whitening) @ back)
            values, turn = right_singular(rows)
            # Values near rounding give vectors of any length.
            vectors = rows @ turn
            vectors /= np.maximum(np.linalg.norm(vectors, axis=0), 1e-300)
            mixing = whitening @ turn * values
            # One step finds only some of the new directions, so many new ones hint at more.
            trusted = min(size - 2, len(self.values) + max(_SPARE, len(self.values) // 8) if len(self.values) else size)
        else:
            product = target.whole()
            values, vectors = right_singular(product)
            mixing, trusted = vectors, len(values)
        shrunk = shrink(values)[: self._most]
        rank = int(np.flatnonzero(shrunk).max(initial=-1)) + 1
        self.cut_short = trusted < rank < self._most
        self._size = room_for(rank, len(self.values), size)
        self._basis, self.values = vectors, shrunk[:rank]
        left = product @ (mixing[:, :rank] * (self.values / values[:rank])).astype(product.dtype)
        return Factors(left, np.ascontiguousarray(adjoint(vectors[:, :rank]), product.dtype))


def leading_values(matrix: Array, count: int) -> tuple[Array, Array]:
    """Estimates of the largest singular values, and their right vectors in columns."""
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], min(count, *matrix.shape)))
    for _ in range(2):
        basis, squares, _ = np.linalg.svd(adjoint(Held(matrix).sketch(basis)[1]), full_matrices=False)
    return np.sqrt(squares), basis
