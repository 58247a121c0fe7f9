import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from flawmap.lowrank import penalties as p

SCALAR = [
    p.L1(0.7),
    p.Power(0.7, 1.3),
    p.Power(0.3),
    p.Power(1),
    p.Gamma(0.5),
    p.Lp(0.5),
    p.Log(),
    p.Etp(0.8),
    p.Scad(0.4),
]


@pytest.mark.parametrize("penalty", SCALAR, ids=repr)
def test_a_scalar_prox_beats_a_dense_grid(penalty):
    grid = np.linspace(-5, 5, 2001)
    values = np.array([penalty.value(np.array([z])) for z in grid])

    @given(st.floats(-5, 5), st.floats(0.01, 4))
    def check(x, step):
        z = penalty.prox(np.array([x]), step)
        assert step * penalty.value(z) + (z[0] - x) ** 2 / 2 <= (step * values + (grid - x) ** 2 / 2).min() + 1e-6

    check()


RING = 2 * np.eye(4) - np.roll(np.eye(4), 1, 0) - np.roll(np.eye(4), -1, 0)


@pytest.mark.parametrize(
    "penalty", [p.L21(0.9), p.Spectral(p.L1()), p.Spectral(p.Log(3)), p.GraphSmoothness(RING, 0.8)]
)
def test_a_matrix_prox_against_a_numerical_minimiser(penalty):
    x = np.random.default_rng(0).normal(size=(3, 4))

    def cost(z):
        return 0.8 * penalty.value(z.reshape(x.shape)) + ((z - x.ravel()) ** 2).sum() / 2

    best = minimize(cost, x.ravel())
    assert cost(penalty.prox(x, 0.8).ravel()) <= best.fun + 1e-9
    np.testing.assert_allclose(penalty.prox(x, 0.8).ravel(), best.x, atol=0.05)
