"""The double low-rank decomposition of DLMD."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from flawmap._arrays import Array
from flawmap._jit import kernel
from flawmap._threads import one_blas_thread
from flawmap.errors import FlawmapError
from flawmap.lowrank._alm import Callback, Schedule, solve
from flawmap.lowrank._checks import real_matrix, require
from flawmap.lowrank._result import Decomposition, scaled_back
from flawmap.lowrank.penalties import L21, GraphSmoothness, InverseWeighted, Spectral


@one_blas_thread()
def double_low_rank(
    features: ArrayLike,
    laplacian: ArrayLike,
    *,
    alpha: float = 1.25,
    beta: float = 0.25,
    mu: float = 0.1,
    rho: float = 1.1,
    tolerance: float = 1e-5,
    max_iterations: int = 500,
    callback: Callback | None = None,
) -> Decomposition:
    """Split features into a smooth background B and a column-sparse defect part F, both of low rank.

    Minimises `|B|_w* + |F|_w* + alpha trace(B M B') + beta |F|_2,1` subject to `B + F = features`,
    where `|.|_w*` is a weighted nuclear norm and M the Laplacian. The defaults are the paper's. They
    assume columns of unit length, so the input is scaled to that on average and the parts scaled back.

    Args:
        features: One column for each region of the image.
        laplacian: The symmetric Laplacian of the regions' graph, dense or sparse.
        alpha: Weight of the background's smoothness over the graph.
        beta: Weight of the defect part's column sparsity.
        mu: The first penalty of the augmented Lagrangian. The problem is not convex, so it matters: at a
            tenth of the default the background takes in a cluster of odd columns too.
        rho: The factor by which mu grows each round.
        tolerance: Stop when this share of the input is in neither part.
        max_iterations: Stop with a `ConvergenceWarning` after this many rounds.
        callback: Called with a `Progress` after each round; return True to stop.

    Returns:
        The background as `low_rank` and the defect part as `sparse`.
    """
    require("alpha", alpha, at_least=0)
    require("beta", beta, at_least=0)
    schedule = Schedule(mu, rho, 1e5, tolerance, max_iterations)
    matrix = real_matrix(features, "features")
    if np.isnan(matrix).any():
        raise FlawmapError("features holds NaN, and double_low_rank cannot fill missing entries")
    graph = _checked_laplacian(laplacian, matrix.shape[1])

    scale = float(linalg.norm(matrix.astype(np.float64).ravel() / np.sqrt(matrix.shape[1]))) or 1.0
    model = _DoubleLowRank(np.divide(matrix, scale, dtype=np.float64, order="C"), graph, alpha, beta)
    outcome = solve(model, schedule, callback)
    # The weights make the problem non-convex, and some schedules end with the roles exchanged.
    parts = sorted((model.defect, model.background), key=lambda part: float(np.vdot(part, part)))
    u, s, vt = np.linalg.svd(parts[1], full_matrices=False)
    rank = int((s > 1e-6 * s[0]).sum())
    return scaled_back(features, matrix.dtype, scale, parts[1], parts[0], (u[:, :rank], s[:rank], vt[:rank]), outcome)


def _checked_laplacian(laplacian: ArrayLike, size: int) -> Array:
    graph = real_matrix(laplacian, "laplacian")
    if graph.shape != (size, size):
        raise FlawmapError(f"laplacian must be {size} x {size}, as features has {size} columns, not {graph.shape}")
    slack = 1e-5 * np.abs(graph.diagonal()).max()
    if not (np.abs(graph - graph.T).max() <= slack and graph.diagonal().min() >= 0):
        raise FlawmapError("laplacian must be symmetric, with no negative value on its diagonal")
    return graph


class _DoubleLowRank:
    """Each part has a copy that carries its second penalty, tied to it by a constraint."""

    pace = 1.0

    def __init__(self, features: Array, laplacian: Array, alpha: float, beta: float) -> None:
        self.features = features
        self.norm = float(np.linalg.norm(features)) or 1.0
        self.rank_penalty = Spectral(InverseWeighted())
        self.sparsity = L21(beta)
        self.smoothness = GraphSmoothness(laplacian, alpha)
        self.defect = self.background = np.zeros_like(features)
        self.multipliers = np.zeros((3, *features.shape))

    def sweep(self, mu: float, next_mu: float) -> float:
        of_sum, of_defect, of_background = self.multipliers
        sparse_copy = self.sparsity.prox(self.defect - of_defect, 1 / mu)
        smooth_copy = self.smoothness.prox(self.background - of_background, 1 / mu)
        # The paper's step. Completing the square gives 1 / (2 mu), which scores no better.
        step = 1 / (4 * mu)
        target = _midpoint(self.features, self.background, of_sum, sparse_copy, of_defect)
        self.defect = self.rank_penalty.prox(target, step)
        target = _midpoint(self.features, self.defect, of_sum, smooth_copy, of_background)
        self.background = self.rank_penalty.prox(target, step)
        blocks = (self.features, self.defect, self.background, sparse_copy, smooth_copy)
        return _step_multipliers(self.multipliers, *blocks, mu / next_mu) / self.norm


@kernel
def _midpoint(features: Array, other: Array, of_sum: Array, copy: Array, of_copy: Array) -> Array:
    target = np.empty_like(features)
    for i in range(features.shape[0]):
        for j in range(features.shape[1]):
            target[i, j] = (features[i, j] - other[i, j] + of_sum[i, j] + copy[i, j] + of_copy[i, j]) / 2
    return target


@kernel
def _step_multipliers(
    multipliers: Array,
    features: Array,
    defect: Array,
    background: Array,
    sparse_copy: Array,
    smooth_copy: Array,
    rescale: float,
) -> float:
    total = 0.0
    for i in range(features.shape[0]):
        for j in range(features.shape[1]):
            gap = features[i, j] - defect[i, j] - background[i, j]
            total += gap * gap
            multipliers[0, i, j] = rescale * (multipliers[0, i, j] + gap)
        for j in range(features.shape[1]):
            multipliers[1, i, j] = rescale * (multipliers[1, i, j] + sparse_copy[i, j] - defect[i, j])
        for j in range(features.shape[1]):
            multipliers[2, i, j] = rescale * (multipliers[2, i, j] + smooth_copy[i, j] - background[i, j])
    return np.sqrt(total)
