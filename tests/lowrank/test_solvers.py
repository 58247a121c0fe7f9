from functools import partial

import cvxpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from flawmap import FlawmapError, lowrank
from tests.lowrank.planted import error, planted

EXACT = {name: lowrank.SOLVERS[name] for name in ("rpca", "bilinear", "orthonormal")}
EXACT |= {name: partial(lowrank.nonconvex_rpca, penalty=name) for name in ("lp", "log", "etp", "scad")}
EXACT["schatten"] = partial(lowrank.schatten_rpca, loss="l1")
exact = pytest.mark.parametrize("solve", EXACT.values(), ids=EXACT)
every = pytest.mark.parametrize("solve", [*EXACT.values(), lowrank.inductive_rpca], ids=[*EXACT, "inductive"])


@exact
@pytest.mark.parametrize(
    "problem",
    [
        (120, 100, 5),
        (50, 700, 2, 0.05),
        (100, 80, 4, 0),
        (100, 80, 4, 0.01),
        (100, 100, 3, 0.1, 1e7),
        (250, 250, 27, 0.04),
    ],
    ids=["plain", "wide", "clean", "few", "huge outliers", "high rank"],
)
def test_exact_recovery(solve, problem):
    truth, matrix = planted(*problem)
    parts = solve(matrix)
    assert parts.converged
    assert error(parts.low_rank, truth) < 1e-5
    assert parts.rank == problem[2]
    u, s, vt = parts.factors
    np.testing.assert_allclose(u * s @ vt, parts.low_rank, atol=1e-10)
    np.testing.assert_allclose(u.T @ u, np.eye(parts.rank), atol=1e-9)
    assert error(parts.low_rank + parts.sparse, matrix) < 1e-5


@exact
def test_an_offset_hides_nothing(solve):
    truth, matrix = planted(120, 100, 4)
    assert error(solve(matrix + 100).low_rank - 100, truth) < 1e-3


@pytest.mark.parametrize("penalty", ["lp", "log", "etp", "scad"])
def test_nonconvex_recovers_where_convex_fails(penalty):
    truth, matrix = planted(200, 200, 30, 0.25)
    assert error(lowrank.nonconvex_rpca(matrix, penalty=penalty).low_rank, truth) < 1e-4
    assert error(lowrank.rpca(matrix).low_rank, truth) > 0.05


@pytest.mark.parametrize("solve", [partial(lowrank.rpca, loss="l21"), lowrank.schatten_rpca])
@pytest.mark.parametrize("shape", [(200, 200), (600, 60), (30, 900)])
def test_outlier_columns(solve, shape):
    truth, matrix = planted(*shape, 4, 0)
    bad = np.arange(shape[1]) % 10 == 0
    matrix[:, bad] = np.random.default_rng(1).normal(0, 1.5, (shape[0], bad.sum()))
    parts = solve(matrix)
    assert np.array_equal(np.linalg.norm(parts.sparse, axis=0) > 1e-3, bad)
    assert error(parts.low_rank[:, ~bad], truth[:, ~bad]) < 1e-5


@pytest.mark.parametrize("loss", ["l1", "l21"])
def test_the_convex_objective_matches_cvxpy(loss):
    matrix, lam = planted(14, 12, 4, 0.3)[1], 0.3 if loss == "l1" else 0.7
    low = cvxpy.Variable(matrix.shape)
    rest = cvxpy.sum(cvxpy.abs(matrix - low) if loss == "l1" else cvxpy.norm(matrix - low, axis=0))
    objective = cvxpy.normNuc(low) + lam * rest
    best = cvxpy.Problem(cvxpy.Minimize(objective)).solve(solver="CLARABEL")
    low.value = lowrank.rpca(matrix, loss=loss, lam=lam).low_rank
    assert objective.value == pytest.approx(best, rel=5e-4)


@pytest.mark.parametrize("problem", [(150, 130, 4), (90, 80, 25, 0.3)])
def test_the_fast_path_matches_full_svds(problem):
    matrix = planted(*problem)[1]
    sparse, multiplier = np.zeros((2, *matrix.shape))
    for mu in 1.25 / np.linalg.norm(matrix, 2) * 1.05 ** np.arange(300):
        u, s, vt = np.linalg.svd(matrix - sparse + multiplier / mu, full_matrices=False)
        low = u * np.maximum(s - 1 / mu, 0) @ vt
        rest = matrix - low + multiplier / mu
        sparse = np.sign(rest) * np.maximum(abs(rest) - len(matrix) ** -0.5 / mu, 0)
        multiplier += mu * (matrix - low - sparse)
    assert error(lowrank.rpca(matrix, rho=1.05).low_rank, low) < 1e-3


def test_inductive_cleans_new_samples():
    truth, matrix = planted(150, 400, 5)
    parts = lowrank.inductive_rpca(matrix[:, :300])
    assert error(parts.low_rank, truth[:, :300]) < 0.3
    assert error(parts.clean(matrix[:, 300:]), truth[:, 300:]) < 0.3 < error(matrix, truth) / 2
    np.testing.assert_allclose(parts.projection @ matrix[:, :300], parts.low_rank, atol=1e-4)


@every
def test_scale_type_and_repeatability(solve):
    matrix = planted(60, 70, 2, 0.05)[1]
    matrix.flags.writeable = False
    first = solve(matrix)
    assert np.array_equal(first.low_rank, solve(matrix).low_rank)
    for scale in (1e-6, 1e6):
        assert error(solve(scale * matrix).low_rank / scale, first.low_rank) < 1e-5
    single = solve(matrix.astype(np.float32))
    assert single.low_rank.dtype == single.sparse.dtype == np.float32
    assert error(single.low_rank, first.low_rank) < 1e-3
    pixels = np.clip(20 * matrix + 128, 0, 255).astype(np.uint8)
    assert np.array_equal(solve(pixels).sparse, solve(pixels.astype(float)).sparse)


@every
def test_missing_entries_in_each_form(solve):
    truth, matrix = planted(120, 100, 3, 0.05)
    hidden = np.random.default_rng(1).random(matrix.shape) < 0.25
    parts = solve(np.where(hidden, np.nan, matrix))
    assert error(parts.low_rank, truth) < (0.3 if solve is lowrank.inductive_rpca else 1e-4)
    assert not parts.sparse[hidden].any()
    assert np.array_equal(parts.low_rank, solve(matrix, mask=hidden).low_rank)
    assert np.array_equal(parts.low_rank, solve(np.ma.array(matrix, mask=hidden)).low_rank)


@exact
def test_dense_noise(solve):
    truth, matrix = planted(150, 120, 4)
    noisy = matrix + np.random.default_rng(1).normal(0, 0.05, matrix.shape)
    parts = solve(noisy, noise=0.05)
    assert parts.rank < 15
    assert error(parts.low_rank, truth) < 0.04
    assert np.mean((parts.sparse != 0) == (matrix != truth)) > 0.98


@every
def test_stopping_early(solve):
    matrix = planted(60, 70, 2)[1]
    stopped = solve(matrix, callback=lambda progress: progress.iteration == 4)
    assert (stopped.iterations, stopped.converged) == (4, False)
    with pytest.warns(lowrank.ConvergenceWarning, match="2 rounds") as caught:
        assert not solve(matrix, max_iterations=2).converged
    assert caught[0].filename == __file__


def test_a_trivial_split_is_not_converged():
    with pytest.warns(lowrank.ConvergenceWarning, match="low-rank part is zero"):
        assert not lowrank.rpca(planted(60, 70, 2)[1], lam=1e-4).converged


@every
@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ([1, 2], "2-D"),
        (np.zeros((0, 3)), "empty"),
        ([[1, np.inf]], "infinite"),
        ([["1"]], "numbers"),
        ([[np.nan]], "missing"),
    ],
)
def test_bad_input(solve, matrix, cause):
    with pytest.raises(FlawmapError, match=cause):
        solve(matrix)


@pytest.mark.filterwarnings("ignore::flawmap.lowrank.ConvergenceWarning")
@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([0, 0.2, 1]), st.sampled_from(list(lowrank.SOLVERS)))
def test_any_small_matrix_adds_up(rows, columns, density, name):
    random = np.random.default_rng(rows)
    matrix = random.normal(size=(rows, columns)) * (random.random((rows, columns)) < density)
    parts = lowrank.SOLVERS[name](matrix)
    np.testing.assert_allclose(parts.low_rank + parts.sparse, matrix, atol=1e-4)


def test_threads_change_nothing():
    matrix = planted(9000, 100, 2, 0.03)[1]
    with threadpool_limits(1):
        alone = lowrank.rpca(matrix)
    np.testing.assert_allclose(lowrank.rpca(matrix).low_rank, alone.low_rank, atol=1e-9)


@pytest.mark.parametrize("problem", [(20000, 120, 8), (700, 500, 8), (500, 500, 40, 0.15), (150, 3000, 3)])
def test_the_adaptive_pace_loses_no_accuracy(problem):
    truth, matrix = planted(*problem)
    parts = lowrank.rpca(matrix)
    assert (parts.rank, parts.converged) == (problem[2], True)
    assert error(parts.low_rank, truth) < 2e-6
    assert np.mean((parts.sparse != 0) != (matrix != truth)) < 1e-4


def test_a_tight_tolerance_is_reached_on_a_large_matrix():
    truth, matrix = planted(400, 300, 3)
    assert error(lowrank.rpca(matrix, tolerance=1e-11).low_rank, truth) < 1e-10


@pytest.mark.parametrize("solve", [lowrank.bilinear_rpca, lowrank.orthonormal_rpca])
def test_a_rank_limit_holds(solve):
    truth, matrix = planted(150, 120, 6)
    assert solve(matrix, rank=4).rank == 4
    assert error(solve(matrix, rank=6).low_rank, truth) < 1e-5


@exact
@pytest.mark.parametrize("shape", [(110, 90), (90, 110)])
def test_complex_matrices(solve, shape):
    random = np.random.default_rng(0)

    def waves(*size):
        return random.normal(size=size) + 1j * random.normal(size=size)

    truth = waves(shape[0], 3) @ waves(3, shape[1])
    matrix = truth + 5 * waves(*shape) * (random.random(shape) < 0.1)
    parts = solve(matrix)
    u, s, vt = parts.factors
    assert max(error(parts.low_rank, truth), error(u * s @ vt, truth), error(parts.sparse, matrix - truth)) < 1e-5
    assert solve(matrix.astype(np.complex64)).low_rank.dtype == np.complex64


def test_the_complex_objective_matches_cvxpy():
    matrix = planted(8, 7, 2, 0.3)[1] + 1j * planted(8, 7, 2, 0.3, seed=1)[1]
    low = cvxpy.Variable(matrix.shape, complex=True)
    objective = cvxpy.normNuc(low) + 0.4 * cvxpy.sum(cvxpy.abs(matrix - low))
    best = cvxpy.Problem(cvxpy.Minimize(objective)).solve(solver="CLARABEL")
    found = lowrank.rpca(matrix, lam=0.4).low_rank
    assert np.linalg.norm(found, "nuc") + 0.4 * np.abs(matrix - found).sum() == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("sigma", [0, 0.001, 0.1])
@pytest.mark.parametrize("offset", [0, 100])
def test_noise_is_measured(sigma, offset):
    truth, matrix = planted(150, 120, 4)
    noisy = matrix + offset + np.random.default_rng(1).normal(0, sigma, matrix.shape)
    parts = lowrank.rpca(noisy, noise="auto")
    assert parts.noise == pytest.approx(sigma, rel=0.2)
    assert parts.rank < 12
    assert np.mean((parts.sparse != 0) == (matrix != truth)) > 0.98


@exact
@pytest.mark.parametrize(("kind", "size"), [(np.float32, 1e37), (np.float32, 1e-36), (np.float64, 1e300)])
def test_the_ends_of_the_range(solve, kind, size):
    truth, matrix = planted(80, 70, 2)
    parts = solve((matrix * size).astype(kind))
    assert parts.converged and np.isfinite(parts.factors[1]).all()
    assert error(parts.low_rank.astype(float) / size, truth) < 1e-3


@pytest.mark.parametrize("solve", [lowrank.rpca, lowrank.table_rpca])
def test_a_result_that_overflows_is_not_converged(solve):
    matrix = np.outer(np.linspace(1, 3, 40), np.linspace(0.5, 1, 30)).astype(np.float32) * np.float32(1e38)
    matrix[-1, -1] *= -1
    with pytest.warns(lowrank.ConvergenceWarning, match="not finite"):
        assert not solve(matrix).converged
