"""The sparse side of `X = L + S`: its step, the multiplier's step and the residual, in one pass."""

import math
from dataclasses import dataclass

import numpy as np

from flawmap._arrays import Array
from flawmap._jit import kernel
from flawmap.lowrank._blocks import row_blocks
from flawmap.lowrank._svd import Factors
from flawmap.lowrank.penalties import L21, Concave


@dataclass(frozen=True, eq=False)
class Loss:
    """`lam` times the l1 norm, a concave penalty that reweights it each round, or the l2,1 norm."""

    lam: float | Array
    concave: Concave | None = None
    by_columns: bool = False


class Remainder:
    """Holds Y / mu and the low-rank step's target `X - S + Y / mu`. S follows from them, and L is never stored.

    With dense noise N, S stands for S + N, whose penalty is then the Huber function. The first target,
    `start`, is the data with its wildest entries already in S, so that they never reach the low-rank step.
    """

    def __init__(
        self,
        data: Array,
        start: Array,
        missing: Array | None,
        loss: Loss,
        noise_edge: float,
        *,
        columns_in_rows: bool,
    ) -> None:
        self._exact, self._missing, self._loss = data, missing, loss
        self._noise_edge, self._columns_in_rows = noise_edge, columns_in_rows
        self._data = data.astype(start.dtype, copy=False)
        self.multiplier = np.zeros_like(start)
        self.target = start

    def use_full_precision(self) -> None:
        """Leave the precision of `start` for that of the data."""
        self._data = self._exact
        self.target = self.target.astype(self._data.dtype, copy=False)
        self.multiplier = self.multiplier.astype(self._data.dtype, copy=False)

    def update(self, low_rank: Factors, mu: float, next_mu: float) -> float:
        """Step S and Y for this L. Gives the norm of `X - L - S`."""
        data, real = self._data, self._data.dtype.type
        damping, rescale = real(1 / (1 + mu * self._noise_edge)), real(mu / next_mu)
        if self._loss.by_columns:
            return self._update_columns(low_rank, mu, damping, rescale)
        limits = np.full((1, data.shape[1]), self._loss.lam / mu, data.dtype)

        def block(rows: slice) -> float:
            own = limits
            if self._loss.concave:
                own = own * self._loss.concave.slope(self._sparse(rows))
            if self._missing is not None:
                own = own * ~self._missing[rows]
            fitted = (low_rank.left[rows] @ low_rank.right).astype(data.dtype, copy=False)
            return _entrywise(data[rows], fitted, own, damping, rescale, self.multiplier[rows], self.target[rows])

        return math.sqrt(sum(map(block, row_blocks(data.shape))))

    def _update_columns(self, low_rank: Factors, mu: float, damping: float, rescale: float) -> float:
        fitted = np.matmul(*low_rank, out=self.target)
        pull = self._data - fitted
        pull += self.multiplier
        pull *= damping
        if self._missing is not None:
            pull[self._missing] = 0
        columns = pull.T if self._columns_in_rows else pull
        columns -= L21(self._loss.lam).prox(columns, 1 / mu)
        gap = np.subtract(pull, self.multiplier, out=self.multiplier)
        residual = float(np.linalg.norm(gap))
        self.target += gap
        self.target += np.multiply(pull, rescale, out=self.multiplier)
        return residual

    def _sparse(self, rows: slice) -> Array:
        return self._data[rows] - self.target[rows] + self.multiplier[rows]

    def finish(self, noise_bound: float, rounding: float) -> Array:
        """S, written over the target. Missing entries, noise and rounding errors are exact zeros in it."""

        for rows in row_blocks(self._data.shape):
            sparse = self._sparse(rows)
            small = max(rounding, 0 if self._loss.by_columns else noise_bound)
            sparse *= np.abs(sparse) > small + 4 * np.finfo(sparse.dtype).eps * np.abs(self._data[rows])
            self.target[rows] = sparse if self._missing is None else sparse * ~self._missing[rows]
        if self._loss.by_columns and noise_bound:
            columns = self.target.T if self._columns_in_rows else self.target
            columns *= np.linalg.norm(columns, axis=0) > noise_bound / 2 * math.sqrt(len(columns))
        return self.target


@kernel
def _entrywise(
    data: Array, fitted: Array, limits: Array, damping: float, rescale: float, multiplier: Array, target: Array
) -> float:
    """Soft thresholding. What it cuts off is the new multiplier. `limits` has one row, or one for each."""
    total = 0.0
    for i in range(data.shape[0]):
        row = min(i, len(limits) - 1)
        for j in range(data.shape[1]):
            pull = damping * (data[i, j] - fitted[i, j] + multiplier[i, j])
            pull = min(max(pull, -limits[row, j]), limits[row, j])
            gap = pull - multiplier[i, j]
            total += gap * gap
            multiplier[i, j] = rescale * pull
            target[i, j] = fitted[i, j] + gap + rescale * pull
    return total
