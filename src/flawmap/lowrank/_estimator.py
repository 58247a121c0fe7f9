"""Robust PCA as a scikit-learn transformer."""

import math
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from flawmap._arrays import Array
from flawmap.limits import MATRIX_VALUES
from flawmap.lowrank._columns import Columns
from flawmap.lowrank._pandas import labelled_like
from flawmap.lowrank._solvers import SOLVERS
from flawmap.lowrank._stream import Learner, Stream
from flawmap.lowrank._subspace import Subspace

_FLOATS = [np.float64, np.float32]
_OF_FIT_ALONE = ("low_rank_", "sparse_", "n_iter_", "converged_")


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Learn a subspace from corrupted samples in rows, and clean new rows that are corrupted too.

    It takes arrays, DataFrames and sparse matrices, which it makes dense. NaN or NA marks a missing entry.

    Args:
        n_components: Keep at most this many. By default, the rank that is found.
        solver: `rpca`, `bilinear`, `orthonormal`, `inductive`, `nonconvex` or `schatten`.
        standardise: Centre and scale each column robustly, so that its unit and offset do not matter.
            With False, the samples are split as they are, and a mean takes one component.
        lam: See `Options`.
        noise: See `Options`. A number says that the columns share its unit, so they are centred but not scaled.
        tolerance: See `Options`.
        max_iterations: See `Options`.
        memory: For `partial_fit`: after this many more samples, one counts for 1 / e of what it did.
        solver_options: Further arguments for the solver, such as `{"loss": "l21"}` for corrupted
            samples. The loss is `l1` unless it is set here.

    Attributes:
        low_rank_: After `fit`, the training samples, cleaned. It is a DataFrame if they were one.
        sparse_: After `fit`, their corruption.
        n_iter_: After `fit`, the solver's rounds.
        converged_: After `fit`, whether it converged.
        n_samples_seen_: The number of samples given so far.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        solver: str = "rpca",
        standardise: bool = True,
        lam: float | None = None,
        noise: float | Literal["auto"] | None = None,
        tolerance: float | None = None,
        max_iterations: int | None = None,
        memory: float = 100,
        solver_options: dict[str, Any] | None = None,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.standardise = standardise
        self.lam = lam
        self.noise = noise
        self.tolerance = tolerance
        self.max_iterations = max_iterations
        self.memory = memory
        self.solver_options = solver_options

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Split the samples, and keep the subspace of the low-rank part."""
        samples, learner = self._samples(X, reset=True), self._learner()
        columns, subspace, parts = learner.solve(samples)
        self._stream, self.n_samples_seen_ = Stream(learner, (columns, subspace)), len(samples)
        self.low_rank_, self.sparse_ = labelled_like(X, parts.low_rank), labelled_like(X, parts.sparse)
        self.n_iter_, self.converged_ = parts.iterations, parts.converged
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from more samples, in memory that does not grow, and follow a subspace that changes.

        The solver splits the first 48 to 192 samples. After those, each 16 update the subspace.
        """
        first = not self.__sklearn_is_fitted__()
        samples = self._samples(X, reset=first)
        if first:
            self._stream, self.n_samples_seen_ = Stream(self._learner()), 0
        for sample in samples:
            self._stream.take(sample)
        self.n_samples_seen_ += len(samples)
        for name in _OF_FIT_ALONE:
            self.__dict__.pop(name, None)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Each row's coordinates by least absolute deviations, which its corrupted entries do not move."""
        columns, subspace = self._learned()
        samples = self._samples(X)
        return subspace.coordinates(columns.standardised(samples)) * self._signs().astype(samples.dtype)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The clean rows that have these coordinates."""
        columns, subspace = self._learned()
        return columns.restored(check_array(X, dtype=_FLOATS) * self._signs() @ subspace.components + subspace.mean)

    def score_samples(self, X: ArrayLike) -> Array:
        """Each standardised row's log-likelihood, for normal coordinates and Laplace errors. Odd rows score low."""
        columns, subspace = self._learned()
        return subspace.log_likelihood(columns.standardised(self._samples(X)))

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    @property
    def components_(self) -> Array:
        """Orthonormal rows that span the subspace of `(samples - mean_) / scale_`, strongest first."""
        return self._learned()[1].components * self._signs()[:, None]

    @property
    def n_components_(self) -> int:
        """The number of components."""
        return len(self._learned()[1].components)

    @property
    def mean_(self) -> Array:
        """The mean of the cleaned samples, or zeros without `standardise`."""
        columns, subspace = self._learned()
        return columns.restored(subspace.mean)

    @property
    def scale_(self) -> Array:
        """What each column is divided by."""
        return np.broadcast_to(self._learned()[0].scale, self.n_features_in_).copy()

    @property
    def explained_variance_(self) -> Array:
        """The variance of the cleaned, standardised samples along each component."""
        return self._learned()[1].variances

    @property
    def explained_variance_ratio_(self) -> Array:
        """As a share of their whole variance, in which corruption and noise do not count."""
        return self.explained_variance_ / (self._learned()[1].total_variance or 1)

    @property
    def singular_values_(self) -> Array:
        """Those of the cleaned, standardised samples."""
        return np.sqrt(self.explained_variance_ * max(self.n_samples_seen_ - 1, 1))

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _learned(self) -> tuple[Columns, Subspace]:
        check_is_fitted(self)
        columns, subspace = self._stream.learned
        if not len(subspace.components):
            # A later step needs at least one column, even if the low-rank part is zero.
            first = np.eye(1, len(subspace.mean), dtype=subspace.mean.dtype)
            subspace = replace(subspace, components=first, variances=np.zeros(1))
        return columns, subspace

    def _signs(self) -> Array:
        """A component's largest entry is made positive."""
        components = self._learned()[1].components
        return np.sign(components[np.arange(len(components)), np.abs(components).argmax(axis=1)])

    def _learner(self) -> Learner:
        settings = {name: getattr(self, name) for name in ("lam", "noise", "tolerance", "max_iterations")}
        settings |= ({"loss": "l1"} if self.solver == "schatten" else {}) | (self.solver_options or {})
        return Learner(SOLVERS[self.solver], settings, self.n_components, self.standardise, self.memory)

    def _samples(self, X: Any, *, reset: bool = False) -> Array:
        floats = _FLOATS[::-1] if getattr(X, "dtype", None) in (np.uint8, np.uint16) else _FLOATS
        samples = validate_data(self, X, dtype=floats, accept_sparse="csr", ensure_all_finite="allow-nan", reset=reset)
        MATRIX_VALUES.admit(math.prod(samples.shape), "the samples")
        return samples.toarray() if hasattr(samples, "toarray") else samples

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_stream")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
