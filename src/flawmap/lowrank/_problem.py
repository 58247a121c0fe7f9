"""A matrix made ready for a solver, and the run that every `X = L + S` solver shares."""

import math
from functools import cached_property
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap.errors import FlawmapError, SettingError
from flawmap.lowrank._alm import Callback, Schedule, finite_or_warn, solve, warn
from flawmap.lowrank._alternation import USUAL_RHO, Alternation, LowRankStep
from flawmap.lowrank._blocks import Passes
from flawmap.lowrank._checks import numbers, require
from flawmap.lowrank._noise import NOISE_BOUND, noise_level, spread
from flawmap.lowrank._pandas import labelled_like
from flawmap.lowrank._result import Decomposition
from flawmap.lowrank._sparse import Loss, Remainder
from flawmap.lowrank._svd import Factors, adjoint, gram, leading_values

_WILD = 6  # Entries this many times the usual size are cut down when scales are judged.
_SAMPLED_ROWS, _SAMPLED_VALUES = 256, 60_000
_NARROW = 64
_LARGE = 100_000  # From this many values, the pace adapts and the early rounds run in single precision.


class Options(TypedDict, total=False):
    """The keyword arguments that every robust PCA solver takes.

    Attributes:
        lam: The weight of the sparse part. A larger one leaves less in it.
        mask: True where an entry is missing, as in a masked array. NaN marks a missing entry too.
        noise: The standard deviation of dense noise, or `"auto"` to measure it. What lies within 3 of them stays in
            neither part.
        rho: The factor by which the penalty grows each round. Nearer 1 is slower and more exact. Left out, it
            follows how quickly the split can settle.
        tolerance: The relative residual at which to stop: 1e-6, or 1e-5 for single precision.
        max_iterations: Stop with a `ConvergenceWarning` after this many rounds: 1000.
        callback: Called with a `Progress` after each round; return True to stop.
    """

    lam: float | None
    mask: ArrayLike | None
    noise: float | Literal["auto"] | None
    rho: float | None
    tolerance: float | None
    max_iterations: int | None
    callback: Callback | None


class Problem:
    """A private copy of the input: tall, scaled to about 1, and with NaN for missing entries. It can be run once."""

    def __init__(self, matrix: ArrayLike, options: Options, *, may_turn: bool = True) -> None:
        if unknown := set(options) - set(Options.__annotations__):
            raise SettingError(f"this solver has no setting '{min(unknown)}'")
        self.options, self._given = options, matrix
        given = numbers(matrix, missing=options.get("mask"))
        self.shape = given.shape
        self.turned = may_turn and given.shape[0] < given.shape[1]
        self._real = given.real.dtype.type
        bulk = _usual_size(given)
        # A power of two changes no digit.
        exponents = np.finfo(self._real)
        self.unit = 2.0 ** min(max(round(math.log2(bulk)), exponents.minexp + 2), exponents.maxexp - 2)
        self._bulk = bulk / self.unit
        self._passes = Passes(given.T.shape if self.turned else given.shape)
        with self._passes.threaded():
            self._copy(given.T if self.turned else given)
            count = min(len(self.data), max(_SAMPLED_ROWS, _SAMPLED_VALUES // self.data.shape[1]))
            self._sampled = np.sort(np.random.default_rng(0).choice(len(self.data), count, replace=False))
            # Following every direction makes it exact, and so free of the columns' order and signs.
            followed = self.data.shape[1] if self.data.shape[1] <= _NARROW else 4
            top = float(leading_values(self.tamed(self._rough[self._sampled]), followed)[0][0])
            self.spectral_norm = top * math.sqrt(len(self.data) / count) or self.norm
            self.noise = self._noise()
        self.tolerance = self.setting("tolerance", 1e-5 if self._real is np.float32 else 1e-6, above=0)

    def _copy(self, given: Array) -> None:
        data: Array = np.empty(given.shape, given.dtype)
        self.data = data
        single = np.complex64 if np.iscomplexobj(given) else np.float32
        rough = data.size >= _LARGE and data.dtype != single and (self.options.get("tolerance") or 1) >= 1e-8
        self._rough = np.empty(given.shape, single) if rough else data

        def block(rows: slice) -> tuple[int, float, float]:
            with np.errstate(over="ignore"):
                np.multiply(given[rows], self._real(1 / self.unit), out=data[rows])
                if rough:
                    self._rough[rows] = data[rows]
            sizes, missing = np.abs(self._rough[rows]).ravel(), 0
            if np.isnan(peak := sizes.max()):
                missing, peak = int(np.isnan(sizes).sum()), np.fmax(sizes, 0, out=sizes).max()
            if np.isinf(peak) and np.isinf(given[rows]).any():
                raise FlawmapError("the matrix holds infinite values")
            np.clip(sizes, 0, _WILD * self._bulk, out=sizes)
            return int(missing), float(peak), float(sizes @ sizes)

        missing, peaks, squares = zip(*self._passes.by_blocks(block), strict=True)
        if sum(missing) == data.size:
            raise FlawmapError("every entry of the matrix is missing")
        self.known_share, self.norm = 1 - sum(missing) / data.size, math.sqrt(sum(squares))
        if max(peaks) > 1e15:
            self._rough = data

    def _noise(self) -> float:
        if (given := self.options.get("noise")) == "auto":
            return noise_level(self.data)
        if isinstance(given, str):
            raise SettingError(f"noise must be a number or 'auto', not {given!r}")
        return self.setting("noise", 0.0, at_least=0) / self.unit

    def tamed(self, values: Array | None = None) -> Array:
        """The data with its wildest entries cut down, and zeros for missing ones, for judging scales."""
        values, bound = np.nan_to_num(self.data if values is None else values), _WILD * self._bulk
        return values * (bound / np.maximum(np.abs(values), bound))

    @cached_property
    def singular_values(self) -> Array:
        tamed = self.tamed()
        squares = np.linalg.eigvalsh(gram(tamed if len(tamed) >= tamed.shape[1] else adjoint(tamed)))
        return np.sqrt(np.maximum(squares[::-1], 0))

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

    def schedule(self, rho: float, mu: float | None = None) -> Schedule:
        mu = mu or 1.25 / (self.spectral_norm or 1)
        # A penalty that grows too fast freezes a wrong split. Missing entries and small matrices are the most
        # prone to that, and for small ones more rounds cost little.
        pace = self.known_share**3 * min(1, math.sqrt(self.data.size) / 500)
        rho = self.setting("rho", 1 + max((rho - 1) * pace, 0.08), at_least=1)
        return Schedule(mu, rho, 1e12 * mu, self.tolerance, int(self.setting("max_iterations", 1000, at_least=1)))

    def run(self, step: LowRankStep, loss: Loss, rho: float, mu: float | None = None) -> Decomposition:
        """Alternate the loss's sparse step with the low-rank step."""
        schedule = self.schedule(rho, mu)
        with self._passes.threaded():
            # Singular values up to about this size are the noise's own.
            noise_edge = self.noise * sum(math.sqrt(side * self.known_share) for side in self.shape)
            remainder = Remainder(self.data, self._rough, self._passes, loss, noise_edge, columns_in_rows=self.turned)
            del self._rough
            remainder.begin(_WILD * self._bulk)
            steady = self.options.get("rho") or self.noise or self.data.size < _LARGE or rho < USUAL_RHO
            model = Alternation(step, remainder, self.norm or 1, schedule.mu, steady=bool(steady or loss.by_columns))
            residuals, converged = solve(model, schedule, self.options.get("callback"))
            u, s, vt = model.factors.svd(least=self.tolerance * self.norm / 2)
            remainder.use_full_precision()
            remainder.advance(Factors(u, s[:, None] * vt), model.mu, model.mu)
            if self.noise and self.options.get("noise") == "auto":
                # What this L leaves everywhere is noise too, however it came to be left.
                rest = self.data[self._sampled] - (u[self._sampled] * s) @ vt
                self.noise = max(self.noise, spread(rest))
            rounding = self.tolerance * self._bulk / 100
            low_rank, sparse, finite = remainder.finish(self.unit, NOISE_BOUND * self.noise, rounding)
        if converged and not len(s) and np.count_nonzero(sparse) > sparse.size * self.known_share / 2:
            warn("the low-rank part is zero and the rest is not sparse: raise lam, or try another loss")
            converged = False
        u, vt = u.astype(sparse.dtype, copy=False), vt.astype(sparse.dtype, copy=False)
        with np.errstate(over="ignore"):
            s = s * self.unit
        # A singular value can pass the range of single precision where no entry does.
        s = s.astype(self._real) if s.max(initial=0) < np.finfo(self._real).max else s
        if self.turned:
            low_rank, sparse, u, vt = low_rank.T, sparse.T, vt.T, u.T
        converged = finite_or_warn(finite and bool(np.isfinite(s).all())) and converged
        low_rank, sparse = labelled_like(self._given, low_rank), labelled_like(self._given, sparse)
        return Decomposition(low_rank, sparse, (u, s, vt), residuals, converged, noise=self.noise * self.unit)


def _usual_size(given: Array) -> float:
    """Outliers can be any size, so sizes are judged from the bulk of the entries."""
    sample = given.flat[np.random.default_rng(0).integers(0, given.size, 8000)] if given.size > 8000 else given
    for values in (sample, given):
        sizes = np.abs(values)
        if (sizes := sizes[(sizes > 0) & (sizes < np.inf)]).size:
            return float(np.quantile(sizes, 0.6, method="lower"))
    return 1.0
