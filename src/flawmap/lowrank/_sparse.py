"""The sparse side of `X = L + S`: its step, the multiplier's step and the residual, in one pass."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numba import types
from numba.extending import overload

from flawmap._arrays import Array
from flawmap._jit import kernel
from flawmap.lowrank._blocks import Passes
from flawmap.lowrank._svd import Factors, adjoint, gram
from flawmap.lowrank.penalties import Concave

T = TypeVar("T")
Blocks = Iterator[tuple[slice, Array]]
Limits = Callable[[slice, Array], Array]


@dataclass(frozen=True, eq=False)
class Loss:
    """`lam` times the l1 norm, a concave penalty that reweights it each round, or the l2,1 norm."""

    lam: float | Array
    concave: Concave | None = None
    by_columns: bool = False


class Remainder:
    """The low-rank step's target, `X - S + Y / mu`. Of its parts only X and the multiplier Y / mu are stored.

    Asking for the target steps S and Y, so that one pass over memory serves both halves of a round.
    With dense noise N, S stands for S + N, whose penalty is then the Huber function.

    Args:
        exact: X, with NaN where it is missing. `finish` writes S over it.
        rough: X in the precision of the early rounds.
        noise_edge: The largest singular value that the dense noise alone would have.

    Attributes:
        residual: The norm of `X - L - S` in the last pass.
        sparse_shares: For each row, the share of its entries that were then in S, or missing.
    """

    def __init__(
        self, exact: Array, rough: Array, passes: Passes, loss: Loss, noise_edge: float, *, columns_in_rows: bool
    ) -> None:
        self._exact, self._data, self._passes, self._loss = exact, rough, passes, loss
        self._noise_edge, self._column_axis = noise_edge, int(columns_in_rows)
        self._multiplier = np.zeros(rough.shape, rough.dtype)
        self._last_sparse = np.zeros_like(self._multiplier) if loss.concave else None
        self._whole: Array | None = None
        self.residual, self.sparse_shares = math.inf, np.ones(0)

    def use_full_precision(self) -> None:
        """The multiplier is small by now, so its own precision can stay."""
        self._data = self._exact

    def begin(self, bound: float) -> None:
        """Let the target be X cut off at `bound`, so that its wildest entries never reach the low-rank step."""
        self._low_rank = Factors(self._data[:, :0], self._data[:0])
        self._damping, self._rescale = 1.0, 0.0
        self._limits = self._even(bound)

    def advance(self, low_rank: Factors, mu: float, next_mu: float) -> None:
        """Let the target be the one that follows this L."""
        self._low_rank = Factors(*(factor.astype(self._data.dtype, copy=False) for factor in low_rank))
        self._damping, self._rescale = 1 / (1 + mu * self._noise_edge), mu / next_mu
        limit = self._loss.lam / mu
        if self._loss.by_columns:
            self._limits = self._by_columns(limit)
        elif (concave := self._loss.concave) and (last := self._last_sparse) is not None:
            self._limits = lambda rows, _: limit * concave.slope(last[rows])
        else:
            self._limits = self._even(limit)

    def sketch(self, basis: Array) -> tuple[Array, Array, Array]:
        basis = np.ascontiguousarray(basis, self._data.dtype)
        product = np.empty((len(self._data), basis.shape[1]), basis.dtype)

        def both_ways(blocks: Blocks) -> Any:
            back = squares = 0
            for rows, block in blocks:
                own = np.matmul(block, basis, out=product[rows])
                back, squares = back + adjoint(own) @ block, squares + gram(own)  # type: ignore[assignment]
            return back, squares

        backs, squares = zip(*self._step(both_ways), strict=True)
        return product, reduce(np.add, backs), reduce(np.add, squares)

    def whole(self) -> Array:
        if self._whole is None or self._whole.dtype != self._data.dtype:
            self._whole = np.empty_like(self._data)
        whole = self._whole

        def keep(blocks: Blocks) -> None:
            for rows, block in blocks:
                whole[rows] = block

        self._step(keep)
        return whole

    def finish(self, unit: float, noise_bound: float, rounding: float) -> tuple[Array, Array, bool]:
        """L and S in the input's units, and whether they are finite. Noise and rounding errors are zeros in S."""
        self._whole = None
        low_rank, sparse = np.empty_like(self._exact), self._exact
        real = sparse.real.dtype.type
        small = real(max(rounding, 0 if self._loss.by_columns else noise_bound))

        def block(rows: slice) -> bool:
            fitted = self._fitted(rows, low_rank[rows])
            slack, limits = real(4 * np.finfo(real).eps), self._limits(rows, fitted).astype(real, copy=False)
            steps = (real(self._damping), self._multiplier[rows])
            return _parts(sparse[rows], fitted, limits, *steps, small, slack, real(unit))

        finite = all(self._passes.by_blocks(block))
        if self._loss.by_columns and noise_bound:
            columns = sparse.T if self._column_axis else sparse
            columns *= np.linalg.norm(columns / unit, axis=0) > noise_bound / 2 * math.sqrt(len(columns))
        return low_rank, sparse, finite

    def _fitted(self, rows: slice, out: Array | None = None) -> Array:
        left, right = self._low_rank
        # NumPy does not hand a product with one inner column to BLAS.
        return np.multiply(left[rows], right, out=out) if len(right) == 1 else np.matmul(left[rows], right, out=out)

    def _even(self, limit: float | Array) -> Limits:
        limits = np.full((1, self._data.shape[1]), limit, self._data.real.dtype)
        return lambda rows, fitted: limits

    def _by_columns(self, limit: float | Array) -> Limits:
        """Limits that shorten each column to `limit`, which takes a pass of its own to measure them."""

        def sizes(rows: slice, fitted: Array) -> Array:
            return np.fmax(np.abs(self._data[rows] - fitted + self._multiplier[rows]), 0) * self._damping

        def squares(rows: slice) -> Array:
            own = sizes(rows, self._fitted(rows))
            return np.einsum("ij,ij->i" if self._column_axis else "ij,ij->j", own, own, dtype=np.float64)

        parts = self._passes.by_blocks(squares)
        lengths = np.sqrt(np.concatenate(parts) if self._column_axis else sum(parts))
        shares = (limit / np.maximum(lengths, np.maximum(limit, 1e-300))).astype(self._data.real.dtype)
        return lambda rows, fitted: sizes(rows, fitted) * (shares[rows, None] if self._column_axis else shares)

    def _step(self, use: Callable[[Blocks], T]) -> list[T]:
        """Step S and Y, and give each share's blocks of the new target to `use`."""
        data, real = self._data, self._data.real.dtype.type
        damping, rescale = real(self._damping), real(self._rescale)
        gaps, cuts = np.empty(len(data), real), np.empty(len(data), np.int32)

        def blocks(share: list[slice]) -> Blocks:
            for rows in share:
                block, multiplier = self._fitted(rows), self._multiplier[rows]
                limits = self._limits(rows, block).astype(real, copy=False)
                _entrywise(data[rows], block, limits, damping, rescale, multiplier, gaps[rows], cuts[rows])
                if self._last_sparse is not None:
                    self._last_sparse[rows] = data[rows] - block + multiplier
                yield rows, block

        answers = self._passes.by_shares(lambda share: use(blocks(share)))
        self.residual = math.sqrt(gaps.sum(dtype=np.float64))
        self.sparse_shares = cuts / data.shape[1]
        return answers


def _cut_off(value: Any, limit: Any) -> Any:
    """The value with its size cut down to the limit, or zero for NaN. For use in kernels."""


@overload(_cut_off, inline="always")  # type: ignore[untyped-decorator]
def _cut_off_by_type(value: Any, limit: Any) -> Callable[[Any, Any], Any]:
    def real(value: Any, limit: Any) -> Any:
        return min(max(value, -limit), limit) if value == value else np.float32(0)

    def complex_(value: Any, limit: Any) -> Any:
        size = np.sqrt(value.real * value.real + value.imag * value.imag)
        return value * (limit / size) if size > limit else value if size == size else np.complex64(0)

    return complex_ if isinstance(value, types.Complex) else real


@kernel
def _entrywise(
    data: Array,
    fitted: Array,
    limits: Array,
    damping: float,
    rescale: float,
    multiplier: Array,
    gaps: Array,
    cuts: Array,
) -> None:
    """Soft thresholding. What it cuts off is the new multiplier, and `fitted` becomes the target.

    `limits` has one row, or one for each. `gaps` gets each row's squared residual, and `cuts` its entries in S.
    """
    for i in range(data.shape[0]):
        row, total, count = min(i, len(limits) - 1), np.float32(0), np.int32(0)
        for j in range(data.shape[1]):
            rest = damping * (data[i, j] - fitted[i, j] + multiplier[i, j])
            pull = _cut_off(rest, limits[row, j])
            count = np.int32(count + (pull != rest))
            gap = pull - multiplier[i, j]
            total += (gap * np.conj(gap)).real
            multiplier[i, j] = rescale * pull
            fitted[i, j] += gap + rescale * pull
        gaps[i], cuts[i] = total, count


@kernel
def _parts(
    data: Array,
    fitted: Array,
    limits: Array,
    damping: float,
    multiplier: Array,
    small: float,
    slack: float,
    unit: float,
) -> bool:
    """Turn `data` into S, scale it and `fitted` by `unit`, and say whether all is finite."""
    wild = 0
    for i in range(data.shape[0]):
        row = min(i, len(limits) - 1)
        for j in range(data.shape[1]):
            rest = data[i, j] - fitted[i, j] + multiplier[i, j]
            sparse = rest - _cut_off(damping * rest, limits[row, j])
            data[i, j] = sparse * unit if abs(sparse) > small + slack * abs(fitted[i, j]) else np.float32(0)
            fitted[i, j] *= unit
            wild += not (np.isfinite(data[i, j]) & np.isfinite(fitted[i, j]))
    return wild == 0
