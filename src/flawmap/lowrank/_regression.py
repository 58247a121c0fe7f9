"""Predict each cell of a standardised table from the rest of its row, leaving out the cells that do not fit.

The rows follow a multivariate t distribution, fitted by expectation maximisation. A narrow table has too few
columns to be of low rank, but its covariance holds all that a low-rank model would find.
"""

import numpy as np

from flawmap._arrays import Array
from flawmap._jit import kernel

_FITTED_VALUES = 200_000
_ROUNDS = 12
_FREEDOM = 50.0  # Heavier tails let a row's errors hide one another.
SUSPECT = 4.0  # Standard deviations from the prediction.
_WIDEST_ROW = 4.0  # A row that is odd throughout is allowed up to this many times the variance.
_FIRST_BOUND = 3.5
_PRIOR_ROWS = 2.0  # For each column.
_RIDGE = 1e-7
# Skewed columns alone make up to about 1% of cells suspect. Those are true values, and worth predicting from.
_MANY_SUSPECTS, _SURELY_WRONG = 0.025, 15.0


def predict_cells(table: Array) -> tuple[Array, Array]:
    """The table with its missing and suspect cells predicted, and which cells are suspect."""
    rows = table[np.sort(np.random.default_rng(0).permutation(len(table))[: _FITTED_VALUES // table.shape[1]])]
    count, width = rows.shape
    start = np.where(np.abs(rows) < _FIRST_BOUND, rows, 0)
    mean, covariance = np.zeros(width), (start.T @ start + np.eye(width)) / count
    for _ in range(_ROUNDS):
        expected, _, weights, unknown = _expect(rows, mean, covariance)
        mean = weights @ expected / weights.sum()
        expected -= mean
        covariance = ((expected.T * weights) @ expected + unknown) / weights.sum() + _RIDGE * np.eye(width)
        # More of each column's own noise keeps a short table from being fitted too closely.
        covariance += np.diag(_PRIOR_ROWS * width / count / np.linalg.inv(covariance).diagonal())
    expected, suspect, *_ = _expect(table, mean, covariance)
    if 0 < (share := suspect.mean()) < _MANY_SUSPECTS:
        bound = min(SUSPECT * _MANY_SUSPECTS / share, _SURELY_WRONG)
        expected = np.where(suspect, expected, _expect(table, mean, covariance, bound)[0])
    return np.where(suspect | np.isnan(table), expected, table), suspect


def _expect(rows: Array, mean: Array, covariance: Array, bound: float = SUSPECT) -> tuple[Array, Array, Array, Array]:
    """The rows as expected, their suspect cells, their weights, and the summed covariance of what was predicted."""
    expected, suspect = np.array(rows - mean, order="C"), np.zeros(rows.shape, bool)
    weights, unknown = np.empty(len(rows)), np.zeros_like(covariance)
    _condition(expected, np.linalg.inv(covariance), bound, suspect, weights, unknown)
    return expected + mean, suspect, weights, unknown


@kernel
def _condition(rows: Array, precision: Array, bound: float, suspect: Array, weights: Array, unknown: Array) -> None:
    """Set aside each row's missing cells, then its worst cell for as long as that is suspect, and predict them."""
    width = rows.shape[1]
    swept, pull, aside = np.empty_like(precision), np.empty(width), np.empty(width, np.bool_)
    for n in range(len(rows)):
        row = rows[n]
        for i in range(width):
            aside[i] = np.isnan(row[i])
            row[i] = 0.0 if aside[i] else row[i]
        for i in range(width):
            total = 0.0
            for j in range(width):
                swept[i, j] = precision[i, j]
                total += precision[i, j] * row[j]
            pull[i] = total
        for i in range(width):
            if aside[i]:
                _sweep(swept, pull, i)
        while True:
            # Cell i lies pull[i] / swept[i, i] from what the others predict, with variance 1 / swept[i, i].
            worst, surprise, distance, known = 0, 0.0, 0.0, 0
            for i in range(width):
                if not aside[i]:
                    distance, known = distance + pull[i] * row[i], known + 1
                    if pull[i] ** 2 > surprise * swept[i, i]:
                        worst, surprise = i, pull[i] ** 2 / swept[i, i]
            unruly = min((_FREEDOM + max(distance - surprise, 0.0)) / (_FREEDOM + known - 1), _WIDEST_ROW)
            if surprise <= bound**2 * unruly:
                break
            aside[worst] = suspect[n, worst] = True
            _sweep(swept, pull, worst)
        weights[n] = (_FREEDOM + known) / (_FREEDOM + max(distance, 0.0))
        for i in range(width):
            if aside[i]:
                row[i] -= pull[i]
                for j in range(width):
                    unknown[i, j] -= swept[i, j] * aside[j]


@kernel
def _sweep(matrix: Array, column: Array, at: int) -> None:
    """Goodnight's sweep of a symmetric matrix and one more column: a regression on one more variable."""
    pivot = matrix[at, at]
    for i in range(len(matrix)):
        if i != at:
            share = matrix[i, at] / pivot
            for j in range(len(matrix)):
                matrix[i, j] -= share * matrix[at, j]
            matrix[i, at] = share
            column[i] -= share * column[at]
    for j in range(len(matrix)):
        matrix[at, j] /= pivot
    matrix[at, at] = -1 / pivot
    column[at] /= pivot
