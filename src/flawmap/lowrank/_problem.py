"""A matrix made ready for a solver, and the run that every `X = L + S` solver shares."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap._threads import one_blas_thread
from flawmap.errors import FlawmapError, SettingError
from flawmap.lowrank._alm import Callback, Schedule, solve, warn
from flawmap.lowrank._checks import real_matrix, require
from flawmap.lowrank._result import Decomposition
from flawmap.lowrank._sparse import Loss, Remainder
from flawmap.lowrank._svd import Factors, gram, leading_values


class Options(TypedDict, total=False):
    """The keyword arguments that every robust PCA solver takes.

    Attributes:
        lam: The weight of the sparse part. A larger one leaves less in it.
        mask: True where an entry is missing, as in a masked array. NaN marks a missing entry too.
        noise: The standard deviation of dense noise. What lies within 3 of them stays in neither part.
        rho: The factor by which the penalty grows each round. Nearer 1 is slower and more exact.
        tolerance: The relative residual at which to stop: 1e-6, or 1e-5 for float32.
        max_iterations: Stop with a `ConvergenceWarning` after this many rounds: 1000.
        callback: Called with a `Progress` after each round; return True to stop.
    """

    lam: float | None
    mask: ArrayLike | None
    noise: float | None
    rho: float | None
    tolerance: float | None
    max_iterations: int | None
    callback: Callback | None


LowRankStep = Callable[[Array, float], Factors]


class Problem:
    """A private copy of the input: tall, scaled to about 1, and with zeros for missing entries."""

    @one_blas_thread()
    def __init__(self, matrix: ArrayLike, options: Options, *, may_turn: bool = True) -> None:
        if unknown := set(options) - set(Options.__annotations__):
            raise SettingError(f"this solver has no setting '{min(unknown)}'")
        self.options = options
        given = real_matrix(matrix, missing=options.get("mask"))
        self.shape = given.shape
        self.turned = may_turn and given.shape[0] < given.shape[1]
        # Outliers can be any size, so sizes are judged from the bulk of the entries.
        sample = np.abs(
            given.flat[np.random.default_rng(0).integers(0, given.size, 8000)] if given.size > 8000 else given
        )
        sample = sample[sample > 0] if (sample > 0).any() else np.abs(given[np.abs(given) > 0])
        bulk = float(np.quantile(sample, 0.6)) if sample.size else 1.0
        # A power of two changes no digit.
        self.unit = 2.0 ** round(math.log2(bulk))
        self._bulk = bulk / self.unit
        self.data = np.divide(given.T if self.turned else given, given.dtype.type(self.unit), order="C")
        missing = np.isnan(self.data)
        self.missing = missing if missing.any() else None
        if missing.all():
            raise FlawmapError("every entry of the matrix is missing")
        if self.missing is not None:
            self.data[missing] = 0
        self.known_share = 1 - np.count_nonzero(missing) / missing.size
        self.noise = self.setting("noise", 0.0, at_least=0) / self.unit
        self.tolerance = self.setting("tolerance", 1e-5 if self.data.dtype == np.float32 else 1e-6, above=0)
        tamed = self.tamed()
        self.norm = math.sqrt(np.einsum("ij,ij->i", tamed, tamed).sum(dtype=np.float64))
        self.spectral_norm = float(leading_values(tamed, 3)[0][0])

    def tamed(self) -> Array:
        """The data with its wildest entries cut down, for judging scales."""
        return np.clip(self.data, -6 * self._bulk, 6 * self._bulk)

    def _first_target(self) -> Array:
        """Early rounds are rough, so on a large matrix they run in single precision, at half the cost."""
        fits = self.data.size >= 400_000 and max(self.data.max(), -self.data.min()) < 1e3
        return self.tamed().astype(np.float32, copy=False) if fits else self.tamed()

    @cached_property
    def singular_values(self) -> Array:
        tamed = self.tamed()
        return np.sqrt(
            np.maximum(np.linalg.eigvalsh(gram(tamed if len(tamed) >= tamed.shape[1] else tamed.T))[::-1], 0)
        )

    @property
    def usual_lam(self) -> float:
        """The weight at which convex robust PCA provably recovers entrywise corruption."""
        return 1 / math.sqrt(max(self.shape) * self.known_share)

    def setting(self, name: str, default: float, **bounds: float) -> float:
        value = self.options.get(name)
        if value is None:
            return default
        require(name, value, **bounds)  # type: ignore[arg-type]
        return value  # type: ignore[return-value]

    def run(self, step: LowRankStep, loss: Loss, rho: float, mu: float | None = None) -> Decomposition:
        """Alternate the low-rank step with the loss's sparse step."""
        mu = mu or 1.25 / (self.spectral_norm or 1)
        # A penalty that grows too fast freezes a wrong split. Missing entries and small matrices are the most
        # prone to that, and for small ones more rounds cost little.
        pace = self.known_share**3 * min(1, math.sqrt(self.data.size) / 500)
        rho = 1 + max((rho - 1) * pace, 0.08)
        rounds = int(self.setting("max_iterations", 1000, at_least=1))
        schedule = Schedule(mu, self.setting("rho", rho, at_least=1), 1e12 * mu, self.tolerance, rounds)
        with one_blas_thread():
            # Singular values up to about this size are the noise's own.
            noise_edge = self.noise * sum(math.sqrt(side * self.known_share) for side in self.shape)
            remainder = Remainder(
                self.data, self._first_target(), self.missing, loss, noise_edge, columns_in_rows=self.turned
            )
            model = _Alternation(step, remainder, self.norm or 1)
            residuals, converged = solve(model, schedule, self.options.get("callback"))
            remainder.use_full_precision()
            u, s, vt = model.factors.svd(least=self.tolerance * self.norm / 2)
            u, s, vt = (factor.astype(self.data.dtype, copy=False) for factor in (u, s * self.unit, vt))
            sparse = remainder.finish(3 * self.noise, self.tolerance * self._bulk / 100)
            sparse *= self.unit
            low_rank = np.matmul(u, s[:, None] * vt, out=remainder.multiplier)
        if converged and not len(s) and np.count_nonzero(sparse) > sparse.size * self.known_share / 2:
            warn("the low-rank part is zero and the rest is not sparse: raise lam, or try another loss")
            converged = False
        if self.turned:
            return Decomposition(low_rank.T, sparse.T, (vt.T, s, u.T), residuals, converged)
        return Decomposition(low_rank, sparse, (u, s, vt), residuals, converged)


class _Alternation:
    """One low-rank step, then one sparse step."""

    def __init__(self, step: LowRankStep, remainder: Remainder, norm: float) -> None:
        self._step, self._remainder, self._norm = step, remainder, norm
        self.factors = Factors(remainder.target[:, :0], remainder.target[:0])

    def sweep(self, mu: float, next_mu: float) -> float:
        self.factors = self._step(self._remainder.target, mu)
        residual = self._remainder.update(self.factors, mu, next_mu) / self._norm
        if residual < 1e-5 or mu * self._norm > 3e4:
            self._remainder.use_full_precision()
        return residual
