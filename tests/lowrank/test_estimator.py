import numpy as np
import pytest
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
