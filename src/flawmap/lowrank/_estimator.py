"""Robust PCA as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from flawmap._arrays import Array
from flawmap.lowrank._checks import require
from flawmap.lowrank._solvers import SOLVERS

_FLOATS = [np.float64, np.float32]


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Learn a subspace from corrupted samples in rows, and clean new rows that are corrupted too.

    The data is not centred: a mean takes one component. NaN marks a missing entry.

    Args:
        n_components: Keep at most this many. By default, the rank that the solver finds.
        solver: `rpca`, `bilinear`, `orthonormal`, `inductive`, `nonconvex` or `schatten`.
        lam: See `Options`.
        noise: See `Options`.
        tolerance: See `Options`.
        max_iterations: See `Options`.
        solver_options: Further arguments for the solver, such as `{"loss": "l21"}` for corrupted
            samples. The loss is `l1` unless it is set here.

    Attributes:
        components_: Orthonormal rows that span the subspace.
        singular_values_: Those of the low-rank part.
        low_rank_: The training samples, cleaned.
        sparse_: Their corruption.
        n_iter_: The solver's rounds.
        converged_: Whether it converged.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        solver: str = "rpca",
        lam: float | None = None,
        noise: float | None = None,
        tolerance: float | None = None,
        max_iterations: int | None = None,
        solver_options: dict[str, Any] | None = None,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.lam = lam
        self.noise = noise
        self.tolerance = tolerance
        self.max_iterations = max_iterations
        self.solver_options = solver_options

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Split the samples, and keep the subspace of the low-rank part."""
        samples = validate_data(self, X, dtype=_FLOATS, ensure_all_finite="allow-nan")
        if self.n_components is not None:
            require("n_components", self.n_components, at_least=1)
        options = {name: getattr(self, name) for name in ("lam", "noise", "tolerance", "max_iterations")}
        options |= {"loss": "l1"} if self.solver == "schatten" else {}
        parts = SOLVERS[self.solver](samples.T, **options | (self.solver_options or {}))
        # A later step needs at least one column, even if the low-rank part is zero.
        u, s, _ = parts.factors if parts.rank else (np.eye(samples.shape[1], 1, dtype=samples.dtype), np.zeros(1), 0)
        u, self.singular_values_ = u[:, : self.n_components], s[: self.n_components]
        self.components_ = (u * np.sign(u[np.abs(u).argmax(axis=0), np.arange(u.shape[1])])).T
        self.n_components_ = self._n_features_out = len(self.components_)
        self.low_rank_, self.sparse_ = parts.low_rank.T, parts.sparse.T
        self.n_iter_, self.converged_ = parts.iterations, parts.converged
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Each row's coordinates by least absolute deviations, which its corrupted entries do not move."""
        check_is_fitted(self)
        samples = validate_data(self, X, dtype=_FLOATS, ensure_all_finite="allow-nan", reset=False)
        basis, size = self.components_.astype(np.float64), 100_000 // samples.shape[1] + 1
        parts = [_least_deviations(samples[at : at + size], basis) for at in range(0, len(samples), size)]
        return np.vstack(parts).astype(samples.dtype)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The clean rows that have these coordinates."""
        check_is_fitted(self)
        return check_array(X, dtype=_FLOATS) @ self.components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _least_deviations(samples: Array, basis: Array) -> Array:
    """The solvers' own iteration with the subspace fixed. Each row has its own scale and the same rounds."""
    known = ~np.isnan(samples)
    data = np.where(known, samples, 0).astype(np.float64)
    sizes = np.nanmedian(np.where((data != 0) | ~data.any(axis=1, keepdims=True), np.abs(data), np.nan), axis=1)[
        :, None
    ]
    limit, rescale = 3 * sizes * known, 1 / 1.12
    fitted, multiplier = np.zeros((2, *data.shape))
    for _ in range(150):
        pull = np.clip(data - fitted + multiplier, -limit, limit)
        coordinates = (fitted + (1 + rescale) * pull - multiplier) @ basis.T
        fitted, multiplier, limit = coordinates @ basis, rescale * pull, rescale * limit
    return coordinates
