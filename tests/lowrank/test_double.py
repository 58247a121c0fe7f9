import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import laplacian

from flawmap import FlawmapError, lowrank
from tests import plain_dlmd


@pytest.fixture
def problem():
    random = np.random.default_rng(0)
    features = np.abs(random.normal(size=(12, 1))) + 0.02 * random.normal(size=(12, 60))
    features[3:6, 20:26] += 1.5
    features /= np.linalg.norm(features, axis=0)
    ties = np.diag(np.exp(-20 * (np.diff(features) ** 2).sum(0)), 1)
    return features, laplacian(ties + ties.T)


def test_it_matches_the_algorithm_as_printed(problem):
    parts = lowrank.double_low_rank(*problem)
    smooth, column_sparse = plain_dlmd.double_low_rank(*problem)
    assert parts.converged
    np.testing.assert_allclose(parts.low_rank, smooth, atol=1e-6)
    np.testing.assert_allclose(parts.sparse, column_sparse, atol=1e-6)
    u, s, vt = parts.factors
    np.testing.assert_allclose(u * s @ vt, parts.low_rank, atol=1e-4)


@pytest.mark.parametrize("mu", [0.1, 1])
def test_the_odd_columns_go_to_the_sparse_part(problem, mu):
    parts = lowrank.double_low_rank(*problem, mu=mu)
    assert set(np.argsort(-np.linalg.norm(parts.sparse, axis=0))[:6]) == set(range(20, 26))


def test_a_slow_start_gives_the_background_the_odd_columns_too(problem):
    assert [lowrank.double_low_rank(*problem, mu=mu).rank for mu in (0.01, 0.1)] == [2, 1]


def test_scale_and_a_sparse_laplacian_change_nothing(problem):
    features, graph = problem
    scaled = lowrank.double_low_rank(1e6 * features, sparse.csr_array(graph))
    np.testing.assert_allclose(scaled.sparse / 1e6, lowrank.double_low_rank(*problem).sparse, atol=1e-7)


def test_running_out_of_rounds_warns(problem):
    with pytest.warns(lowrank.ConvergenceWarning, match="3 rounds"):
        parts = lowrank.double_low_rank(*problem, max_iterations=3)
    assert (parts.converged, parts.iterations) == (False, 3)


def test_a_wrong_laplacian_is_refused(problem):
    features, graph = problem
    with pytest.raises(FlawmapError, match="60 x 60"):
        lowrank.double_low_rank(features, graph[1:, 1:])
    with pytest.raises(FlawmapError, match="symmetric"):
        lowrank.double_low_rank(features, np.triu(graph))
