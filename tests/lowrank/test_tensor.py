import cvxpy
import numpy as np
import pytest

from flawmap import FlawmapError, lowrank
from tests.lowrank.planted import error, planted_tensor


@pytest.mark.parametrize(("shape", "rank"), [((60, 60, 60), 4), ((70, 60, 3), 2), ((16,) * 4, 2), ((300, 12, 10), 2)])
def test_exact_recovery(shape, rank):
    truth, array = planted_tensor(shape, rank, 0.1 if min(shape) > 20 else 0.05)
    parts = lowrank.tensor_rpca(array)
    assert parts.converged and parts.ranks == (rank,) * len(shape) and parts.rank == rank
    assert max(error(parts.low_rank, truth), error(parts.sparse, array - truth)) < 1e-5
    u, s, vt = parts.factors
    assert error((u * s @ vt).reshape(shape), truth) < 1e-5


def test_missing_entries():
    truth, array = planted_tensor((30, 35, 40), 3)
    hidden = np.random.default_rng(1).random(array.shape) < 0.2
    parts = lowrank.tensor_rpca(array, mask=hidden)
    assert error(parts.low_rank, truth) < 1e-5
    assert not parts.sparse[hidden].any()
    assert np.array_equal(parts.low_rank, lowrank.tensor_rpca(np.where(hidden, np.nan, array)).low_rank)


def test_the_objective_matches_cvxpy():
    array, lam = planted_tensor((4, 3, 3), 2, 0.3)[1], 0.4
    low, places = cvxpy.Variable(array.size), np.arange(array.size).reshape(array.shape)
    unfoldings = [np.moveaxis(places, axis, 0).reshape(array.shape[axis], -1) for axis in range(3)]
    norms = [cvxpy.normNuc(cvxpy.vstack([low[row] for row in unfolding])) for unfolding in unfoldings]
    objective = sum(norms) / 3 + lam * cvxpy.norm1(array.ravel() - low)
    best = cvxpy.Problem(cvxpy.Minimize(objective)).solve(solver="CLARABEL")
    low.value = lowrank.tensor_rpca(array, lam=lam).low_rank.ravel()
    assert objective.value == pytest.approx(best, rel=2e-3)


def test_a_matrix_is_refused():
    with pytest.raises(FlawmapError, match="three or more axes"):
        lowrank.tensor_rpca(np.ones((4, 4)))


def test_dense_noise():
    truth, array = planted_tensor((40, 50, 45), 3)
    parts = lowrank.tensor_rpca(array + np.random.default_rng(1).normal(0, 0.05, array.shape), noise="auto")
    assert max(parts.ranks) < 10 and error(parts.low_rank, truth) < 0.03
