import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from flawmap import lowrank
from tests.lowrank.planted import error, planted


@pytest.mark.filterwarnings("ignore::flawmap.lowrank.ConvergenceWarning")
@parametrize_with_checks([lowrank.RobustPCA()])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@pytest.mark.parametrize("solver", lowrank.SOLVERS)
def test_it_cleans_new_corrupted_rows(solver):
    truth, matrix = planted(400, 120, 4, 0.07)
    model = lowrank.RobustPCA(solver=solver).fit(matrix[:300])
    new = matrix[300:].copy()
    new[:, ::7] = np.nan
    assert error(model.inverse_transform(model.transform(new)), truth[300:]) < (0.15 if solver == "inductive" else 1e-4)


def test_in_a_pipeline():
    truth, matrix = planted(400, 120, 4, 0.07)
    pipeline = make_pipeline(lowrank.RobustPCA(), LinearRegression()).fit(matrix[:300], truth[:300, 0])
    assert pipeline.score(matrix[300:], truth[300:, 0]) > 0.9999


def test_on_clean_data_it_is_pca_of_the_standardised_columns():
    truth = planted(200, 40, 3, 0)[0] * np.arange(1, 41) + 500
    model = lowrank.RobustPCA(2).fit(truth)
    peer = PCA(2).fit(truth / model.scale_)
    np.testing.assert_allclose(model.mean_, truth.mean(axis=0), rtol=1e-6)
    for name in ("explained_variance_", "explained_variance_ratio_", "singular_values_", "components_"):
        np.testing.assert_allclose(getattr(model, name), getattr(peer, name), atol=1e-4)


def test_without_standardising_a_mean_takes_a_component():
    matrix = planted(200, 60, 3, 0.05)[1] + 50
    model = lowrank.RobustPCA(standardise=False).fit(matrix)
    assert (model.n_components_, model.mean_.any()) == (4, False)
    assert np.array_equal(model.low_rank_, lowrank.rpca(matrix.T).low_rank.T)


def test_odd_rows_and_wrong_ranks_score_low():
    random = np.random.default_rng(1)
    rows = planted(400, 40, 4, 0.02)[1] + random.normal(0, 0.1, (400, 40))
    model = lowrank.RobustPCA(4).fit(rows[:300])
    assert model.score_samples(random.normal(size=(50, 40))).max() < np.quantile(model.score_samples(rows[300:]), 0.05)
    assert model.score(rows[300:]) > lowrank.RobustPCA(2).fit(rows[:300]).score(rows[300:])


def test_sparse_input_is_the_same_as_dense():
    matrix = planted(80, 50, 2)[1]
    model = lowrank.RobustPCA().fit(csr_array(matrix))
    assert np.array_equal(model.transform(csr_array(matrix)), lowrank.RobustPCA().fit(matrix).transform(matrix))
