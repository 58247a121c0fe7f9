import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from flawmap import FlawmapError, lowrank
from flawmap.lowrank._regression import _expect
from tests.lowrank.planted import error, planted, spoilt, standardised_error

WINE = datasets.load_wine().data


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("wrong", "bound"), [(0, 1.05), (0.05, 0.7)])
def test_real_tables_against_iterative_imputer(wrong, bound):
    ratios = []
    for load in (datasets.load_wine, datasets.load_breast_cancer, datasets.load_diabetes):
        table = load().data
        cases = [spoilt(table, wrong, seed) for seed in (100, 101, 102)]
        ours, peers = (
            np.mean([standardised_error(fill(holed), table, blank) for holed, blank in cases])
            for fill in (lowrank.complete, IterativeImputer().fit_transform)
        )
        ratios.append(ours / peers)
    assert (np.mean(ratios) if wrong else max(ratios)) < bound


def test_prediction_is_the_conditional_normal_mean():
    random = np.random.default_rng(0)
    covariance, mean = np.cov(random.normal(size=(5, 12))), random.normal(size=5)
    row = np.where([True, False, True, False, False], np.nan, mean + 0.1)
    hidden, known = np.isnan(row), ~np.isnan(row)
    gain = covariance[np.ix_(hidden, known)] @ np.linalg.inv(covariance[np.ix_(known, known)])
    expected, _, _, unknown = _expect(row[None], mean, covariance)
    np.testing.assert_allclose(expected[0, hidden], mean[hidden] + gain @ (row - mean)[known])
    left = covariance[np.ix_(hidden, hidden)] - gain @ covariance[np.ix_(known, hidden)]
    np.testing.assert_allclose(unknown[np.ix_(hidden, hidden)], left)


@pytest.mark.parametrize("shape", [(200, 100, 5), (400, 20, 2), (60, 400, 3)])
def test_a_table_of_low_rank_is_filled_exactly(shape):
    truth = planted(*shape)[0]
    holed, blank = spoilt(truth, 0.03, 0)
    found = lowrank.examine(holed)
    assert np.array_equal(found.filled[~blank], holed[~blank])
    assert np.array_equal(found.suspect, ~blank & (holed != truth))
    assert error(found.cleaned, truth) < 1e-3


def test_wrong_cells_are_suspect_and_few_others():
    holed, blank = spoilt(WINE, 0.03, 0)
    wrong, suspect = ~blank & (holed != WINE), lowrank.examine(holed).suspect
    assert suspect[wrong].mean() > 0.95 and suspect[~wrong].mean() < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_units_and_offsets_change_nothing(seed):
    holed, random = spoilt(WINE, 0.02, seed)[0], np.random.default_rng(seed)
    unit = random.choice([-1, 1], 13) * 10 ** random.uniform(-4, 4, 13)
    offset = unit * random.normal(0, 1000, 13)

    def cleaned(table):
        model = lowrank.RobustPCA(3).fit(table)
        return model.inverse_transform(model.transform(table))

    for treat in (lowrank.complete, lambda table: lowrank.table_rpca(table).low_rank, cleaned):
        assert np.abs(((treat(holed * unit + offset) - offset) / unit - treat(holed)) / WINE.std(axis=0)).max() < 1e-4


def test_the_low_rank_part_of_a_table_beats_the_column_mean():
    holed, blank = spoilt(WINE, 0, 0)
    parts = lowrank.table_rpca(holed)
    assert standardised_error(parts.low_rank, WINE, blank) < 0.9
    u, s, vt = parts.factors
    np.testing.assert_allclose(u * s @ vt * parts.scale + parts.mean, parts.low_rank, rtol=1e-3)
    np.testing.assert_allclose((parts.low_rank + parts.sparse)[~blank], WINE[~blank], rtol=1e-3)


def test_frames_come_back_as_frames():
    frame = pd.DataFrame(WINE[:, [0, 4, 12]], index=[f"r{n}" for n in range(178)], columns=["a", "b", "c"])
    frame = frame.astype({"a": "Float32", "b": "Int64", "c": "int64"})
    frame.iloc[3, 0] = frame.iloc[4, 1] = pd.NA
    filled = lowrank.complete(frame)
    assert [str(kind) for kind in filled.dtypes] == ["Float32", "Float64", "int64"]
    assert not filled.isna().any(axis=None) and frame.isna().sum().sum() == 2
    assert (filled == frame).all(axis=None)
    model = lowrank.RobustPCA().fit(frame)
    for part in (filled, lowrank.rpca(frame).sparse, lowrank.table_rpca(frame).low_rank, model.low_rank_):
        assert part.index.equals(frame.index) and part.columns.equals(frame.columns)
    assert model.set_output(transform="pandas").transform(frame).index.equals(frame.index)


@pytest.mark.parametrize(("column", "cause"), [(["x", "y", "z"], "'b' holds"), ([np.nan] * 3, "'b' .* no value")])
def test_a_column_that_cannot_be_used_is_named(column, cause):
    with pytest.raises(FlawmapError, match=cause):
        lowrank.complete(pd.DataFrame({"a": [1, 2, 3], "b": column}))


@given(st.integers(1, 12), st.integers(1, 6), st.sampled_from([0, 1, 100]), st.integers(0, 99))
def test_any_small_table_is_filled(rows, columns, levels, seed):
    random = np.random.default_rng(seed)
    table = random.integers(0, levels + 1, (rows, columns)).astype(float)
    blank = (random.random(table.shape) < 0.3) & (np.arange(rows) > 0)[:, None]
    filled = lowrank.complete(np.where(blank, np.nan, table))
    assert np.isfinite(filled).all() and np.array_equal(filled[~blank], table[~blank])
